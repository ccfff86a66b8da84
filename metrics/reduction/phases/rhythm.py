"""The main loop as the MPI call or parallel region that keeps recurring for the longest time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.trace import RankEvents, Trace
from popassess.metrics.reduction.phases.split import MIN_REPEATS

_MAX_PAUSE = 0.4  # of a loop's length, between two of its calls
_MIN_STEADY = 0.5  # of a loop's length, outside longer pauses such as a checkpoint
# Beside the longest loop, a loop of this relative length leaves it open which of them is the main one.
_RIVAL_BEFORE, _RIVAL_AFTER = 0.5, 0.2


@dataclass(frozen=True)
class Rhythm:
    beats: Floats  # the times at which one call path was left

    @property
    def first(self) -> float:
        return float(self.beats[0])

    @property
    def last(self) -> float:
        return float(self.beats[-1])

    @property
    def length(self) -> float:
        return self.last - self.first

    @cached_property
    def period(self) -> float:
        """The longest pause that is not the first or the last, as those may hold one-off work."""
        return float(np.diff(self.beats)[1:-1].max())


def main_rhythm(trace: Trace, rank: RankEvents, marker: Ints) -> Rhythm | None:
    """None also when the rank runs loops of similar weight one after the other.

    `marker` holds, for each call path, the call or region that it is part of, or -1.
    """
    steps = trace.steps_in(rank, marker >= 0)
    paths = marker.astype(np.min_scalar_type(len(marker))).take(rank.path.take(steps))  # narrow sorts fast
    leaves = np.ones(len(steps), np.bool_)
    leaves[:-1] = (steps[1:] != steps[:-1] + 1) | (paths[1:] != paths[:-1])
    paths, times = paths[leaves], rank.time[1:].take(steps[leaves])
    order = np.argsort(paths, kind="stable")
    by_path = np.split(times.take(order), np.flatnonzero(np.diff(paths.take(order))) + 1)
    rhythms = [rhythm for beats in by_path if (rhythm := _rhythm(beats))]
    main = max(rhythms, key=lambda rhythm: rhythm.length, default=None)
    if main is None:
        return None
    before = _longest_within(rhythms, -np.inf, main.first - main.period)
    after = _longest_within(rhythms, main.last + main.period, np.inf)
    return None if before > _RIVAL_BEFORE * main.length or after > _RIVAL_AFTER * main.length else main


def _longest_within(rhythms: list[Rhythm], start: float, end: float) -> float:
    return max(min(each.last, end) - max(each.first, start) for each in rhythms)


def _rhythm(beats: Floats) -> Rhythm | None:
    """Without stray calls long before and after the loop."""
    stretches = sorted(_steady_stretches(beats))
    if not stretches:
        return None
    rhythm = Rhythm(beats[stretches[0][0] : stretches[-1][1]])
    lengths = [beats[end - 1] - beats[start] for start, end in stretches]
    if sum(lengths) > _MIN_STEADY * rhythm.length:
        return rhythm
    return Rhythm(beats[slice(*stretches[int(np.argmax(lengths))])])


def _steady_stretches(beats: Floats) -> Iterator[tuple[int, int]]:
    pending = [(0, len(beats))]
    while pending:
        start, end = pending.pop()
        if end - start < MIN_REPEATS or beats[end - 1] <= beats[start]:
            continue
        pauses = np.diff(beats[start:end])
        if pauses.max() <= _MAX_PAUSE * pauses.sum():
            yield start, end
        else:
            cut = start + int(pauses.argmax()) + 1
            pending += [(start, cut), (cut, end)]
