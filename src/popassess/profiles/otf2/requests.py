"""Operations that begin in one event and end in another."""

from collections.abc import Iterable

import numpy as np

from popassess.core import jit
from popassess.core.arrays import Ints
from popassess.core.buckets import bucket_of
from popassess.core.trace import Indices

_NONE = -1


class Requests:
    """Pairs the events that `begin` a request with those that `end` it."""

    def __init__(self, *, begin: Iterable[int], end: Iterable[int], fast: bool) -> None:
        self._kinds = sum(1 << event for event in begin), sum(1 << event for event in end)
        self._pair = _pair.chosen(fast=fast)

    def partners(self, event: Indices, request: Ints) -> Indices:
        """For each row, the one at the other end of its request, or itself if there is none."""
        partner, earlier = np.empty(len(event), np.int32), np.empty(len(event), np.int32)
        self._pair(event, request, *self._kinds, np.full(len(event), _NONE, np.int32), earlier, partner)
        return partner


@jit.loop("void(int32[::1], int64[::1], int64, int64, int32[::1], int32[::1], int32[::1])")
def _pair(
    event: Indices, request: Ints, begins: int, ends: int, latest: Indices, earlier: Indices, partner: Indices
) -> None:
    """`latest` is a hash table of beginnings, chained by `earlier`.

    A persistent request keeps its number, so the latest beginning counts.
    """
    for row in range(len(event)):
        partner[row] = row
        if begins >> event[row] & 1:
            bucket = bucket_of(request[row], len(latest))
            earlier[row], latest[bucket] = latest[bucket], row
        elif ends >> event[row] & 1:
            found = latest[bucket_of(request[row], len(latest))]
            while found != _NONE and request[found] != request[row]:
                found = earlier[found]
            if found != _NONE and partner[found] == found:
                partner[found], partner[row] = row, found
