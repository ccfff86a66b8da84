"""One rank's time by thread and call path. Calls are timed exactly, and samples divide the rest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.collector.rank_file import WORKER_COLUMNS, Activity, Flag, RankFile, Table, joined
from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import Region
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.profiles.builtin.call_paths import OFF_PATH, ROOT_PATH, CallPaths, Role
from popassess.profiles.builtin.stand_ins import StandIns

_SAMPLE_NS = 6e6  # about the time between two samples
_STEAL_ALLOWED = 1.15  # interrupts and a hypervisor take time that no thread's clock shows
_MIN_COUNTED = 0.1  # of a rank's sampled time, for its counters to stand for all of it
# Shares of the rank's runtime. Libraries keep threads that wake now and then, or spin as they start.
_BUSY_THREAD, _BUSY_THREADS = 0.01, 0.2
_MAINLY_WAITING = 0.5

VALUES = np.dtype(
    [(name, np.int64) for name in ("path", "thread", "line", "activity", "file")]
    + [(name, np.float64) for name in ("ns", "visits", "bytes", "instructions", "cycles")]
)


@dataclass(frozen=True)
class RankTimes:
    values: NDArray[np.void]  # rows of VALUES
    columns: list[int]  # the collector's column for each thread; the main thread comes first
    other_threads: int  # those of `columns` that are not OpenMP's
    other_mpi_ns: float  # on the thread besides the main one that spent most in MPI
    starved_ns: float  # the most useful time in which one thread had no core
    blocked_ns: float  # the most useful time in which one thread was not running for another reason
    has_counters: bool


def rank_times(rank: RankFile, numbers: Ints, paths: CallPaths, *, has_team: bool) -> RankTimes:
    """`has_team` says whether its OpenMP workers count as threads of the job."""
    cells = _with_open_cells(rank, numbers, paths)
    nodes = paths.nodes.take(numbers[cells["node"]])
    values = np.zeros(len(cells), VALUES)
    for name in ("path", "line", "activity", "file"):
        values[name] = nodes[name]
    for name in ("ns", "visits", "bytes"):
        values[name] = cells[name]
    column, is_sample = cells["column"].astype(np.int64), nodes["role"] == Role.SAMPLE
    is_mpi = (nodes["activity"] >= Activity.MPI) & (nodes["activity"] <= Activity.MPI_METADATA)
    by_column = _by_column(column, cells["ns"] * is_mpi)
    by_column[rank.process.main_column] = 0

    workers = np.unique(column[column >= WORKER_COLUMNS]).tolist() if has_team else []
    timed = [rank.process.main_column, *workers]
    stand_ins = StandIns(rank, numbers, cells, nodes)
    others = _busy_threads(rank, _by_column(column, cells["ns"] * is_sample))
    is_timed = np.isin(column, timed) | stand_ins.works
    division = _divide(rank, cells, nodes, is_timed, _in_accelerator_runtime(nodes, paths))
    values["ns"] = np.where(is_sample & is_timed, cells["ns"] * division.scale, values["ns"])
    values["visits"][nodes["role"] != Role.CALL] = 0
    values["visits"][nodes["activity"] == Activity.SLEEP] = 0
    values["bytes"][is_sample] = 0
    has_counters = _count_events(values, cells, is_sample, division.cpu_scale)
    for row in np.flatnonzero(nodes["role"] == Role.SCOPE):
        values["ns"][row] = division.rest[row]
        if division.rest[row] > 0 and (division.is_sampled[row] or nodes["path"][row] == ROOT_PATH):
            values["path"][row] = paths.child(int(nodes["path"][row]), Region(NOT_BROKEN_DOWN))

    thread = np.full(2 * WORKER_COLUMNS, -1)
    columns = timed + others
    thread[columns] = np.arange(len(columns))
    values["thread"] = thread[column]
    stand_ins.replace_waits(values)
    # Of other threads only what they did on a core, or with files and MPI, is known to be their own doing.
    is_idle = ~is_timed & np.isin(nodes["activity"], (Activity.SLEEP, Activity.THREAD_WAIT))
    values = values.compress((values["thread"] >= 0) & ~is_idle & (values["path"] != OFF_PATH))
    if others and _lends_its_core(values, len(columns) - 1, rank.process.elapsed_ns):
        columns.pop()
    return RankTimes(
        values,
        columns,
        len(others),
        float(by_column.max()),
        division.starved_ns,
        division.blocked_ns,
        has_counters,
    )


def _by_column(columns: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(columns, values, 2 * WORKER_COLUMNS), np.float64)


def _with_open_cells(rank: RankFile, numbers: Ints, paths: CallPaths) -> Table:
    """Adds what each thread was doing when the file was written."""
    unbooked = rank.threads["open"].copy()
    unbooked = unbooked[unbooked["ns"] > 0]
    unbooked["visits"] = paths.nodes["activity"][numbers[unbooked["node"]]] == Activity.MPI_STARTUP
    return joined([rank.cells, unbooked])


def _busy_threads(rank: RankFile, sampled_ns: Floats) -> list[int]:
    """The columns of threads outside the main one's teams, busiest first, if they matter."""
    if rank.process.flags & Flag.USES_PYTORCH:  # they pin memory and watch NCCL, and are not the job's
        return []
    share = (sampled_ns * _core_waits(rank)[1])[:WORKER_COLUMNS] / rank.process.elapsed_ns
    share[rank.process.main_column] = 0
    busy = np.flatnonzero(share > _BUSY_THREAD)
    return sorted(busy.tolist(), key=lambda each: -share[each]) if share.sum() > _BUSY_THREADS else []


def _core_waits(rank: RankFile) -> tuple[Floats, Floats]:
    """By column: the time spent waiting for a core, and the factor by which it stretches CPU time."""
    cpu, queued = (
        _by_column(rank.threads["column"], rank.threads[name]) for name in ("cpu_ns", "core_wait_ns")
    )
    return queued, 1 + queued / np.maximum(cpu, 1)


def _lends_its_core(values: NDArray[np.void], last: int, elapsed_ns: int) -> bool:
    """A main thread that mostly waits for others is no core of its own: one of them takes its place."""
    waiting = (values["thread"] == 0) & (values["activity"] == Activity.THREAD_WAIT)
    waited, worked = values["ns"][waiting].sum(), values["ns"][values["thread"] == last].sum()
    if waited < max(_MAINLY_WAITING * elapsed_ns, 0.9 * worked):
        return False
    values["ns"][waiting] *= max(1 - worked / waited, 0)
    values["thread"][values["thread"] == last] = 0
    return True


@dataclass(frozen=True)
class _Division:
    """Arrays by cell."""

    scale: Floats  # from a sample's weight to its time
    cpu_scale: Floats  # and to its time on a core
    rest: Floats  # of a scope's time, what its samples cannot account for
    is_sampled: NDArray[np.bool_]
    starved_ns: float
    blocked_ns: float


def _in_accelerator_runtime(nodes: Table, paths: CallPaths) -> NDArray[np.bool_]:
    seen, position = np.unique(nodes["path"], return_inverse=True)
    kinds = (paths.region_of(path).kind for path in seen.tolist())
    return np.array([kind is Kind.ACCELERATOR_API for kind in kinds], bool)[position]


def _divide(
    rank: RankFile, cells: Table, nodes: Table, is_timed: NDArray[np.bool_], in_runtime: NDArray[np.bool_]
) -> _Division:
    """Samples see a thread only on its core. Time in which it was blocked must not be given to them."""
    keys, group = np.unique(nodes["scope"] * (2 * WORKER_COLUMNS) + cells["column"], return_inverse=True)
    column = keys % (2 * WORKER_COLUMNS)
    counted = is_timed & (nodes["path"] != OFF_PATH)
    is_scope = nodes["role"] == Role.SCOPE
    exact = np.bincount(group, cells["ns"] * (is_scope & counted))
    weight = np.bincount(group, cells["ns"] * ((nodes["role"] == Role.SAMPLE) & counted))
    queued, stretch = _core_waits(rank)
    # A thread that waits for a core only between its calls has all of that wait in its own code.
    plausible = _STEAL_ALLOWED * (weight + 3 * np.sqrt(weight * _SAMPLE_NS) + 2 * _SAMPLE_NS)
    divided = np.where(
        exact <= plausible + queued[column], exact, np.minimum(weight * stretch[column], exact)
    ) * (weight > 0)
    # A host that only drives a device does run code of its own, though for less than a sample's time.
    own = np.bincount(group, cells["ns"] * ((nodes["role"] == Role.SAMPLE) & counted & ~in_runtime))
    divided *= np.where(own > 0, 1, weight / (weight + _SAMPLE_NS))
    scale = divided / np.maximum(weight, 1)
    on_core = np.maximum(scale / stretch[column], np.minimum(scale, 1))  # without the wait for a core
    off_core = _by_column(column, np.maximum(exact - plausible, 0))
    # The kernel's own count of the wait confirms this, so it needs less room for chance.
    unsampled = np.maximum(exact - weight - 2 * np.sqrt(weight * _SAMPLE_NS) - _SAMPLE_NS, 0)
    starved = np.minimum(_by_column(column, unsampled), queued)
    rest = (exact - divided)[group] * cells["ns"] / np.maximum(exact[group], 1)
    return _Division(
        scale=scale[group],
        cpu_scale=np.where(exact <= plausible, on_core, 1)[group],
        rest=rest * (is_scope & counted),
        is_sampled=(weight > 0)[group] | (exact > plausible)[group],
        starved_ns=float(starved.max()),
        blocked_ns=float((off_core - starved).max()),
    )


def _count_events(
    values: NDArray[np.void], cells: Table, is_sample: NDArray[np.bool_], scale: Floats
) -> bool:
    """The counters ran for a part of each sample's weight; where they never did, the rank's rates hold."""
    counted = cells["bytes"] * is_sample
    if counted.sum() <= _MIN_COUNTED * cells["ns"][is_sample].sum():
        return False
    for name in ("instructions", "cycles"):
        rate = np.where(counted > 0, cells[name] / np.maximum(counted, 1), cells[name].sum() / counted.sum())
        values[name] = rate * cells["ns"] * scale * is_sample
    return True
