"""Whether a trace's file is whole, and how much of the run its records can speak for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats
from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.errors import ProfileError
from popassess.core.quantity import Quantity
from popassess.profiles.paraver import scanning, segments
from popassess.profiles.paraver.event_types import BEGAN, ENDED
from popassess.profiles.paraver.files import COPY_AGAIN
from popassess.profiles.paraver.records import Records

# Shares of the runtime.
_NOTICEABLE = 0.01
_SMALL_GAPS, _LARGE_GAPS = 0.001, 0.05
_TOO_LITTLE = 0.5
_THREAD_LEVEL = (
    Quantity.USEFUL_MEAN,
    Quantity.USEFUL_MAX,
    Quantity.USEFUL_NODE_MAX,
    Quantity.SERIAL_IDLE_MEAN,
)


@dataclass(frozen=True)
class Limit:
    code: str
    reason: str
    withheld: tuple[Quantity, ...] = ()


def require_whole(records: Records) -> None:
    """Records are sorted by time, so a file that lost its end stops before the time in its header."""
    path, header, counts = records.path, records.header, records.counts
    latest, latest_end = counts[scanning.LATEST], counts[scanning.LATEST_END]
    marks = records.threads[header.main, segments.APPLICATION]
    if header.is_cut:  # its header may be too long, but the cutter ends with events that close all others
        is_short = latest < latest_end and records.threads[header.main, segments.STOP].min() < header.duration
    elif (marks & BEGAN).any():  # with a circular buffer, the header's time is too short
        is_short = latest < max(header.duration, latest_end) and not (marks & ENDED).all()
    else:
        is_short = not (marks & ENDED).all() and max(latest, latest_end) < (1 - _NOTICEABLE) * header.duration
    if is_short or (not records.ends_in_newline and max(latest, latest_end) < header.duration):
        raise ProfileError(
            f"{path} is cut short: it ends with line {counts[scanning.LINES]:,}, at "
            f"{latest * header.tick_s:.9g} s of {max(header.duration, latest_end) * header.tick_s:.9g} s.",
            COPY_AGAIN,
        )
    thread = records.threads[records.threads[:, segments.DISORDER].argmax()]
    if thread[segments.DISORDER] > _NOTICEABLE * min(latest_end, max(latest, header.duration)):
        raise ProfileError(
            f"{path} is damaged near line {thread[segments.DISORDER_LINE]:,}: a thread's states overlap, or "
            "its records are not in the order of their times.",
            COPY_AGAIN,
        )


def circular_window(records: Records) -> int:
    """When the last thread's records resume, if some are missing although tracing was never switched off."""
    threads = records.threads
    if not threads[:, segments.WAS_OFF].any() or threads[:, segments.TRACING].any():
        return 0
    return int(threads[:, segments.RESUMED].max())


def coverage_limits(
    records: Records, window: int, recorded_s: Floats, no_state_s: Floats, start_up_s: Floats
) -> Iterator[Limit]:
    """Each rank's time, the part of it that no record covers, and the part before MPI_Init."""
    header, tick_s = records.header, records.header.tick_s
    mains, runtime = records.threads[header.main], recorded_s.max()
    end_s = max(records.counts[scanning.LATEST], records.counts[scanning.LATEST_END]) * tick_s
    covered = " to ".join(dict.fromkeys(f"{each:.3g} s" for each in (recorded_s.min(), runtime)))
    is_part = True
    if window:
        yield Limit(
            "circular_buffer",
            f"a circular buffer kept only each thread's last records, so only the time after "
            f"{window * tick_s:.3g} s of {end_s:.3g} s is assessed, which all threads recorded",
        )
    elif mains[:, segments.WAS_OFF].any():
        yield Limit(
            "recording_off",
            f"tracing was on for {covered} on each rank, of {end_s:.3g} s, and only that time is assessed",
        )
    elif header.is_cut:
        yield Limit("cut_trace", f"it is cut from a longer run, and its states cover {covered} on each rank")
    else:
        is_part = False
        if (mains[:, segments.APPLICATION] == BEGAN).any():
            yield Limit("partial", "the program did not reach its end on every rank")
    after_start_s = recorded_s - start_up_s  # ranks start at different times
    if is_part and after_start_s.min() < _TOO_LITTLE * after_start_s.max():
        reason = f"rank {after_start_s.argmin()} recorded far less than the others: trace all ranks alike"
        yield Limit("coverage", reason, NEED_WAITING_TIMES)
    if abs(header.duration * tick_s - end_s) > _NOTICEABLE * end_s:
        reason = f"its header gives {header.duration * tick_s:.4g} s, but its records end at {end_s:.4g} s"
        yield Limit("trace_header", f"{reason}. The records are used")
    if (missing := no_state_s.max()) > _SMALL_GAPS * runtime:
        rank = no_state_s.argmax()
        yield Limit(
            "coverage",
            f"rank {rank} has no state for {missing:.3g} s of {runtime:.3g} s, first at "
            f"{mains[rank, segments.FIRST_GAP] * tick_s:.6g} s: use the trace as mpi2prv wrote it",
            NEED_WAITING_TIMES if missing > _LARGE_GAPS * runtime else (),
        )
    if (polling := mains[:, segments.POLLING].max() * tick_s) > _NOTICEABLE * runtime:
        reason = f"a rank spent {polling:.3g} s in failed MPI tests and probes among other calls"
        yield Limit("polling", f"{reason}. The trace does not say where, so that time counts as useful")
    if records.counts[scanning.FOREIGN_STATES]:
        yield Limit("applications", f"it holds {header.applications} applications, and the first is assessed")
    if start_up_s.max() > _LARGE_GAPS * runtime:
        yield Limit(
            "start_up_included",
            f"{start_up_s.max() / runtime:.0%} of the runtime lies before MPI_Init's event. It holds the MPI "
            "library's own start-up, which Extrae records as running, so it counts as computation and may "
            "explain poor computation scaling. Cut it off in Paraver to assess the program alone",
        )


def burst_limit(*, has_mpi_time: bool, has_threads: bool, has_calls: bool) -> Limit:
    if has_calls and not has_mpi_time:  # as from a library of Extrae's that was built without burst mode
        reason = "it is marked as burst mode but holds MPI calls, so the time in no state may be work or MPI"
        return Limit("burst_mode", f"{reason}: trace in detail mode", NEED_WAITING_TIMES)
    reason = "burst mode records no MPI calls and only long bursts of computation"
    if has_threads:
        return Limit("burst_mode", f"{reason}: trace in detail mode for the threads' times", _THREAD_LEVEL)
    if has_mpi_time:
        return Limit("burst_mode", f"{reason}. The time in MPI is from Extrae's own statistics")
    return Limit("burst_mode", f"{reason}. The shorter ones count as MPI, so useful time is a lower bound")


def counter_gaps(records: Records, useful_s: float, is_cpu: NDArray[np.bool_]) -> dict[Quantity, str]:
    """A counter that is missing from some of the sets that Extrae rotates would come out too low."""
    gaps = {}
    for place, (quantity, name) in enumerate({Quantity.INSTRUCTIONS: "INS", Quantity.CYCLES: "CYC"}.items()):
        counted_s = records.threads[is_cpu, segments.COUNTED + place].sum(dtype=float) * records.header.tick_s
        if counted_s < (1 - _LARGE_GAPS) * useful_s:
            extent = f"for only {counted_s / useful_s:.0%} of the useful time" if counted_s else "nowhere"
            gaps[quantity] = f"PAPI_TOT_{name} was read {extent}: put it in every counter set of extrae.xml"
    return gaps
