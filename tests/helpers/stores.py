"""Empty histories on SQLite and on a private PostgreSQL, and assessments to put into them."""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from unittest import mock

import psycopg
import pytest
from sqlalchemy import Engine, event, select

from popassess import metrics, profiles
from popassess.core.settings import Subject
from popassess.history import History
from popassess.history.reviews import Signature
from popassess.history.tables import metadata
from tests.helpers.paths import RECORDED

PASSWORD = "hunter2-of-the-database"

# From SQLite's release notes, 3.27 and later.
NEWER_THAN_SQLITE_3_26 = re.compile(
    r"""\b(RETURNING | DROP\ COLUMN | VACUUM\ INTO | NULLS\ (FIRST|LAST) | GENERATED\ ALWAYS | STRICT
        | MATERIALIZED | (RIGHT|FULL)(\ OUTER)?\ JOIN | DISTINCT\ FROM | ON\ CONFLICT\ DO\ UPDATE
        | sqlite_schema | table_list)\b
    | \b(FILTER|iif|unixepoch|format|concat|string_agg|substring|sign|floor|ceil|sqrt|pow|ln|json\w*)\ ?\(
    | -> | ^UPDATE\b[^(]*\bFROM\b""",
    re.IGNORECASE | re.VERBOSE,
)


@cache
def _assessed(*runs):
    return metrics.assess(profiles.read(RECORDED / run) for run in runs)


def recorded(*runs, code="imbalance", version="1.0", machine="alpha", case="small"):
    subject = Subject(code=code, version=version, machine=machine, case=case)
    return _assessed(*(runs or ["regression/v1-4x1"])).model_copy(update=subject.model_dump())


def everything(history):
    with history.database.reading() as connection:
        return {table.name: connection.execute(select(table)).all() for table in metadata.sorted_tables}


def sign(history, key, *recipients, pdf=b"%PDF signed"):
    """Approve the current notes without rendering anything."""
    signature = Signature(
        notes_revision=history.reviews.notes(key).revision,
        account="ada",
        signer="Ada",
        approved_at=datetime.now(UTC),
        subject="Your report",
        message="It is attached.",
    )
    history.reviews.approve(key, signature, pdf, list(recipients))


@pytest.fixture(scope="session")
def postgresql():
    """The folder of the socket of a server that has no network port."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="postgresql-", dir="/tmp") as name:  # a socket needs a short path
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(tool, *arguments):
            command = [Path(found[-1]).with_name(tool), "-D", folder / "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-N", "-E", "UTF8", "--locale=C", "-U", "tester", "-A", "md5", "--pwfile=password")
        run("pg_ctl", "start", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=''")
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def sqlite_3_26():
    """Fail on any statement that the SQLite of RHEL 8 would refuse."""

    def check(connection, cursor, statement, *_):
        if connection.dialect.name == "sqlite":
            cursor.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
            assert not NEWER_THAN_SQLITE_3_26.search(statement), f"SQLite 3.26 cannot run: {statement}"

    event.listen(Engine, "before_cursor_execute", check)
    try:
        with mock.patch.object(sqlite3.dbapi2, "sqlite_version_info", (3, 26, 0)):  # SQLAlchemy adapts to it
            yield
    finally:
        event.remove(Engine, "before_cursor_execute", check)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def url(request, tmp_path):
    if request.param == "sqlite":
        with sqlite_3_26():
            yield f"sqlite:///{tmp_path}/history.sqlite"
        return
    yield new_schema(request.getfixturevalue("postgresql"))


def new_schema(socket_folder):
    """The URL of an empty history on that PostgreSQL."""
    server = f"postgresql://tester:{PASSWORD}@/postgres?host={socket_folder}"
    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{server}&options=-csearch_path%3D{schema}"


@pytest.fixture
def history(url):
    with History.open(url) as opened:
        yield opened
