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
from prefect.server import api
from prefect.server.database import provide_database_interface
from prefect.server.services.task_run_recorder import TaskRunRecorder

from popassess.core.errors import PopassessError
from popassess.support.masking import mask_secrets

_STOP_TIMEOUT_S = 60


@contextmanager
def serving(listener: socket.socket, *, migrate: bool) -> Iterator[None]:
    """Wait for the server however long it takes to start. Afterwards its database holds all that was sent."""
    # Without pings, which go unanswered while a busy machine keeps this process from running.
    server = uvicorn.Server(uvicorn.Config(_app(), lifespan="off", log_config=None, ws_ping_interval=None))
    started: Future[None] = Future()
    thread = threading.Thread(
        target=asyncio.run, args=(_serve(server, listener, migrate, started),), daemon=True
    )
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


def _app() -> FastAPI:
    """FastAPI prepares each router that it passes in search of a route, so those of a flow run go first."""
    parts = api.flows, api.flow_runs, api.logs, api.artifacts, api.admin, api.events
    used = [part.router for part in parts]
    others = [router for router in api.server.API_ROUTERS if router not in used]
    api.server.API_ROUTERS = (*used, *others)  # type: ignore[assignment]
    return api.server.create_app(ephemeral=True)


def _lock_transactions_from_their_start() -> None:
    """Else SQLite refuses one that reads first while another writes, and the client sleeps for 2 s."""
    config = provide_database_interface().database_config
    begin = config.begin_transaction
    config.begin_transaction = lambda session, **_: begin(session, with_for_update=True)  # type: ignore[method-assign]


async def _serve(
    server: uvicorn.Server, listener: socket.socket, migrate: bool, started: Future[None]
) -> None:
    """Of Prefect's services, which poll all the time, only the recorder has work in a single flow run."""
    try:
        _lock_transactions_from_their_start()
        if migrate:
            await provide_database_interface().create_db()
        async with TaskRunRecorder.running():
            started.set_result(None)
            await server.serve([listener])
    except Exception as error:
        if started.done():
            raise
        started.set_exception(error)
