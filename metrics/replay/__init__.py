"""A trace, replayed on a network with no latency and unlimited bandwidth.

The whole run is always replayed. The focus is then measured on the replayed run as it is on the real one.
"""

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.errors import InputError
from popassess.core.kind import Kind
from popassess.core.replay import Replay, Wait
from popassess.core.trace import Trace
from popassess.metrics.focus import KINDS, WHOLE, Mask, Selection, select
from popassess.metrics.replay.clocks import END_OF_RUN, IdealRun, ideal_run
from popassess.metrics.replay.dependencies import find_dependencies
from popassess.metrics.replay.errors import replay_error
from popassess.metrics.replay.timeline import timeline
from popassess.metrics.transfers import longest_transfer

MAX_WAITS = 200


def replay(trace: Trace, focus: str | None = None) -> Replay:
    """`focus` is None (all but MPI_Init and MPI_Finalize), "whole", or the name of a region."""
    return match_and_replay(trace, focus)[0]


def match_and_replay(trace: Trace, focus: str | None) -> tuple[Replay, IdealRun]:
    if trace.obstacle:
        raise replay_error(trace, trace.obstacle)
    selection, kind = _select(trace, focus), select(trace, WHOLE).kind
    in_focus = np.isin(np.arange(len(kind)), selection.paths)
    outside_mpi = ~_has_kind(kind, *(each for each in Kind if each.is_mpi))
    file_io = _has_kind(kind, Kind.MPI_IO_DATA, Kind.MPI_IO_METADATA)
    (runtime, outside, with_io), measured = _seconds(
        trace, [in_focus, in_focus & outside_mpi, in_focus & (outside_mpi | file_io)]
    )
    if runtime.max() <= 0:
        raise replay_error(trace, f"no main thread spends time in {focus or 'the run'}")

    dependencies = find_dependencies(trace)
    run = ideal_run(trace, dependencies, outside_mpi)
    waiting, by_path = _waiting(trace, run, in_focus)
    # Waiting that the real network hid, or that took place outside the focus, can move into it.
    ideal = min(runtime.max(), (outside + waiting).max())
    ideal_with_io = ideal
    if file_io.any():
        waiting, _ = _waiting(trace, ideal_run(trace, dependencies, outside_mpi | file_io), in_focus)
        ideal_with_io = np.clip((with_io + waiting).max(), ideal, runtime.max())
    replayed = Replay(
        runtime_s=runtime.max(),
        ideal_runtime_s=ideal,
        outside_mpi_max_s=min(ideal, outside.max()),
        file_io_s=ideal_with_io - ideal,
        waits=_longest_waits(trace, by_path),
        longest_transfer=longest_transfer(trace.tree, selection, (measured - by_path.sum(axis=1))[in_focus]),
        timeline=timeline(trace, kind, *_timeline_span(trace, kind, in_focus)),
    )
    return replayed, run


def _has_kind(kind: Ints, *wanted: Kind) -> Mask:
    return np.isin(kind, [KINDS.index(each) for each in wanted])


def _select(trace: Trace, focus: str | None) -> Selection:
    try:
        # A profile names its root after the program.
        return select(trace, WHOLE if focus == trace.program else focus)
    except InputError:
        raise replay_error(trace, f"it has no region named {focus!r}") from None


def _seconds(trace: Trace, selections: list[Mask]) -> tuple[Floats, Floats]:
    """For each selection of call paths, each rank's time in it; and each path's time over all ranks."""
    weights = np.array(selections, np.float64)
    by_rank, by_path = [], np.zeros(weights.shape[1])
    for own in trace.totals():
        by_rank.append(weights @ own)
        by_path += own
    return np.array(by_rank).T, by_path


def _waiting(trace: Trace, run: IdealRun, in_focus: Mask) -> tuple[Floats, Floats]:
    """Waiting inside the focus: by rank, and by call path for messages and for collective operations."""
    is_counted = np.append(False, in_focus.repeat(2))  # by site
    by_rank = []
    for own in trace.scratch.spans(run.bounds):
        site = run.site[own]
        in_calls = len(site) - int(END_OF_RUN in site[-1:])
        by_rank.append((run.seconds[own] * is_counted.take(site))[:in_calls].sum())
    return np.array(by_rank), (run.by_site * is_counted)[1:].reshape(-1, 2)


def _longest_waits(trace: Trace, by_path: Floats) -> tuple[Wait, ...]:
    waits = []
    for place in np.argsort(-by_path, axis=None, kind="stable")[:MAX_WAITS]:
        path, collective = divmod(place, 2)
        if (seconds := by_path[path, collective]) <= 0:
            break
        waits.append(
            Wait(
                path=trace.tree.names(path)[1:],
                pattern="wait_at_collective" if collective else "late_sender",
                time_s=seconds,
            )
        )
    return tuple(waits)


def _timeline_span(trace: Trace, kind: Ints, in_focus: Mask) -> tuple[float, float]:
    """From the focus's first step to its last, but not into a start-up or shutdown that it leaves out."""
    left_out = _has_kind(kind, Kind.MPI_STARTUP) & ~in_focus
    start, end = np.inf, -np.inf
    for rank in trace.ranks:
        shown, startup = slice(None), trace.steps_in(rank, left_out)
        if len(startup) > 1:
            between = np.diff(startup).argmax()
            shown = slice(startup[between], startup[between + 1])
        if span := rank.span_in(in_focus, shown):
            start, end = min(start, span[0]), max(end, span[1])
    return float(start), float(end)
