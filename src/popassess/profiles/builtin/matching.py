"""Finding the other end of each message and the other members of each collective operation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.collector.rank_file import UNKNOWN_SEQUENCE, EventType, Role, Table, event_field
from popassess.core.arrays import Ints
from popassess.core.trace import NO_ROOT, Collectives, Communicator, Flow, Messages
from popassess.profiles.builtin.steps import Steps

OPERATION = np.dtype(
    [("channel", np.uint64)]
    + [(name, np.uint32) for name in ("sequence", "members", "bits")]
    + [(name, np.int32) for name in ("rank", "window", "completed", "posted")]
    + [("is_posted_in_window", bool), ("start", np.int64), ("end", np.int64)]
)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # so that a channel and a sequence make one key


def operations_of(rank: int, events: Table, steps: Steps) -> Table:
    """A rank's events that involve others, as rows of OPERATION."""
    kind = event_field(events, "type")
    rows = np.zeros(len(events), OPERATION)
    for name in ("channel", "sequence", "members", "bits", "start", "end"):
        rows[name] = events[name]
    for name in ("window", "completed", "posted", "is_posted_in_window"):
        rows[name] = getattr(steps, name)
    rows["rank"] = rank
    _number_in_order(rows, np.flatnonzero(kind == EventType.SEND), events["posted"])
    _number_in_order(rows, np.flatnonzero(kind == EventType.RECEIVE), events["posted"])
    return rows.compress((kind != EventType.PLAIN) & (steps.window >= 0))


def _number_in_order(rows: Table, chosen: Ints, posted: Ints) -> None:
    """Receives were numbered as they completed, but messages match them in the order of posting."""
    channel, sequence = rows["channel"][chosen], rows["sequence"][chosen]
    by_posting, by_number = np.lexsort((posted[chosen], channel)), np.lexsort((sequence, channel))
    numbers = sequence[by_number]
    if (numbers == UNKNOWN_SEQUENCE).any():  # the program has used more channels than the collector counts
        ordered = channel[by_number]
        numbers = np.where(
            numbers == UNKNOWN_SEQUENCE, np.arange(len(chosen)) - np.searchsorted(ordered, ordered), numbers
        )
    rows["sequence"][chosen[by_posting]] = numbers


def _keys(rows: Table) -> NDArray[np.uint64]:
    return np.asarray(rows["channel"] + rows["sequence"] * _SPREAD)


def _partners(wanted: Table, offered: Table) -> tuple[Table, Table]:
    """The rows of `wanted` that have a partner in the same window, and those partners."""
    if not len(offered) or not len(wanted):
        return wanted[:0], offered[:0]
    keys, sought = _keys(offered), _keys(wanted)
    order, asking = np.argsort(keys), np.argsort(sought)  # searching in order spares the cache
    found = np.empty(len(wanted), np.int64)
    found[asking] = order[np.searchsorted(keys[order], sought[asking]) % len(order)]
    fits = (keys[found] == sought) & (offered["window"][found] == wanted["window"])
    return wanted.compress(fits), offered.take(found[fits])


@dataclass(frozen=True)
class Matched:
    sends: list[Messages]
    receives: list[Messages]
    unmatched: int  # receives whose send is not known
    unreceived: float  # the share of the sends whose receive is not known


def match_messages(rows: Table, ranks: int) -> Matched:
    """Whatever makes one rank wait for another becomes a message with a tag of its own."""
    kind = event_field(rows, "type")
    sends, receives = rows.compress(kind == EventType.SEND), rows.compress(kind == EventType.RECEIVE)
    arrived, sent = _partners(
        rows.compress((kind >= EventType.RECEIVE) & (kind <= EventType.MAY_PEEK)), sends
    )
    arrival = event_field(arrived, "type")
    received = int(np.count_nonzero(arrival == EventType.RECEIVE))
    did_wait = (arrival != EventType.MAY_PEEK) | (
        (arrived["start"] < sent["start"]) & (sent["start"] < arrived["end"])
    )
    # A synchronous send waits for its receive to be posted.
    waiting, posting = _partners(
        rows[kind == EventType.SEND_MATCHED], receives.compress(receives["is_posted_in_window"])
    )
    source = np.concatenate([sent["rank"][did_wait], posting["rank"]])
    target = np.concatenate([arrived["rank"][did_wait], waiting["rank"]])
    return Matched(
        sends=_by_rank(
            source, np.concatenate([sent["completed"][did_wait], posting["posted"]]), target, ranks
        ),
        receives=_by_rank(
            target, np.concatenate([arrived["completed"][did_wait], waiting["completed"]]), source, ranks
        ),
        unmatched=len(receives) - received,
        unreceived=(len(sends) - received) / max(len(sends), 1),
    )


def _rows_by_rank(rank: Ints, ranks: int) -> list[Ints]:
    return np.split(np.argsort(rank, kind="stable"), np.cumsum(np.bincount(rank, minlength=ranks))[:-1])


def _by_rank(own: Ints, step: Ints, peer: Ints, ranks: int) -> list[Messages]:
    return [
        Messages(
            step[rows].astype(np.int32),
            np.zeros(len(rows), np.int32),
            peer[rows].astype(np.int32),
            rows.astype(np.int32),
        )
        for rows in _rows_by_rank(own, ranks)
    ]


@dataclass(frozen=True)
class Joined:
    collectives: list[Collectives]
    communicators: tuple[Communicator, ...]
    unmatched: int  # calls of operations that some member is not known to have joined


def match_collectives(rows: Table, window_ends: list[Ints]) -> Joined:
    """Communicator 0 is the world, on which all ranks meet at the end of each window."""
    rows = rows.compress(event_field(rows, "type") == EventType.COLLECTIVE)
    place = event_field(rows, "is_remote_group") << 24 | event_field(rows, "position")
    rows = rows.take(np.lexsort((place, rows["sequence"], rows["channel"])))
    count, rows = len(rows), _whole_operations(rows)
    operation, firsts = _runs(_keys(rows))
    communicator, communicator_firsts = _runs(rows["channel"])
    role = event_field(rows, "role")
    roots = np.full(len(firsts), NO_ROOT)
    roots[operation[role == Role.IS_ROOT]] = rows["rank"][role == Role.IS_ROOT]
    root = np.where(role == Role.BYSTANDER, NO_ROOT, roots[operation])
    flow = event_field(rows, "flow")
    collectives = [
        Collectives(
            started=np.append(rows["posted"][own], ends).astype(np.int32),
            completed=np.append(rows["completed"][own], ends).astype(np.int32),
            communicator=np.append(communicator[own] + 1, np.zeros(len(ends))).astype(np.int32),
            flow=np.append(flow[own], np.full(len(ends), Flow.ALL_TO_ALL)).astype(np.int8),
            root=np.append(root[own], np.full(len(ends), NO_ROOT)).astype(np.int32),
        )
        for own, ends in zip(_rows_by_rank(rows["rank"], len(window_ends)), window_ends, strict=True)
    ]
    world = Communicator(np.arange(len(window_ends), dtype=np.int32), np.zeros(0, np.int32))
    others = (_communicator(rows[first : first + rows["members"][first]]) for first in communicator_firsts)
    return Joined(collectives, (world, *others), count - len(rows))


def _runs(keys: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """For each key, the number of its run of equal ones; and where each run starts."""
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return np.cumsum(is_first) - 1, np.flatnonzero(is_first)


def _whole_operations(rows: Table) -> Table:
    operation, firsts = _runs(_keys(rows))
    joined = np.bincount(operation, rows["window"] == rows["window"][firsts][operation])
    is_whole = (joined == rows["members"][firsts]) & (joined == np.bincount(operation))
    return rows.compress(is_whole[operation])


def _communicator(members: Table) -> Communicator:
    is_remote = event_field(members, "is_remote_group") == 1
    return Communicator(members["rank"][~is_remote], members["rank"][is_remote])
