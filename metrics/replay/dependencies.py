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
from popassess.core.trace import NO_ROOT, Communicator, Flow, Indices, Trace
from popassess.metrics.replay.messages import match_messages

NOTHING = -1


@dataclass(frozen=True)
class Dependencies:
    """The operations, by rank and in program order. Each fills `slot`, or awaits `~slot` if negative."""

    step: Indices
    slot: Indices
    bounds: Ints  # where each rank's operations start, and where the last one's end
    chained: NDArray[np.bool_]
    messages: int  # the slots below this one are messages
    ending: int  # the slots from this one on are the end of the run


def find_dependencies(trace: Trace) -> Dependencies:
    matches = match_messages(trace.ranks)
    if lost := matches.unmatched:
        raise replay_error(
            trace,
            f"it has unmatched messages; one from rank {lost.sender} to rank {lost.receiver} with tag "
            f"{lost.tag} {'is sent but never received' if lost.is_sent else 'is received but never sent'}",
        )
    first_send, received = matches.first_send.tolist(), matches.received
    messages = first_send[-1]
    joined, awaited, chained = _match_collectives(trace, first_slot=messages)
    size, ending = len(trace.ranks), messages + len(chained)
    steps, slots = np.empty((2, 2 * (ending + size)), np.int32)  # no more operations await than fill
    bounds = np.zeros(size + 1, np.int64)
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
        sent = np.arange(first_send[rank], first_send[rank + 1], dtype=np.int32)
        slot = np.concatenate([sent, joined[rank], ~received[rank], ~awaited[rank][waits], last])
        order = step.argsort(kind="stable")
        bounds[rank + 1] = bounds[rank] + len(step)
        own = slice(bounds[rank], bounds[rank + 1])
        steps[own], slots[own] = step.take(order), slot.take(order)
    links = np.concatenate([np.zeros(messages, np.bool_), chained, np.arange(size) > 0])
    return Dependencies(steps[: bounds[-1]], slots[: bounds[-1]], bounds, links, messages, ending)


def replay_error(trace: Trace, reason: str) -> ProfileError:
    return ProfileError(f"{trace.source} cannot be replayed: {reason}.")


def _by_rank(values: Indices, counts: list[int]) -> list[Indices]:
    return np.split(values, np.cumsum(counts)[:-1])


def _match_collectives(
    trace: Trace, first_slot: int
) -> tuple[list[Indices], list[Indices], NDArray[np.bool_]]:
    """The slot that each call fills, the one that it awaits, and which slots are chained."""
    calls = (events.collectives for events in trace.ranks)
    copies = [(own.communicator.copy(), own.flow.copy(), own.root.copy()) for own in calls]
    counts = [len(own) for own, _, _ in copies]
    communicator, flow, root = map(np.concatenate, zip(*copies, strict=True))
    caller = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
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
