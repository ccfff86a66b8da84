"""A trace's records as a Profile."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.coverage import START_UP
from popassess.core.errors import ProfileError
from popassess.core.file_io import OPERATIONS, FileCalls, Operation
from popassess.core.kind import Kind
from popassess.core.profile import Measure, PathValues, Profile, SparseValues
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.paraver import checks, event_types, segments
from popassess.profiles.paraver.call_paths import (
    BETWEEN_BURSTS,
    NO_STATE,
    CallPaths,
    Circumstances,
    name_nodes,
)
from popassess.profiles.paraver.collectives import NoReplayError
from popassess.profiles.paraver.labels import Labels, read_labels
from popassess.profiles.paraver.records import Records, read_records
from popassess.profiles.paraver.trace import Bytes, build_trace

_STREAM = re.compile(r"CUDA|GPU|HIP|OpenCL")  # how the .row file names a device's stream
_FILE_DATA, _FILE_METADATA = (Kind.IO_DATA, Kind.MPI_IO_DATA), (Kind.IO_METADATA, Kind.MPI_IO_METADATA)
Entries = tuple[Ints, Ints, Floats]  # paths, threads and values


@dataclass(frozen=True)
class _Cells:
    """A row for each CPU thread and node."""

    thread: Ints
    node: Ints
    path: Ints
    sums: Mapping[int, Floats]  # by a segment's column; TICKS is in seconds

    def seconds(self, is_chosen: list[bool], threads: int) -> Floats:
        """By thread, in the chosen paths."""
        chosen = self.sums[segments.TICKS] * np.array(is_chosen)[self.path]
        return np.bincount(self.thread, chosen, threads).astype(np.float64)


def read_run(path: Path) -> Profile:
    labels = read_labels(path)
    records = read_records(path, labels)
    checks.require_whole(records)
    if window := checks.circular_window(records):
        del records
        records = read_records(path, labels, window)
    header, is_cpu = records.header, _cpu_threads(records, labels)
    paths, cells, has_bursts = _named_cells(records, labels, is_cpu)
    regions, threads = paths.regions, header.threads
    recorded_s = cells.seconds([True] * len(regions), threads)[header.main]
    if not recorded_s.all():
        raise ProfileError(
            f"{path} has no states for rank {recorded_s.argmin()}, so its useful time is not known.",
            "Use the trace as mpi2prv wrote it, or filter it so that it keeps its states.",
        )
    no_state_s = cells.seconds([region == NO_STATE for region in regions], threads)[header.main]
    useful_s = cells.seconds([region.kind is Kind.USEFUL for region in regions], threads).sum()
    start_up_s = cells.seconds([region.name == START_UP for region in regions], threads)[header.main]
    limits = list(checks.coverage_limits(records, window, recorded_s, no_state_s, start_up_s))
    entries = _entries(cells, paths)
    if has_bursts:
        entries[Measure.TIME] += (moved := _short_bursts(records, cells, paths))
        useful_s += moved[0][2].sum() if moved else 0
        limits.append(
            checks.burst_limit(
                has_mpi_time=bool(moved),
                has_threads=is_cpu.sum() > header.ranks,
                has_calls=_has_calls(records),
            )
        )
    if not is_cpu.all():
        limits.append(
            checks.Limit("gpu_streams", "its GPU streams are left out, and only the host is assessed")
        )
    gaps = checks.counter_gaps(records, useful_s, is_cpu)
    gaps |= {quantity: limit.reason for limit in limits for quantity in limit.withheld}

    program = labels.program([event_types.CALLER_LINE + 1, *event_types.LINE_TYPES.values()])
    trace = None
    if has_bursts:
        gaps[Quantity.IDEAL_RUNTIME] = "burst mode records no messages: trace in detail mode"
    elif Quantity.IDEAL_RUNTIME not in gaps:
        is_whole = (records.threads[header.main, segments.APPLICATION] & event_types.ENDED).all()
        is_whole &= not (header.is_cut or records.threads[:, segments.WAS_OFF].any())
        try:
            trace, sizes = build_trace(records, paths, program, is_whole=bool(is_whole))
            _add_messages(entries, sizes, header.main)
        except NoReplayError as error:
            gaps[Quantity.IDEAL_RUNTIME] = f"the trace cannot be replayed: {error}"
    if trace is None:  # the collective calls' bytes alone would pass for all
        del entries[Measure.BYTES_SENT], entries[Measure.BYTES_RECEIVED]

    column, rank = np.where(is_cpu, np.cumsum(is_cpu) - 1, -1), header.rank_of_thread[is_cpu]
    thread = np.arange(len(rank)) - column[header.main][rank]
    kinds = [regions[each].kind if each >= 0 else Kind.IDLE for each in paths.of_node]
    profile = Profile(
        source=path,
        tool="extrae",
        rank=rank,
        thread=thread,
        tree=paths.tree,
        values={measure: _values(parts, column, len(regions)) for measure, parts in entries.items()},
        hosts=_hosts(header.node, labels),
        gaps=gaps,
        counts_threads=True,
        trace=trace,
        file_calls=_file_calls(records, cells, paths, labels),
        notices=tuple(Notice(code=limit.code, message=f"{path}: {limit.reason}.") for limit in limits),
        provenance={"program": program} if program else {},
    )
    # The replay draws one that follows the focus, but of main threads only.
    is_replayed = trace and not thread.any() and any(region.kind.is_mpi for region in regions)
    return (
        profile if is_replayed else replace(profile, timeline=records.probes.timeline(kinds, column, thread))
    )


def _cpu_threads(records: Records, labels: Labels) -> NDArray[np.bool_]:
    """Extrae lists a device's streams among the threads of their rank."""
    is_cpu = records.threads[:, segments.ON_DEVICE] == 0
    if len(names := labels.rows.get("THREAD", [])) >= len(is_cpu):
        is_cpu &= [not _STREAM.match(name) for name in names[: len(is_cpu)]]
    is_cpu[records.header.main] = True
    return np.asarray(is_cpu)


def _has_calls(records: Records) -> bool:
    types = records.nodes[:, segments.TYPE]
    return event_types.POINT_TO_POINT in types or event_types.COLLECTIVE in types


def _named_cells(
    records: Records, labels: Labels, is_cpu: NDArray[np.bool_]
) -> tuple[CallPaths, _Cells, bool]:
    header, threads, nodes = records.header, records.threads, records.nodes
    thread, node, sums = records.totals.cells()
    sums[segments.TICKS] = sums[segments.TICKS] * header.tick_s
    # A cut takes away the event that sets the mode, but not the summaries that stand for the MPI calls.
    is_summarised = threads[:, [segments.BURST_SUMMARY, segments.BURST_MPI]].any()
    circumstances = Circumstances(
        has_bursts=bool(
            (threads[:, segments.MODE] & event_types.BURSTS).any()
            or (is_summarised and not _has_calls(records))
        ),
        flushes_in_mid_run=bool(threads[:, segments.WORKS_AFTER_FLUSH].any()),
        is_pure_mpi=bool(1 < header.ranks == is_cpu.sum()),
    )
    by_node = np.bincount(node, sums[segments.TICKS], len(nodes)).astype(np.float64)
    paths = name_nodes(nodes, by_node, labels, circumstances)
    kept = is_cpu[thread] & (paths.of_node[node] >= 0)
    sums = {column: values[kept] for column, values in sums.items()}
    return paths, _Cells(thread[kept], node[kept], paths.of_node[node[kept]], sums), circumstances.has_bursts


def _entries(cells: _Cells, paths: CallPaths) -> dict[Measure, list[Entries]]:
    communicates = np.array([region.kind is Kind.MPI for region in paths.regions])[cells.path]
    values = {
        Measure.TIME: cells.sums[segments.TICKS],
        Measure.VISITS: cells.sums[segments.VISITS],
        Measure.BYTES_SENT: cells.sums[segments.SENT] * communicates,
        Measure.BYTES_RECEIVED: cells.sums[segments.RECEIVED] * communicates,
    }
    for measure, column in {
        Measure.INSTRUCTIONS: segments.INSTRUCTIONS,
        Measure.CYCLES: segments.CYCLES,
    }.items():
        values |= {measure: cells.sums[column]} if cells.sums[column].any() else {}
    return {measure: [(cells.path, cells.thread, each)] for measure, each in values.items()}


def _short_bursts(records: Records, cells: _Cells, paths: CallPaths) -> list[Entries]:
    """Moves to useful time what Extrae's own total for MPI leaves of the time between the long bursts."""
    mpi_s = records.threads[:, segments.BURST_MPI] * records.header.tick_s
    if not mpi_s.any():
        return []
    is_between = [region == BETWEEN_BURSTS for region in paths.regions]
    between_s = cells.seconds(is_between, len(mpi_s))
    rows = np.flatnonzero(np.array(is_between)[cells.path] & (cells.sums[segments.TICKS] > 0))
    thread = cells.thread[rows]
    short_s = cells.sums[segments.TICKS][rows] * (1 - mpi_s[thread] / between_s[thread]).clip(min=0)
    return [(np.full_like(thread, paths.short_bursts), thread, short_s), (cells.path[rows], thread, -short_s)]


def _add_messages(entries: dict[Measure, list[Entries]], sizes: Bytes, main: Ints) -> None:
    for measure, by_rank in sizes.items():
        for thread, (path, size) in zip(main, by_rank, strict=True):
            entries[measure].append((path, np.full_like(path, thread), size))


def _values(parts: list[Entries], column: Ints, paths: int) -> PathValues:
    path, thread, value = map(np.concatenate, zip(*parts, strict=True))
    kept = value != 0
    return SparseValues.from_entries(path[kept], column[thread[kept]], value[kept], (paths, column.max() + 1))


def _hosts(node: Ints, labels: Labels) -> tuple[str, ...]:
    names = labels.rows.get("NODE", [])
    if not node.all():
        return ()
    return tuple(names[each - 1] if node.max() <= len(names) else f"node {each}" for each in node.tolist())


def _file_calls(records: Records, cells: _Cells, paths: CallPaths, labels: Labels) -> FileCalls | None:
    operation = np.array([_operation(region.kind, region.name) for region in paths.regions])
    rows = np.flatnonzero((operation[cells.path] >= 0) & (cells.sums[segments.VISITS] > 0))
    if not len(rows):
        return None
    nodes = records.nodes[cells.node[rows]]
    numbers = np.where(nodes[:, segments.ROLE] == segments.FILE, nodes[:, segments.VALUE], 0)
    files, file = np.unique(
        [labels.name(event_types.FILE_NAME, each) for each in numbers], return_inverse=True
    )
    keys = np.array([records.header.rank_of_thread[cells.thread[rows]], cells.path[rows], file])
    (rank, path, file), group = np.unique(keys, axis=1, return_inverse=True)
    time_s, size, calls = (
        np.bincount(group.ravel(), cells.sums[column][rows]).astype(np.float64)
        for column in (segments.TICKS, segments.SENT, segments.VISITS)
    )
    return FileCalls(tuple(files.tolist()), rank, path, file, operation[path], time_s, size, calls)


def _operation(kind: Kind, call: str) -> int:
    if kind in _FILE_DATA:
        return OPERATIONS.index(Operation.READ if "read" in call else Operation.WRITE)
    return OPERATIONS.index(Operation.METADATA) if kind in _FILE_METADATA else -1
