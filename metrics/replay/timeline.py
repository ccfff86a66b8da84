"""A picture of the run that is small enough for a report."""

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.kind import Kind
from popassess.core.replay import TIMELINE_BINS, Timeline, make_timeline, timeline_ranks
from popassess.core.trace import Indices, RankEvents, Trace
from popassess.metrics.focus import KINDS


def timeline(trace: Trace, kind: Ints, start: float, end: float) -> Timeline | None:
    """Evenly spread ranks between two times. `kind` indexes KINDS for each call path."""
    if end <= start:
        return None
    ranks = timeline_ranks(len(trace.ranks))
    edges = np.linspace(start, end, TIMELINE_BINS + 1)
    lanes = [_lane(trace.ranks[rank], kind, edges, fast=trace.is_large) for rank in ranks]
    return make_timeline(end - start, ranks, lanes)


def _lane(events: RankEvents, kind: Ints, edges: Floats, *, fast: bool) -> NDArray[np.intp]:
    """The kind that takes most of each bin. Steps are cut at the edges, so each piece lies in one bin."""
    seconds = np.zeros((TIMELINE_BINS, len(KINDS)))
    add = _add_in_turn.compiled if fast else _add_at_once
    places = np.searchsorted(events.time, edges)
    add((events.time, events.path), kind.astype(np.int8), KINDS.index(Kind.IDLE), edges, places, seconds)
    return np.asarray(seconds.argmax(axis=1))


_Steps = tuple[Floats, Indices]
_Kinds = NDArray[np.int8]


def _add_at_once(
    steps: _Steps, kind: _Kinds, idle: int, edges: Floats, places: Ints, seconds: Floats
) -> None:
    time, path = steps
    following = np.full(len(path) + 2, idle, np.int8)
    following[1:-1] = kind.take(path)
    pieces = np.insert(following[1:], places, following[places])[:-1]
    lengths = np.diff(np.insert(time, places, edges))
    cuts = places + np.arange(len(edges))
    inside = slice(cuts[0], cuts[-1])
    cell = np.repeat(np.arange(len(seconds)) * seconds.shape[1], np.diff(cuts)) + pieces[inside]
    seconds += np.bincount(cell, lengths[inside], seconds.size).reshape(seconds.shape)


@jit.loop(
    "void(Tuple((float64[::1], int32[::1])), int8[::1], int64, float64[::1], int64[::1], float64[:, ::1])"
)
def _add_in_turn(
    steps: _Steps, kind: _Kinds, idle: int, edges: Floats, places: Ints, seconds: Floats
) -> None:
    time, path = steps
    for number in range(len(seconds)):
        since, sums, last = edges[number], seconds[number], places[number + 1] - 1
        current, so_far = idle, 0.0  # its sum stays in a register while the kind does not change
        for step in range(places[number] - 1, last + 1):
            own = kind[np.uint32(path[step])] if 0 <= step < len(path) else idle
            if own != current:
                sums[current] = so_far
                current, so_far = own, sums[own]
            until = time[step + 1] if step < last else edges[number + 1]
            so_far, since = so_far + (until - since), until
        sums[current] = so_far
