"""The ranks' events in temporary files, so that a trace may be larger than memory."""

import contextlib
import mmap
import os
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from popassess.core.trace import Indices, RankEvents
from popassess.profiles.otf2.limits import UnreadableError

RESIDENT_BYTES = 256 << 20  # of the files, in memory at one time
_ALIGNMENT = 8


@dataclass(frozen=True)
class StoredRank:
    pickled: bytes  # without the contents of its arrays
    arrays: list[slice]  # of the file


class EventFile:
    """A child process writes it and its parent maps it. It has no name, so nothing is ever left behind."""

    def __init__(self, closing: contextlib.ExitStack) -> None:
        with _writing():
            self._file = closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def write(self, events: RankEvents) -> StoredRank:
        buffers: list[pickle.PickleBuffer] = []
        stored = StoredRank(pickle.dumps(events, 5, buffer_callback=buffers.append), [])
        with _writing():
            for buffer in buffers:
                start = self._file.seek(-self._file.tell() % _ALIGNMENT, os.SEEK_CUR)
                stored.arrays.append(slice(start, start + self._file.write(buffer.raw())))
            self._file.flush()
        return stored

    def map(self) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), 0)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreadableError(
            f"cannot be unpacked into the temporary folder: {error.strerror}",
            "Set TMPDIR to a folder with room for twice the size of the trace.",
        ) from None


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
        content = memoryview(self._maps[-1])
        is_renumbered = (paths[1:] != paths[:-1] + 1).any()
        for rank in ranks:
            self._ranks.append(pickle.loads(rank.pickled, buffers=[content[each] for each in rank.arrays]))
            self._sizes.append(rank.arrays[-1].stop - rank.arrays[0].start)
            if is_renumbered:
                own = self[len(self) - 1].path
                own[:] = paths.take(own)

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
