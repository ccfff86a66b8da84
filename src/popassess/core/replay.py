"""What replaying a trace shows."""

from typing import Literal

from popassess.core.kind import Kind
from popassess.core.record import Record


class Wait(Record):
    """Waiting in one call path that an ideal network would not remove, summed over ranks."""

    path: tuple[str, ...]  # region names, outermost first
    pattern: Literal["late_sender", "wait_at_collective"]
    time_s: float


class CallSite(Record):
    call: str
    caller: str  # the nearest useful region above it, or empty


class Timeline(Record):
    """A down-sampled picture: `cells[lane][bin]` indexes `kinds`, the kind that took most of the bin."""

    duration_s: float
    ranks: tuple[int, ...]  # the rank that each lane shows
    kinds: tuple[Kind, ...]
    cells: tuple[str, ...]  # a string per lane, a hexadecimal digit per bin


class Replay(Record):
    """`runtime_s` and `outside_mpi_max_s` are the trace's own, over the same focus as `ideal_runtime_s`."""

    runtime_s: float
    ideal_runtime_s: float
    outside_mpi_max_s: float
    file_io_s: float = 0.0  # the part of `runtime_s - ideal_runtime_s` that is MPI-IO, not the network
    waits: tuple[Wait, ...] = ()
    longest_transfer: CallSite | None = None
    timeline: Timeline | None = None
