"""The main loop's place in a call tree whose every visit was counted."""

import numpy as np

from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.metrics.focus import WHOLE, select
from popassess.metrics.reduction.phases.split import MIN_REPEATS, Split, inclusive
from popassess.metrics.reduction.times import Times

_RIVAL = 0.2  # of the longest loop's time: a second loop leaves it open which is the main one


def split_by_visits(times: Times) -> Split | None:
    """A loop repeats MPI calls or parallel regions. What is called once beside it is one-off."""
    profile, main = times.profile, times.layout.main
    if profile.estimated or Measure.VISITS not in profile.values:
        return None
    tree = profile.tree
    count, parents = len(tree.parent), tree.parent.tolist()
    opens_team = np.array([region.opens_team for region in tree.regions])[tree.region]
    is_parallel = inclusive(tree.parent, (select(profile, WHOLE).of(Kind.MPI) | opens_team).astype(float)) > 0
    # A path's owner is the function that holds its loop: the last above it that is called only once.
    visits, owner = np.zeros(count), np.full(count, -1)
    for path, parent in enumerate(parents):
        if parent >= 0 and owner[parent] >= 0:
            owner[path] = owner[parent]
        elif parent >= 0:
            visits[path] = times.main_max(Measure.VISITS, path)
            owner[path] = parent if visits[path] > 1 else -1
    lengths = {
        each: profile.values[Measure.TIME].total(np.flatnonzero(owner == each))[main].sum()
        for each in np.unique(owner[is_parallel & (visits > 1)]).tolist()
    }
    longest = max(lengths.values(), default=0)
    loops = [each for each, length in lengths.items() if length > _RIVAL * longest]
    if len(loops) != 1 or visits[is_parallel & (owner == loops[0])].max() < MIN_REPEATS:
        return None
    holds_loop = inclusive(tree.parent, (np.arange(count) == loops[0]).astype(float)) > 0
    if (holds_loop & (visits == 0) & (tree.parent >= 0)).any():  # sampled, and so perhaps called in the loop
        return None
    # The own time of the functions above the loop could lie on either side, and is not claimed to be one-off.
    once = np.zeros(count, bool)
    for path, parent in enumerate(parents):
        if parent >= 0:
            once[path] = once[parent] or (holds_loop[parent] and not holds_loop[path] and visits[path] == 1)
    once_s = times.total(Measure.TIME, once[times.selection.paths])[main].max()
    return Split((~once).astype(float), float(once_s))
