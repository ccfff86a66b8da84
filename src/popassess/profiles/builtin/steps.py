"""One rank's main thread as steps: its MPI calls, and the work that its marks show between them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from popassess.collector.rank_file import Table
from popassess.core.arrays import Floats, Ints
from popassess.core.trace import Indices
from popassess.profiles.builtin.call_paths import ROOT_PATH, CallPaths, Role
from popassess.profiles.builtin.windows import Windows


@dataclass(frozen=True)
class RankLog:
    """Times are nanoseconds since the run began, and nodes are those of `CallPaths`. There are no gaps."""

    start: int
    end: int
    events: Table
    marks: Table


@dataclass(frozen=True)
class Steps:
    time: Floats
    path: Indices
    completed: Ints  # by event: its call's step
    posted: (
        Ints  # by event: the step of the call that began it, or the first of its window if that is not there
    )
    is_posted_in_window: np.ndarray
    window: Ints  # by event; -1 in a gap
    window_ends: Ints  # a step without length, at which all ranks meet


class StepMaker:
    def __init__(self, paths: CallPaths, windows: Windows) -> None:
        self._paths, self._windows, self._nodes = paths, windows, paths.nodes
        self._common_caller = cache(self._find_common_caller)

    def steps(self, log: RankLog) -> Steps:
        events, windows = log.events, self._windows
        is_new = np.ones(len(events), bool)
        is_new[1:] = (events["start"][1:] != events["start"][:-1]) | (events["end"][1:] != events["end"][:-1])
        calls, call_of_event = events.compress(is_new), np.cumsum(is_new) - 1
        work_starts, work_paths, interval = self._work(log, calls)
        # Work comes before the call that ends its interval, also where neither takes any time.
        order = np.lexsort(
            (np.append(work_starts, calls["start"]), np.append(2 * interval, 2 * np.arange(len(calls)) + 1))
        )
        starts = np.maximum.accumulate(np.append(work_starts, calls["start"])[order])
        paths = np.append(work_paths, self._nodes["path"][calls["node"]])[order]
        call_steps = np.flatnonzero(order >= len(work_starts))

        cuts = windows.ends[:-1] if len(calls) else windows.ends[:0]
        places = np.searchsorted(starts, cuts, "right")
        last_call = np.maximum(np.searchsorted(calls["start"], cuts, "right") - 1, 0)
        inserted = np.column_stack([paths[call_steps[last_call]], paths[np.maximum(places - 1, 0)]]).ravel()
        starts = np.insert(starts, np.repeat(places, 2), np.repeat(np.clip(cuts, log.start, log.end), 2))
        paths = np.insert(paths, np.repeat(places, 2), inserted)
        window_ends = places + 2 * np.arange(len(cuts))
        # Of a call that is cut, the last part holds its operations.
        call_steps += 2 * np.searchsorted(cuts, calls["end"], "left")

        window = windows.containing(events["end"])
        poster = np.minimum(np.searchsorted(calls["start"], events["posted"], "right") - 1, call_of_event)
        is_posted = (poster >= 0) & (events["posted"] <= calls["end"][poster])
        is_posted &= windows.containing(calls["end"][poster]) == window
        first_steps = np.append(0, window_ends + 1)
        return Steps(
            time=windows.seconds(np.append(starts, max(log.end, starts[-1]))),
            path=paths.astype(np.int32),
            completed=call_steps[call_of_event],
            posted=np.where(is_posted, call_steps[poster], first_steps[np.clip(window, 0, len(cuts))]),
            is_posted_in_window=is_posted,
            window=window,
            window_ends=window_ends,
        )

    def _work(self, log: RankLog, calls: Table) -> tuple[Ints, Ints, Ints]:
        """The start, the path and the interval of each piece of work. Interval `i` ends at call `i`."""
        opens, closes = np.append(log.start, calls["end"]), np.append(calls["start"], log.end)
        interval = np.searchsorted(calls["start"], log.marks["start"], "right")
        kept = (log.marks["start"] >= opens[interval]) & (log.marks["end"] <= closes[interval])
        marks, interval = log.marks.compress(kept), interval[kept]
        nodes = self._nodes.take(marks["node"])
        is_exact = nodes["role"] == Role.CALL

        # A sample stands for the time before it, and the last of an interval also for the time after.
        starts, within = np.append(opens, marks["end"]), np.append(np.arange(len(opens)), interval)
        sampled_in = np.append(interval[~is_exact], -1)
        sampled = np.append(nodes["path"][~is_exact], ROOT_PATH)
        following = np.searchsorted(marks["end"][~is_exact], starts, "right")
        paths = np.select(
            [sampled_in[following] == within, sampled_in[following - 1] == within],
            [sampled[following], sampled[following - 1]],
            self._unsampled(calls, sampled_in[:-1], sampled[:-1])[within],
        )
        return (
            np.append(starts, marks["start"][is_exact]),
            np.append(paths, nodes["path"][is_exact]),
            np.append(within, interval[is_exact]),
        )

    def _unsampled(self, calls: Table, sampled_in: Ints, sampled: Ints) -> Ints:
        """For an interval without a sample: the last that was seen between the same two calls."""
        callers = self._nodes["caller"][calls["node"]]
        node = calls["node"].astype(np.int64)
        pair = np.append(-1, node) * len(self._nodes) + np.append(node, -1)
        _, first, kind = np.unique(pair, return_index=True, return_inverse=True)
        padded = np.concatenate([callers[:1], callers, callers[-1:]]) if len(calls) else np.zeros(2, np.int64)
        common = np.array([self._common_caller(padded[each], padded[each + 1]) for each in first.tolist()])
        seen = np.full(len(pair), -1)
        seen[sampled_in] = sampled
        order = np.argsort(kind, kind="stable")
        donor = order[np.maximum.accumulate(np.where(seen[order] >= 0, np.arange(len(order)), 0))]
        paths = np.empty(len(pair), np.int64)
        paths[order] = np.where(
            (kind[donor] == kind[order]) & (seen[donor] >= 0), seen[donor], common[kind[order]]
        )
        return paths

    def _find_common_caller(self, one: int, other: int) -> int:
        parent = self._paths.parent
        while one != other:  # a parent comes before its children
            one, other = (parent[one], other) if one > other else (one, parent[other])
        return one
