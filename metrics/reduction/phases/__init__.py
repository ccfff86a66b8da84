"""Tells start-up and shut-down from the main loop, which is what a production-length run consists of."""

from collections.abc import Mapping

import numpy as np

from popassess.core.kind import Kind
from popassess.core.main_loop import MainLoop
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.trace import Trace
from popassess.metrics.reduction.phases.from_events import split_by_events
from popassess.metrics.reduction.phases.from_visits import split_by_visits
from popassess.metrics.reduction.phases.split import Split, inclusive
from popassess.metrics.reduction.times import Times

_MIN_LOOP = 0.15  # of the runtime: a shorter loop may as well be a detail beside the real work
_ONCE = 0.1  # the most of a call path's time that lies in the loop, if it counts as one-off
_LISTED = 0.002  # of the main threads' time, in a one-off call path that is listed
_MAX_LISTED = 50
_SLACK = 0.05  # of the runtime, between a trace and its profile


def find_main_loop(times: Times, values: Mapping[Quantity, float], trace: Trace | None) -> MainLoop | None:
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
    # Without MPI, only a sampling profiler's events show more than its call tree.
    has_events = trace and (times.mpi.any() or profile.estimated)
    split = split_by_events(trace, profile.tree) if trace and has_events else split_by_visits(times)
    if split is None or split.once_s > (1 - _MIN_LOOP) * runtime:
        return None

    chosen, main = times.selection, times.layout.main
    is_useful = chosen.of(Kind.USEFUL) if Quantity.USEFUL_MEAN in values else ~chosen.of(Kind.MPI)
    in_loop = split.in_loop[chosen.paths]
    useful_once, main_once = np.zeros(len(profile.thread)), np.zeros(len(main))
    for share in np.unique(in_loop[in_loop < 1]):
        useful_once += (1 - share) * times.total(Measure.TIME, is_useful & (in_loop == share))
        main_once += (1 - share) * times.total(Measure.TIME, in_loop == share)[main]
    # Events that were kept for only parts of a run are stretched, and may misplace the loop's ends.
    if trace and trace.share < 1 and abs(main_once.max() - split.once_s) > _SLACK * runtime:
        return None
    loop_s = runtime - split.once_s
    efficiency = (useful_s - useful_once.sum() / times.layout.observed) / loop_s
    if not 0 < efficiency <= 1 + _SLACK:
        return None
    paths, functions = _one_off_code(times, split)
    return MainLoop(
        runtime_s=loop_s,
        once_s=split.once_s,
        start_up_s=split.start_up_s,
        parallel_efficiency=min(efficiency, 1.0),
        once_paths=paths,
        once_functions=functions,
    )


def _one_off_code(times: Times, split: Split) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    """Longest first."""
    tree, values = times.profile.tree, times.profile.values[Measure.TIME]
    own = np.zeros(len(tree.parent))
    for path in times.selection.paths.tolist():
        own[path] = values.total(np.array([path])).max()
    total, in_loop = inclusive(tree, own), inclusive(tree, own * split.in_loop)
    is_once = (in_loop <= _ONCE * total) & (total > _LISTED * times.window.max())
    longest = [path for path in np.argsort(-total, kind="stable").tolist() if is_once[path]]
    outermost = [path for path in longest if tree.parent[path] < 0 or not is_once[tree.parent[path]]]
    looping = {tree.regions[region].name for region in tree.region[in_loop > _ONCE * total]}
    names = dict.fromkeys(tree.regions[tree.region[path]].name for path in longest)
    return (
        tuple(tree.names(path) for path in outermost[:_MAX_LISTED]),
        tuple([name for name in names if name not in looping][:_MAX_LISTED]),
    )
