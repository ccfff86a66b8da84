"""Reading and writing files, by rank, call path and file."""

from dataclasses import dataclass
from enum import StrEnum

from popassess.core.arrays import Floats, Ints
from popassess.core.record import Record


class Operation(StrEnum):
    READ = "read"
    WRITE = "write"
    METADATA = "metadata"


OPERATIONS = tuple(Operation)


@dataclass(frozen=True)
class FileCalls:
    """A table with a row for each rank, call path and file. A file that is not known has an empty name."""

    files: tuple[str, ...]
    rank: Ints
    path: Ints
    file: Ints
    operation: Ints  # indexes OPERATIONS
    time_s: Floats
    bytes: Floats
    calls: Floats


class FileUse(Record):
    """The calls from one path on one file, summed over ranks."""

    file: str
    path: tuple[str, ...]  # region names, outermost first, ending with the call
    operation: Operation
    time_s: float
    bytes: float
    calls: float
    ranks: int
    slowest_rank: int
    max_s: float


class RankIo(Record):
    rank: int
    operation: Operation
    time_s: float
    bytes: float
    calls: float


class IoTotal(Record):
    time_s: float
    bytes: float
    calls: float


class FileIo(Record):
    """Inside the focus. The lists hold the longest entries, longest first."""

    totals: dict[Operation, IoTotal]
    files: tuple[FileUse, ...]
    ranks: tuple[RankIo, ...]

    @property
    def time_s(self) -> float:
        return sum(total.time_s for total in self.totals.values())

    def bytes_of(self, operation: Operation) -> float:
        return self.totals[operation].bytes if operation in self.totals else 0
