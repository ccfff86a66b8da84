"""The staff portal: server-rendered pages without scripts or outside assets."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI

from popassess.app.portal import (
    assessments,
    comparisons,
    deliveries,
    listing,
    login,
    new_studies,
    pages,
    runs,
    security,
    uploads,
)
from popassess.app.portal.settings import Settings
from popassess.history import History
from popassess.service.delivery import BackgroundSender

__all__ = ["Settings", "create_app", "has_credentials"]


def create_app(settings: Settings | None = None) -> FastAPI:
    """Without settings, those of the environment are taken."""
    settings = settings or Settings.from_environment()
    history = History.open(settings.database_url)
    sender = BackgroundSender(history)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with history:
            yield
            sender.stop()

    checks = [Depends(security.require_own_form)]
    app = FastAPI(openapi_url=None, lifespan=lifespan, dependencies=checks)
    app.state.settings, app.state.history, app.state.sender = settings, history, sender
    app.middleware("http")(security.guard)
    pages.show_errors(app)
    login.handle_ended_sessions(app)
    app.include_router(login.public, prefix=settings.base)
    for part in (listing, assessments, deliveries, comparisons, uploads, runs, new_studies):
        app.include_router(part.router, prefix=settings.base, dependencies=[Depends(security.require_staff)])
    return app


def has_credentials() -> bool:
    """Whether anyone can log in."""
    by_proxy = bool(Settings.from_environment().proxy_secret)
    with History.open() as history:
        return any(not each.disabled and (each.has_password or by_proxy) for each in history.staff.accounts())
