"""Prefect's embedded server, for a run that has no server to report to."""

import itertools
import os
import secrets
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from popassess.core.errors import PopassessError
from popassess.flows.environment import configure_prefect

_START_TIMEOUT_S = 180  # Prefect's own 20 s is too short for a first start on a busy login node
_MAX_STARTS = 2


@contextmanager
def prefect_server() -> Iterator[None]:
    """Make Prefect ready for flows in this process. Enter this before anything imports Prefect."""
    configure_prefect()
    # The command line shows errors itself, without Prefect's tracebacks.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if os.environ.get("PREFECT_API_URL"):
        from popassess.flows.client import check_server

        check_server()
        yield
    else:
        with _embedded_server():
            yield


@contextmanager
def _embedded_server() -> Iterator[None]:
    password = f"popassess:{secrets.token_urlsafe()}"  # loopback is open to all users of a login node
    os.environ.update(
        PREFECT_SERVER_ALLOW_EPHEMERAL_MODE="true",
        PREFECT_SERVER_API_AUTH_STRING=password,
        PREFECT_API_AUTH_STRING=password,
    )
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.server.api.server import SubprocessASGIServer

    stack, starts = ExitStack(), itertools.count(1)

    class Server(SubprocessASGIServer):
        def _run_uvicorn_command(self) -> subprocess.Popen[bytes]:
            # Prefect takes every failed start for a port in use, and would try again for minutes.
            if next(starts) > _MAX_STARTS:
                raise RuntimeError("it stops at once, as it does if its disk is full or its state damaged.")
            # It inherits the mask, and so survives Ctrl-C for long enough to record the interrupted run.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                process = super()._run_uvicorn_command()
                stack.enter_context(_ending_with_us(process.pid))
                stack.callback(self.stop)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            return process

    with stack:
        # First starts race to create the tables.
        with FileLock(Path(os.environ["PREFECT_HOME"], "start.lock")):
            try:
                Server().start(timeout=_START_TIMEOUT_S)
            except RuntimeError as error:
                raise PopassessError(
                    f"Prefect's embedded server did not start: {error}",
                    f"Its state in {os.environ['PREFECT_HOME']} holds no results and may be deleted.",
                ) from error
        # What is still queued when the server stops would be retried for minutes at exit.
        stack.callback(EventsWorker.drain_all)
        stack.callback(APILogWorker.drain_all)
        yield


@contextmanager
def _ending_with_us(pid: int) -> Iterator[None]:
    """End a process even if this one is killed: a watcher sees our end of its pipe close."""
    watch = ["sh", "-c", 'read -r _ || kill "$1"', "sh", str(pid)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.communicate(b"\n")
