"""Time inside the focus in which the profiler could not tell waiting from work."""

from dataclasses import replace

import numpy as np

from popassess.core.coverage import COLLAPSED, NEED_WAITING_TIMES, RECORDING_OFF
from popassess.core.profile import Measure
from popassess.core.record import Notice
from popassess.metrics.reduction.times import Times

# Shares of the runtime. Such time counts as useful, so no efficiency is off by more than its share.
_WARN_ABOVE = 0.01
_WITHHOLD_ABOVE = 0.05
_UNRECORDED = {
    COLLAPSED: (
        "collapsed_paths",
        "Score-P merged the deepest call paths, and any waiting in them, into COLLAPSE",
        "raise SCOREP_PROFILING_MAX_CALLPATH_DEPTH or filter the recursion",
    ),
    RECORDING_OFF: (
        "recording_off",
        "recording was switched off",
        "choose a region that was recorded throughout with --focus",
    ),
}


def check_unrecorded_time(times: Times) -> tuple[Times, list[Notice]]:
    """The same times, with the efficiencies withheld if an unrecorded part could change them much."""
    profile, notices = times.profile, []
    tree, gaps = profile.tree, dict(profile.gaps)
    for name, (code, cause, fix) in _UNRECORDED.items():
        is_named = np.array([region.name == name for region in tree.regions], dtype=bool)
        seconds = times.total(Measure.TIME, is_named[tree.region[times.selection.paths]]).max()
        if seconds <= 0 or seconds <= _WARN_ABOVE * (runtime := times.window.max()):
            continue
        reason = f"for {seconds:.3g} s of {runtime:.3g} s, {cause}: {fix}"
        notices.append(Notice(code=code, message=f"{profile.source}: {reason}."))
        if times.layout.cores > 1 and seconds > _WITHHOLD_ABOVE * runtime:
            gaps = dict.fromkeys(NEED_WAITING_TIMES, reason) | gaps
    return times if gaps == profile.gaps else replace(times, profile=replace(profile, gaps=gaps)), notices
