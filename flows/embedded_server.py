"""Prefect's server as a thread of this process, which so pays only once for importing Prefect."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import create_app

from popassess.core.errors import PopassessError
from popassess.support.masking import mask_secrets

_STOP_TIMEOUT_S = 60


@contextmanager
def serving(listener: socket.socket) -> Iterator[None]:
    """Wait for the server however long it takes to start. Afterwards its database holds all that was sent."""
    app = create_app(ephemeral=True)
    # Without pings, which go unanswered while a busy machine keeps this process from running.
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None, ws_ping_interval=None))
    started: Future[None] = Future()
    thread = threading.Thread(target=asyncio.run, args=(_serve(app, server, listener, started),), daemon=True)
    thread.start()
    if error := started.exception():
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise PopassessError(
            mask_secrets(f"Prefect's embedded server did not start: {reason}"),
            "Check that the temporary folder has room, or set TMPDIR to another folder on this node.",
        ) from error
    try:
        yield
    finally:  # what is still queued when the server stops would be retried for minutes at exit
        APILogWorker.drain_all()
        EventsWorker.drain_all()
        server.should_exit = True
        thread.join(_STOP_TIMEOUT_S)


async def _serve(
    app: FastAPI, server: uvicorn.Server, listener: socket.socket, started: Future[None]
) -> None:
    try:
        async with app.router.lifespan_context(app):  # uvicorn would only log why it failed
            started.set_result(None)
            await server.serve([listener])
    except Exception as error:
        if started.done():
            raise
        started.set_exception(error)
