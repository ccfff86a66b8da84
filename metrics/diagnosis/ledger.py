"""A point's runtime, split into ideal time and each loss.

The split starts from the quantities of the POP table. After that, seconds only move from one entry to
another, so the entries always add up to the runtime.
"""

from collections.abc import Callable, Mapping
from enum import StrEnum

from popassess.core.diagnosis import LedgerEntry
from popassess.core.kind import Kind
from popassess.core.point import Point, RegionResult
from popassess.core.quantity import Quantity
from popassess.metrics.reduction.ideal import WAIT_STATES


class Part(StrEnum):
    IDEAL = "ideal"
    COMPUTATION = "computation"
    IMBALANCE = "imbalance"
    SERIALISATION = "serialisation"
    TRANSFER = "transfer"
    COMMUNICATION = "communication"
    MPI = "mpi"
    SERIAL_REGION = "serial_region"
    THREAD_IMBALANCE = "thread_imbalance"
    LOCKS = "locks"
    OPENMP = "openmp"
    IO = "io"
    OFFLOAD = "offload"
    OTHER_RUNTIME = "other_runtime"
    MEASUREMENT = "measurement"
    OTHER = "other"


LABELS = {
    Part.IDEAL: "Ideal time",
    Part.COMPUTATION: "Extra computation",
    Part.IMBALANCE: "Load imbalance",
    Part.SERIALISATION: "Serialisation",
    Part.TRANSFER: "Transfer",
    Part.COMMUNICATION: "Communication",
    Part.MPI: "MPI, imbalance included",
    Part.SERIAL_REGION: "Serial code",
    Part.THREAD_IMBALANCE: "Thread imbalance",
    Part.LOCKS: "Locks",
    Part.OPENMP: "Other thread overhead",
    Part.IO: "I/O",
    Part.OFFLOAD: "Accelerator calls",
    Part.OTHER_RUNTIME: "Pthread and SHMEM calls",
    Part.MEASUREMENT: "Measurement",
    Part.OTHER: "Not attributed",
}
CALLS = {  # made outside MPI, and not useful
    Part.IO: (Kind.IO_DATA, Kind.IO_METADATA),
    Part.OFFLOAD: (Kind.ACCELERATOR_API,),
    Part.OTHER_RUNTIME: (Kind.OTHER_RUNTIME,),
    Part.MEASUREMENT: (Kind.MEASUREMENT,),
}
MPI_IO = (Kind.MPI_IO_DATA, Kind.MPI_IO_METADATA)
OPENMP = (Kind.OPENMP_BARRIER, Kind.OPENMP_LOCK, Kind.OPENMP_MANAGEMENT)
_ROUNDING = 1e-12  # of the runtime
_ONE_THREAD = 1.2  # code on one of m threads has a balance of 1/m; sampling blurs that by up to this factor

Values = Mapping[Quantity, float]


class Ledger(dict[Part, float]):
    def __missing__(self, part: Part) -> float:
        return 0.0

    def move(self, seconds: float, source: Part, target: Part) -> float:
        """Move as many of the seconds as the source holds, and return the rest."""
        moved = max(0.0, min(seconds, self[source]))
        self[source] -= moved
        self[target] += moved
        return seconds - moved

    def take(self, seconds: float, *sources: Part) -> dict[Part, float]:
        """Remove as many of the seconds as the sources hold, from the first one first."""
        taken = {}
        for source in sources:
            taken[source] = max(0.0, min(seconds, self[source]))
            self[source] -= taken[source]
            seconds -= taken[source]
        return taken

    def entries(self, point: Point) -> tuple[LedgerEntry, ...]:
        return tuple(
            LedgerEntry(
                key=part.value,
                label=_label(part, point),
                seconds=self[part],
                core_hours=core_hours(point, self[part]),
            )
            for part in Part
            if abs(self[part]) > _ROUNDING * (point.runtime_s or 0) or (self and part is Part.IDEAL)
        )


def _label(part: Part, point: Point) -> str:
    if part is Part.COMPUTATION and point.threads > 1 and Quantity.USEFUL_MEAN not in point.quantities:
        return "Extra computation and idle threads"  # a profiler that sees MPI only cannot tell them apart
    return LABELS[part]


def core_hours(point: Point, seconds: float) -> float:
    return seconds * point.paid_cores / 3600


def split_runtime(point: Point, reference: Point) -> Ledger:
    """Empty when the point lacks a runtime, or any measure of its work."""
    ledger, values = Ledger(), point.quantities
    # A profiler that sees MPI only takes all time outside it for work.
    work = Quantity.USEFUL_MEAN if Quantity.USEFUL_MEAN in values else Quantity.OUTSIDE_MPI_MEAN
    if (
        Quantity.RUNTIME not in values
        or work not in values
        or (point.ranks == 1 and Quantity.USEFUL_MEAN not in values and not point.time_by_kind)
    ):
        return ledger
    at_reference = reference.quantities.get(work)
    ledger[Part.IDEAL] = (
        point.work * at_reference * reference.cores / point.cores if at_reference else values[work]
    )
    ledger[Part.COMPUTATION] = values[work] - ledger[Part.IDEAL]
    ledger[Part.OTHER] = _split_ranks(ledger, point, values) - values[work]
    _assign_mpi_io(ledger, point, values)
    _assign_calls(ledger, point, values)
    _split_threads(ledger, point, values)
    return ledger


def _split_ranks(ledger: Ledger, point: Point, values: Values) -> float:
    """Enter the losses between ranks, and return the remaining time."""
    runtime = values[Quantity.RUNTIME]
    levels = [(Quantity.OUTSIDE_MPI_MEAN, Quantity.OUTSIDE_MPI_MAX)]
    if point.threads == 1:
        levels.append((Quantity.USEFUL_MEAN, Quantity.USEFUL_MAX))
    known = [(values[mean], values[most]) for mean, most in levels if mean in values and most in values]
    if not known:  # without each rank's time, imbalance cannot be told from the rest of MPI time
        mean = values.get(Quantity.OUTSIDE_MPI_MEAN, runtime)
        ledger[Part.MPI] = runtime - mean
        return mean
    mean, most = known[0]
    ledger[Part.IMBALANCE] = most - mean
    if Quantity.IDEAL_RUNTIME in values:
        ledger[Part.SERIALISATION] = values[Quantity.IDEAL_RUNTIME] - most
        ledger[Part.TRANSFER] = runtime - values[Quantity.IDEAL_RUNTIME]
    else:
        ledger[Part.COMMUNICATION] = runtime - most
    return mean


def _assign_mpi_io(ledger: Ledger, point: Point, values: Values) -> None:
    """The table counts it as communication, but its cure is another."""
    seconds = kind_seconds(point, *MPI_IO) * (point.threads if Quantity.USEFUL_MEAN in values else 1)
    if any(run.ideal_method == WAIT_STATES for run in point.runs):  # its ideal runtime keeps the data
        data = kind_seconds(point, Kind.MPI_IO_DATA) * point.threads
        seconds += ledger.move(data, Part.SERIALISATION, Part.IO) - data
    for source in (Part.MPI, Part.COMMUNICATION, Part.TRANSFER, Part.SERIALISATION):
        seconds = ledger.move(seconds, source, Part.IO)


def _assign_calls(ledger: Ledger, point: Point, values: Values) -> None:
    """A call costs its own time, and that of the threads and ranks that wait for it."""
    if Quantity.USEFUL_MEAN not in values:
        return
    stated = {
        Part.IO: values.get(Quantity.IO_DATA_MEAN, 0) + values.get(Quantity.IO_METADATA_MEAN, 0),
        Part.OFFLOAD: values.get(Quantity.ACCELERATOR_API_MEAN, 0),
    }
    for part, kinds in CALLS.items():
        ledger.move(
            kind_seconds(point, *kinds) if point.time_by_kind else stated.get(part, 0), Part.OTHER, part
        )
    ledger.move(values.get(Quantity.SERIAL_IDLE_MEAN, 0), Part.OTHER, Part.SERIAL_REGION)
    uneven_work = (
        values.get(Quantity.USEFUL_MAX, 0) - values[Quantity.USEFUL_MEAN] if point.threads == 1 else 0
    )
    for part, kinds in CALLS.items():
        idle = _over_regions(point, kinds, lambda region: region.serial_s) * (1 - 1 / point.threads)
        ledger.move(idle, Part.SERIAL_REGION, part)
        excess = _over_regions(point, kinds, lambda region: region.rank_excess_s)
        ledger.move(min(excess, ledger[Part.IMBALANCE] - uneven_work), Part.IMBALANCE, part)


def _split_threads(ledger: Ledger, point: Point, values: Values) -> None:
    if point.threads == 1:
        ledger.move(kind_seconds(point, *OPENMP), Part.OTHER, Part.OPENMP)
        return
    if Quantity.USEFUL_MAX not in values or (point.ranks > 1 and Quantity.OUTSIDE_MPI_MAX not in values):
        return
    locks = kind_seconds(point, Kind.OPENMP_LOCK)
    ledger.move(locks, Part.OTHER, Part.LOCKS)
    if has_parallel_regions(point):
        ledger.move(kind_seconds(point, Kind.OPENMP_MANAGEMENT), Part.OTHER, Part.OPENMP)
        uneven = _over_regions(point, (Kind.USEFUL,), lambda region: region.thread_excess_s)
        if has_call_paths(point):  # in which uneven regions that add up evenly cancel
            uneven = sum(delay.time_s for delay in point.delays if delay.among == "threads")
    else:  # only each thread's total is known
        uneven = values[Quantity.USEFUL_MAX] - values[Quantity.USEFUL_MEAN]
        uneven -= ledger[Part.IMBALANCE] + ledger[Part.SERIAL_REGION]
    ledger.move(uneven, Part.OTHER, Part.THREAD_IMBALANCE)
    if Quantity.SERIAL_IDLE_MEAN not in values:  # serial code then hides in the imbalance
        serial = _over_regions(point, (Kind.USEFUL,), lambda region: serial_idle_s(point, region))
        ledger.move(serial, Part.THREAD_IMBALANCE, Part.SERIAL_REGION)
    # Threads leave a lock one by one, and the first then wait as long again at the next barrier.
    ledger.move(min(locks, kind_seconds(point, Kind.OPENMP_BARRIER)), Part.OTHER, Part.LOCKS)
    ledger.move(ledger[Part.OTHER], Part.OTHER, Part.OPENMP)


def has_parallel_regions(point: Point) -> bool:
    """Whether the profiler tells parallel regions from serial code."""
    return any(region.thread_excess_s is not None for region in point.regions)


def has_call_paths(point: Point) -> bool:
    """False for a flat list of functions, and for a point that was stored without its call tree."""
    return bool(point.delays) or any(path.parent >= 0 for path in point.call_tree)


def on_one_thread(point: Point, region: RegionResult) -> bool:
    return (region.load_balance or 1) * point.threads <= _ONE_THREAD


def serial_idle_s(point: Point, region: RegionResult) -> float:
    """How long the average thread is idle while one runs this region alone."""
    if has_parallel_regions(point):
        return (region.serial_s or 0.0) * (1 - 1 / point.threads)
    if region.max_s is None or point.ranks > 1 or not on_one_thread(point, region):
        return 0.0
    return region.max_s - region.time_s / point.cores


def kind_seconds(point: Point, *kinds: Kind) -> float:
    return sum(point.time_by_kind.get(kind, 0.0) for kind in kinds)


def _over_regions(
    point: Point, kinds: tuple[Kind, ...], seconds: Callable[[RegionResult], float | None]
) -> float:
    return sum(seconds(region) or 0.0 for region in point.regions if region.kind in kinds)
