"""The only routes that need no login."""

import re
from importlib import resources
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from popassess.app.portal.pages import go_to, page
from popassess.app.portal.security import Store
from popassess.core.errors import InputError

public = APIRouter()
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_REFUSED = InputError(
    "The name or the password is wrong.", "After five wrong passwords, an account allows one try a minute."
)


@public.get("/login")
def ask(request: Request, wanted: Annotated[str, Query(alias="next")] = "/") -> Response:
    return page(request, "login", wanted=wanted, name="")


@public.post("/login")
def log_in(
    request: Request,
    history: Store,
    name: Annotated[str, Form()] = "",
    password: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    if not (token := history.staff.log_in(name, password)):
        return page(request, "login", 401, wanted=wanted, name=name, problem=_REFUSED)
    request.state.token = token
    return go_to(request, wanted if _OWN_PATH.fullmatch(wanted) else "/")


@public.post("/logout")
def log_out(request: Request, history: Store) -> Response:
    history.staff.log_out(request.state.token)
    return go_to(request, "/login")


@public.get("/portal.css")
def style() -> Response:
    sheet = resources.files(str(__package__)).joinpath("portal.css").read_bytes()
    return Response(sheet, media_type="text/css", headers={"Cache-Control": "max-age=600"})
