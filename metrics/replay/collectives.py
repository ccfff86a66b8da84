"""Which calls form each collective operation, and whose slot each of them awaits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.core.trace import NO_ROOT, Communicator, Flow, Indices, Trace
from popassess.metrics.replay.errors import replay_error

NOTHING = -1


@dataclass(frozen=True)
class Meetings:
    """The calls, by rank and in the order of starting."""

    bounds: Ints  # where each rank's calls start, and where the last one's end
    joined: Indices  # the slot that each fills
    awaited: Indices  # or NOTHING


def match_collectives(trace: Trace, first_slot: int, chained: NDArray[np.bool_]) -> Meetings:
    """Each call gets a slot from `first_slot` on, and `chained` is filled for these."""
    scratch = trace.scratch
    bounds = np.cumsum([0, *(len(events.collectives.flow) for events in trace.ranks)])
    order, root, joined, awaited = (scratch.empty(np.int32, int(bounds[-1])) for _ in range(4))
    flow, runs = scratch.empty(np.int8, len(order)), []
    # `order` sorts each rank's calls by communicator. A run is its calls on one of them.
    for rank, (events, own) in enumerate(zip(trace.ranks, scratch.spans(bounds), strict=True)):
        calls = events.collectives
        by_communicator = calls.communicator.argsort(kind="stable")
        order[own], flow[own], root[own] = by_communicator + own.start, calls.flow, calls.root
        runs.append(_runs(calls.communicator.take(by_communicator), rank, own.start))

    for group, starts, operations in _communicators(trace, np.concatenate(runs, axis=1)):
        for block in scratch.blocks(operations, len(starts)):
            # A row for each operation, and a column for each member.
            table = order.take(np.arange(block.start, block.stop)[:, None] + starts).astype(np.intp)
            position, links = _positions_awaited(trace, group, flow.take(table), root.take(table))
            slots = np.arange(first_slot, first_slot + table.size, dtype=np.int32).reshape(table.shape)
            joined[table] = slots
            awaited[table] = np.where(position == NOTHING, NOTHING, slots[:, :1] + position)
            chained[first_slot : first_slot + table.size] = links.ravel()
            first_slot += table.size
    return Meetings(bounds, joined, awaited)


def _runs(communicator: Indices, rank: int, first: int) -> Ints:
    """The communicator, rank, start and length of each run."""
    is_edge = np.ones(len(communicator) + 1, np.bool_)
    is_edge[1:-1] = communicator[1:] != communicator[:-1]
    [edges] = is_edge.nonzero()
    runs = np.full((4, len(edges) - 1), rank)
    runs[0], runs[2], runs[3] = communicator[edges[:-1]], first + edges[:-1], edges[1:] - edges[:-1]
    return runs


def _communicators(trace: Trace, runs: Ints) -> Iterator[tuple[Communicator, Ints, int]]:
    """Each one that is used, where the run of each of its members starts, and how long they all are."""
    runs = runs[:, runs[0].argsort(kind="stable")]
    firsts = np.flatnonzero(np.diff(runs[0], prepend=-1))
    for index, callers, starts, lengths in np.split(runs, firsts, axis=1)[1:]:
        group = trace.communicators[index[0]]
        members = np.concatenate([group.local, group.remote])
        if not np.array_equal(callers, np.sort(members)) or (lengths != lengths[0]).any():
            made = np.zeros(len(trace.ranks), np.int64)
            made[callers] = lengths
            most, fewest = made.argmax(), members[made[members].argmin()]
            raise replay_error(
                trace,
                f"it has unmatched collective operations; on one communicator rank {most} "
                f"joins {made[most]} and rank {fewest} joins {made[fewest]}",
            )
        yield group, starts[np.searchsorted(callers, members)], int(lengths[0])


def _positions_awaited(
    trace: Trace, group: Communicator, flow: NDArray[np.int8], root: Indices
) -> tuple[Indices, NDArray[np.bool_]]:
    """For a table of calls: the column that each awaits, and whether its slot is chained."""
    members = np.concatenate([group.local, group.remote])
    column = np.arange(len(members), dtype=np.int32)
    split = len(group.local)
    is_root = root == members
    rooted = np.isin(flow[:, 0], (Flow.ROOT_TO_ALL, Flow.ALL_TO_ROOT))
    root_column = is_root.argmax(axis=1).astype(np.int32)[:, None]
    # On an inter-communicator, the rest of the root's group takes no part and names no root.
    agreed = (root == members[root_column]) | (root == NO_ROOT)
    if (flow != flow[:, :1]).any() or not (is_root.any(axis=1) & agreed.all(axis=1))[rooted].all():
        raise replay_error(trace, "its ranks disagree on the kind or the root of a collective operation")

    last_source = np.where(column < split, len(members) - 1, split - 1).astype(np.int32)
    position = np.select(
        [
            flow == Flow.ALL_TO_ALL,
            (flow == Flow.ROOT_TO_ALL) & (root != NO_ROOT),
            (flow == Flow.ALL_TO_ROOT) & is_root,
            flow == Flow.PREFIX,
        ],
        [last_source, root_column, last_source, column],
        NOTHING,
    )
    return position, (flow != Flow.ROOT_TO_ALL) & (column != 0) & (column != split)
