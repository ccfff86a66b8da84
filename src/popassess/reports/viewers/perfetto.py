"""The timeline in the Trace Event Format, which Perfetto reads. A rank is a process."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.core.record import Notice
from popassess.core.replay import Timeline, timeline_ranks
from popassess.core.trace import Trace
from popassess.reports import formats, kinds

MAX_EVENTS = 1_000_000  # about 70 MB, which a browser still opens
Event = dict[str, Any]
Lanes = dict[tuple[int, int], list[Event]]  # by rank and thread


def timeline(profile: Profile) -> tuple[dict[str, Any] | None, list[Notice]]:
    """Main threads show their calls. Threads without events show their activity, in the report's slices."""
    trace, lanes, problems = profile.trace, Lanes(), []
    if trace and trace.share < 1:  # its clock is stretched, so the calls' lengths would be wrong
        problems.append(
            f"calls were kept for {trace.share:.0%} of the run only, so it shows activities alone"
        )
        trace = None
    if profile.timeline:
        lanes |= _activities(profile.timeline, _end_of_start_up(trace) if trace else 0)
    if trace:
        ranks = timeline_ranks(len(trace.ranks))
        for rank in ranks:
            lanes[rank, 0], is_cut = _calls(trace, rank, MAX_EVENTS // len(ranks))
            if is_cut:
                problems.append(
                    f"it holds {MAX_EVENTS:,} events at most, so the calls of busy ranks end early"
                )
    if not lanes:
        problems.append("none was written, as that needs the built-in profiler or a Score-P trace")
    notices = [
        Notice(code="timeline", message=f"The timeline of {profile.source}: {problem}.")
        for problem in dict.fromkeys(problems)
    ]
    return {"traceEvents": list(_placed(lanes)), "displayTimeUnit": "ms"} if lanes else None, notices


def _placed(lanes: Lanes) -> Iterator[Event]:
    """As in Linux, no two processes or threads share an id, and 0 is the kernel's."""
    for tid, ((rank, thread), events) in enumerate(sorted(lanes.items()), max(lanes)[0] + 2):
        ids = {"pid": rank + 1, "tid": tid}
        yield {"ph": "M", "name": "process_name", "args": {"name": f"Rank {rank}"}} | ids
        yield {"ph": "M", "name": "thread_name", "args": {"name": f"Thread {thread}"}} | ids
        yield from (event | ids for event in events)


def _calls(trace: Trace, rank: int, limit: int) -> tuple[list[Event], bool]:
    """The events, and whether the limit cut them off."""
    own, tree = trace.ranks[rank], trace.tree
    parents, events, stack = tree.parent.tolist(), list[Event](), dict[int, None]()
    steps = np.flatnonzero(np.diff(own.time) > 0)
    end_s, is_cut = float(own.time[-1]), False
    for start_s, path in zip(map(float, own.time[steps]), map(int, own.path[steps]), strict=True):
        if len(events) + len(stack) >= limit:
            end_s, is_cut = start_s, True
            break
        entered = []
        while path >= 0 and path not in stack:
            entered.append(path)
            path = parents[path]
        while stack and next(reversed(stack)) != path:
            stack.popitem()
            events.append(_end(start_s))
        for path in reversed(entered):
            stack[path] = None
            region = tree.regions[tree.region[path]]
            events.append(_begin(start_s, region.name, region.kind))
    return events + [_end(end_s)] * len(stack), is_cut


def _activities(picture: Timeline, start_s: float) -> Lanes:
    lanes: Lanes = {}
    threads = picture.threads or (0,) * len(picture.ranks)
    for rank, thread, cells in zip(picture.ranks, threads, picture.cells, strict=True):
        step_s, events = picture.duration_s / len(cells), lanes.setdefault((rank, thread), [])
        for run in re.finditer(r"(.)\1*", cells):
            if (kind := picture.kinds[int(run[1], 16)]) is not Kind.IDLE:
                events.append(_begin(start_s + run.start() * step_s, kinds.ACTIVITY_OF[kind].label, kind))
                events.append(_end(start_s + run.end() * step_s))
    return lanes


def _end_of_start_up(trace: Trace) -> float:
    """When the first rank leaves MPI_Init, which is where a Timeline begins."""
    is_init = np.array(
        [
            region.name.startswith("MPI_Init") and region.kind is Kind.MPI_STARTUP
            for region in trace.tree.regions
        ]
    )
    ends = (own.time[1:][is_init[trace.tree.region[own.path]]] for own in trace.ranks)
    return min((float(own[-1]) for own in ends if len(own)), default=0)


def _begin(seconds: float, name: str, kind: Kind) -> Event:
    return {"ph": "B", "ts": round(seconds * 1e6, 3), "name": formats.short_name(name, 200), "cat": kind}


def _end(seconds: float) -> Event:
    return {"ph": "E", "ts": round(seconds * 1e6, 3)}
