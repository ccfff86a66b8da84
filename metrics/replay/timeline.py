"""A picture of the run that is small enough for a report."""

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.kind import Kind
from popassess.core.replay import Timeline
from popassess.core.trace import RankEvents, Trace
from popassess.metrics.reduction.focus import KINDS

LANES = 32
BINS = 400


def timeline(trace: Trace, kind: Ints, start: float, end: float) -> Timeline | None:
    """Evenly spread ranks between two times. `kind` indexes KINDS for each call path."""
    if end <= start:
        return None
    ranks = np.linspace(0, len(trace.ranks) - 1, min(LANES, len(trace.ranks))).round().astype(int).tolist()
    edges = np.linspace(start, end, BINS + 1)
    shown, cells = np.unique([_lane(trace.ranks[rank], kind, edges) for rank in ranks], return_inverse=True)
    return Timeline(
        duration_s=end - start,
        ranks=tuple(ranks),
        kinds=tuple(KINDS[index] for index in shown),
        cells=tuple("".join(f"{cell:x}" for cell in lane) for lane in cells.reshape(-1, BINS).tolist()),
    )


def _lane(events: RankEvents, kind: Ints, edges: Floats) -> NDArray[np.intp]:
    """The kind that takes most of each bin. Steps are cut at the edges, so each piece lies in one bin."""
    places = np.searchsorted(events.time, edges)
    idle = KINDS.index(Kind.IDLE)
    following = np.concatenate([[idle], kind[events.path], [idle]])
    pieces = np.insert(following[1:], places, following[places])[:-1]
    lengths = np.diff(np.insert(events.time, places, edges))
    cuts = places + np.arange(len(edges))
    inside = slice(cuts[0], cuts[-1])
    cell = np.repeat(np.arange(BINS) * len(KINDS), np.diff(cuts)) + pieces[inside]
    seconds = np.bincount(cell, lengths[inside], BINS * len(KINDS))
    return np.asarray(seconds.reshape(BINS, -1).argmax(axis=1))
