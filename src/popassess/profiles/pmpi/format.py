"""The built-in profiler's result: a JSON file for each rank, and one that names the call sites."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from popassess.collector.json_file import read_record
from popassess.collector.rank_file import COPY_AGAIN
from popassess.core.errors import ProfileError
from popassess.core.record import Record

PLACES = "places.json"
RANK_FILE = re.compile(r"rank-(0|[1-9][0-9]{0,8})\.pmpi")
MAX_FILE_BYTES = 32 * 2**20  # about 150,000 call sites

Count = Annotated[int, Field(ge=0, lt=2**64)]


class Site(Record):
    """The calls from one place, with the stretches of work that they ended."""

    call: str = Field(pattern=r"^(MPI_\w+|exit)$")
    object: str  # an executable, a library or a Python file
    offset: Count
    function: str | None = None  # with `line`, for Python only
    line: Count
    phase: Literal["unmarked", "on", "off"]  # what MPI_Pcontrol last said
    visits: Count
    work_ns: Count
    mpi_ns: Count
    bytes_sent: Count


class RankRecord(Record):
    format: Literal[1]
    rank: Count
    ranks: int = Field(gt=0)
    threads: int | None = Field(None, gt=0, le=2**20)  # as planned
    first_switch: Literal[0, 1] | None = None  # the level of the first MPI_Pcontrol
    host: str
    program: str
    library: str
    elapsed_ns: int = Field(gt=0)
    cpu_ns: Count
    other_calls: Count  # from threads other than the one that initialised MPI
    other_mpi_ns: Count
    sites: tuple[Site, ...]


class Place(Record):
    function: str
    file: str = ""
    line: Count | None = None


class Places(Record):
    places: dict[str, dict[int, Place]] = {}  # by object and offset


def rank_files(folder: Path) -> dict[int, Path]:
    named = ((RANK_FILE.fullmatch(path.name), path) for path in folder.glob("rank-*.pmpi"))
    return dict(sorted((int(match[1]), path) for match, path in named if match and path.is_file()))


def read_places(folder: Path) -> Places:
    return read_record(folder / PLACES, Places, MAX_FILE_BYTES) if (folder / PLACES).is_file() else Places()


def read_ranks(folder: Path, planned_ranks: int | None = None) -> Iterator[RankRecord]:
    """Every rank in order. Metrics from some of the ranks would be wrong, so a missing one is an error."""
    files = rank_files(folder)
    for rank, path in files.items():
        record = _read_rank(path)
        if planned_ranks not in (None, record.ranks):
            raise ProfileError(
                f"{path}: the MPI world size was {record.ranks}, not {planned_ranks}.",
                "Check the number of ranks, and that the launcher matches the program's MPI (`mpi_plugin`).",
            )
        if record.rank != rank or rank >= record.ranks or record.ranks < len(files):
            raise ProfileError(
                f"{path} holds rank {record.rank} of {record.ranks}, in a folder of {len(files)} ranks.",
                "Keep each run's files, under their own names, in a folder of their own.",
            )
        if record.ranks > len(files):
            first = next(number for number in range(record.ranks) if number not in files)
            raise ProfileError(
                f"{folder} holds {len(files)} of {record.ranks} ranks; rank {first} is missing.", COPY_AGAIN
            )
        yield record


def _read_rank(path: Path) -> RankRecord:
    if not path.stat().st_size:
        raise ProfileError(
            f"{path} is empty: this rank did not reach MPI_Finalize, or its disk was full.",
            "Look at the run's log, and repeat the run.",
        )
    record = read_record(path, RankRecord, MAX_FILE_BYTES)
    if sum(site.work_ns + site.mpi_ns for site in record.sites) != record.elapsed_ns:
        raise ProfileError(f"{path} is damaged: its times do not add up to its runtime.", COPY_AGAIN)
    return record
