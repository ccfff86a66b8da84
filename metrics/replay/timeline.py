"""A picture of the run that is small enough for a report."""

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.kind import Kind
from popassess.core.replay import TIMELINE_BINS, Timeline, make_timeline, timeline_ranks
from popassess.core.trace import RankEvents, Trace
from popassess.metrics.focus import KINDS


def timeline(trace: Trace, kind: Ints, start: float, end: float) -> Timeline | None:
    """Evenly spread ranks between two times. `kind` indexes KINDS for each call path."""
    if end <= start:
        return None
    ranks = timeline_ranks(len(trace.ranks))
    edges = np.linspace(start, end, TIMELINE_BINS + 1)
    return make_timeline(end - start, ranks, [_lane(trace.ranks[rank], kind, edges) for rank in ranks])


def _lane(events: RankEvents, kind: Ints, edges: Floats) -> NDArray[np.intp]:
    """The kind that takes most of each bin. Steps are cut at the edges, so each piece lies in one bin."""
    places = np.searchsorted(events.time, edges)
    idle = KINDS.index(Kind.IDLE)
    following = np.full(len(events.path) + 2, idle, np.int8)
    following[1:-1] = kind.astype(np.int8).take(events.path)
    pieces = np.insert(following[1:], places, following[places])[:-1]
    lengths = np.diff(np.insert(events.time, places, edges))
    cuts = places + np.arange(len(edges))
    inside = slice(cuts[0], cuts[-1])
    cell = np.repeat(np.arange(TIMELINE_BINS) * len(KINDS), np.diff(cuts))
    cell += pieces[inside]
    seconds = np.bincount(cell, lengths[inside], TIMELINE_BINS * len(KINDS))
    return np.asarray(seconds.reshape(TIMELINE_BINS, -1).argmax(axis=1))
