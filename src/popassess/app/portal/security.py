"""Who is asking, and whether a form came from our own pages.

Every browser gets a random cookie. Logging in replaces it with a session's token. Forms carry a digest of
it, which another site can neither read nor work out.
"""

import hashlib
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from popassess.app.portal.settings import Settings
from popassess.history import Entry, History
from popassess.history.staff import SESSION_LIFETIME, Account
from popassess.support.archives import MAX_ARCHIVE_GB

COOKIE = "popassess_session"
PROXY_SECRET_HEADER = "X-Popassess-Proxy-Secret"
MAX_FORM_BYTES = 2_000_000
UPLOAD_PATH = "/uploads"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self' data:; "
    "frame-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # or going back after logging out would show the pages
}
# A stored report may have been imported, so it gets no scripts, no requests and none of our cookies.
# Its links may open in a tab of their own.
SANDBOX_HEADERS = {
    "Content-Security-Policy": "sandbox allow-popups allow-popups-to-escape-sandbox; default-src 'none'; "
    "style-src 'unsafe-inline'; img-src data:; font-src data:; frame-ancestors 'self'"
}


class NotLoggedInError(Exception):
    """The request needs a login."""


class StaleFormError(Exception):
    """The form is not of this session."""


async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """Limits forms before they are read, keeps the cookie, and adds the protective headers."""
    sent = request.cookies.get(COOKIE)
    request.state.token, request.state.account = sent or secrets.token_urlsafe(32), None
    request.state.form = {}
    response = await _refusal_unread(request) or await call_next(request)
    if request.state.token != sent:
        set_cookie(request, response, COOKIE, request.state.token, seconds=None)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _refusal_unread(request: Request) -> Response | None:
    """Only staff may send more than a form, and only as an upload."""
    length = request.headers.get("content-length", "0")
    if "transfer-encoding" in request.headers or not length.isdecimal():
        return PlainTextResponse("The form does not state its size.", 413)
    if int(length) <= MAX_FORM_BYTES:
        return None
    if own_path(request, request.url.path) != UPLOAD_PATH:
        return PlainTextResponse("The form is too large. Go back, and shorten its text.", 413)
    if int(length) > MAX_ARCHIVE_GB * 10**9 + MAX_FORM_BYTES:
        return PlainTextResponse(
            f"The file is larger than {MAX_ARCHIVE_GB} GB. Go back, and give its folder's path.", 413
        )
    if not await run_in_threadpool(find_staff, request):
        return PlainTextResponse(
            "Nothing was uploaded, because you are not logged in. Go back and reload.", 401
        )
    return None


def set_cookie(
    request: Request,
    response: Response,
    name: str,
    value: str,
    path: str = "",
    seconds: int | None = int(SESSION_LIFETIME.total_seconds()),
) -> None:
    settings = settings_of(request)
    secure = settings.url.startswith("https:") or request.url.scheme == "https"
    response.set_cookie(name, value, seconds, path=settings.base + path or "/", secure=secure, httponly=True)


def own_path(request: Request, path: str) -> str:
    """Without the part below which a proxy publishes the portal."""
    return path.removeprefix(settings_of(request).base)


def settings_of(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


def history_of(request: Request) -> History:
    history: History = request.app.state.history
    return history


def form_token(request: Request) -> str:
    return hashlib.sha256(f"form {request.state.token}".encode()).hexdigest()


async def require_own_form(request: Request) -> None:
    if request.method in ("GET", "HEAD"):
        return
    # A page on another port of the same host could plant our cookie, but browsers say where a form came from.
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise HTTPException(403, "This form came from another site, so nothing was done.")
    form = await request.form()
    request.state.form = {name: value for name, value in form.items() if isinstance(value, str)}
    if not _same(request.state.form.get("csrf", ""), form_token(request)):
        raise StaleFormError


def proxy_user(request: Request) -> str | None:
    """The user whom the centre's proxy names. Its secret, not its address, proves that it is the proxy."""
    settings = settings_of(request)
    if not settings.proxy_secret or not _same(
        request.headers.get(PROXY_SECRET_HEADER, ""), settings.proxy_secret
    ):
        return None
    names = request.headers.getlist(settings.proxy_user_header)
    return names[0] if len(names) == 1 else None


def find_staff(request: Request) -> Account | None:
    staff, name = history_of(request).staff, proxy_user(request)
    account = staff.find(name) if name else staff.session(request.state.token)
    request.state.account = account = None if account and account.disabled else account
    return account


def require_staff(request: Request) -> Account:
    if account := find_staff(request):
        return account
    if name := proxy_user(request):
        raise HTTPException(403, f"{name} has no staff account. An operator adds one with `popassess staff`.")
    raise NotLoggedInError


def _same(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.encode(), expected.encode())


Staff = Annotated[Account, Depends(require_staff)]
Store = Annotated[History, Depends(history_of)]


def _entry(history: Store, key: str) -> Entry:
    return history.entry(key)


PathEntry = Annotated[Entry, Depends(_entry)]
