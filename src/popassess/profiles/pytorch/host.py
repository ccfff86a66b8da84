"""What a rank's main thread did at each moment, as call paths."""

import heapq
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from popassess.core.arrays import Ints
from popassess.core.call_tree import CallTree, Region
from popassess.core.coverage import OUTSIDE_ANY_REGION
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.profiles.pytorch.events import Events, Thread
from popassess.profiles.pytorch.regions import WAIT
from popassess.profiles.pytorch.stream import SHORTEN

PROGRAM = "python"
ROOT, OUTSIDE = 0, 1
MAX_PATHS = 500_000
MAX_DEPTH = 2000
_START, _END, _REGION, _CORRELATION = range(4)
_BATCH = 1 << 16
_NO_ROWS = np.zeros((0, 4), np.int64)


class CallPaths:
    """Grows with each file."""

    def __init__(self) -> None:
        self.regions: dict[Region, int] = {}
        self._paths: dict[tuple[int, int], int] = {}
        self._kinds: list[Kind] = []
        self.region: list[int] = []
        self.child(-1, self.number(Region(PROGRAM)))
        self.child(ROOT, self.number(Region(OUTSIDE_ANY_REGION)))

    def number(self, region: Region) -> int:
        if region not in self.regions:
            self.regions[region] = len(self._kinds)
            self._kinds.append(region.kind)
        return self.regions[region]

    def child(self, parent: int, region: int) -> int:
        """The runtime's calls make the driver's, and only the outermost is shown."""
        if (path := self._paths.get((parent, region))) is not None:
            return path
        if parent > ROOT and self._kinds[self.region[parent]] is Kind.ACCELERATOR_API:
            return parent
        self._paths[parent, region] = len(self.region)
        self.region.append(region)
        return len(self.region) - 1

    def tree(self) -> CallTree:
        """Functions that share a name, as each model's `forward` does, are told apart by their place."""
        names = Counter(region.name for region in self.regions)
        regions = tuple(
            replace(each, name=f"{each.name} ({each.file}:{each.line})")
            if each.file and names[each.name] > 1
            else each
            for each in self.regions
        )
        return CallTree(regions, np.array(self.region), np.array([parent for parent, _ in self._paths]))


@dataclass(frozen=True)
class HostTimes:
    """The main thread is on `paths[i]` from `bounds[i]` to `bounds[i + 1]`."""

    process: object
    bounds: Ints
    paths: Ints
    visited: Ints  # the path of each of its events
    issuers: Ints  # for each device operation: the path of the call that issued it
    elsewhere: int  # operations that were issued by other threads
    has_backward_thread: bool


def follow_host(events: Events, paths: CallPaths) -> HostTimes:
    """The backward pass has a thread of its own. The main one waits meanwhile, so the two are one."""
    numbers = np.array([paths.number(region) for region in events.regions], np.int64)
    main, backward = _main_threads(events)
    own = [thread for thread in (main, backward) if thread]
    rows = np.concatenate([_NO_ROWS, *(events.threads[thread] for thread in own)])
    bounds, timeline, visited = _nest(events, rows, numbers, paths)
    wanted = events.on_devices[:, _CORRELATION]
    issuers = _issuers(wanted, rows, visited)
    elsewhere = 0
    for thread, other in events.threads.items():
        if thread not in own and np.isin(other[:, _CORRELATION], wanted[wanted >= 0]).any():
            found = _issuers(wanted, other, _nest(events, other, numbers, paths)[2])
            elsewhere += int(np.count_nonzero((found >= 0) & (issuers < 0)))
            issuers = np.where(issuers < 0, found, issuers)
    bounds, timeline = _with_collectives(events, bounds, timeline, numbers, paths)
    issuers = np.where(issuers < 0, OUTSIDE, issuers)
    return HostTimes(main and main[0], bounds, timeline, visited, issuers, elsewhere, backward is not None)


def _main_threads(events: Events) -> tuple[Thread | None, Thread | None]:
    regions = events.regions
    is_work = np.array([each in events.operators or each.kind is Kind.ACCELERATOR_API for each in regions])
    is_operator = np.array([each in events.operators for each in regions])
    is_backward = np.array(["autograd::" in each.name for each in regions])
    threads = {thread: rows[:, _REGION] for thread, rows in events.threads.items()}
    if len({pid for (pid, _), seen in threads.items() if is_operator[seen].any()}) > 1:
        raise ProfileError(
            f"{events.path} holds the operators of several processes.",
            "Give the files that the ranks wrote, and not a merged one.",
        )
    work = {thread: int(is_work[seen].sum()) for thread, seen in threads.items()}
    in_backward = {thread for thread, seen in threads.items() if is_backward[seen].any()}
    stepping = set(events.steps.values())

    def seems_main(thread: Thread) -> tuple[bool, bool, bool, int]:
        is_first = str(thread[0]) == str(thread[1])
        return thread in stepping, is_first and work[thread] > 0, thread not in in_backward, work[thread]

    main = max(threads, key=seems_main, default=None)
    # A trace of CUDA's calls alone has no names by which to know that thread.
    if not events.operators:
        issuing = events.on_devices[:, _CORRELATION]
        calls = {thread: rows[:, _CORRELATION] for thread, rows in events.threads.items()}
        in_backward = {thread for thread in threads if np.isin(calls[thread], issuing[issuing >= 0]).any()}
    others = [thread for thread in threads if thread in in_backward and thread != main]
    return main, max(others, key=work.__getitem__, default=None)


def _nest(events: Events, rows: Ints, numbers: Ints, paths: CallPaths) -> tuple[Ints, Ints, Ints]:
    """The bounds and paths of a timeline, and each row's path.

    Events need not nest: a range begins and ends inside Python calls that it outlasts.
    """
    order = np.lexsort((-rows[:, _END], rows[:, _START]))
    bounds, timeline, visited = array("q", [events.start]), array("q", [OUTSIDE]), array("q")
    ends: list[tuple[int, int]] = []  # of the open events; of those that end together, the inner comes first
    opened: list[int] = []
    regions: list[int] = []
    stack = [ROOT]

    def close_until(moment: int) -> None:
        while ends and ends[0][0] <= moment:
            end, key = heapq.heappop(ends)
            depth = len(opened) - 1 if opened[-1] == key else opened.index(key)
            del opened[depth], regions[depth], stack[depth + 1 :]
            for region in regions[depth:]:
                stack.append(paths.child(stack[-1], region))
            bounds.append(end)
            timeline.append(stack[-1] or OUTSIDE)

    for count, (start, end, region) in enumerate(_in_batches(rows, order, numbers)):
        close_until(start)
        heapq.heappush(ends, (end, -count))
        opened.append(-count)
        regions.append(region)
        stack.append(path := paths.child(stack[-1], region))
        bounds.append(start)
        timeline.append(path)
        visited.append(-1 if path == stack[-2] else path)
        if len(opened) > MAX_DEPTH or len(paths.region) > MAX_PATHS:
            limit = f"{MAX_PATHS:,} call paths or a depth of {MAX_DEPTH:,}"
            raise ProfileError(f"{events.path} is past the limit of {limit}.", SHORTEN)
    close_until(events.end)
    bounds.append(events.end)
    by_row = np.empty(len(rows), np.int64)
    by_row[order] = visited
    return np.frombuffer(bounds, np.int64), np.frombuffer(timeline, np.int64), by_row


def _in_batches(rows: Ints, order: Ints, numbers: Ints) -> Iterator[tuple[int, int, int]]:
    for first in range(0, len(order), _BATCH):
        start, end, region, _ = rows[order[first : first + _BATCH]].T
        yield from zip(start.tolist(), end.tolist(), numbers[region].tolist(), strict=True)


def _issuers(wanted: Ints, rows: Ints, visited: Ints) -> Ints:
    """The path of the call with each correlation id, or -1."""
    calls = np.flatnonzero((rows[:, _CORRELATION] >= 0) & (visited >= 0))
    if not len(calls):
        return np.full(len(wanted), -1)
    calls = calls[np.argsort(rows[calls, _CORRELATION], kind="stable")]
    found = calls[np.searchsorted(rows[calls, _CORRELATION], wanted).clip(max=len(calls) - 1)]
    return np.where(rows[found, _CORRELATION] == wanted, visited[found], -1)


def _with_collectives(
    events: Events, bounds: Ints, timeline: Ints, numbers: Ints, paths: CallPaths
) -> tuple[Ints, Ints]:
    """Gloo works on other threads. The main one waits if it runs no operator or user's code meanwhile."""
    is_collective = np.array([each.kind is Kind.MPI for each in events.regions], bool)
    rows = np.concatenate(
        [_NO_ROWS, *(own[is_collective[own[:, _REGION]]] for own in events.threads.values())]
    )
    if not len(rows):
        return bounds, timeline
    rows = rows[np.argsort(rows[:, _START], kind="stable")]
    reached = np.maximum.accumulate(rows[:, _END])
    finer = np.unique(np.concatenate([bounds, rows[:, _START], rows[:, _END]]))
    timeline = timeline[np.searchsorted(bounds, finer[:-1], "right") - 1]
    oldest = np.searchsorted(reached, finer[:-1], "right").clip(max=len(rows) - 1)
    is_open = (rows[oldest, _START] <= finer[:-1]) & (finer[:-1] < rows[oldest, _END])
    may_wait = np.array([_may_wait(region, events) for region in paths.regions])[paths.region]
    for index in np.flatnonzero(is_open & may_wait[timeline]).tolist():
        caller = ROOT if timeline[index] == OUTSIDE else int(timeline[index])
        timeline[index] = paths.child(caller, int(numbers[rows[oldest[index], _REGION]]))
    return finer, timeline


def _may_wait(region: Region, events: Events) -> bool:
    if region == WAIT or region.name.startswith(("c10d::", "_c10d_functional::wait")):
        return True
    is_work = region.file or region in events.operators or region.name.startswith("enumerate(")
    return region.kind is Kind.USEFUL and not is_work
