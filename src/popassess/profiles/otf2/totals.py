"""Time, visits, bytes and counters by call path and thread: the profile that a trace implies."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.profile import Measure
from popassess.core.trace import Indices
from popassess.profiles.cube.limits import CALL_PATHS
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.call_paths import IDLE
from popassess.profiles.otf2.events import Batch
from popassess.profiles.sparse import SparseValues

ThreadTotals = dict[Measure, tuple[Ints, Floats]]  # the call paths that have any, and their amounts

_MEASURES = (Measure.TIME, Measure.VISITS, Measure.BYTES_SENT, Measure.BYTES_RECEIVED)
_TIME, _VISITS, _SENT, _RECEIVED = range(len(_MEASURES))
_COUNTER_COLUMNS = {Measure.INSTRUCTIONS: callbacks.INSTRUCTIONS, Measure.CYCLES: callbacks.CYCLES}


class Totals:
    """Takes the batches of one thread after another."""

    def __init__(self, counters: list[Measure], *, fast: bool) -> None:
        self._counters = counters
        self._count = _count.chosen(fast=fast)
        self._has_mpi = np.zeros(CALL_PATHS - IDLE, np.bool_)
        self._begin_thread()

    def _begin_thread(self) -> None:
        self._sums = np.zeros((len(_MEASURES) + len(self._counters), 1))  # IDLE first, then the paths
        self._path, self._time = IDLE, 0.0
        self._readings = {measure: np.empty(0, np.int64) for measure in self._counters}  # the latest, if any

    def add(self, batch: Batch, paths: int) -> bool:
        """Whether the batch holds any of MPI's events. So many call `paths` are known."""
        earlier, columns = self._sums, batch.columns
        earlier[_TIME, self._path - IDLE] += batch.time[0] - self._time
        self._path, self._time = int(batch.path[-1]), batch.time[-1]
        # A sum for each batch keeps the rounding small.
        sums = np.zeros((len(earlier), paths - IDLE))
        sent, received = columns[callbacks.SENT], columns[callbacks.RECEIVED]
        communicates = self._count(batch.event, batch.time, batch.path, sent, received, sums, self._has_mpi)
        for measure, counted in zip(self._counters, sums[len(_MEASURES) :], strict=True):
            rows = np.flatnonzero(batch.event == callbacks.COUNTERS)
            readings = np.append(self._readings[measure], columns[_COUNTER_COLUMNS[measure]][rows])
            advances = np.diff(readings)
            path = batch.path[rows[len(rows) - len(advances) :]]
            counted += np.bincount(path - IDLE, advances, len(counted))
            self._readings[measure] = readings[-1:]
        sums[:, : earlier.shape[1]] += earlier
        self._sums = sums
        return communicates

    @property
    def communicating(self) -> Ints:
        """The call paths that hold MPI's events, on any thread so far."""
        return np.flatnonzero(self._has_mpi[-IDLE:])

    def end_thread(self) -> ThreadTotals:
        totals = {}
        for measure, sums in zip((*_MEASURES, *self._counters), self._sums[:, 1:], strict=True):
            paths = np.flatnonzero(sums)
            totals[measure] = paths, sums[paths]
        self._begin_thread()
        return totals


def path_values(threads: Sequence[tuple[ThreadTotals, Indices]], paths: int) -> dict[Measure, SparseValues]:
    """Each thread comes with the numbers of its call paths in the whole tree."""
    values = {}
    for measure in threads[0][0]:
        path = [numbers[totals[measure][0]] for totals, numbers in threads]
        column = np.repeat(np.arange(len(threads)), list(map(len, path)))
        value = np.concatenate([totals[measure][1] for totals, _ in threads])
        values[measure] = SparseValues.of(
            np.concatenate(path, dtype=np.int64), column, value, paths, len(threads)
        )
    return values


@jit.loop(
    "boolean(int64[::1], float64[::1], int32[::1], int64[::1], int64[::1], float64[:, ::1], boolean[::1])"
)
def _count(
    event: Ints,
    time: Floats,
    path: Indices,
    sent: Ints,
    received: Ints,
    sums: Floats,
    has_mpi: NDArray[np.bool_],
) -> bool:
    communicates = False
    for row in range(len(event)):
        kind, place = event[row], np.uint32(path[row] - IDLE)
        if row + 1 < len(event):
            sums[_TIME, place] += time[row + 1] - time[row]
        if kind >= callbacks.SEND:
            sums[_SENT, place] += max(sent[row], 0)
            sums[_RECEIVED, place] += max(received[row], 0)
            has_mpi[place] = communicates = True
        elif kind in (callbacks.ENTER, callbacks.FLUSH_BEGIN, callbacks.PROGRAM_BEGIN):
            sums[_VISITS, place] += 1
    return communicates
