"""A rank's MPI events, sorted into its sends, receives and collective operations."""

from typing import Any

import _otf2
import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Ints
from popassess.core.trace import NO_ROOT, Flow, Indices
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import callbacks as row
from popassess.profiles.otf2.communicators import EVERYONE, IS_SELF, UNKNOWN, Communicators, place_of, rank_of
from popassess.profiles.otf2.requests import Requests

# The fields of a call. IN_STARTUP says whether its step is in MPI_Init or MPI_Finalize.
EVENT, STEP, SUBJECT, PEER, DETAIL, IN_STARTUP, FIELDS = range(7)
STARTUP = row.LENGTH + 1  # an event for the start of those two, which not every writer records as collective

_LOCAL = -1  # releasing a handle waits for nobody
_FLOWS = np.full(256, Flow.ALL_TO_ALL, np.int8)
for _flow, _operations in {
    Flow.ROOT_TO_ALL: "BCAST SCATTER SCATTERV",
    Flow.ALL_TO_ROOT: "REDUCE GATHER GATHERV",
    Flow.PREFIX: "SCAN EXSCAN",
    _LOCAL: "DESTROY_HANDLE",
}.items():
    _FLOWS[[getattr(_otf2.CollectiveOp, name).value for name in _operations.split()]] = _flow
_ALL_TO_ALL, _ROOT_TO_ALL, _ALL_TO_ROOT = map(int, (Flow.ALL_TO_ALL, Flow.ROOT_TO_ALL, Flow.ALL_TO_ROOT))

# As 32-bit signed numbers: the root of an inter-communicator's operation names itself so.
_ROOT_IS_SELF = _otf2.CollectiveRoot.SELF.value - 2**32

_COLLECTIVES, _SENDS, _RECEIVES, _KINDS = range(4)
_COUNT, _NO_COMMUNICATOR, _NO_PEER = range(3)


class Operations:
    def __init__(self, communicators: Communicators, *, records_null_peers: bool, fast: bool) -> None:
        self._known = communicators.table, communicators.ranks, _FLOWS, records_null_peers
        self._requests = Requests(
            begin=(row.ISEND, row.REQUEST_BEGIN),
            end=(row.IRECEIVE, row.ICOLLECTIVE, row.CANCELLED),
            fast=fast,
        )
        self._sort = _sort.chosen(fast=fast)
        self._tables = np.empty((_KINDS, 5, 0), np.int32)

    def of(self, rank: int, calls: Indices, request: Ints) -> tuple[Indices, Indices, Indices]:
        """The fields of `Messages`, twice, and of `Collectives`. The next rank overwrites them."""
        if self._tables.shape[-1] < len(request):
            self._tables = np.empty((_KINDS, 5, len(request) * 9 // 8), np.int32)
        partner = self._requests.partners(calls[EVENT, : len(request)], request)
        tally = np.zeros((_KINDS, 3), np.int64)
        self._sort(rank, calls, partner, self._known, self._tables, tally)
        for _, no_communicator, no_peer in tally.tolist():
            if no_communicator:
                raise DamageError("its events use a communicator that is not defined")
            if no_peer:
                raise DamageError(f"rank {rank} communicates with a rank that does not exist")
        collectives, sends, receives = (
            self._tables[kind, :, : tally[kind, _COUNT]] for kind in range(_KINDS)
        )
        return sends[:4], receives[:4], collectives


_Known = tuple[Ints, Indices, NDArray[np.int8], bool]


@jit.loop(
    "void(int64, int32[:, ::1], int32[::1], "
    "Tuple((int64[:, ::1], int32[::1], int8[::1], int64)), "
    "int32[:, :, ::1], int64[:, ::1])"
)
def _sort(rank: int, calls: Indices, partner: Indices, known: _Known, tables: Indices, tally: Ints) -> None:
    """Fill a table for each kind of operation, in the order of posting."""
    for posted in range(len(partner)):
        ended: Any = np.int64(partner[posted])  # as wide as `posted`, so that the helpers are compiled once
        if ended < posted:
            continue
        first, last = calls[EVENT, posted], calls[EVENT, ended]
        if first in (row.SEND, row.ISEND) and last != row.CANCELLED:
            _add_message(rank, calls, posted, known, tables[_SENDS], tally[_SENDS])
        if last in (row.RECEIVE, row.IRECEIVE):
            _add_message(rank, calls, ended, known, tables[_RECEIVES], tally[_RECEIVES])
        elif last in (row.COLLECTIVE, row.ICOLLECTIVE, STARTUP):
            _add_collective(rank, calls, (posted, ended), known, tables[_COLLECTIVES], tally[_COLLECTIVES])


@jit.helper
def _add_message(rank: int, calls: Indices, at: int, known: _Known, table: Indices, tally: Ints) -> None:
    communicators, ranks, _, records_null_peers = known
    if records_null_peers and calls[PEER, at] < 0:  # MPI_PROC_NULL is negative in every MPI
        return
    place = place_of(communicators, calls[SUBJECT, at])
    if place == UNKNOWN:
        tally[_NO_COMMUNICATOR] += 1
        return
    peer = rank_of(communicators, ranks, place, rank, calls[PEER, at])
    tally[_NO_PEER] += peer == UNKNOWN
    end = tally[_COUNT]
    table[0, end], table[1, end], table[2, end], table[3, end] = (
        calls[STEP, at],
        place,
        peer,
        calls[DETAIL, at],
    )
    tally[_COUNT] += 1


@jit.helper
def _add_collective(
    rank: int, calls: Indices, rows: tuple[int, int], known: _Known, table: Indices, tally: Ints
) -> None:
    communicators, ranks, flows, _ = known
    posted, at = rows
    place, flow, root = EVERYONE, _ALL_TO_ALL, NO_ROOT
    if calls[EVENT, at] != STARTUP:
        place, flow = place_of(communicators, calls[SUBJECT, at]), flows[calls[DETAIL, at]]
        tally[_NO_COMMUNICATOR] += place == UNKNOWN
        if place == UNKNOWN or flow == _LOCAL or communicators[place, IS_SELF] or calls[IN_STARTUP, at]:
            return
        if calls[PEER, at] == _ROOT_IS_SELF:
            root = rank
        elif calls[PEER, at] >= 0 and flow in (_ROOT_TO_ALL, _ALL_TO_ROOT):
            root = rank_of(communicators, ranks, place, rank, calls[PEER, at])
            tally[_NO_PEER] += root == UNKNOWN
    end = tally[_COUNT]
    table[0, end], table[1, end] = calls[STEP, posted], calls[STEP, at]
    table[2, end], table[3, end], table[4, end] = place, flow, root
    tally[_COUNT] += 1
