"""One pass over the events of some of the ranks. The parts of a large trace are read side by side."""

import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np

from popassess.core.arrays import Ints
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.call_paths import PathTable
from popassess.profiles.otf2.communication import MainThread
from popassess.profiles.otf2.communicators import Communicators
from popassess.profiles.otf2.definitions import Definitions, Location
from popassess.profiles.otf2.events import Batch, EventReader
from popassess.profiles.otf2.storage import EventFile, StoredRank
from popassess.profiles.otf2.threads import ActiveThreads
from popassess.profiles.otf2.totals import ThreadTotals, Totals

PART_EVENTS = 2_000_000  # fewer are read before another process has paid off
_MAX_PARTS = 8  # a login node is shared
_EVENTS_IN_MEMORY = 60_000_000  # of all parts: each holds up to 25 bytes for every event of one main thread


@dataclass(frozen=True)
class Part:
    """Its call paths have numbers of their own."""

    paths: PathTable
    overlapped: bool  # a region ended before one that had begun inside it
    communicating: Ints  # the call paths that hold MPI's events
    totals: list[ThreadTotals]
    threads: ActiveThreads
    ranks: list[StoredRank]
    program: str
    obstacle: str  # to a replay


def split_ranks(definitions: Definitions) -> list[range]:
    """Ranks with about equally many events, for each core that it pays to use."""
    events = np.cumsum([sum(thread.events for thread in each.threads) for each in definitions.processes])
    largest = max(each.threads[0].events for each in definitions.processes)
    most = min(len(os.sched_getaffinity(0)), _MAX_PARTS, _EVENTS_IN_MEMORY // (largest + 1))
    count = max(1, min(int(events[-1]) // PART_EVENTS, most))
    cuts = np.searchsorted(events, np.arange(1, count) * events[-1] // count) + 1
    return [range(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), len(events)}))]


class PartReader:
    """Creating it loads all the code that reading needs. Each forked copy then reads one part."""

    def __init__(self, definitions: Definitions, communicators: Communicators, *, fast: bool) -> None:
        self._definitions = definitions
        self._lenient = definitions.writer.names_regions_only
        self.events = EventReader(definitions, fast=fast)
        self._totals = Totals(list(definitions.counters), fast=fast)
        self._main = MainThread(definitions, communicators, self.events.paths, fast=fast)
        self._threads = ActiveThreads(definitions.writer)
        self._program = self._obstacle = ""

    def read(self, anchor: Path, ranks: range, file: EventFile) -> Part:
        processes, paths = self._definitions.processes, self.events.paths
        self.events.open(anchor, [thread for rank in ranks for thread in processes[rank].threads])
        totals, stored = [], []
        for rank in ranks:
            self._main.begin()
            file.begin_rank()
            for thread, location in enumerate(processes[rank].threads):
                for batch in self.events.batches(location, worker=thread > 0):
                    self._add(batch, location, file, worker=thread > 0)
                totals.append(self._totals.end_thread())
            if self._threads.runs_only_tasks(processes[rank]):
                continue
            try:
                events = self._main.finish(rank)
            except DamageError as damage:
                if not self._lenient or not self._main.has_steps:
                    raise
                # These writers confuse their communicators at times, which leaves the regions' times sound.
                self._obstacle = str(damage)
            else:
                stored.append(file.end_rank(*events))
        file.flush()
        return Part(
            paths=PathTable(paths.parent, paths.region),
            overlapped=paths.overlapped,
            communicating=self._totals.communicating,
            totals=totals,
            threads=self._threads,
            ranks=stored,
            program=self._program,
            obstacle=self._obstacle,
        )

    def _add(self, batch: Batch, location: Location, file: EventFile, *, worker: bool) -> None:
        communicates = self._totals.add(batch, len(self.events.paths))
        self._threads.add(batch, location)
        if not worker:
            file.add_times(self._main.add(batch))
        elif communicates:
            self._obstacle = "MPI is called from several threads of a rank"
        if batch.event[0] == callbacks.PROGRAM_BEGIN and not self._program:
            name = self._definitions.strings.get(int(batch.columns[callbacks.SUBJECT, 0]), "")
            self._program = PurePosixPath(name).name
