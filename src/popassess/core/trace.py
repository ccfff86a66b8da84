"""The events of a run that a replay needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats
from popassess.core.call_tree import CallTree

Indices = NDArray[np.int32]

NO_ROOT = -1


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
        first = min(int(np.searchsorted(self.time, start)), len(self.path))
        return max(first - 1, 0), min(int(np.searchsorted(self.time, end, "right")), len(self.path))

    def seconds(self, paths: int, start: float = -np.inf, end: float = np.inf) -> Floats:
        """The time in each call path, between two times."""
        first, last = self.steps_between(start, end)
        lengths = np.diff(self.time[first : last + 1])
        for step in {first, last - 1} if first < last else ():
            lengths[step - first] = max(min(self.time[step + 1], end) - max(self.time[step], start), 0)
        return np.asarray(np.bincount(self.path[first:last], lengths, paths), np.float64)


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
