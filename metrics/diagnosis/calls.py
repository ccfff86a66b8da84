"""Time in I/O, accelerator and other runtime calls, and what the devices lose."""

from collections.abc import Iterator

from popassess.core.kind import Kind
from popassess.core.point import RegionResult
from popassess.core.quantity import Quantity
from popassess.metrics.diagnosis.case import Case, Cause
from popassess.metrics.diagnosis.ledger import CALLS, MPI_IO, OPENMP, Part, has_call_paths


def in_calls(case: Case) -> Iterator[Cause]:
    yield _io(case)
    call = _longest_call(case, Kind.OTHER_RUNTIME)
    region, loss, path = case.caller_of(call), case.ledger[Part.OTHER_RUNTIME], case.path_of(call)
    yield Cause(
        "other_runtime", ("outside_mpi_efficiency",), loss, region, case.call_evidence(call), (), path
    )
    if case.point.device_work and Quantity.DEVICE_BUSY_MAX in case.values:  # devices.py can tell more
        return
    offload = _offload(case)
    yield offload
    if Quantity.KERNEL_MAX in case.values:
        yield from _on_devices(case, offload.loss_s)


def unattributed(case: Case) -> Iterator[Cause]:
    """A loss whose cause the profiler does not show must not pass for health."""
    for part, symptom, metrics, kinds in (
        (Part.MPI, "mpi_unsplit", ("mpi_parallel_efficiency", "process_efficiency"), (Kind.MPI,)),
        (Part.OTHER, "unattributed", ("openmp_parallel_efficiency", "thread_efficiency"), OPENMP),
    ):
        yield Cause(
            symptom, metrics, case.ledger[part], None, case.call_evidence(_longest_call(case, *kinds))
        )


def _longest_call(case: Case, *kinds: Kind) -> RegionResult | None:
    return max(case.of(*kinds), key=lambda call: call.max_s or case.mean_s(call), default=None)


def _io(case: Case) -> Cause:
    """What no path of the call tree accounts for."""
    values = case.values
    data, metadata = values.get(Quantity.IO_DATA_MEAN, 0.0), values.get(Quantity.IO_METADATA_MEAN, 0.0)
    most = values.get(Quantity.IO_MAX)
    call = _longest_call(case, *CALLS[Part.IO], *MPI_IO)
    evidence = {
        **case.call_evidence(call),
        "data_s": data,
        "metadata_s": metadata,
        "max_s": most,
        "funnelled_ratio": most / (data + metadata) if most and data + metadata > 0 else None,
    }
    symptom = "io_metadata" if metadata > data else "io"
    region = None if has_call_paths(case.point) else case.caller_of(call)
    return Cause(symptom, ("io_efficiency",), case.ledger[Part.IO], region, evidence)


def _offload(case: Case) -> Cause:
    """A host that waits for a busy device loses nothing that overlapping could win back."""
    call, kernels = _longest_call(case, Kind.ACCELERATOR_API), case.point.kernels
    loss = case.ledger[Part.OFFLOAD]
    if Quantity.KERNEL_MAX in case.values and all(run.streams_merged for run in case.point.runs):
        loss = min(loss, case.values[Quantity.RUNTIME] - case.values[Quantity.KERNEL_MAX])
    evidence = {
        **case.call_evidence(call),
        "api_s": case.values.get(Quantity.ACCELERATOR_API_MEAN),
        "kernel_s": case.values.get(Quantity.KERNEL_MEAN),
        "kernel": kernels[0].name if kernels else None,
    }
    return Cause(
        "offload", ("offload_efficiency",), loss, case.caller_of(call), evidence, (), case.path_of(call)
    )


def _on_devices(case: Case, offload_s: float) -> Iterator[Cause]:
    values, devices = case.values, case.point.devices
    runtime, most = values[Quantity.RUNTIME], values[Quantity.KERNEL_MAX]
    mean = values.get(Quantity.KERNEL_MEAN, most)
    busiest = max(devices, key=lambda device: device.kernel_s, default=None)
    uneven = {"device": busiest.name if busiest else None, "max_s": most, "mean_s": mean}
    yield Cause("device_imbalance", ("device_load_balance",), min(most - mean, runtime), None, uneven)
    if Quantity.DEVICE_BUSY_MAX not in values:
        return
    busy = values[Quantity.DEVICE_BUSY_MAX]
    moved = sum(device.transfer_bytes or 0 for device in devices) or None
    copies = {"transfer_s": busy - most, "transfer_bytes": moved, "kernel_s": mean}
    yield Cause(
        "device_transfer", ("device_communication_efficiency",), min(busy - most, runtime), None, copies
    )
    # What the host's other losses cause is theirs; the rest is the host computing alone.
    computing = values.get(Quantity.USEFUL_MEAN, 0.0)
    others = runtime - computing - case.ledger[Part.OFFLOAD] + offload_s
    loss = runtime - busy - others
    region, explained = case.main_contributor(loss, case.mean_s)
    idle = {**explained, "idle_s": runtime - busy, "kernel_s": mean}
    yield Cause("device_idle", ("device_orchestration_efficiency",), loss, case.place_of(region), idle)
