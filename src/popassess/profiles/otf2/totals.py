"""Time, visits, bytes and counters by call path and thread: the profile that a trace implies."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

from popassess.core.arrays import Floats, Ints
from popassess.core.profile import Measure
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.call_paths import IDLE
from popassess.profiles.otf2.events import Batch
from popassess.profiles.sparse import SparseValues

_COUNTER_COLUMNS = {Measure.INSTRUCTIONS: callbacks.INSTRUCTIONS, Measure.CYCLES: callbacks.CYCLES}


class Totals:
    """Takes the batches of one thread after another."""

    def __init__(self, counters: list[Measure]) -> None:
        self._counters = counters
        self._finished: dict[Measure, list[tuple[Ints, Floats]]] = defaultdict(list)
        self._begin_thread()

    def _begin_thread(self) -> None:
        measures = (Measure.TIME, Measure.VISITS, Measure.BYTES_SENT, Measure.BYTES_RECEIVED, *self._counters)
        self._sums = {measure: np.zeros(1) for measure in measures}  # IDLE first, then the paths
        self._path, self._time = IDLE, 0.0
        self._readings = {measure: np.empty(0, np.int64) for measure in self._counters}  # the latest, if any

    def add(self, batch: Batch) -> None:
        place = batch.path.astype(np.int64) - IDLE
        self._count(Measure.TIME, np.array([self._path - IDLE]), batch.time[:1] - self._time)
        self._count(Measure.TIME, place[:-1], np.diff(batch.time))
        self._path, self._time = int(batch.path[-1]), batch.time[-1]
        entering = (batch.event == callbacks.ENTER) | (batch.event == callbacks.FLUSH_BEGIN)
        self._count(Measure.VISITS, place, entering | (batch.event == callbacks.PROGRAM_BEGIN))
        mpi = np.flatnonzero(batch.event >= callbacks.SEND)
        self._count(Measure.BYTES_SENT, place[mpi], batch.columns[callbacks.SENT][mpi].clip(min=0))
        self._count(Measure.BYTES_RECEIVED, place[mpi], batch.columns[callbacks.RECEIVED][mpi].clip(min=0))
        for measure in self._counters:
            rows = np.flatnonzero(batch.event == callbacks.COUNTERS)
            readings = np.append(self._readings[measure], batch.columns[_COUNTER_COLUMNS[measure]][rows])
            advances = np.diff(readings)
            self._count(measure, place[rows[len(rows) - len(advances) :]], advances)
            self._readings[measure] = readings[-1:]

    def _count(self, measure: Measure, place: Ints, amounts: ArrayLike) -> None:
        earlier = self._sums[measure]
        sums = np.bincount(place, amounts, len(earlier)).astype(np.float64, copy=False)
        sums[: len(earlier)] += earlier
        self._sums[measure] = sums

    def end_thread(self) -> None:
        for measure, sums in self._sums.items():
            paths = np.flatnonzero(sums[1:])
            self._finished[measure].append((paths, sums[1:][paths]))
        self._begin_thread()

    def values(self, paths: int, columns: list[int]) -> dict[Measure, SparseValues]:
        """For the threads that came in the given places."""
        values = {}
        for measure, finished in self._finished.items():
            threads = [finished[column] for column in columns]
            path = np.concatenate([own for own, _ in threads])
            column = np.repeat(np.arange(len(threads)), [len(own) for own, _ in threads])
            value = np.concatenate([amounts for _, amounts in threads])
            values[measure] = SparseValues.of(path, column, value, paths, len(threads))
        return values
