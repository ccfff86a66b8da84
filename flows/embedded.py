"""A Prefect server for one run that has none to report to.

Prefect keeps SQLite in WAL mode, which breaks on NFS and Lustre and between two login nodes. So each run has
a private database in a temporary folder. It holds no results, and goes with the run.
"""

import os
import secrets
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import httpx

from popassess.core.errors import PopassessError
from popassess.experiments.attempt_folder import end_of, last_lines
from popassess.flows.environment import DATABASE_FILE, configure_prefect, database_settings
from popassess.support.files import write_whole

_START_TIMEOUT_S = 180  # a first start on a busy login node is slow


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
        with tempfile.TemporaryDirectory(prefix="popassess-prefect-", ignore_cleanup_errors=True) as folder:
            yield from _embedded_server(Path(folder))


def _embedded_server(folder: Path) -> Iterator[None]:
    # Creating the tables takes most of a first start, so a copy of the empty database is kept.
    template = Path(os.environ["PREFECT_HOME"], f"empty-{version('prefect')}.db")
    has_template = _copy_database(template, folder / DATABASE_FILE)
    password = f"popassess:{secrets.token_urlsafe()}"  # loopback is open to all users of a login node
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        os.environ.update(PREFECT_API_URL=url, PREFECT_API_AUTH_STRING=password)
        server = _start(listener, folder, password)
    with server:  # which closes its standard input, and waits
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        _wait_until_ready(server, url, folder)
        if not has_template:
            _copy_database(folder / DATABASE_FILE, template)
        try:
            yield
        finally:  # what is still queued when the server stops would be retried for minutes at exit
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def _start(listener: socket.socket, folder: Path, password: str) -> subprocess.Popen[bytes]:
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    with (folder / "server.log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-m", "popassess.flows.embedded_server", str(listener.fileno()), folder],
            cwd=folder,
            env=os.environ | settings | database_settings(exclusive=False),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # so that it outlasts Ctrl-C, and can record the interrupted run
        )


def _wait_until_ready(server: subprocess.Popen[bytes], url: str, folder: Path) -> None:
    deadline = time.monotonic() + _START_TIMEOUT_S
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):  # a request waits in the socket's queue until the server is up
            httpx.get(f"{url}/health", timeout=_START_TIMEOUT_S).raise_for_status()
            return
        time.sleep(0.1)
    raise PopassessError(
        f"Prefect's embedded server did not start.\n{last_lines(end_of(folder / 'server.log'), 5)}".strip(),
        f"Check that {folder.parent} has room, or set TMPDIR to another folder on this node.",
    )


def _copy_database(source: Path, target: Path) -> bool:
    """Copy it as one file without a WAL. False if it is missing or damaged, or if there is no room."""
    if not source.is_file():
        return False
    try:
        with tempfile.NamedTemporaryFile() as copy:
            with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(copy.name)) as new:
                original.backup(new)
                new.execute("PRAGMA journal_mode = DELETE")
                if new.execute("PRAGMA quick_check").fetchone() != ("ok",):
                    return False
            write_whole(target, Path(copy.name).read_bytes())
    except (sqlite3.Error, OSError):
        return False
    return True
