"""The history on old SQLite and on shared file systems, and the advice that comes with its errors."""

import errno
import fcntl
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import update

from popassess.core.errors import PopassessError
from popassess.history import History, tables
from tests.helpers.stores import recorded, sqlite_3_26


def test_the_tests_refuse_sql_that_old_sqlite_cannot_run(tmp_path):
    newer = update(tables.staff).values(disabled=True).returning(tables.staff.c.name)
    with (
        sqlite_3_26(),
        History.open(f"sqlite:///{tmp_path}/history.sqlite") as history,
        pytest.raises(AssertionError, match=r"3\.26 cannot run"),
        history.database.writing() as connection,
    ):
        connection.execute(newer)


@pytest.mark.parametrize("statement", ["SELECT FROM WHERE", "SELECT absent FROM notes"])
def test_a_refused_statement_is_not_taken_for_damage(history, statement):
    with pytest.raises(PopassessError) as refusal, history.database.writing() as connection:
        connection.exec_driver_sql(statement)
    assert refusal.value.fix.startswith("Nothing was changed.")
    assert "backup" not in str(refusal.value)


def test_no_write_ahead_log_is_used_as_network_file_systems_cannot_share_one(tmp_path):
    with History.open(f"sqlite:///{tmp_path}/history.sqlite") as history:
        history.record(recorded())
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK], ids=["lustre", "nfs"])
def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "No locks")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    for _ in range(2):
        with pytest.raises(PopassessError, match="needs file locks"):
            History.open(f"sqlite:///{tmp_path}/history.sqlite")
