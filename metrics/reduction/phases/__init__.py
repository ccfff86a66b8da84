"""Tells start-up and shut-down from the main loop, which is what a production-length run consists of."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.kind import Kind
from popassess.core.main_loop import MainLoop
from popassess.core.point import PathResult, path_names
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.trace import Trace
from popassess.metrics.reduction.paths import Paths
from popassess.metrics.reduction.phases.from_events import split_by_events
from popassess.metrics.reduction.phases.from_visits import split_by_visits
from popassess.metrics.reduction.phases.split import Split, inclusive
from popassess.metrics.reduction.times import Times

_MIN_LOOP = 0.15  # of the runtime: a shorter loop may as well be a detail beside the real work
_ONCE = 0.9  # of a call path's time outside the loop, for it to count as one-off
_LISTED = 0.002  # of the runtime, in a one-off call path that is listed
_MAX_LISTED = 50
_SLACK = 0.05  # of the runtime, between a trace and its profile


def find_main_loop(
    times: Times, paths: Paths, values: Mapping[Quantity, float], trace: Trace | None
) -> MainLoop | None:
    """None where the data do not show one loop. A focus that the user chose is not divided further.

    `trace` is the profile's, if a replay has shown that it is whole and of the same run.
    """
    profile, runtime = times.profile, values.get(Quantity.RUNTIME)
    useful_s = values.get(Quantity.USEFUL_MEAN, values.get(Quantity.OUTSIDE_MPI_MEAN))
    if (
        times.focus
        or not runtime
        or not useful_s
        or not times.has_rank_times
        or not profile.regions_by_thread
    ):
        return None
    split = split_by_events(trace, profile.tree) if trace else split_by_visits(times)
    if split is None or split.once_s > (1 - _MIN_LOOP) * runtime:
        return None

    outside = _outside_loop(times, paths, split)
    # Events that were kept for only parts of a run are stretched, and may misplace the loop's ends.
    if trace and trace.share < 1:
        main_once = sum((_seconds(times, *each[1:]) for each in outside), np.zeros(len(profile.thread)))
        if abs(main_once[times.layout.main].max() - split.once_s) > _SLACK * runtime:
            return None
    useful_once_s, row_once = 0.0, np.zeros(len(paths.tree))
    for row, share, members in outside:
        kind = paths.tree[row].kind
        is_useful = kind is Kind.USEFUL if Quantity.USEFUL_MEAN in values else not kind.is_mpi
        is_known = share == 0 and members in paths.sums
        seconds = paths.sums[members] if is_known else _seconds(times, share, members).sum()
        useful_once_s += is_useful * seconds / times.layout.observed
        row_once[row] += seconds
    loop_s = runtime - split.once_s
    efficiency = (useful_s - useful_once_s) / loop_s
    if not 0 < efficiency <= 1 + _SLACK:
        return None
    once_paths, functions = _one_off_code(paths.tree, row_once, _LISTED * runtime)
    return MainLoop(
        runtime_s=loop_s,
        once_s=split.once_s,
        start_up_s=split.start_up_s,
        parallel_efficiency=min(efficiency, 1.0),
        once_paths=once_paths,
        once_functions=functions,
    )


def _outside_loop(times: Times, paths: Paths, split: Split) -> list[tuple[int, float, tuple[int, ...]]]:
    """Rows of the point's call tree, each with a share in the loop and the profile's paths that have it."""
    in_loop = split.in_loop[times.selection.paths]
    groups: dict[tuple[int, float], list[int]] = defaultdict(list)
    for index in np.flatnonzero(in_loop < 1).tolist():
        groups[int(paths.row_of[index]), float(in_loop[index])].append(int(times.selection.paths[index]))
    return [(row, share, tuple(members)) for (row, share), members in groups.items()]


def _seconds(times: Times, in_loop: float, paths: tuple[int, ...]) -> Floats:
    """By thread, outside the loop."""
    return (1 - in_loop) * times.profile.values[Measure.TIME].total(np.array(paths))


def _one_off_code(
    tree: Sequence[PathResult], own_once: Floats, least_s: float
) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    """The outermost call paths outside the loop, and the functions that only they hold. Longest first."""
    parents = np.array([each.parent for each in tree])
    total, once = inclusive(parents, np.array([each.time_s for each in tree])), inclusive(parents, own_once)
    is_once = np.append(once >= _ONCE * total, False)  # the last entry serves the roots
    listed = [
        row for row in np.argsort(-once, kind="stable").tolist() if is_once[row] and once[row] > least_s
    ]
    looping = {each.name for row, each in enumerate(tree) if not is_once[row]}
    functions = dict.fromkeys(tree[row].name for row in listed if tree[row].name not in looping)
    names = path_names(tree)
    outermost = [names[row] for row in listed if not is_once[parents[row]]]
    return tuple(outermost[:_MAX_LISTED]), tuple(functions)[:_MAX_LISTED]
