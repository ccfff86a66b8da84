"""Which send each receive takes. Messages with the same envelope never overtake each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from popassess.core import jit
from popassess.core.arrays import Ints
from popassess.core.buckets import bucket_of
from popassess.core.trace import Indices, Messages, Trace

_NONE = -1
# An envelope's fields. _NEXT is its first send that is not yet received; _OTHER shares its bucket.
_RECEIVER, _COMMUNICATOR, _TAG, _NEXT, _OTHER, _FIELDS = range(6)


@dataclass(frozen=True, order=True)
class Unmatched:
    sender: int
    receiver: int
    communicator: int
    tag: int
    is_sent: bool  # and never received, or else the reverse


@dataclass(frozen=True)
class Matches:
    """The sends are numbered by rank, and then in the order of posting."""

    first_send: Ints  # of each rank, and after the last
    received: list[Indices]  # by rank, the number of each receive's send
    unmatched: Unmatched | None  # the first by envelope


def match_messages(trace: Trace) -> Matches:
    ranks, scratch = trace.ranks, trace.scratch
    sizes = np.array([(0, 0), *((len(each.sends.step), len(each.receives.step)) for each in ranks)])
    first_send, first_receive = sizes.cumsum(axis=0).T.copy()
    sends, fast = int(first_send[-1]), jit.worth_compiling(int(sizes.sum()))
    # Each sender has a hash table of its envelopes, with a bucket for each of its sends.
    buckets, following = scratch.empty(np.int32, sends), scratch.empty(np.int32, sends)
    received = np.split(scratch.empty(np.int32, int(first_receive[-1])), first_receive[1:-1])
    envelopes = scratch.empty(np.int32, sends, _FIELDS)
    queues = first_send, buckets, envelopes, following

    post, take = _post.chosen(fast=fast), _take.chosen(fast=fast)
    first_envelope = [0]
    for rank, (events, own) in enumerate(zip(ranks, scratch.spans(first_send), strict=True)):
        buckets[own] = _NONE
        first_envelope.append(post(rank, _addresses(events.sends), queues, first_envelope[-1]))
    unmatched = []
    for rank, (events, send) in enumerate(zip(ranks, received, strict=True)):
        if take(rank, _addresses(events.receives), queues, send):
            sender, *label = (field[send == _NONE] for field in _addresses(events.receives))
            unmatched.append(_first(sender, np.full_like(sender, rank), *label, is_sent=False))
        scratch.release()
    if not unmatched and sends == first_receive[-1]:
        return Matches(first_send, received, None)
    if (left := np.flatnonzero(envelopes[: first_envelope[-1], _NEXT] != _NONE)).size:
        sender = (np.searchsorted(first_envelope, left, "right") - 1).astype(np.int32)
        unmatched.append(_first(sender, *envelopes[left, :_NEXT].T, is_sent=True))
    return Matches(first_send, received, min(unmatched))


def _addresses(messages: Messages) -> tuple[Indices, Indices, Indices]:
    contiguous = np.ascontiguousarray
    return contiguous(messages.peer), contiguous(messages.communicator), contiguous(messages.tag)


def _first(*fields: Indices, is_sent: bool) -> Unmatched:
    table = np.array(fields).view(np.uint32)
    sender, receiver, communicator, tag = table[:, np.lexsort(table[::-1])[0]].tolist()
    return Unmatched(sender, receiver, communicator, tag, is_sent)


_QUEUE_TYPES = "UniTuple(int32[::1], 3), Tuple((int64[::1], int32[::1], int32[:, ::1], int32[::1]))"
_Rank = int | np.int64  # one width, so that `_find` is compiled once
_Queues = tuple[Ints, Indices, Indices, Indices]


@jit.loop(f"int64(int64, {_QUEUE_TYPES}, int64)")
def _post(sender: int, sends: tuple[Indices, Indices, Indices], queues: _Queues, count: int) -> int:
    """Queue a rank's sends by envelope. Returns the new `count` of envelopes."""
    peer, communicator, tag = sends
    first_send, buckets, envelopes, following = queues
    for at in range(len(peer) - 1, -1, -1):
        bucket, found = _find(sender, np.int64(peer[at]), communicator[at], tag[at], queues)
        if found == _NONE:
            found, count = count, count + 1
            new = envelopes[found]
            new[_RECEIVER], new[_COMMUNICATOR], new[_TAG] = peer[at], communicator[at], tag[at]
            new[_NEXT], new[_OTHER], buckets[bucket] = _NONE, buckets[bucket], found
        number = first_send[sender] + at
        following[number], envelopes[found, _NEXT] = envelopes[found, _NEXT], number
    return count


@jit.loop(f"int64(int64, {_QUEUE_TYPES}, int32[::1])")
def _take(receiver: int, receives: tuple[Indices, Indices, Indices], queues: _Queues, send: Indices) -> int:
    """Give each of a rank's receives its `send`. Returns how many have none."""
    peer, communicator, tag = receives
    _, _, envelopes, following = queues
    missing = 0
    for at in range(len(peer)):
        _, found = _find(np.int64(peer[at]), receiver, communicator[at], tag[at], queues)
        send[at] = _NONE if found == _NONE else envelopes[found, _NEXT]
        if send[at] == _NONE:
            missing += 1
        else:
            envelopes[found, _NEXT] = following[send[at]]
    return missing


@jit.helper
def _find(sender: _Rank, receiver: _Rank, communicator: int, tag: int, queues: _Queues) -> tuple[int, int]:
    """An envelope's bucket and its number, or _NONE."""
    first_send, buckets, envelopes, _ = queues
    if not 0 <= sender < len(first_send) - 1 or first_send[sender] == first_send[sender + 1]:
        return _NONE, _NONE
    key: Any = np.int64(communicator) * 2_654_435_761 + receiver * 1_000_003 + tag
    bucket = first_send[sender] + bucket_of(key, first_send[sender + 1] - first_send[sender])
    found = buckets[bucket]
    while found != _NONE:
        known = envelopes[found]
        if known[_TAG] == tag and known[_RECEIVER] == receiver and known[_COMMUNICATOR] == communicator:
            break
        found = known[_OTHER]
    return bucket, found
