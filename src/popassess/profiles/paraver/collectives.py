"""Which ranks' collective calls are one operation, and who its root is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.core.trace import NO_ROOT, Collectives, Communicator, Flow
from popassess.profiles.paraver.steps import Table, rows_by_rank

_FLOWS = {
    "Barrier|Allreduce|Alltoall[vw]?|Allgatherv?|Reduce_scatter(_block)?": Flow.ALL_TO_ALL,
    "Bcast|Scatterv?": Flow.ROOT_TO_ALL,
    "Reduce|Gatherv?": Flow.ALL_TO_ROOT,
    "Scan|Exscan": Flow.PREFIX,
}
# Extrae records no communicator for these. Each kind of call stands for a negative one of its own.
STARTUP, FINALISATION, CREATION = -1, -2, -3
_MEETINGS = {
    "Init(_thread)?": STARTUP,
    "Finalize": FINALISATION,
    r"Comm_(create|dup|split)\w*|Cart_(create|sub)|(Dist_)?[Gg]raph_create\w*": CREATION,
}
_CLOCK_SKEW = 0.001  # of the run


class NoReplayError(Exception):
    """Why the trace cannot be replayed."""


def flow_of(call: str) -> int:
    """-1 for all but the blocking collective operations."""
    return next((int(flow) for calls, flow in _FLOWS.items() if re.fullmatch(f"MPI_({calls})", call)), -1)


def meeting_of(call: str) -> int:
    return next((number for calls, number in _MEETINGS.items() if re.fullmatch(f"MPI_({calls})", call)), 0)


@dataclass(frozen=True)
class Matched:
    communicators: tuple[Communicator, ...]
    by_rank: list[Collectives]


def match_collectives(
    calls: Table, names: list[str], defined: dict[int, Ints], ranks: int, duration: int, *, is_whole: bool
) -> Matched:
    """`calls` are by rank and then by time. Their `region` indexes `names`."""
    flow = np.array([Flow.ALL_TO_ALL if meeting_of(name) else flow_of(name) for name in names], np.int8)
    flow = flow[calls["region"]]
    if (flow < 0).any():
        raise NoReplayError(f"Extrae does not record what {names[calls['region'][flow.argmin()]]} waits for")
    is_root = _root_marks(calls, names)
    place, root = np.full((2, len(flow)), NO_ROOT, np.int32)
    communicators: list[Communicator] = []
    for number, members, own in _by_communicator(calls, defined):
        if number < 0:
            table = _meetings(calls, own, number, ranks, _CLOCK_SKEW * duration)
        else:
            table = _operations(calls, own if is_whole else _aligned(calls, own, flow), is_whole=is_whole)
        if len(members) == 1 or not table.size:
            continue
        place[table] = len(communicators)
        communicators.append(Communicator(members.astype(np.int32), np.empty(0, np.int32)))
        rooted = table[:, np.isin(flow[table[0]], (Flow.ROOT_TO_ALL, Flow.ALL_TO_ROOT))]
        root[rooted] = members[is_root[rooted].argmax(axis=0)]
        unknown = rooted[:, is_root[rooted].sum(axis=0) != 1]  # any member may be awaited
        flow[unknown], root[unknown] = Flow.ALL_TO_ALL, NO_ROOT
    kept = np.flatnonzero(place >= 0)
    by_rank = [
        Collectives(calls["step"][rows], calls["step"][rows], place[rows], flow[rows], root[rows])
        for rows in (kept[own] for own in rows_by_rank(calls["rank"][kept], ranks))
    ]
    return Matched(tuple(communicators), by_rank)


def _root_marks(calls: Table, names: list[str]) -> NDArray[np.bool_]:
    """Extrae's mark for a gather or scatter is right only in MPI_COMM_WORLD. Elsewhere the sizes tell."""
    gathers, scatters = (
        np.array([name.startswith(call) for name in names])[calls["region"]]
        for call in ("MPI_Gather", "MPI_Scatter")
    )
    by_size = np.where(gathers, calls["receives"], calls["sends"])
    is_world = calls["communicator"] == 1
    return np.where((gathers | scatters) & ~is_world, by_size, calls["is_root"])


def _by_communicator(calls: Table, defined: dict[int, Ints]) -> Iterator[tuple[int, Ints, list[Ints]]]:
    """Its number, members and each one's calls. The header may list another application's members."""
    order = np.argsort(calls["communicator"], kind="stable")
    numbers, firsts = np.unique(calls["communicator"][order], return_index=True)
    for number, rows in zip(numbers.tolist(), np.split(order, firsts)[1:], strict=True):
        members, starts = np.unique(calls["rank"][rows], return_index=True)
        own, listed = np.split(rows, starts[1:]), defined.get(number, members)
        if number == 0 and len(members) > 1:
            raise NoReplayError("some of its collective calls name no communicator")
        if np.array_equal(np.sort(listed), members):  # a scan follows their order
            members, own = listed, [own[each] for each in np.searchsorted(members, listed)]
        yield number, members, own


def _operations(calls: Table, own: list[Ints], *, is_whole: bool) -> Ints:
    """A row for each member, and a column for each operation."""
    count = min(map(len, own))
    table = np.array([rows[:count] for rows in own])
    regions = calls["region"][table]
    if (regions != regions[0]).any() or (is_whole and count != max(map(len, own))):
        raise NoReplayError("the members of a communicator do not make the same collective calls")
    return table


def _aligned(calls: Table, own: list[Ints], flow: NDArray[np.int8]) -> list[Ints]:
    """Without the first calls that others lack. All members leave an all-to-all at about the same time."""
    meetings = [np.flatnonzero(flow[rows] == Flow.ALL_TO_ALL) for rows in own]
    if not all(map(len, meetings)):
        if len(set(map(len, own))) > 1:
            raise NoReplayError("its ranks' collective calls cannot be matched across the cut")
        return own
    ends = [calls["stop"][rows[places]] for rows, places in zip(own, meetings, strict=True)]
    first = max(each[0] for each in ends)
    anchors = [places[np.abs(each - first).argmin()] for places, each in zip(meetings, ends, strict=True)]
    fewest = min(anchors)
    return [rows[anchor - fewest :] for rows, anchor in zip(own, anchors, strict=True)]


def _meetings(calls: Table, own: list[Ints], number: int, ranks: int, skew: float) -> Ints:
    """Those that the whole job makes. A communicator is taken to be made by all if all are in the call."""
    if len(own) < ranks or len(set(map(len, own))) > 1:
        return np.empty((0, 0), np.int64)
    table = np.array(own)
    together = calls["start"][table].max(axis=0) <= calls["stop"][table].min(axis=0) + skew
    return table[:, together] if number == CREATION else table
