"""What accelerators did during a run."""

from popassess.core.record import Record


class Device(Record):
    """One physical device, with its overlapping streams merged where the source allows it."""

    name: str
    kernel_s: float
    exposed_transfer_s: float | None = None  # not hidden by a kernel; None when transfers were not measured
    transfer_s: float | None = None
    transfer_bytes: int | None = None
    streams_merged: bool = True  # False: sums of several streams, which overstate when they overlap


class Kernel(Record):
    name: str
    time_s: float
    calls: int | None = None
