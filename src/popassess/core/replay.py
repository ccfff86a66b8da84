"""What replaying a trace shows."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from popassess.core.kind import Kind
from popassess.core.record import Record, left_out_when_empty

TIMELINE_LANES = 32
TIMELINE_BINS = 400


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
    threads: tuple[int, ...] = left_out_when_empty(())  # and its thread, unless all are main threads
    kinds: tuple[Kind, ...]
    cells: tuple[str, ...]  # a string per lane, a hexadecimal digit per bin


def timeline_ranks(ranks: int, lanes_for_each: int = 1) -> list[int]:
    """Evenly spread over the job."""
    return [round(rank) for rank in np.linspace(0, ranks - 1, min(TIMELINE_LANES // lanes_for_each, ranks))]


def make_timeline(
    duration_s: float, ranks: Sequence[int], lanes: ArrayLike, threads: Sequence[int] = ()
) -> Timeline:
    """`lanes` hold each bin's place in the order of Kind."""
    shown, cells = np.unique(lanes, return_inverse=True)
    return Timeline(
        duration_s=duration_s,
        ranks=tuple(ranks),
        threads=tuple(threads) if any(threads) else (),
        kinds=tuple(list(Kind)[index] for index in shown),
        cells=tuple("".join(f"{cell:x}" for cell in lane) for lane in cells.reshape(len(ranks), -1).tolist()),
    )


class Replay(Record):
    """`runtime_s` and `outside_mpi_max_s` are the trace's own, over the same focus as `ideal_runtime_s`."""

    runtime_s: float
    ideal_runtime_s: float
    outside_mpi_max_s: float
    file_io_s: float = 0.0  # the part of `runtime_s - ideal_runtime_s` that is MPI-IO, not the network
    waits: tuple[Wait, ...] = ()
    longest_transfer: CallSite | None = None
    timeline: Timeline | None = None
