"""The events of a run that a replay needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree
from popassess.core.scratch import Scratch

Indices = NDArray[np.int32]

NO_ROOT = -1

_FIRST_SEARCHED, _MOST_SEARCHED = 1 << 9, 1 << 15  # steps at once
_BYTES_PER_STEP = 40  # of the one rank that a pass is working on
_STEPS_PER_TURN = 5  # small traces leave their steps to numpy, which is faster than a loop in Python


class Flow(IntEnum):
    """Who needs whose data in a collective operation."""

    ALL_TO_ALL = 0
    ROOT_TO_ALL = 1
    ALL_TO_ROOT = 2
    PREFIX = 3  # scans: each member needs those before it


@dataclass(frozen=True)
class Communicator:
    """Ranks of the run, in the communicator's order. Only an inter-communicator has a `remote` group."""

    local: Indices
    remote: Indices


@dataclass(frozen=True)
class Messages:
    """A rank's sends or its receives, in the order in which it posted them."""

    step: Indices  # where the send started, or where the receive completed
    communicator: Indices
    peer: Indices  # a rank of the run, not of the communicator
    tag: Indices


@dataclass(frozen=True)
class Collectives:
    """A rank's collective operations, in the order in which it started them."""

    started: Indices  # a step
    completed: Indices  # the same step, unless the operation is non-blocking
    communicator: Indices
    flow: NDArray[np.int8]
    root: Indices  # a rank of the run, or NO_ROOT


@dataclass(frozen=True)
class RankEvents:
    """A rank's main thread: in step `i` it runs call path `path[i]` from `time[i]` to `time[i + 1]`."""

    time: Floats  # seconds since the run began
    path: Indices
    sends: Messages
    receives: Messages
    collectives: Collectives

    def steps_between(self, start: float, end: float) -> tuple[int, int]:
        """The first of the steps that touch a span of time, and the one after the last."""
        first = min(int(self.time.searchsorted(start)), len(self.path))
        return max(first - 1, 0), min(int(self.time.searchsorted(end, "right")), len(self.path))

    def span_in(self, paths: NDArray[np.bool_], steps: slice = slice(None)) -> tuple[float, float] | None:
        """From the start of the first of these steps that runs a marked call path to the end of the last."""
        path, (offset, end, _) = self.path[steps], steps.indices(len(self.path))
        before = _first_in(paths, path)
        if before == len(path):
            return None
        return self.time[offset + before], self.time[end - _first_in(paths, path[::-1])]


def _first_in(paths: NDArray[np.bool_], path: Indices) -> int:
    """The number of steps before a marked one. That mostly comes early, so the blocks start small."""
    start = 0
    while start < len(path):
        is_marked = paths.take(path[start : start + min(start + _FIRST_SEARCHED, _MOST_SEARCHED)])
        if is_marked[first := int(is_marked.argmax())]:
            return start + first
        start += len(is_marked)
    return start


@dataclass(frozen=True)
class Trace:
    """Call path 0 of `tree` is its only root and stands for the whole of `program`."""

    source: Path
    program: str
    tree: CallTree
    ranks: Sequence[RankEvents]  # they may stay on disk, so finish with one before taking the next
    communicators: tuple[Communicator, ...]
    obstacle: str = ""  # why these events are not all of the run's communication, if they are not
    share: float = 1.0  # of the run that the events cover; they are stretched to stand for all of it

    @cached_property
    def is_large(self) -> bool:
        """Whether passes over its steps are worth compiling."""
        return jit.worth_compiling(sum(len(rank.path) for rank in self.ranks) // _STEPS_PER_TURN)

    @cached_property
    def scratch(self) -> Scratch:
        return Scratch(reserved_bytes=_BYTES_PER_STEP * max(len(rank.path) for rank in self.ranks))

    def seconds(self, rank: RankEvents, start: float = -np.inf, end: float = np.inf) -> Floats:
        """The time of one of the ranks in each call path, between two times."""
        first, last = rank.steps_between(start, end)
        time, path = rank.time[first : last + 1], rank.path[first:last]
        if self.is_large:
            seconds = np.zeros(len(self.tree.parent))
            _add_seconds.compiled(time, path, start, end, seconds)
            return seconds
        lengths = np.maximum(np.minimum(time[1:], end) - np.maximum(time[:-1], start), 0)
        return np.asarray(np.bincount(path, lengths, len(self.tree.parent)), np.float64)

    def totals(self) -> Iterator[Floats]:
        """The whole time of each rank in each call path."""
        for paths, seconds in self._totals:
            total = np.zeros(len(self.tree.parent))
            total[paths] = seconds
            yield total

    @cached_property
    def _totals(self) -> list[tuple[Ints, Floats]]:
        return [(np.flatnonzero(own), own[own != 0]) for own in map(self.seconds, self.ranks)]

    def steps_in(self, rank: RankEvents, paths: NDArray[np.bool_]) -> Ints:
        """The steps in which one of the ranks runs the marked call paths."""
        if not self.is_large:
            return np.flatnonzero(paths.take(rank.path))
        steps = np.empty(len(rank.path), np.int64)
        return steps[: _list_steps.compiled(rank.path, paths, steps)]


@jit.loop("int64(int32[::1], boolean[::1], int64[::1])")
def _list_steps(path: Indices, is_marked: NDArray[np.bool_], steps: Ints) -> int:
    count = 0
    for step in range(len(path)):
        if is_marked[np.uint32(path[step])]:
            steps[count] = step
            count += 1
    return count


@jit.loop("void(float64[::1], int32[::1], float64, float64, float64[::1])")
def _add_seconds(time: Floats, path: Indices, start: float, end: float, seconds: Floats) -> None:
    for step in range(len(path)):
        seconds[np.uint32(path[step])] += max(min(time[step + 1], end) - max(time[step], start), 0.0)
