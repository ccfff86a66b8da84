"""A rank's main thread: its MPI and CUDA calls, inside the NVTX ranges that name its code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Ints
from popassess.core.call_tree import Region
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.profiles.flat import Tally
from popassess.profiles.nsys.export import THREAD_BITS, Export, Groups, matrix

NANOSECOND = 1e-9
_CUDA_CALLS = "CUPTI_ACTIVITY_KIND_RUNTIME"  # the driver's calls too
_PUSH_POP = "eventType = 59"
_MAX_NESTING = 1000
_OUTSIDE = Region("[application]")


@dataclass(frozen=True)
class Window:
    """From the end of MPI_Init to the start of MPI_Finalize; without MPI, the whole capture."""

    start_ns: int
    end_ns: int
    has_mpi: bool
    unseen_ns: dict[Kind, int]  # calls on the other threads


class Calls:
    """The API calls of an export: a row of start, end, thread and region for each."""

    def __init__(self, export: Export) -> None:
        self.export = export
        self.regions: list[Region] = []
        parts = [self._named(table, "textId", Kind.MPI) for table in export.mpi_tables]
        self.rows = np.concatenate([*parts, self._named(_CUDA_CALLS, "nameId", Kind.ACCELERATOR_API)])
        self.is_mpi = np.array([region.kind.is_mpi for region in self.regions], dtype=bool)
        self.by_process = Groups(self.rows, self.rows[:, 2] >> THREAD_BITS)
        self.ranges = _Ranges(export)

    def _named(self, table: str, column: str, kind: Kind) -> Ints:
        rows = self.export.events(table, ("globalTid", column))
        ids, index = np.unique(rows[:, 3], return_inverse=True)
        rows[:, 3] = len(self.regions) + index
        for name in map(self.export.name, ids.tolist()):
            is_startup = kind is Kind.MPI and re.fullmatch(r"MPI_(Init(_thread)?|Finalize)", name)
            self.regions.append(Region(re.sub(r"_v\d+$", "", name), Kind.MPI_STARTUP if is_startup else kind))
        return rows

    @property
    def processes(self) -> list[int]:
        """Those that call MPI; failing that, those that call CUDA."""
        in_mpi = self.rows[self.is_mpi[self.rows[:, 3]]]
        return [int(each) for each in np.unique((in_mpi if len(in_mpi) else self.rows)[:, 2] >> THREAD_BITS)]

    def named(self, rows: Ints, *names: str) -> Ints:
        wanted = [index for index, region in enumerate(self.regions) if region.name in names]
        return rows[np.isin(rows[:, 3], wanted)]


class _Ranges:
    """The NVTX ranges of an export."""

    def __init__(self, export: Export) -> None:
        self._export = export
        labels: dict[tuple[object, int], int] = {}  # a range has a text, or the id of a registered one
        where = f"{_PUSH_POP} AND end > start AND globalTid IS NOT NULL AND ifnull(text, textId) IS NOT NULL"
        found = export.finished("NVTX_EVENTS", ("globalTid", "text", "textId"), where)
        rows = matrix(((*row[:3], labels.setdefault(row[3:], len(labels))) for row in found), 4)
        self._labels = list(labels)
        self._by_thread = Groups(rows, rows[:, 2])

    def of(self, thread: int, start: int, end: int) -> Iterator[tuple[int, int, Region]]:
        """Those that reach into a window, the outer ones first."""
        rows = self._by_thread.of(thread)
        rows = rows[(rows[:, 1] > start) & (rows[:, 0] < end)]
        regions = {label: self._region(label) for label in np.unique(rows[:, 3]).tolist()}
        for begin, finish, _, label in rows[np.lexsort((-rows[:, 1], rows[:, 0]))].tolist():
            yield begin, finish, regions[label]

    def _region(self, label: int) -> Region:
        text, text_id = self._labels[label]
        return Region(self._export.name(int(text_id)) if text is None else str(text))


def cut_to(events: Ints, start: int, end: int) -> Ints:
    """The parts of the events that lie in a window."""
    inside: Ints = events[(events[:, 1] > start) & (events[:, 0] < end)]
    inside[:, :2] = inside[:, :2].clip(start, end)
    return inside


def add_rank(calls: Calls, process: int, tally: Tally, column: int) -> Window:
    rows = calls.by_process.of(process)
    init, finalize = calls.named(rows, "MPI_Init", "MPI_Init_thread"), calls.named(rows, "MPI_Finalize")
    has_mpi = bool(calls.is_mpi[rows[:, 3]].any())
    if has_mpi and len(init) and not len(finalize):
        raise ProfileError(
            f"{calls.export.path} has no MPI_Finalize: the rank failed, or the capture ended early.",
            "Profile a run to its end.",
        )
    start = int(init[:, 1].min()) if len(init) else min(0, int(rows[:, 0].min()))
    end = int(finalize[:, 0].max()) if len(finalize) else max(calls.export.duration_ns, int(rows[:, 1].max()))
    if end <= start:
        raise ValueError("its MPI_Finalize comes before its MPI_Init")
    main = int(init[0, 2]) if len(init) else _busiest_thread(rows)
    for begin, finish, _, region in (*init[:1].tolist(), *finalize[-1:].tolist()):
        tally.add(tally.path(calls.regions[region]), (finish - begin) * NANOSECOND, column)
    rows = cut_to(rows, start, end)
    edges, paths = _segments(calls.ranges, main, start, end, tally)
    _add_calls(calls, rows[rows[:, 2] == main], edges, paths, tally, column)
    others = rows[rows[:, 2] != main]
    lengths, in_mpi = others[:, 1] - others[:, 0], calls.is_mpi[others[:, 3]]
    unseen = {Kind.MPI: int(lengths[in_mpi].sum()), Kind.ACCELERATOR_API: int(lengths[~in_mpi].sum())}
    return Window(start, end, has_mpi, unseen)


def _busiest_thread(rows: Ints) -> int:
    threads, index = np.unique(rows[:, 2], return_inverse=True)
    return int(threads[np.bincount(index, rows[:, 1] - rows[:, 0]).argmax()])


def _segments(ranges: _Ranges, thread: int, start: int, end: int, tally: Tally) -> tuple[Ints, Ints]:
    """The moments at which the innermost NVTX range changes, and the call path from each to the next."""
    edges, paths = [start], [tally.path(_OUTSIDE)]
    stack = [(end, paths[0])]

    def close_until(moment: int) -> None:
        while len(stack) > 1 and stack[-1][0] <= moment:
            edges.append(stack.pop()[0])
            paths.append(stack[-1][1])

    for begin, finish, region in ranges.of(thread, start, end):
        close_until(begin)
        if len(stack) < _MAX_NESTING:
            edges.append(max(begin, start))
            paths.append(tally.path(region, stack[-1][1]))
            stack.append((min(finish, stack[-1][0]), paths[-1]))
    close_until(end)
    return np.array([*edges, end], dtype=np.int64), np.array(paths, dtype=np.int64)


def _add_calls(calls: Calls, rows: Ints, edges: Ints, paths: Ints, tally: Tally, column: int) -> None:
    """A call inside another, or repeated for each of its requests, belongs to the outer one."""
    begin, finish, _, region = rows[np.lexsort((-rows[:, 1], rows[:, 0]))].T
    begin = np.maximum(begin, np.concatenate([edges[:1], np.maximum.accumulate(finish)])[:-1])
    begin, finish, region = (each[finish > begin] for each in (begin, finish, region))
    caller = paths[np.searchsorted(edges[:-1], begin, side="right") - 1]
    pairs, index, visits = np.unique(
        caller * len(calls.regions) + region, return_inverse=True, return_counts=True
    )
    for pair, nanoseconds, count in zip(
        pairs.tolist(), np.bincount(index, finish - begin), visits, strict=True
    ):
        parent, callee = divmod(pair, len(calls.regions))
        path = tally.path(calls.regions[callee], parent)
        tally.add(path, nanoseconds * NANOSECOND, column)
        tally.add(path, count, column, Measure.VISITS)
    # The time in calls up to each edge: that of the calls begun by then, less what is still to come.
    begun = np.searchsorted(begin, edges, side="right")
    in_calls = np.concatenate([[0], np.cumsum(finish - begin)])[begun]
    in_calls -= (np.concatenate([edges[:1], finish])[begun] - edges).clip(min=0)
    useful = np.bincount(paths, np.diff(edges) - np.diff(in_calls))
    for path in np.flatnonzero(useful).tolist():
        tally.add(path, useful[path] * NANOSECOND, column)
