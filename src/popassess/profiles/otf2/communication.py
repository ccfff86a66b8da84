"""A main thread's steps, messages and collective operations, in the form that the replay needs."""

from typing import Any

import _otf2
import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.trace import NO_ROOT, Collectives, Communicator, Flow, Indices, Messages, RankEvents
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import callbacks as row
from popassess.profiles.otf2.call_paths import CallPaths
from popassess.profiles.otf2.definitions import Definitions
from popassess.profiles.otf2.events import Batch
from popassess.profiles.otf2.requests import beginnings

_EVERYONE = 0  # the communicator on which MPI_Init and MPI_Finalize synchronise
_LOCAL = -1  # releasing a handle waits for nobody
_FLOWS = np.full(256, Flow.ALL_TO_ALL, np.int8)
for _flow, _operations in {
    Flow.ROOT_TO_ALL: "BCAST SCATTER SCATTERV",
    Flow.ALL_TO_ROOT: "REDUCE GATHER GATHERV",
    Flow.PREFIX: "SCAN EXSCAN",
    _LOCAL: "DESTROY_HANDLE",
}.items():
    _FLOWS[[getattr(_otf2.CollectiveOp, name).value for name in _operations.split()]] = _flow

# As 32-bit signed numbers: the root of an inter-communicator's operation names itself so.
_ROOT_IS_SELF = _otf2.CollectiveRoot.SELF.value - 2**32


class Communicators:
    """Turns a trace's communicators into places in `members`, and their ranks into ranks of the run."""

    def __init__(self, definitions: Definitions) -> None:
        everyone = Communicator(np.arange(len(definitions.processes), dtype=np.int32), np.empty(0, np.int32))
        defined = dict(sorted(definitions.communicators.items()))
        self._ids = np.array([-1, *defined], np.int64)
        self.members = (everyone, *(known.members or everyone for known in defined.values()))
        self.is_self = np.array([False, *(known.members is None for known in defined.values())])
        self._is_global = np.array([False, *(known.global_ranks for known in defined.values())])
        self._is_inter = np.array([len(group.remote) > 0 for group in self.members])
        sides = [side for group in self.members for side in (group.local, group.remote)]
        self._ranks = np.concatenate(sides)
        self._sizes = np.array([len(side) for side in sides])
        self._starts = np.cumsum(self._sizes) - self._sizes

    def places(self, ids: Indices) -> Indices:
        places = np.searchsorted(self._ids, ids).clip(max=len(self._ids) - 1)
        if (self._ids[places] != ids).any() or (self._sizes[2 * places] == 0).any():
            raise DamageError("its events use a communicator that is not defined")
        return places.astype(np.int32)

    def peers(self, rank: int, places: Indices, peers: Indices) -> Indices:
        """On an inter-communicator, a peer is a member of the group that `rank` is not in."""
        side = 2 * places.astype(np.int64)
        for place in np.unique(places[self._is_inter.take(places)]).tolist():
            side[places == place] += rank in self.members[place].local
        side[self._is_global.take(places)] = 2 * _EVERYONE
        if ((peers < 0) | (peers >= self._sizes[side])).any():
            raise DamageError(f"rank {rank} communicates with a rank that does not exist")
        return np.where(self.is_self.take(places), np.int32(rank), self._ranks[self._starts[side] + peers])


class MainThread:
    """Takes the batches of one rank's main thread after another's. Each rank overwrites the one before."""

    def __init__(self, communicators: Communicators, *, records_null_peers: bool, fast: bool) -> None:
        self._records_null_peers = records_null_peers
        self._communicators = communicators
        self._keep = jit.loop(_keep, _KEEP_TYPES, fast=fast)
        self._time, self._path = np.empty(0), np.empty(0, np.int32)
        self._fields = np.empty((5, 0), np.int32)  # of MPI's events: step, event, subject, peer and detail
        self._request = np.empty(0, np.int64)
        self.begin()

    def begin(self) -> None:
        self._steps = self._calls = 0

    def add(self, batch: Batch) -> None:
        steps, calls = self._steps + len(batch.time), self._calls + len(batch.time)
        self._time, self._path = _with_room(self._time, steps), _with_room(self._path, steps)
        self._fields, self._request = _with_room(self._fields, calls), _with_room(self._request, calls)
        self._steps, self._calls = self._keep(
            (batch.columns, batch.time, batch.path),
            (self._time, self._path, self._steps),
            (self._fields, self._request, self._calls),
        )

    @property
    def has_steps(self) -> bool:
        return self._steps > 1

    def finish(self, rank: int, paths: CallPaths, startup_regions: list[int]) -> RankEvents:
        communicators = self._communicators
        if not self.has_steps:
            raise DamageError(f"rank {rank} has no events")
        path = self._path[: self._steps - 1]
        step, event, subject, peer, detail = self._fields[:, : self._calls]
        if len(step) and (step[0] < 0 or step[-1] >= len(path)):
            raise DamageError(f"rank {rank} communicates outside its run")
        origin = beginnings(
            self._request[: self._calls],
            begins=(event == row.ISEND) | (event == row.REQUEST_BEGIN),
            ends=(event == row.IRECEIVE) | (event == row.ICOLLECTIVE) | (event == row.CANCELLED),
        )
        event[origin[event == row.CANCELLED]] = row.CANCELLED

        def in_posting_order(blocking: int, non_blocking: int) -> Ints:
            rows = np.flatnonzero((event == blocking) | (event == non_blocking))
            return rows[np.argsort(origin[rows], kind="stable")]

        def messages(rows: Ints) -> Messages:
            if self._records_null_peers:  # MPI_PROC_NULL is negative in every MPI
                rows = rows[peer[rows] >= 0]
            place = communicators.places(subject[rows])
            return Messages(step[rows], place, communicators.peers(rank, place, peer[rows]), detail[rows])

        rows = in_posting_order(row.COLLECTIVE, row.ICOLLECTIVE)
        startup = np.isin(paths.region, startup_regions)
        place, flow = communicators.places(subject[rows]), _FLOWS[detail[rows]]
        shared = (flow != _LOCAL) & ~communicators.is_self[place] & ~startup[path[step[rows]]]
        rows, place, flow = rows[shared], place[shared], flow[shared]
        root = np.where(peer[rows] == _ROOT_IS_SELF, np.int32(rank), np.int32(NO_ROOT))
        named = np.isin(flow, (Flow.ROOT_TO_ALL, Flow.ALL_TO_ROOT)) & (peer[rows] >= 0)
        root[named] = communicators.peers(rank, place[named], peer[rows][named])

        # Not every writer records MPI_Init and MPI_Finalize as collective, so they are added here.
        within = np.flatnonzero(startup.take(path))
        barriers = within[(within == 0) | (paths.parent[path[within]] == path[within - 1])].astype(np.int32)
        own = np.array([step[origin[rows]], step[rows], place, flow, root], np.int32)
        added = np.array(np.broadcast_arrays(barriers, barriers, _EVERYONE, int(Flow.ALL_TO_ALL), NO_ROOT))
        started, completed, place, flows, root = np.insert(
            own, np.searchsorted(own[0], barriers), added, axis=1
        )
        return RankEvents(
            time=self._time[: self._steps],
            path=path,
            sends=messages(in_posting_order(row.SEND, row.ISEND)),
            receives=messages(in_posting_order(row.RECEIVE, row.IRECEIVE)),
            collectives=Collectives(started, completed, place, flows.astype(np.int8), root),
        )


def _with_room(array: NDArray[Any], columns: int) -> NDArray[Any]:
    if array.shape[-1] >= columns:
        return array
    larger = np.empty((*array.shape[:-1], 2 * columns), array.dtype)
    larger[..., : array.shape[-1]] = array
    return larger


_KEEP_TYPES = """UniTuple(int64, 2)(
    Tuple((int64[:, :], float64[::1], int32[::1])),
    Tuple((float64[::1], int32[::1], int64)),
    Tuple((int32[:, ::1], int64[::1], int64)),
)"""


def _keep(
    batch: tuple[Ints, Floats, Indices], moves: tuple[Floats, Indices, int], mpi: tuple[Indices, Ints, int]
) -> tuple[int, int]:
    """Append a batch's changes of call path and its MPI events. Returns how many of each there now are."""
    columns, batch_time, batch_path = batch
    time, path, steps = moves
    fields, request, calls = mpi
    for at in range(len(batch_time)):
        event = columns[row.EVENT, at]
        if event <= row.FLUSH_END:
            time[steps], path[steps] = batch_time[at], batch_path[at]
            steps += 1
        elif event >= row.SEND:
            fields[0, calls], fields[1, calls] = steps - 1, event
            fields[2, calls] = np.int32(columns[row.SUBJECT, at])
            fields[3, calls] = np.int32(columns[row.PEER, at])
            fields[4, calls] = np.int32(columns[row.DETAIL, at])
            request[calls] = columns[row.REQUEST, at]
            calls += 1
    return steps, calls
