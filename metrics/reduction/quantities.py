"""From times by thread to the few quantities that the models need."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from popassess.core.arrays import Floats
from popassess.core.device import Device
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.metrics.focus import WHOLE_RUN_ONLY, is_named
from popassess.metrics.reduction.devices import FocusedDevices
from popassess.metrics.reduction.times import Times

Values = dict[Quantity, float]

_IO_DATA = (Kind.IO_DATA, Kind.MPI_IO_DATA)
_IO_METADATA = (Kind.IO_METADATA, Kind.MPI_IO_METADATA)
COUNTERS = {Quantity.INSTRUCTIONS: Measure.INSTRUCTIONS, Quantity.CYCLES: Measure.CYCLES}
_MAX_EVENTS_PER_SECOND = 2e11  # several times what any core can do
_THREAD_LEVEL = (
    Quantity.USEFUL_MEAN,
    Quantity.USEFUL_MAX,
    Quantity.USEFUL_NODE_MAX,
    Quantity.SERIAL_IDLE_MEAN,
    *COUNTERS,
)
_NODE_MEANS = {
    Quantity.USEFUL_NODE_MAX: Quantity.USEFUL_MAX,
    Quantity.OUTSIDE_MPI_NODE_MAX: Quantity.OUTSIDE_MPI_MAX,
}
_LARGEST = (*_NODE_MEANS, *_NODE_MEANS.values(), Quantity.IO_MAX)
_TOTALS_ONLY = "the source holds sums over threads only: give a result with each thread's own times"
_THREADS_UNSEEN = "the profiler saw MPI only, not the threads: run with `popassess record`, Score-P or VTune"


@dataclass
class Quantities:
    """What a run gives, why the rest is missing, and what looked wrong on the way."""

    values: Values = field(default_factory=dict)
    gaps: dict[Quantity, str] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    def withhold(self, reason: str, *quantities: Quantity) -> None:
        for quantity in quantities:
            self.values.pop(quantity, None)
            self.gaps[quantity] = reason


def measure_quantities(times: Times, devices: FocusedDevices) -> Quantities:
    profile, layout = times.profile, times.layout
    found = Quantities(_over_threads(times) | _over_ranks(times))
    if not layout.complete:
        reason = f"only {len(layout.main)} of {layout.ranks} ranks were measured: profile all of them"
        found.withhold(reason, *(quantity for quantity in found.values if quantity is not Quantity.RUNTIME))
    if profile.totals_only and layout.cores > 1:
        found.withhold(_TOTALS_ONLY, *(quantity for quantity in _LARGEST if quantity in found.values))
    if not layout.sees_threads:
        found.withhold(_THREADS_UNSEEN, *_THREAD_LEVEL)
    on_devices = _over_devices(devices.devices)
    if devices.gap:
        found.withhold(devices.gap, *on_devices)
    else:
        found.values |= on_devices
    if is_named(times.focus):
        found.withhold(WHOLE_RUN_ONLY, *profile.stated)
    else:
        found.values |= profile.stated
    for quantity, reason in profile.gaps.items():
        found.withhold(reason, quantity)
    _apply_stated_values(found, times)
    _reject_impossible(found, times)
    found.gaps = {quantity: reason for quantity, reason in found.gaps.items() if quantity not in found.values}
    return found


def _over_threads(times: Times) -> Values:
    layout, present = times.layout, times.by_kind.keys()

    def mean(by_thread: Floats) -> float:
        return float(by_thread.sum()) / layout.cores

    values = {Quantity.USEFUL_MEAN: mean(times.useful), Quantity.USEFUL_MAX: float(times.useful.max())}
    if layout.hosts:
        by_node = layout.node_means(layout.rank_sums(times.useful), layout.cores_by_rank)
        values[Quantity.USEFUL_NODE_MAX] = float(by_node.max())
    if present & {*_IO_DATA, *_IO_METADATA}:
        values[Quantity.IO_DATA_MEAN] = mean(times.of(*_IO_DATA))
        values[Quantity.IO_METADATA_MEAN] = mean(times.of(*_IO_METADATA))
        values[Quantity.IO_MAX] = float(times.of(*_IO_DATA, *_IO_METADATA).max())
    if Kind.ACCELERATOR_API in present:
        values[Quantity.ACCELERATOR_API_MEAN] = mean(times.of(Kind.ACCELERATOR_API))
    for quantity, measure in COUNTERS.items():
        if measure in times.counters and times.counters[measure].any():
            values[quantity] = float(times.counters[measure].sum())
    return values


def _over_ranks(times: Times) -> Values:
    layout, outside = times.layout, times.outside_mpi
    values = {
        Quantity.RUNTIME: float(times.window.max()),
        Quantity.OUTSIDE_MPI_MEAN: float((outside * layout.weights).sum()),
        Quantity.OUTSIDE_MPI_MAX: float(outside.max()),
    }
    if layout.hosts:
        by_node = layout.node_means(outside * layout.cores_by_rank, layout.cores_by_rank)
        values[Quantity.OUTSIDE_MPI_NODE_MAX] = float(by_node.max())
    if layout.threads == 1:
        values[Quantity.SERIAL_IDLE_MEAN] = 0.0
    elif times.has_parallel_regions:
        idle = times.serial * (layout.cores_by_rank - 1)
        values[Quantity.SERIAL_IDLE_MEAN] = float(idle.sum()) / layout.cores
    return values


def _over_devices(devices: Sequence[Device]) -> Values:
    if not devices:
        return {}
    kernels = [device.kernel_s for device in devices]
    values = {
        Quantity.KERNEL_MEAN: sum(kernels) / len(kernels),
        Quantity.KERNEL_MAX: max(kernels),
        Quantity.KERNEL_SUM: sum(kernels),
    }
    busy = [
        each.kernel_s + each.exposed_transfer_s for each in devices if each.exposed_transfer_s is not None
    ]
    if len(busy) == len(devices):
        values[Quantity.DEVICE_BUSY_MAX] = max(busy)
    return values


def _apply_stated_values(found: Quantities, times: Times) -> None:
    """Drop or correct the quantities that depend on one that the reader stated or withheld."""
    profile = times.profile
    from_reader = {*profile.stated, *profile.gaps}
    for node_mean, largest in _NODE_MEANS.items():
        if largest in from_reader and node_mean not in from_reader:
            found.values.pop(node_mean, None)
    if Quantity.KERNEL_MEAN in found.gaps:
        found.withhold(found.gaps[Quantity.KERNEL_MEAN], Quantity.KERNEL_SUM)
    # A sampler misses the time in which a thread sleeps, yet a process without MPI is outside it throughout.
    if (
        times.layout.ranks == 1
        and not times.profile.totals_only
        and not times.mpi.any()
        and Quantity.RUNTIME in found.values
    ):
        for quantity in (Quantity.OUTSIDE_MPI_MEAN, Quantity.OUTSIDE_MPI_MAX, Quantity.OUTSIDE_MPI_NODE_MAX):
            if quantity in found.values and quantity not in from_reader:
                found.values[quantity] = found.values[Quantity.RUNTIME]


def _reject_impossible(found: Quantities, times: Times) -> None:
    source = times.profile.source
    for quantity, measure in COUNTERS.items():
        if quantity in found.values and _has_wrapped(found, quantity, times.counters.get(measure), times):
            found.withhold(f"the count of {quantity} has wrapped or is damaged: repeat the run", quantity)
            message = f"{source}: the count of {quantity} is negative or impossibly large, so it is not used."
            found.notices.append(Notice(code="wrapped_counter", message=message))
    for quantity, value in list(found.values.items()):
        if not math.isfinite(value):
            found.withhold("the profile holds values that are not numbers: repeat the run", quantity)
    if found.values.get(Quantity.RUNTIME, 1) <= 0:
        found.withhold("no time was measured inside the focus: choose another region", Quantity.RUNTIME)


def _has_wrapped(found: Quantities, quantity: Quantity, by_thread: Floats | None, times: Times) -> bool:
    count = found.values[quantity]
    seconds = found.values.get(Quantity.USEFUL_MEAN, 0) * times.layout.cores
    negative = count < 0 or (by_thread is not None and bool(by_thread.min() < 0))
    return negative or 0 < seconds < count / _MAX_EVENTS_PER_SECOND
