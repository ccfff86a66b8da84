"""The runtime on an ideal network: from a replay of the trace, or from Scalasca's wait states."""

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.replay import Replay
from popassess.metrics.reduction.quantities import Quantities
from popassess.metrics.reduction.times import MPI_KINDS, Times
from popassess.metrics.repeats import REPLAY, ideal_between

WAIT_STATES = "wait states"
_NOTICEABLE_IO = 0.01  # of the runtime
_MAX_DISAGREEMENT = 0.05  # between the runtimes of a trace and of the profile beside it


def add_ideal_runtime(found: Quantities, times: Times) -> tuple[str | None, Replay | None]:
    """Add it to `found`; give the method that found it, and the replay if there was one."""
    profile = times.profile
    if Quantity.IDEAL_RUNTIME in found.values:
        return profile.tool, None
    if (
        Quantity.IDEAL_RUNTIME in found.gaps
        or not {Quantity.RUNTIME, Quantity.OUTSIDE_MPI_MAX} <= found.values.keys()
    ):
        return None, None
    if replayed := _replay(found, times):
        # Profile and trace differ by the cost of recording, so the trace only says how the loss divides.
        found.values[Quantity.IDEAL_RUNTIME] = ideal_between(
            found.values[Quantity.OUTSIDE_MPI_MAX],
            found.values[Quantity.RUNTIME],
            waiting=replayed.ideal_runtime_s - replayed.outside_mpi_max_s,
            loss=replayed.runtime_s - replayed.outside_mpi_max_s,
        )
        return REPLAY, replayed
    if Measure.MPI_WAIT in profile.values:
        remaining = times.total(Measure.MPI_WAIT, times.selection.of(*MPI_KINDS)) + times.of(Kind.MPI_IO_DATA)
        found.values[Quantity.IDEAL_RUNTIME] = float((times.outside_mpi + remaining[times.layout.main]).max())
        found.gaps.pop(Quantity.IDEAL_RUNTIME, None)
        return WAIT_STATES, None
    return None, None


def _replay(found: Quantities, times: Times) -> Replay | None:
    profile = times.profile
    if profile.trace is None:
        return None
    from popassess.metrics.replay import replay

    try:
        replayed = replay(profile.trace, times.focus)
    except ProfileError as error:
        _skip_replay(
            found, "replay_failed", f"the trace could not be replayed: {error.cause} {error.fix}".strip()
        )
        return None
    runtime = found.values[Quantity.RUNTIME]
    if abs(replayed.runtime_s - runtime) > _MAX_DISAGREEMENT * runtime:
        reason = (
            f"the trace in {profile.source} covers {replayed.runtime_s:.4g} s and its profile {runtime:.4g} "
            "s, so the trace is not used. Record both in one run, with a buffer that holds the whole trace."
        )
        _skip_replay(found, "trace_mismatch", reason)
        return None
    if replayed.file_io_s > _NOTICEABLE_IO * runtime:
        message = (
            f"{profile.source}: {replayed.file_io_s:.3g} s of the transfer loss is MPI-IO, not the network. "
            "Read transfer efficiency beside I/O efficiency."
        )
        found.notices.append(Notice(code="io_in_transfer", message=message))
    return replayed


def _skip_replay(found: Quantities, code: str, reason: str) -> None:
    found.withhold(reason, Quantity.IDEAL_RUNTIME)
    found.notices.append(Notice(code=code, message=reason[0].upper() + reason[1:]))
