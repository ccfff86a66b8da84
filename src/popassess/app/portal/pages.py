"""Rendering pages, redirects, downloads and errors."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote, urlencode

import jinja2
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from popassess.app.portal.security import form_token, proxy_user, set_cookie, settings_of
from popassess.core.errors import InputError, PopassessError
from popassess.history import UnknownAssessmentError
from popassess.history.reviews import ConflictError
from popassess.reports import formats

UNNAMED = " "  # chooses a blank name from a list, where an empty value chooses all
LISTING_COOKIE = "popassess_listing"
_MESSAGE_COOKIE = "popassess_message"
_STATUSES = ((UnknownAssessmentError, 404), (ConflictError, 409), (InputError, 400), (PopassessError, 503))


def _or_dash(spell: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda value: "–" if value is None else spell(value)


def _moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M}"


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(str(__package__)),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    seconds=_or_dash(formats.seconds),
    number=_or_dash(formats.number),
    percent=_or_dash(formats.percent),
    fine_percent=_or_dash(formats.fine_percent),
    moment=_or_dash(_moment),
    signed=formats.signed,
    short_name=formats.short_name,
)
_templates.globals.update(UNNAMED=UNNAMED, cost_unit=formats.cost_unit)


def query_text(query: Mapping[str, Any]) -> str:
    return urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)


def link(request: Request, path: str, **query: Any) -> str:
    return settings_of(request).base + path + f"?{query_text(query)}".removesuffix("?")


def page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    shared = {
        "account": request.state.account,
        "by_proxy": bool(proxy_user(request)),
        "csrf": form_token(request),
        "link": lambda path, **query: link(request, path, **query),
        "listing": request.cookies.get(LISTING_COOKIE, ""),
        "problem": None,
        "message": unquote(request.cookies.get(_MESSAGE_COOKIE, "")),
    }
    response = HTMLResponse(_templates.get_template(f"{template}.html").render(shared | context), status)
    if shared["message"]:
        set_cookie(request, response, _MESSAGE_COOKIE, "", seconds=0)
    return response


def go_to(request: Request, path: str, **query: Any) -> Response:
    return RedirectResponse(link(request, path, **query), 303)


def go_and_say(request: Request, path: str, message: str, **query: Any) -> Response:
    """The next page shows the message, once."""
    response = go_to(request, path, **query)
    set_cookie(request, response, _MESSAGE_COOKIE, quote(message, safe=""), seconds=600)
    return response


def pdf(content: bytes, *name: str) -> Response:
    stem = "-".join(re.findall(r"[A-Za-z0-9.]+", " ".join(name)))[:120]
    headers = {
        "Content-Disposition": f'inline; filename="{stem}.pdf"',
        "Content-Security-Policy": "frame-ancestors 'none'",  # a stricter one blocks the browser's viewer
    }
    return Response(content, media_type="application/pdf", headers=headers)


def status_of(error: PopassessError) -> int:
    return next(status for kind, status in _STATUSES if isinstance(error, kind))


def show_errors(app: FastAPI) -> None:
    @app.exception_handler(PopassessError)
    def ours(request: Request, error: PopassessError) -> Response:
        return page(request, "error", status_of(error), problem=error)

    @app.exception_handler(OSError)
    def temporary_files_failed(request: Request, error: OSError) -> Response:
        cause = f"The portal cannot use its temporary files: {error.strerror or error}."
        return ours(request, PopassessError(cause, "Ask its operator to check the free space."))

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        return page(request, "error", error.status_code, problem=PopassessError(error.detail))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return ours(request, InputError(f"The field {first['loc'][-1]} cannot be used: {first['msg']}."))
