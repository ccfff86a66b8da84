"""The connection to SQLite or PostgreSQL: transactions, migration, and errors without passwords.

All SQL must run on SQLite 3.26, which RHEL 8 has. That rules out RETURNING and DROP COLUMN.
"""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, Executable, Table, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, MultipleResultsFound, NoResultFound

from popassess.core.errors import InputError, PopassessError
from popassess.core.record import Record
from popassess.history import advice
from popassess.history.checksums import DamagedRowError, verify
from popassess.history.tables import REVISION
from popassess.support.home import home
from popassess.support.permissions import is_shared, make_file, make_folder

URL_VARIABLE = "POPASSESS_DATABASE_URL"
_URL_FORM = (
    "Write postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:////PATH, with an @ in a password as %40."
)
_LOCK_WAIT_S = 120
_CONNECT_WAIT_S = 10
_MIGRATION_LOCK = 0x706F7061  # any number that other users of the database are unlikely to lock
_alembic_in_use = threading.Lock()  # Alembic keeps its context in module variables

Row = TypeVar("Row", bound=Record)


class Database:
    def __init__(self, url: str | None = None) -> None:
        self._url = _parse(url or os.environ.get(URL_VARIABLE, "").strip())
        self._is_sqlite = self._url.drivername == "sqlite"
        shown = URL.create(
            "postgresql", self._url.username, None, self._url.host, self._url.port, self._url.database
        )
        self.location = str(self._url.database if self._is_sqlite else shown)
        self._engine = _sqlite_engine(self._url) if self._is_sqlite else _postgresql_engine(self._url)
        try:
            with self.reading() as connection:
                current = _revision(connection) == REVISION
            if not current:
                self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All or nothing. SQLite's writers queue first: upgrading a read lock would fail at once."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            # A portal runs for months, and another machine may upgrade the store meanwhile.
            found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
            if found != REVISION:
                raise self._newer(found)
            yield connection

    def records(self, kind: type[Row], wanted: Executable, checked: Table | None = None) -> list[Row]:
        """`checked` is the table whose checksum the rows carry."""
        with self.reading() as connection:
            rows = connection.execute(wanted).mappings().all()  # a half-read result would block all writers
            if checked is not None:
                for row in rows:
                    verify(checked, row)
            return [kind.model_validate(row) for row in rows]

    def insert_new(self, connection: Connection, table: Table, **values: Any) -> bool:
        """Insert a row unless one with its key exists, and say whether it was inserted."""
        insert = import_module(f"sqlalchemy.dialects.{self._engine.name}").insert(table)
        statement = insert.values(values).on_conflict_do_nothing()
        return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount > 0

    def damaged(self, detail: str) -> PopassessError:
        return PopassessError(f"The history at {self.location} is damaged: {detail}.", advice.RESTORE)

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if self._is_sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except DBAPIError as error:
            raise self._explained(error) from None
        except DamagedRowError as error:
            raise self.damaged(str(error)) from None
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!a} is not UTF-8 text, which the history needs.") from None
        except (ValueError, TypeError, NoResultFound, MultipleResultsFound) as error:
            raise self.damaged("a row cannot be read") from error

    def _explained(self, error: DBAPIError) -> PopassessError:
        cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
        if self._url.password:
            cause = cause.replace(self._url.password, "***")
        if self._is_sqlite:
            fix = advice.for_sqlite(error.orig, Path(self.location))
        else:
            fix = advice.for_postgresql(error.orig)
        return PopassessError(f"Cannot use the history at {self.location}: {cause}.", fix)

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with _alembic_in_use, self._transaction("BEGIN IMMEDIATE") as connection:
            if self._is_sqlite:  # 3.26 notices tables that another process made only when it runs a query
                connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar()
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            found = _revision(connection)
            if found is not None and found not in known:
                raise self._newer(found)
            config.attributes["connection"] = connection
            command.upgrade(config, REVISION)
        if self._is_sqlite and found == "1":
            _make_private(Path(self.location))

    def _newer(self, found: str | None) -> InputError:
        return InputError(
            f"The history at {self.location} was written by a newer popassess or by another program "
            f"(schema {found}; this one reads {REVISION}).",
            "Upgrade popassess, or give it a database of its own. The history was left untouched.",
        )


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _parse(text: str) -> URL:
    if not text:
        return URL.create("sqlite", database=str(home() / "history.sqlite"))
    unusable = InputError(f"{URL_VARIABLE} is not a PostgreSQL or SQLite address.", _URL_FORM)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise unusable from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in {None, "", ":memory:"}:
        return URL.create("sqlite", database=str(Path(str(url.database)).absolute()))
    # After a second @, the rest of the password would be taken for the host, and shown.
    if backend in {"postgresql", "postgres"} and text.count("@") <= 1:
        return url.set(drivername="postgresql+psycopg")
    raise unusable


def _sqlite_engine(url: URL) -> Engine:
    file = Path(str(url.database))
    if not file.exists() or not file.stat().st_size:
        try:
            make_folder(file.parent)
            make_file(file)  # it holds internal remarks and password hashes; its journal gets the same mode
        except OSError as error:
            raise PopassessError(
                f"Cannot create the history at {file}: {error.strerror}.",
                "Check the free space and the permissions, or set POPASSESS_HOME to another folder.",
            ) from error
        if advice.lacks_file_locks(file.parent):  # SQLite would wait for a lock that never comes
            raise PopassessError(f"Cannot use the history at {file}.", advice.NO_LOCKS)
    # The default rollback journal is kept, because write-ahead logging is unsafe on network file systems.
    options = {"timeout": _LOCK_WAIT_S, "isolation_level": None}
    engine = create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)
    event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys = ON"))
    return engine


def _make_private(file: Path) -> None:
    """The first release let the primary group read the file, and on many clusters that is every user."""
    with suppress(OSError):
        status = file.stat()
        is_as_made = stat.S_IMODE(status.st_mode) == 0o640 and status.st_gid == os.getegid()
        if is_as_made and not is_shared(file.parent):
            file.chmod(0o600)


def _postgresql_engine(url: URL) -> Engine:
    options = {
        "connect_timeout": url.query.get("connect_timeout", _CONNECT_WAIT_S),
        "client_encoding": "utf8",
    }
    try:
        return create_engine(
            url, connect_args=options, pool_pre_ping=True, max_overflow=-1, hide_parameters=True
        )
    except ImportError as error:
        raise InputError(
            f"{URL_VARIABLE} names PostgreSQL, but its driver is not installed.",
            "Run: pip install 'popassess[postgresql]'",
        ) from error
