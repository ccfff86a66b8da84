"""The runtime on an ideal network: from a replay of the trace, or from Scalasca's wait states."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.replay import CallSite, Replay
from popassess.metrics.reduction.quantities import Quantities, Values
from popassess.metrics.reduction.times import MPI_KINDS, Times
from popassess.metrics.repeats import REPLAY, ideal_between
from popassess.metrics.transfers import longest_transfer

if TYPE_CHECKING:
    from popassess.metrics.replay.clocks import IdealRun

WAIT_STATES = "wait states"
_NOTICEABLE = 0.01  # of the runtime
_MAX_DISAGREEMENT = 0.05  # between the runtimes of a trace and of the profile beside it
_MAX_DISAGREEMENT_OF_PARTS = 0.5


@dataclass(frozen=True)
class Split:
    """How the communication loss was divided, and what else that showed."""

    method: str | None = None
    longest_transfer: CallSite | None = None
    replay: Replay | None = None
    replayed_share: float | None = None
    is_trace_sound: bool = False  # if there is one
    ideal_run: "IdealRun | None" = None


def add_ideal_runtime(found: Quantities, times: Times) -> Split:
    profile = times.profile
    if Quantity.IDEAL_RUNTIME in found.values:
        return Split(profile.tool)
    if (
        Quantity.IDEAL_RUNTIME in found.gaps
        or not {Quantity.RUNTIME, Quantity.OUTSIDE_MPI_MAX} <= found.values.keys()
    ):
        return Split()
    if profile.counts_threads and times.layout.ranks == 1 and not times.mpi.any():  # no network to replay
        found.values[Quantity.IDEAL_RUNTIME] = found.values[Quantity.RUNTIME]
        return Split(REPLAY, is_trace_sound=True)
    if profile.trace is None and Measure.MPI_WAIT not in profile.values:
        return Split()
    if (hidden := _mpi_behind_computation(times)) > _NOTICEABLE * found.values[Quantity.RUNTIME]:
        reason = (
            f"other threads compute for {hidden:.3g} s while a main thread is in MPI, so a faster network "
            "would gain less than the time in MPI suggests"
        )
        found.withhold(reason, Quantity.IDEAL_RUNTIME)
        return Split()
    if profile.trace and (matched := _replay(found, times)):
        (replayed, ideal_run), share = matched, profile.trace.share
        found.values[Quantity.IDEAL_RUNTIME] = _ideal_runtime(found.values, replayed, share)
        return Split(
            REPLAY,
            replayed.longest_transfer,
            replayed,
            share if share < 1 else None,
            is_trace_sound=True,
            ideal_run=ideal_run,
        )
    if Measure.MPI_WAIT in profile.values:
        remaining = times.total(Measure.MPI_WAIT, times.selection.of(*MPI_KINDS)) + times.of(Kind.MPI_IO_DATA)
        found.values[Quantity.IDEAL_RUNTIME] = float((times.outside_mpi + remaining[times.layout.main]).max())
        found.gaps.pop(Quantity.IDEAL_RUNTIME, None)
        return Split(WAIT_STATES, longest_transfer(profile.tree, times.selection, _beyond_wait_states(times)))
    return Split()


def _mpi_behind_computation(times: Times) -> float:
    """The most by which a thread's work in parallel regions outlasts its main thread's, less MPI, there."""
    chosen, main = times.selection, times.layout.main
    in_mpi = chosen.of(*MPI_KINDS)
    if not (chosen.in_team & in_mpi).any():
        return 0.0
    computing = times.total(Measure.TIME, chosen.in_team & chosen.of(Kind.USEFUL))
    outside_mpi = times.total(Measure.TIME, chosen.in_team & ~in_mpi)[main]
    excess = np.maximum.reduceat(computing, main) - outside_mpi
    return float(np.minimum(excess, times.total(Measure.TIME, chosen.in_team & in_mpi)[main]).max())


def _beyond_wait_states(times: Times) -> Floats:
    """The time of each selected MPI call path that is not waiting."""
    chosen, values = times.selection, times.profile.values
    seconds = np.zeros(len(chosen.paths))
    for place in np.flatnonzero(chosen.of(Kind.MPI)):
        path = chosen.paths[place : place + 1]
        seconds[place] = (values[Measure.TIME].total(path) - values[Measure.MPI_WAIT].total(path)).sum()
    return seconds


def _ideal_runtime(values: Values, replayed: Replay, share: float) -> float:
    outside_mpi, runtime = values[Quantity.OUTSIDE_MPI_MAX], values[Quantity.RUNTIME]
    if share < 1:  # parts of a run show its transfer efficiency, but not which rank works most in all of it
        return max(outside_mpi, runtime * replayed.ideal_runtime_s / replayed.runtime_s)
    # Profile and trace differ by the cost of recording, so the trace only says how the loss divides.
    return ideal_between(
        outside_mpi,
        runtime,
        waiting=replayed.ideal_runtime_s - replayed.outside_mpi_max_s,
        loss=replayed.runtime_s - replayed.outside_mpi_max_s,
    )


def _replay(found: Quantities, times: Times) -> "tuple[Replay, IdealRun] | None":
    profile = times.profile
    if profile.trace is None:
        return None
    from popassess.metrics.replay import match_and_replay

    try:
        replayed, ideal_run = match_and_replay(profile.trace, times.focus)
    except ProfileError as error:
        _skip_replay(found, "replay_failed", f"the trace {error.cause} {error.fix}".strip())
        return None
    runtime = found.values[Quantity.RUNTIME]
    allowed = _MAX_DISAGREEMENT if profile.trace.share == 1 else _MAX_DISAGREEMENT_OF_PARTS
    if abs(replayed.runtime_s - runtime) > allowed * runtime:
        reason = (
            f"the trace in {profile.source} covers {replayed.runtime_s:.4g} s and its profile {runtime:.4g} "
            "s, so the trace is not used. Record both in one run, with a buffer that holds the whole trace."
        )
        _skip_replay(found, "trace_mismatch", reason)
        return None
    if replayed.file_io_s > _NOTICEABLE * runtime:
        message = (
            f"{profile.source}: {replayed.file_io_s:.3g} s of the transfer loss is MPI-IO, not the network. "
            "Read transfer efficiency beside I/O efficiency."
        )
        found.notices.append(Notice(code="io_in_transfer", message=message))
    return replayed, ideal_run


def _skip_replay(found: Quantities, code: str, reason: str) -> None:
    found.withhold(reason, Quantity.IDEAL_RUNTIME)
    found.notices.append(Notice(code=code, message=reason[0].upper() + reason[1:]))
