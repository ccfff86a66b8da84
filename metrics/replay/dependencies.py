"""Which MPI call waits for which: messages and collective operations, matched across ranks.

A *slot* holds the time at which one rank starts a send or joins a collective operation. A call that needs
that rank waits for its slot. A slot that is *chained* is ready only once the one before it is,
so waiting for the last slot of a chain means waiting for all of them. The last chain is the end of the run:
in its last operation, each rank waits for all to end.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.core.errors import ProfileError
from popassess.core.trace import NO_ROOT, Communicator, Flow, Indices, Messages, Trace

NOTHING = -1


@dataclass(frozen=True)
class RankDependencies:
    """One rank's operations in program order. Each fills `slot`, or awaits `~slot` if it is negative."""

    step: Indices
    slot: Indices


@dataclass(frozen=True)
class Dependencies:
    ranks: tuple[RankDependencies, ...]
    chained: NDArray[np.bool_]
    messages: int  # the slots below this one are messages


def find_dependencies(trace: Trace) -> Dependencies:
    sent, received = _match_messages(trace)
    messages = sum(map(len, sent))
    joined, awaited, chained = _match_collectives(trace, first_slot=messages)
    ranks, size, ending = [], len(trace.ranks), messages + len(chained)
    for rank, events in enumerate(trace.ranks):
        waits = awaited[rank] != NOTHING
        # Within one call, such as MPI_Sendrecv, all is posted before anything is awaited.
        step = np.concatenate(
            [
                events.sends.step,
                events.collectives.started,
                events.receives.step,
                events.collectives.completed[waits],
                np.full(2, len(events.path) - 1, np.int32),
            ]
        )
        last = np.array([ending + rank, ~(ending + size - 1)], np.int32)
        slot = np.concatenate([sent[rank], joined[rank], ~received[rank], ~awaited[rank][waits], last])
        order = np.argsort(step, kind="stable")
        ranks.append(RankDependencies(step[order], slot[order]))
    links = np.concatenate([np.zeros(messages, np.bool_), chained, np.arange(size) > 0])
    return Dependencies(tuple(ranks), links, messages)


def replay_error(trace: Trace, reason: str) -> ProfileError:
    return ProfileError(f"{trace.source} cannot be replayed: {reason}.")


def _by_rank(values: Indices, counts: list[int]) -> list[Indices]:
    return np.split(values, np.cumsum(counts)[:-1])


def _match_messages(trace: Trace) -> tuple[list[Indices], list[Indices]]:
    """The slot of each send and receive. Messages with the same envelope never overtake each other."""
    size = len(trace.ranks)
    sends = [events.sends for events in trace.ranks]
    receives = [events.receives for events in trace.ranks]
    sent, outgoing = _sort_envelopes(sends, own_weight=size, peer_weight=1)
    received, incoming = _sort_envelopes(receives, own_weight=1, peer_weight=size)
    if np.array_equal(outgoing, incoming):
        return sent, received

    common = min(outgoing.shape[1], incoming.shape[1])
    first = np.append((outgoing[:, :common] != incoming[:, :common]).any(axis=0), True).argmax()
    (pair, label), fault = min(
        (side[:, first].tolist(), fault)
        for side, fault in (
            (outgoing, "is sent but never received"),
            (incoming, "is received but never sent"),
        )
        if first < side.shape[1]
    )
    raise replay_error(
        trace,
        f"it has unmatched messages; one from rank {pair // size} to rank {pair % size} "
        f"with tag {label & 0xFFFFFFFF} {fault}",
    )


def _sort_envelopes(ranks: list[Messages], own_weight: int, peer_weight: int) -> tuple[list[Indices], Ints]:
    """Each message's place in the order of (sender and receiver, communicator and tag), and that order."""
    counts = [len(messages.step) for messages in ranks]
    envelopes = np.empty((2, sum(counts)), np.int64)
    start = 0
    for rank, messages in enumerate(ranks):
        pair, label = envelopes[:, start : start + counts[rank]]
        pair[:] = rank * own_weight + messages.peer.astype(np.int64) * peer_weight
        label[:] = messages.communicator.astype(np.int64) << 32 | messages.tag.view(np.uint32)
        start += counts[rank]
    order = np.lexsort(envelopes[::-1])
    for row in envelopes:
        row[:] = row[order]
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order), dtype=np.int32)
    return _by_rank(place, counts), envelopes


def _match_collectives(
    trace: Trace, first_slot: int
) -> tuple[list[Indices], list[Indices], NDArray[np.bool_]]:
    """The slot that each call fills, the one that it awaits, and which slots are chained."""
    calls = [events.collectives for events in trace.ranks]
    counts = [len(rank.started) for rank in calls]
    caller = np.repeat(np.arange(len(calls), dtype=np.int32), counts)
    communicator = np.concatenate([rank.communicator for rank in calls])
    flow = np.concatenate([rank.flow for rank in calls])
    root = np.concatenate([rank.root for rank in calls])
    joined, awaited = np.empty((2, len(caller)), np.int32)
    chained = np.empty(len(caller), np.bool_)

    order = np.argsort(communicator, kind="stable")
    used = np.bincount(communicator)
    ends = np.cumsum(used)
    for index in np.flatnonzero(used):
        start, end = ends[index] - used[index], ends[index]
        group = trace.communicators[index]
        table = _calls_by_operation(trace, group, order[start:end], caller)
        position, links = _positions_awaited(trace, group, flow[table], root[table])
        slots = np.arange(first_slot + start, first_slot + end, dtype=np.int32).reshape(table.shape)
        joined[table] = slots
        awaited[table] = np.where(position == NOTHING, NOTHING, slots[:, :1] + position)
        chained[start:end] = links.ravel()
    return _by_rank(joined, counts), _by_rank(awaited, counts), chained


def _calls_by_operation(trace: Trace, group: Communicator, calls: Ints, caller: Indices) -> Ints:
    """Arrange one communicator's calls, given by rank, with a row per operation and a column per member."""
    members = np.concatenate([group.local, group.remote])
    ascending = np.sort(members)
    each = len(calls) // len(members)
    if not np.array_equal(caller[calls], np.repeat(ascending, each)):
        made = np.bincount(caller[calls], minlength=len(trace.ranks))
        most, fewest = made.argmax(), members[made[members].argmin()]
        raise replay_error(
            trace,
            f"it has unmatched collective operations; on one communicator rank {most} "
            f"joins {made[most]} and rank {fewest} joins {made[fewest]}",
        )
    return calls.reshape(len(members), each)[np.searchsorted(ascending, members)].T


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
