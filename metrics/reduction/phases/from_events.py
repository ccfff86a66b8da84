"""The main loop's place in a trace: its rhythm, widened to the code that runs in its middle."""

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree
from popassess.core.coverage import is_unnamed_code
from popassess.core.kind import Kind
from popassess.core.trace import RankEvents, Trace
from popassess.metrics.focus import WHOLE, Mask, select
from popassess.metrics.reduction.phases.rhythm import Rhythm, main_rhythm
from popassess.metrics.reduction.phases.split import Split, inclusive

_RANKS_SEARCHED = 8
_NEARLY_ALL = 0.95
_EDGE = 0.1  # of the beats at either end, which start-up or shut-down may have made


def split_by_events(trace: Trace, tree: CallTree) -> Split | None:
    """`tree` is the profile's, which also holds the call paths of the other threads."""
    paths = select(trace, WHOLE)
    is_call, counts = paths.of(Kind.MPI) & ~paths.nested, ~paths.of(Kind.MPI_STARTUP)
    searched = range(0, len(trace.ranks), -(-len(trace.ranks) // _RANKS_SEARCHED))
    marker = _markers(trace.tree, is_call)
    found = _rhythms(trace, searched, marker)
    if not found and len(trace.ranks) == 1:  # a lone rank's loop need not call MPI; its functions recur too
        marker = _named(trace.tree, np.where(counts, np.arange(len(counts)), -1))
        found = _rhythms(trace, searched, marker)
    if 2 * len(found) <= len(searched):
        return None
    rhythm, typical = sorted(found, key=lambda each: each[0].length)[len(found) // 2]
    quarter = rhythm.length / 4
    middle = rhythm.first + quarter, rhythm.last - quarter
    seconds = trace.seconds(trace.ranks[typical], *middle)
    holds_loop = inclusive(trace.tree.parent, seconds) >= _NEARLY_ALL * seconds.sum()
    branch = _branches(trace.tree, holds_loop)
    # Between samples, a thread's waiting for its team is booked to one of the functions above the loop.
    otherwise = np.where(holds_loop & any(region.opens_team for region in tree.regions), 0.0, -1.0)

    inside, total, edges = np.zeros(len(counts)), np.zeros(len(counts)), []
    for rank, whole in zip(trace.ranks, trace.totals(), strict=True):
        recurs = np.bincount(branch, seconds + trace.seconds(rank, *middle), len(counts))[branch] > 0
        weight = np.where(recurs & counts, 1.0, otherwise)
        start, end = _bounds(rank, rhythm, weight, is_call)
        inside += trace.seconds(rank, start, end)
        total += whole
        edges.append((start, end))
    # The loop starts when the last rank enters it, and ends when the last one leaves.
    start, end = np.max(edges, axis=0)
    spans = (-np.inf, start), (end, np.inf)
    outside = [[trace.seconds(rank, *span)[counts].sum() for span in spans] for rank in trace.ranks]
    before, after = np.max(outside, axis=0).tolist()
    return Split(_shares(trace, tree, inside, total), before + after, before)


def _rhythms(trace: Trace, ranks: range, marker: Ints) -> list[tuple[Rhythm, int]]:
    return [(rhythm, rank) for rank in ranks if (rhythm := main_rhythm(trace, trace.ranks[rank], marker))]


def _markers(tree: CallTree, is_call: Mask) -> Ints:
    """For each path its MPI call or, in a program that has none, its outermost parallel region; or -1."""
    marker = np.where(is_call, np.arange(len(is_call)), -1)
    if not is_call.any():
        for path, parent in enumerate(tree.parent.tolist()[1:], 1):
            opens = marker[parent] < 0 and tree.regions[tree.region[path]].opens_team
            marker[path] = path if opens else marker[parent]
    return _named(tree, marker)


def _named(tree: CallTree, marker: Ints) -> Ints:
    """Where the callers have no names, the calls of the start-up cannot be told from those of the loop."""
    is_named = np.array([not is_unnamed_code(region.name) for region in tree.regions])[tree.region]
    callers = tree.parent[marker]
    return np.where((callers > 0) & is_named[callers], marker, -1)


def _branches(tree: CallTree, holds_loop: Mask) -> Ints:
    """For each path, the call that the loop's body makes on the way to it; a path outside stands alone.

    A sample may find a rare function only in the first step, and its caller says that it belongs there.
    """
    branch = list(range(len(tree.parent)))
    for path, parent in enumerate(tree.parent.tolist()):
        if parent >= 0 and not holds_loop[parent]:
            branch[path] = branch[parent]
    return np.array(branch)


def _bounds(rank: RankEvents, rhythm: Rhythm, weight: Floats, is_call: Mask) -> tuple[float, float]:
    """Where recurring call paths, whose weight is 1, take over from others, and where they give way again."""
    edge = max(1, int(_EDGE * len(rhythm.beats)))
    period, is_loop_call = rhythm.period, is_call & (weight > 0)
    # A pipeline's ranks, and those that have no part in the start-up, enter the loop at different times.
    first, last = rank.span_in(is_loop_call) or (np.inf, -np.inf)
    first, last = min(rhythm.first, first) - period, max(rhythm.last, last) + period

    def lowest(sign: int, start: float, end: float) -> float:
        low, high = rank.steps_between(min(start, end), max(start, end))
        times, path = rank.time[low : high + 1], rank.path[low:high]
        score = np.zeros(len(times))
        gains = np.subtract(times[1:], times[:-1], out=score[1:])
        gains *= (sign * weight).take(path)
        # Waiting for another rank's shut-down may be in a call that the loop makes too.
        late = times[1:].searchsorted(rhythm.beats[-2] + 1.5 * period, "right")
        gains[late:][is_loop_call.take(path[late:])] = 0
        return _lowest(times, score.cumsum(out=score), start, end)

    return lowest(1, first, float(rhythm.beats[edge])), lowest(-1, float(rhythm.beats[-1 - edge]), last)


def _lowest(times: Floats, score: Floats, start: float, end: float) -> float:
    inner = slice(times.searchsorted(start), times.searchsorted(end))
    ends = [min(max(each, times[0]), times[-1]) for each in (start, end)]
    at_ends = np.interp(ends, times, score)
    best = np.concatenate([at_ends[:1], score[inner], at_ends[1:]]).argmin()
    return float(ends[0] if best == 0 else ends[1] if best > len(times[inner]) else times[inner][best - 1])


def _shares(trace: Trace, tree: CallTree, inside: Floats, total: Floats) -> Floats:
    """A path that no main thread ran takes the share of the nearest caller that one did."""
    inside_below, total_below = inclusive(trace.tree.parent, inside), inclusive(trace.tree.parent, total)
    children = {
        (parent, trace.tree.regions[region].name): path
        for path, (region, parent) in enumerate(zip(trace.tree.region, trace.tree.parent, strict=True))
    }
    # The extra last entry stands for the parent of the roots: the whole program.
    twin, below, own = [0] * (len(tree.parent) + 1), np.ones(len(tree.parent) + 1), np.ones(len(tree.parent))
    for path, (region, parent) in enumerate(zip(tree.region.tolist(), tree.parent.tolist(), strict=True)):
        found = twin[path] = children.get((twin[parent], tree.regions[region].name), 0 if parent < 0 else -2)
        is_seen = found > 0 and total_below[found] > 0
        below[path] = inside_below[found] / total_below[found] if is_seen else below[parent]
        own[path] = inside[found] / total[found] if found >= 0 and total[found] > 0 else below[path]
    return own
