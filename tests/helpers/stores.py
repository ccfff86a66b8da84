"""Empty histories on SQLite and on a private PostgreSQL, and assessments to put into them."""

import os
import shutil
import subprocess
import tempfile
import uuid
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import select

from popassess import metrics, profiles
from popassess.core.settings import Subject
from popassess.history import History
from popassess.history.reviews import Signature
from popassess.history.tables import metadata
from tests.helpers.paths import RECORDED

PASSWORD = "hunter2-of-the-database"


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


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/history.sqlite"
    server = f"postgresql://tester:{PASSWORD}@/postgres?host={request.getfixturevalue('postgresql')}"
    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{server}&options=-csearch_path%3D{schema}"


@pytest.fixture
def history(url):
    with History.open(url) as opened:
        yield opened
