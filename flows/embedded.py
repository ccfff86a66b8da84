"""A Prefect server for one run that has none to report to.

Prefect keeps SQLite in WAL mode, which breaks on NFS and Lustre and between two login nodes. So each run has
a private database in a temporary folder, which is copied to the study folder when the run ends.
"""

import os
import secrets
import socket
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from popassess.core.study_folder import StudyFolder
from popassess.flows.environment import DATABASE_FILE, configure_prefect, database_settings
from popassess.support.files import write_whole
from popassess.support.home import home
from popassess.support.permissions import make_folder

_SETTINGS = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "false",  # the server wants a password, and no token
    "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
    # The server lives as long as its client, so on a slow login node an answer is worth waiting for.
    "PREFECT_API_REQUEST_TIMEOUT": "600",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "600",
    "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "600",
}


@contextmanager
def prefect_server(study_folder: StudyFolder) -> Iterator[None]:
    """Make Prefect ready for flows in this process. Enter this before anything imports Prefect."""
    configure_prefect()
    # The command line shows errors itself, without Prefect's tracebacks.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if os.environ.get("PREFECT_API_URL"):
        from popassess.flows.client import check_server

        check_server()
        yield
        return
    with _temporary_folder() as folder:
        try:
            yield from _embedded_server(folder / DATABASE_FILE)
        finally:
            if study_folder.has_study:
                _copy_database(folder / DATABASE_FILE, study_folder.prefect_home / DATABASE_FILE)


def _embedded_server(database: Path) -> Iterator[None]:
    # Migrating takes longer than all the rest of a start, so a copy of the empty database is kept.
    template = home() / "cache" / f"prefect-{version('prefect')}-empty.db"
    settings = database_settings(str(database))
    is_migrated = bool(settings) and _copy_database(template, database)
    password = f"popassess:{secrets.token_urlsafe()}"  # loopback is open to all users of a login node
    with socket.create_server(("127.0.0.1", 0)) as listener:
        os.environ.update(
            _SETTINGS | settings,
            PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=password,
            PREFECT_SERVER_API_AUTH_STRING=password,
        )
        from popassess.flows.embedded_server import serving

        with serving(listener, migrate=not is_migrated):
            if not is_migrated:
                _copy_database(database, template)
            yield


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """A shell removes it when its standard input closes, as it also does when this process is killed."""
    folder = tempfile.mkdtemp(prefix="popassess-prefect-")
    with subprocess.Popen(
        ["sh", "-c", 'read -r _; rm -rf -- "$0"', folder], stdin=subprocess.PIPE, start_new_session=True
    ):
        yield Path(folder)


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
            make_folder(target.parent)
            write_whole(target, Path(copy.name).read_bytes())
    except (sqlite3.Error, OSError):
        return False
    return True
