"""The ranks' events in temporary files, so that a trace may be larger than memory."""

import contextlib
import mmap
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.trace import Collectives, Indices, Messages, RankEvents
from popassess.profiles.otf2.limits import UnreadableError

RESIDENT_BYTES = 256 << 20  # of the files, in memory at one time
_BUFFER_BYTES = 128 << 10
_STEPS_AT_ONCE = 1 << 16


class StoredRank(NamedTuple):
    """From byte `start` on lie the fields of `RankEvents`, in their order, but with the flows last."""

    start: int
    end: int
    steps: int
    sends: int
    receives: int
    collectives: int


class EventFile:
    """A child process writes it and its parent maps it. It has no name, so nothing is ever left behind."""

    def __init__(self, closing: contextlib.ExitStack) -> None:
        with _writing():
            self._file = closing.enter_context(tempfile.TemporaryFile(buffering=_BUFFER_BYTES))  # noqa: SIM115
        self._start = self._end = 0

    def begin_rank(self) -> None:
        self._write(np.zeros(-self._end % 8, np.int8))  # aligns the times
        self._start = self._end

    def add_times(self, times: Floats) -> None:
        self._write(times)

    def end_rank(self, path: Indices, sends: Indices, receives: Indices, collectives: Indices) -> StoredRank:
        started, completed, communicator, flow, root = collectives
        self._write(path, *sends, *receives, started, completed, communicator, root, flow.astype(np.int8))
        return StoredRank(self._start, self._end, len(path), sends.shape[1], receives.shape[1], len(flow))

    def _write(self, *arrays: Any) -> None:
        with _writing():
            self._end += sum(map(self._file.write, arrays))

    def flush(self) -> None:
        with _writing():
            self._file.flush()

    def map(self) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), 0)

    def renumber(self, rank: StoredRank, path: Indices, numbers: Indices) -> None:
        """Through the file, since writing to its map would fault on every page."""
        for first in range(0, rank.steps, _STEPS_AT_ONCE):
            renumbered = numbers.take(path[first : first + _STEPS_AT_ONCE]).data
            with _writing():
                self._file.seek(rank.start + 8 * (rank.steps + 1) + 4 * first, os.SEEK_SET)
                self._file.write(renumbered)
        self.flush()


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreadableError(
            f"cannot be unpacked into the temporary folder: {error.strerror}",
            "Set TMPDIR to a folder with room for twice the size of the trace.",
        ) from None


def _events(content: mmap.mmap, rank: StoredRank) -> RankEvents:
    time = np.frombuffer(content, np.float64, rank.steps + 1, rank.start)
    sends = rank.steps
    receives = sends + 4 * rank.sends
    collectives = receives + 4 * rank.receives
    numbers = np.frombuffer(content, np.int32, collectives + 4 * rank.collectives, rank.start + time.nbytes)
    started, completed, communicator, root = numbers[collectives:].reshape(4, -1)
    flow = np.frombuffer(content, np.int8, rank.collectives, rank.end - rank.collectives)
    return RankEvents(
        time=time,
        path=numbers[:sends],
        sends=Messages(*numbers[sends:receives].reshape(4, -1)),
        receives=Messages(*numbers[receives:collectives].reshape(4, -1)),
        collectives=Collectives(started, completed, communicator, flow, root),
    )


class StoredRanks(Sequence[RankEvents]):
    """The arrays stay valid throughout: the system reads again what has left memory."""

    def __init__(self) -> None:
        self._maps: list[mmap.mmap] = []
        self._ranks: list[RankEvents] = []
        self._sizes: list[int] = []
        self._resident: set[int] = set()
        self._resident_bytes = 0

    def extend(self, file: EventFile, ranks: Sequence[StoredRank], paths: Indices) -> None:
        """`paths` gives the numbers of their call paths in the whole tree."""
        if not ranks:
            return
        self._maps.append(file.map())
        is_renumbered = (paths[1:] != paths[:-1] + 1).any()
        for rank in ranks:
            self._ranks.append(_events(self._maps[-1], rank))
            self._sizes.append(rank.end - rank.start)
            if is_renumbered:
                file.renumber(rank, self[len(self) - 1].path, paths)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as a pool's worker sends one, holds the events itself."""
        return tuple, (self._ranks,)

    def __len__(self) -> int:
        return len(self._ranks)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._ranks[index]
        size = self._sizes[index]
        if index not in self._resident:
            if self._resident_bytes + size > RESIDENT_BYTES:
                for each in self._maps:
                    each.madvise(mmap.MADV_DONTNEED)
                self._resident, self._resident_bytes = set(), 0
            self._resident.add(index)
            self._resident_bytes += size
        return self._ranks[index]
