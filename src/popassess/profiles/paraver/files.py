"""A trace's three files, and the header of the one that holds its records."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from popassess.core.arrays import Ints
from popassess.core.errors import ProfileError

MAX_THREADS = 500_000
MAX_HEADER_BYTES = 256 << 20  # with its communicators
COPY_AGAIN = "Copy the trace again, or merge it again with mpi2prv."

_OPENERS: dict[str, Callable[..., Any]] = {"": open, ".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NAME = re.compile(r"(.+)\.(?:prv|pcf|row)(\.gz|\.bz2|\.xz|)")
_HEADER = re.compile(
    r"#Paraver \([^)]*\):(?P<duration>\d{1,20})(?:_(?P<unit>[num]s))?"
    r":\d+(?:\([\d,]*\))?:(?P<applications>\d{1,6})"
    r":(?P<tasks>\d{1,9}):?\((?P<threads>\d{1,9}:\d{1,9}(?:,\d{1,9}:\d{1,9})*+)\)(?:[,:][\d,:()]*)?",
    re.ASCII,
)
_COMMUNICATOR = re.compile(r"c:(\d{1,6}):(\d{1,20}):\d+((?::-?\d{1,9})*+)", re.ASCII)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, None: 1e-6}


def sibling(path: Path, suffix: str) -> Path | None:
    """The trace's `.prv`, `.pcf` or `.row` file, plain or compressed, given any one of them."""
    name = _NAME.fullmatch(path.name)
    files = (path.with_name(name[1] + suffix + packing) for packing in _OPENERS if name)
    return next(filter(Path.is_file, files), None)


def holds_records(path: Path) -> bool:
    return ".prv" in path.suffixes[-2:] and path.suffix not in (".pcf", ".row")


@contextmanager
def opened(path: Path, place: Callable[[], str] = str) -> Iterator[IO[bytes]]:
    """`place` says how far the reading has come."""
    try:
        with _OPENERS.get(path.suffix, open)(path, "rb") as file:
            yield file
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ProfileError(f"{path} is cut short or damaged{place()}: {error}.", COPY_AGAIN) from None


@dataclass(frozen=True)
class Header:
    """All but `applications` is about the first application. Times are in the trace's own ticks."""

    duration: int
    tick_s: float
    applications: int
    first_thread: Ints  # of each rank among all threads, and last their number
    node: Ints  # by rank, from 1; 0 if the trace names none
    communicators: dict[int, Ints]  # their ranks
    is_cut: bool  # by Paraver's cutter
    lines: int

    @property
    def ranks(self) -> int:
        return len(self.node)

    @property
    def threads(self) -> int:
        return int(self.first_thread[-1])

    @property
    def main(self) -> Ints:
        return self.first_thread[:-1]

    @property
    def rank_of_thread(self) -> Ints:
        return np.repeat(np.arange(self.ranks), np.diff(self.first_thread))


def read_header(path: Path, file: IO[bytes]) -> tuple[Header, bytes]:
    """The lines before the records, and the first record."""
    room = MAX_HEADER_BYTES
    first = _HEADER.fullmatch(file.readline(room).decode("utf-8-sig", "replace").strip())
    if first is None:
        raise ProfileError(f"{path}, line 1: this is not a whole `#Paraver (date):...` header.", COPY_AGAIN)
    threads, node = np.array(re.split("[:,]", first["threads"]), np.int64).reshape(-1, 2).T
    if len(threads) != int(first["tasks"]) or not threads.all():
        raise ProfileError(f"{path}, line 1: the header does not give every task's threads.", COPY_AGAIN)
    if threads.sum() > MAX_THREADS:
        raise ProfileError(f"{path} is past the limit of {MAX_THREADS:,} threads.", "Trace a smaller job.")
    communicators, lines, is_cut = {}, 1, ".chop" in path.name
    while (line := file.readline(room)).startswith((b"#", b"c:", b"i:", b"\n", b"\r")):
        lines, room = lines + 1, room - len(line)
        if room <= 0:
            raise ProfileError(f"{path} is past the limit of {MAX_HEADER_BYTES >> 20} MiB for its header.")
        is_cut |= b":CUTTER:" in line
        if line.startswith(b"c:"):
            found = _COMMUNICATOR.fullmatch(line.decode(errors="replace").strip())
            if found is None:
                raise ProfileError(f"{path}, line {lines:,}: a communicator is damaged.", COPY_AGAIN)
            if int(found[1]) == 1:
                communicators[int(found[2])] = np.array(found[3].split(":")[1:], np.int64) - 1
    header = Header(
        duration=int(first["duration"]),
        tick_s=_SECONDS[first["unit"]],
        applications=int(first["applications"]),
        first_thread=np.append(0, np.cumsum(threads)),
        node=node,
        communicators=communicators,
        is_cut=is_cut,
        lines=lines,
    )
    return header, line
