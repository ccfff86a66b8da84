"""Which threads ran the program. APEX also defines those that only serve a runtime, or itself."""

from collections.abc import Sequence

import numpy as np

from popassess.core.arrays import Ints
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.definitions import Location, Process
from popassess.profiles.otf2.events import Batch
from popassess.profiles.otf2.writers import Writer

WORKERS_UNKNOWN = (
    "the main thread ran no region, and APEX does not say which threads had a core and which only served "
    "the task runtime: for HPX, read its idle-rate counter"
)


class ActiveThreads:
    """Takes the batches of every thread."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._spans: dict[int, tuple[float, float]] = {}  # by location, of those that entered a region

    def add(self, batch: Batch, location: Location) -> None:
        if location.id in self._spans or callbacks.ENTER in batch.event:
            start, _ = self._spans.get(location.id, (float(batch.time[0]), 0))
            self._spans[location.id] = start, float(batch.time[-1])

    def update(self, other: "ActiveThreads") -> None:
        self._spans |= other._spans

    def of(self, process: Process) -> list[bool]:
        """By thread, the main one first."""
        entered = [thread.id in self._spans for thread in process.threads]
        if self._writer is not Writer.APEX:
            return [True] * len(entered)
        return entered if any(entered) else [True, *entered[1:]]

    def runs_only_tasks(self, process: Process) -> bool:
        """As under HPX, whose main thread starts the workers and waits."""
        return not self.of(process)[0]

    def columns(self, processes: Sequence[Process]) -> tuple[Ints, Ints, Ints]:
        """Each active thread's place among all the threads, its rank, and its number in that rank."""
        active = [self.of(process) for process in processes]
        sizes = [sum(own) for own in active]
        rank, thread = np.repeat(np.arange(len(sizes)), sizes), np.concatenate(list(map(np.arange, sizes)))
        return np.flatnonzero(np.concatenate(active)), rank, thread

    def longest_span_s(self, processes: Sequence[Process]) -> float:
        """Of the ranks, each from the first of its regions to the last."""
        by_rank = ([self._spans[t.id] for t in each.threads if t.id in self._spans] for each in processes)
        return max(float(np.ptp(spans)) for spans in by_rank if spans)
