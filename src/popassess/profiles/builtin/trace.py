"""The ranks' events as a trace that can be replayed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from popassess.collector.rank_file import EVENT, GAP, Flag, Process, RankFile, Table, joined
from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree
from popassess.core.trace import Indices, RankEvents, Trace
from popassess.profiles.builtin.call_paths import CallPaths
from popassess.profiles.builtin.matching import match_collectives, match_messages, operations_of
from popassess.profiles.builtin.steps import RankLog, StepMaker
from popassess.profiles.builtin.windows import find_windows

MAX_EVENTS = 12_000_000  # the collector keeps 6 million, or 1,024 for each rank if that is more
_MIN_BEFORE_STOP = 0.8  # of a run that was stopped, for its events to stand for all of it
_UNRECEIVED = 0.1  # of the messages: programs cancel a few, or leave their last ones unread
_OBSTACLES = {
    Flag.UNKNOWN_MPI: "the program's MPI library is not one whose messages the built-in profiler can follow",
    Flag.USES_SESSIONS: "the built-in profiler cannot follow the messages of MPI sessions",
    Flag.OTHER_THREADS_COMMUNICATE: "several threads of a rank communicate, and only one is replayed",
    Flag.EVENTS_INCOMPLETE: "the program uses partitioned messages, or a rank had no memory for its events",
}


class NoTraceError(Exception):
    """Why the run cannot be replayed."""


class EventLogs:
    """Gathers the ranks' events, in the order of the ranks."""

    def __init__(self, processes: Sequence[Process]) -> None:
        self._processes = processes
        self._origin = min(process.start for process in processes)
        self._logs: list[RankLog] = []
        self._gaps: list[Table] = []
        self._count = 0

    def add(self, rank: RankFile, numbers: Ints) -> None:
        self._count += len(rank.events)
        if self._count > MAX_EVENTS:
            self._logs.clear()
            return
        process = rank.process
        events, marks = (self._on_our_clock(table, process) for table in (rank.events, rank.marks))
        self._gaps.append(events[events["node"] == GAP])
        events, marks = events.compress(events["node"] != GAP), marks.compress(marks["node"] != GAP)
        events = joined([events, self._open_finalise(rank, events)])
        events["posted"] += process.wall_offset - self._origin
        for table in (events, marks):
            table["node"] = numbers[table["node"]]
        self._logs.append(RankLog(process.start - self._origin, process.end - self._origin, events, marks))

    def _on_our_clock(self, table: Table, process: Process) -> Table:
        moved = joined([table])
        for name in ("start", "end"):
            moved[name] += process.wall_offset - self._origin
        return moved

    def _open_finalise(self, rank: RankFile, events: Table) -> Table:
        """A file that was written inside MPI_Finalize has no event for that call."""
        process = rank.process
        start = (process.finalise_start or 0) - self._origin
        main = rank.threads["open"][rank.threads["column"] == process.main_column]
        is_open = process.finalise_start and len(main) and len(events) and not process.flags & Flag.EXITED
        call = np.zeros(1 if is_open else 0, EVENT)
        call["start"], call["end"], call["node"] = (
            start,
            process.end - self._origin,
            main["node"][: len(call)],
        )
        return call

    def trace(self, source: Path, paths: CallPaths, tree: CallTree) -> Trace:
        self._require_all_events()
        logs = self._logs
        gaps, end = joined(self._gaps), max(log.end for log in logs)
        starts, ends = gaps["start"], gaps["end"]
        if not all(process.has_finished for process in self._processes):
            stop = min(int(log.events["end"][-1]) for log in logs)
            if (
                stop < _MIN_BEFORE_STOP * end
                and not ((starts <= stop) & (ends >= _MIN_BEFORE_STOP * end)).any()
            ):
                raise NoTraceError("the run was stopped, and its ranks' events end long before that")
            starts, ends = np.append(starts, stop), np.append(ends, end)
        windows = find_windows(starts, ends, [log.events["end"] for log in logs], end)
        if windows is None:
            raise NoTraceError(
                "the ranks kept their events for different parts of the run: check the nodes' clocks"
            )
        maker, operations = StepMaker(paths, windows), []
        steps: list[tuple[Floats, Indices, Ints]] = []
        while logs:  # each is let go as it is used
            log = logs.pop(0)
            made = maker.steps(log)
            operations.append(operations_of(len(steps), log.events, made))
            steps.append((made.time, made.path, made.window_ends))
        rows = joined(operations)
        del operations
        messages = match_messages(rows, len(steps))
        met = match_collectives(rows, [window_ends for *_, window_ends in steps])
        if windows.share == 1 and (messages.unmatched or met.unmatched or messages.unreceived > _UNRECEIVED):
            raise NoTraceError(
                "some of the program's MPI calls were made where the built-in profiler cannot see them"
            )
        parts = zip(steps, messages.sends, messages.receives, met.collectives, strict=True)
        ranks = tuple(RankEvents(*own[:2], sent, received, calls) for own, sent, received, calls in parts)
        return Trace(source, self._processes[0].program, tree, ranks, met.communicators, share=windows.share)

    def trace_without_messages(self, source: Path, paths: CallPaths, tree: CallTree) -> Trace | None:
        """One process's steps, which tell its main loop."""
        if len(self._processes) > 1 or not self._processes[0].has_finished or not len(self._logs[0].marks):
            return None
        return self.trace(source, paths, tree)

    def _require_all_events(self) -> None:
        for flag, reason in _OBSTACLES.items():
            if any(process.flags & flag for process in self._processes):
                raise NoTraceError(reason)
        if self._count > MAX_EVENTS:
            raise NoTraceError(f"the run is past the limit of {MAX_EVENTS:,} events")
        for process, log in zip(self._processes, self._logs, strict=True):
            events = log.events
            if not len(events) and process.flags & Flag.USES_MPI:
                raise NoTraceError(f"rank {process.rank} was killed before it could write its events")
            if (np.diff(events["start"]) < 0).any() or (events["end"] < events["start"]).any():
                raise NoTraceError(f"rank {process.rank} wrote its events while it was still adding to them")
