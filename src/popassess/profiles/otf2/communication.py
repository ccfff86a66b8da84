"""A main thread's steps, messages and collective operations, in the form that the replay needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.kind import Kind
from popassess.core.trace import Indices
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import callbacks as row
from popassess.profiles.otf2 import operations as call
from popassess.profiles.otf2.call_paths import CallPaths
from popassess.profiles.otf2.communicators import Communicators
from popassess.profiles.otf2.definitions import Definitions
from popassess.profiles.otf2.events import Batch

_STEPS, _CALLS = range(2)
_NOT_STARTUP = -2
_FIRST_ROOM = 8_000_000  # events
_SLACK = 24  # keeps the rows of a table off each other's cache sets


class MainThread:
    """Takes the batches of one rank's main thread after another's. Each rank overwrites the one before."""

    def __init__(
        self, definitions: Definitions, communicators: Communicators, paths: CallPaths, *, fast: bool
    ) -> None:
        self._paths = paths
        regions = definitions.regions.items()
        self._startup_regions = [number for number, each in regions if each.region().kind is Kind.MPI_STARTUP]
        self._startup_caller = np.empty(0, np.int64)  # by call path: its parent, or _NOT_STARTUP
        self._operations = call.Operations(
            communicators, records_null_peers=definitions.writer.names_regions_only, fast=fast
        )
        self._keep = _keep.chosen(fast=fast)
        # Room that is never written to costs nothing, unlike growing.
        room = min(max(each.threads[0].events for each in definitions.processes), _FIRST_ROOM) + _SLACK
        self._time, self._path = np.empty(row.CAPACITY), np.empty(room, np.int32)
        self._calls, self._request = np.empty((call.FIELDS, room), np.int32), np.empty(room, np.int64)
        self._counts = np.zeros(2, np.int64)

    def begin(self) -> None:
        self._counts[:] = 0

    def add(self, batch: Batch) -> Floats:
        """The times at which the batch's steps start. They are not kept."""
        paths, known = self._paths, len(self._startup_caller)
        if known < len(paths):
            is_startup = np.isin(paths.region[known:], self._startup_regions)
            added = np.where(is_startup, paths.parent[known:], _NOT_STARTUP)
            self._startup_caller = np.append(self._startup_caller, added)
        steps, calls = self._counts.tolist()
        self._path = _with_room(self._path, steps, len(batch.time))
        self._calls = _with_room(self._calls, calls, len(batch.time))
        self._request = _with_room(self._request, calls, len(batch.time))
        columns = batch.columns
        self._keep(
            (batch.event, batch.time, batch.path),
            (columns[row.SUBJECT], columns[row.PEER], columns[row.DETAIL], columns[row.REQUEST]),
            self._startup_caller,
            (self._time, self._path, self._calls, self._request),
            self._counts,
        )
        return self._time[: self._counts[_STEPS] - steps]

    @property
    def has_steps(self) -> bool:
        return bool(self._counts[_STEPS] > 1)

    def finish(self, rank: int) -> tuple[Indices, Indices, Indices, Indices]:
        """The call path of each step, and the tables of sends, receives and collective operations."""
        if not self.has_steps:
            raise DamageError(f"rank {rank} has no events")
        times, calls = self._counts.tolist()
        steps, event, step = times - 1, self._calls[call.EVENT], self._calls[call.STEP]
        if calls and event[calls - 1] == call.STARTUP and step[calls - 1] == steps:
            calls -= 1  # the last time begins no step
        if calls and (step[0] < 0 or step[calls - 1] >= steps):
            raise DamageError(f"rank {rank} communicates outside its run")
        return self._path[:steps], *self._operations.of(rank, self._calls, self._request[:calls])


def _with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    if array.shape[-1] >= used + more:
        return array
    larger = np.empty((*array.shape[:-1], 2 * (used + more) + _SLACK), array.dtype)
    larger[..., :used] = array[..., :used]
    return larger


@jit.loop(
    "void(Tuple((int64[::1], float64[::1], int32[::1])), "
    "UniTuple(int64[::1], 4), "
    "int64[::1], "
    "Tuple((float64[::1], int32[::1], int32[:, ::1], int64[::1])), "
    "int64[::1])"
)
def _keep(
    batch: tuple[Ints, Floats, Indices],
    fields: tuple[Ints, Ints, Ints, Ints],
    startup_caller: Ints,
    kept: tuple[Floats, Indices, Indices, Ints],
    counts: Ints,
) -> None:
    """Append a batch's changes of call path and its MPI events. The steps' times start afresh."""
    batch_event, batch_time, batch_path = batch
    subject, peer, detail, batch_request = fields
    time, path, calls, request = kept
    first, steps, end = counts[_STEPS], counts[_STEPS], counts[_CALLS]
    for at in range(len(batch_time)):
        event, caller = batch_event[at], startup_caller[np.uint32(batch_path[at])]
        if event <= row.FLUSH_END:
            time[steps - first], path[steps] = batch_time[at], batch_path[at]
            if caller != _NOT_STARTUP and (steps == 0 or caller == path[steps - 1]):
                calls[call.EVENT, end], calls[call.STEP, end] = call.STARTUP, steps
                end += 1
            steps += 1
        elif event >= row.SEND:
            calls[call.EVENT, end], calls[call.STEP, end] = event, steps - 1
            calls[call.SUBJECT, end] = np.int32(subject[at])
            calls[call.PEER, end] = np.int32(peer[at])
            calls[call.DETAIL, end] = np.int32(detail[at])
            calls[call.IN_STARTUP, end], request[end] = caller != _NOT_STARTUP, batch_request[at]
            end += 1
    counts[_STEPS], counts[_CALLS] = steps, end
