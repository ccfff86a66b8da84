"""What accelerators did during a run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popassess.core.kind import Kind
from popassess.core.record import Record, left_out_when_empty


class Device(Record):
    """One physical device, with its overlapping streams merged where the source allows it."""

    name: str
    kernel_s: float
    exposed_transfer_s: float | None = None  # not hidden by a kernel; None when transfers were not measured
    transfer_s: float | None = None
    transfer_bytes: int | None = None
    streams_merged: bool = True  # False: sums of several streams, which overstate when they overlap
    ranks: tuple[int, ...] = left_out_when_empty(())  # that used it, where they are known
    estimated: bool = left_out_when_empty(False)  # its times are from probes, or of a sample of ranks
    is_cpu: bool = left_out_when_empty(False)  # OpenCL can drive the host's own cores as a device


class Kernel(Record):
    name: str
    time_s: float
    calls: int | None = None


class OperationKind(StrEnum):
    """All but kernels count as transfers."""

    KERNEL = "kernel"
    COPY = "copy"
    MEMSET = "memset"
    COMMUNICATION = "communication"  # NCCL's kernels


class Direction(StrEnum):
    TO_DEVICE = "to_device"
    TO_HOST = "to_host"
    WITHIN_DEVICE = "within_device"
    BETWEEN_DEVICES = "between_devices"
    WITHIN_HOST = "within_host"


class OperationTotal(Record):
    """Summed over ranks, devices and streams, so operations that overlap each count in full."""

    time_s: float
    calls: int
    bytes: int


class DeviceOperation(OperationTotal):
    """Like operations that one line of the host's code issued."""

    path: tuple[str, ...]  # region names, outermost first, ending with the runtime's call
    file: str = ""  # of the innermost function that is the program's own
    line: int | None = None
    kind: OperationKind
    name: str = ""  # of a kernel
    direction: Direction | None = None
    pageable: bool = False  # the host's memory in a copy
    excess_s: float = 0.0  # on the device with most kernel time, less the devices' mean
    awaited_s: float = left_out_when_empty(0.0)  # its function waited, and the busiest device ran no kernel


class HostActivity(Record):
    """What the main thread did while a device had no work. Ranks that share the device share the time."""

    path: tuple[str, ...]
    file: str = ""  # of the innermost function that is the program's own
    line: int | None = None
    kind: Kind
    asleep: bool = False  # its own code sleeps or polls, as it does to wait for another process
    at_start_or_exit: bool = left_out_when_empty(False)  # in no function, before all device work or after it
    time_s: float


class DeviceWork(Record):
    """Inside the focus. The lists hold the longest entries, longest first."""

    totals: dict[OperationKind, OperationTotal]
    operations: tuple[DeviceOperation, ...]
    busiest_device: str
    idle_s: float  # of that device
    while_idle: tuple[HostActivity, ...]  # all of `idle_s`: a short path counts to its caller
    steps: int = left_out_when_empty(0)  # of a loop, if only those were recorded and no start-up
    from_other_threads: bool = left_out_when_empty(False)  # so `while_idle` does not show what held it up


class HostSite(NamedTuple):
    path: int
    file: str
    line: int | None
    asleep: bool
    own_line: tuple[str, int | None] = "", None  # in the innermost function that is not a library's


class Issued(NamedTuple):
    site: HostSite
    device: int
    kind: OperationKind
    name: str
    direction: Direction | None
    pageable: bool
    time_s: float
    calls: int
    bytes: int


@dataclass(frozen=True)
class DeviceProbes:
    """One device, and the main threads of the ranks that use it, at evenly spaced moments."""

    in_kernel: NDArray[np.bool_]
    in_transfer: NDArray[np.bool_]
    sites: NDArray[np.int32]  # a row for each rank; -1 where it was not measured
    spacing_s: float | None = None  # given where the sites in useful code are inferred from samples
    from_other_threads: bool = False  # the main threads launch next to none of its kernels


@dataclass(frozen=True)
class DeviceDetail:
    """How a profile's devices relate to the host's call paths."""

    issued: tuple[Issued, ...]
    sites: tuple[HostSite, ...]
    probes: tuple[DeviceProbes, ...]  # by device
    steps: int = 0  # as in DeviceWork


def kernels_of(issued: Iterable[Issued]) -> tuple[Kernel, ...]:
    """Longest first."""
    by_name: dict[str, list[Issued]] = defaultdict(list)
    for each in issued:
        if each.kind is OperationKind.KERNEL:
            by_name[each.name].append(each)
    kernels = (
        Kernel(name=name, time_s=sum(each.time_s for each in own), calls=sum(each.calls for each in own))
        for name, own in by_name.items()
    )
    return tuple(sorted(kernels, key=lambda kernel: -kernel.time_s))
