"""The only routes that need no login, and what becomes of a request that lacks one."""

import secrets
from importlib import resources
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, FastAPI, Form, Query, Request, Response

from popassess.app.portal.pages import go_and_say, go_to, page
from popassess.app.portal.security import NotLoggedInError, StaleFormError, Store, find_staff, own_path
from popassess.app.portal.unsaved import OWN_PATH, Unsaved
from popassess.core.errors import InputError

public = APIRouter()
_REFUSED = InputError(
    "The name or the password is wrong.", "After five wrong passwords, an account allows one try a minute."
)
_ENDED = InputError("Your session has ended, so your text is not saved yet.", "Log in to go on with it.")
_STALE = InputError("This form is from an earlier session, so nothing was done.", "Load its page again.")


@public.get("/login")
def ask(request: Request, wanted: Annotated[str, Query(alias="next")] = "/") -> Response:
    return _login_page(request, wanted=wanted)


@public.post("/login")
def log_in(
    request: Request,
    history: Store,
    name: Annotated[str, Form()] = "",
    password: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    if not (token := history.staff.log_in(name, password)):
        return _login_page(request, status=401, wanted=wanted, name=name, problem=_REFUSED)
    request.state.token = token
    if (unsaved := Unsaved.of(request)) and find_staff(request):
        return page(request, "unsaved", unsaved=unsaved)
    return go_to(request, wanted if OWN_PATH.fullmatch(wanted) else "/")


@public.post("/logout")
def log_out(request: Request, history: Store) -> Response:
    history.staff.log_out(request.state.token)
    request.state.token = secrets.token_urlsafe(
        32
    )  # a changed cookie makes browsers drop the pages they hold
    return go_to(request, "/login")


@public.get("/portal.css")
def style() -> Response:
    sheet = resources.files(str(__package__)).joinpath("portal.css").read_bytes()
    return Response(sheet, media_type="text/css", headers={"Cache-Control": "max-age=600"})


def handle_ended_sessions(app: FastAPI) -> None:
    @app.exception_handler(NotLoggedInError)
    def to_login(request: Request, _: NotLoggedInError) -> Response:
        if Unsaved.of(request):
            return _login_page(request, status=401, problem=_ENDED)
        if request.method == "GET":
            wanted = f"{own_path(request, request.url.path)}?{request.url.query}".rstrip("?")
            return go_to(request, "/login", next=wanted if wanted != "/" else None)
        message = "Your session has ended, so nothing was done. Log in, and repeat it."
        return go_and_say(request, "/login", message, next=_page_of_form(request))

    @app.exception_handler(StaleFormError)
    def stale(request: Request, _: StaleFormError) -> Response:
        account, unsaved = find_staff(request), Unsaved.of(request)
        if not account:
            return _login_page(request, status=403, problem=_ENDED if unsaved else _STALE)
        if unsaved:
            return page(request, "unsaved", 403, unsaved=unsaved)
        return page(request, "error", 403, problem=_STALE)


def _page_of_form(request: Request) -> str:
    """Unless that page was itself the answer to a form, which cannot be asked for again."""
    path = own_path(request, urlsplit(request.headers.get("referer", "")).path)
    return "" if path == own_path(request, request.url.path) else path


def _login_page(request: Request, wanted: str = "/", name: str = "", **context: Any) -> Response:
    return page(request, "login", wanted=wanted, name=name, unsaved=Unsaved.of(request), **context)
