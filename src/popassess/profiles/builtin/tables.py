"""The ranks' values, gathered into a profile's tables."""

import numpy as np
from numpy.typing import NDArray

from popassess.collector.rank_file import Activity, RankFile
from popassess.core.arrays import Floats, Ints
from popassess.core.file_io import OPERATIONS, FileCalls, Operation
from popassess.core.profile import Measure, PathValues, SparseValues
from popassess.core.resources import RankResources
from popassess.profiles.builtin.thread_times import RankTimes

_OPERATION_OF = {
    Activity.IO_READ: Operation.READ,
    Activity.MPI_READ: Operation.READ,
    Activity.IO_WRITE: Operation.WRITE,
    Activity.MPI_WRITE: Operation.WRITE,
    Activity.IO_METADATA: Operation.METADATA,
    Activity.MPI_METADATA: Operation.METADATA,
}
_OPERATION = np.array(
    [OPERATIONS.index(_OPERATION_OF[each]) if each in _OPERATION_OF else -1 for each in Activity]
)
_CALLS_WEIGHT = 1e-6  # so that a function's line is that of a call only if it has no time of its own


class Tables:
    def __init__(self) -> None:
        self.threads_by_rank: list[int] = []
        self.seconds_by_line: Floats = np.zeros(0)
        self._columns = 0
        self._entries: dict[Measure, list[tuple[NDArray[np.int32], NDArray[np.int32], Floats]]] = {
            measure: []
            for measure in (
                Measure.TIME,
                Measure.VISITS,
                Measure.BYTES_SENT,
                Measure.INSTRUCTIONS,
                Measure.CYCLES,
            )
        }
        self._file_calls: list[Floats] = []

    def add(self, times: RankTimes, share: float, lines: int) -> None:
        """`share` of the rank's values count."""
        values, threads = times.values, len(times.columns)
        share_by_row = np.where(values["activity"] == Activity.MPI_STARTUP, 1.0, share)
        seconds = values["ns"] * share_by_row / 1e9
        keys, entry = np.unique(values["path"] * threads + values["thread"], return_inverse=True)
        paths, columns = (keys // threads).astype(np.int32), (keys % threads + self._columns).astype(np.int32)
        by_measure = {
            Measure.TIME: seconds,
            Measure.VISITS: values["visits"] * share_by_row,
            Measure.BYTES_SENT: values["bytes"] * share * (values["activity"] == Activity.MPI),
            Measure.INSTRUCTIONS: values["instructions"] * share,
            Measure.CYCLES: values["cycles"] * share,
        }
        for measure, by_row in by_measure.items():
            sums = np.bincount(entry, by_row, len(keys))
            held = sums != 0
            self._entries[measure].append((paths[held], columns[held], sums[held]))
        weights = seconds * np.where(values["activity"] > Activity.SLEEP, _CALLS_WEIGHT, 1)
        if len(self.seconds_by_line) < lines:
            self.seconds_by_line = np.append(self.seconds_by_line, np.zeros(2 * lines))
        np.add.at(self.seconds_by_line, values["line"], weights)
        self._add_file_calls(values[(_OPERATION[values["activity"]] >= 0) & (values["ns"] > 0)], share)
        self.threads_by_rank.append(threads)
        self._columns += threads

    def _add_file_calls(self, values: NDArray[np.void], share: float) -> None:
        _, first, row = np.unique(
            values["path"] << 32 | values["file"], return_index=True, return_inverse=True
        )
        sums = [np.bincount(row, values[name], len(first)) * share for name in ("ns", "bytes", "visits")]
        own = values[first]
        rank = np.full(len(first), len(self.threads_by_rank))
        self._file_calls.append(
            np.array([rank, own["path"], own["file"], _OPERATION[own["activity"]], *sums], float)
        )

    def values(self, paths: int, *, has_counters: bool) -> dict[Measure, PathValues]:
        measures = [
            each
            for each in self._entries
            if has_counters or each not in (Measure.INSTRUCTIONS, Measure.CYCLES)
        ]
        return {measure: self._sparse(measure, paths) for measure in measures}

    def _sparse(self, measure: Measure, paths: int) -> SparseValues:
        rows, columns, values = map(np.concatenate, zip(*self._entries.pop(measure), strict=True))
        return SparseValues.from_entries(rows, columns, values, (paths, self._columns))

    def file_calls(self, files: tuple[str, ...]) -> FileCalls:
        table = np.concatenate(self._file_calls, axis=1)
        rank, path, file, operation = table[:4].astype(np.int64)
        return FileCalls(files, rank, path, file, operation, table[4] / 1e9, table[5], table[6])

    def ranks_and_threads(self) -> tuple[Ints, Ints]:
        counts = self.threads_by_rank
        return np.repeat(np.arange(len(counts)), counts), np.concatenate(
            [np.arange(count) for count in counts]
        )


def rank_resources(rank: RankFile, columns: list[int]) -> RankResources:
    process, threads = rank.process, rank.threads
    seen = (np.bitwise_or.reduce(threads["cpus"][threads["column"] == column], axis=0) for column in columns)
    own = threads[np.isin(threads["column"], columns)]
    return RankResources(
        rank=process.rank,
        host=process.host,
        peak_memory_bytes=process.peak_memory_bytes,
        cpu_s=process.cpu_ns / 1e9,
        core_wait_s=float(own["core_wait_ns"].sum()) / 1e9,
        allowed_cpus=min(own["allowed_cpus"].tolist(), default=0),
        cpus=tuple(tuple(np.flatnonzero(np.unpackbits(mask, bitorder="little")).tolist()) for mask in seen),
    )
