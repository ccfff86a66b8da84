"""One SQLite export. Only event tables are queried: the job's environment is in others."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from popassess.core.arrays import Ints
from popassess.core.errors import ProfileError
from popassess.profiles.database import opened, tables

EXPORT = "Export each rank's report with `nsys export --type sqlite REPORT.nsys-rep`, into one folder."
MAX_EVENTS = 50_000_000  # in one table
THREAD_BITS = 24  # of a global thread id; the bits above them identify the process
_VERSION_TABLES = ("META_DATA_EXPORT", "EXPORT_META_DATA")
_MPI_TABLE = re.compile(r"MPI_[A-Z0-9_]+_EVENTS")


@dataclass(frozen=True)
class Export:
    path: Path
    database: sqlite3.Connection
    tables: set[str]

    def rows(self, table: str, columns: str, rest: str = "") -> list[Any]:
        """A table is absent when the run had no such events."""
        if table not in self.tables:
            return []
        return self.database.execute(f"SELECT {columns} FROM {table} {rest}").fetchall()

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.database.execute("SELECT name FROM pragma_table_info(?)", (table,))}

    def finished(self, table: str, columns: tuple[str, ...], where: str = "1") -> Iterable[Any]:
        """Start, end and these columns of each finished event."""
        if table not in self.tables:
            return ()
        if (self.rows(table, "max(rowid)")[0][0] or 0) > MAX_EVENTS:  # found without reading the rows
            raise ProfileError(
                f"{self.path} has more than the limit of {MAX_EVENTS:,} events in {table}.",
                "Profile a shorter run.",
            )
        query = f"SELECT start, end, {', '.join(columns)} FROM {table} WHERE end >= start AND {where}"
        return self.database.execute(query)

    def events(self, table: str, columns: tuple[str, ...], where: str = "1") -> Ints:
        """As `finished`, for columns of whole numbers."""
        return matrix(self.finished(table, columns, where), 2 + len(columns))

    def name(self, string_id: int) -> str:
        found = self.rows("StringIds", "value", f"WHERE id = {string_id}")
        if not found:
            raise ValueError(f"the name with id {string_id} is missing")
        return str(found[0][0])

    @property
    def mpi_tables(self) -> list[str]:
        return sorted(filter(_MPI_TABLE.fullmatch, self.tables))

    @property
    def is_nsys(self) -> bool:
        return "StringIds" in self.tables

    @property
    def version(self) -> str:
        where = "WHERE name = 'EXPORT_PRODUCT_VERSION'"
        return "".join(str(row[0]) for table in _VERSION_TABLES for row in self.rows(table, "value", where))

    @property
    def epoch_ns(self) -> int:
        """The moment from which the export counts its times."""
        return int(next(iter(self.rows("TARGET_INFO_SESSION_START_TIME", "utcEpochNs")), [0])[0])

    @property
    def duration_ns(self) -> int:
        return int(next(iter(self.rows("ANALYSIS_DETAILS", "duration")), [0])[0])

    @property
    def ranks(self) -> dict[int, int]:
        """By process."""
        return {int(tid) >> THREAD_BITS: int(rank) for tid, rank in self.rows("MPI_RANKS", "globalTid, rank")}

    @property
    def world_size(self) -> int:
        """The largest communicator's size; 0 where the export has none."""
        return max((int(size or 0) for (size,) in self.rows("MPI_COMMUNICATORS", "size")), default=0)


def matrix(rows: Iterable[tuple[int, ...]], width: int) -> Ints:
    return cast(Ints, np.fromiter(rows, dtype=np.dtype((np.int64, width))).reshape(-1, width))


class Groups:
    """Rows by a key, in their own order. One export may hold hundreds of ranks, so none searches them all."""

    def __init__(self, rows: Ints, keys: Ints) -> None:
        self._rows = rows
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def of(self, key: int) -> Ints:
        first, last = np.searchsorted(self._keys, key), np.searchsorted(self._keys, key, side="right")
        return self._rows[self._order[first:last]]


@contextmanager
def opened_export(path: Path) -> Iterator[Export]:
    with opened(path, EXPORT) as database:
        yield Export(path, database, tables(database))
