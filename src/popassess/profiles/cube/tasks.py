"""Counts OpenMP tasks once.

Score-P books a task's time twice: on a childless stub below the barrier in which it ran, and by function
below TASKS. The functions are moved below the stubs, so that a focus finds them, and TASKS is dropped.
Where a task construct has several stubs, each thread's functions are shared out as its stubs' time is.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree
from popassess.core.profile import Measure, PathValues
from popassess.profiles.cube import limits

_ALSO_ON_STUBS = (Measure.TIME, Measure.INSTRUCTIONS, Measure.CYCLES)
_MAX_SHARES = 16 * limits.MIB  # numbers held in memory; past this a task keeps its time without a breakdown


@dataclass(frozen=True)
class _Graft:
    stub: int  # in the new tree
    functions: Ints  # in the file's tree
    share: Floats  # by thread


@dataclass(frozen=True)
class _GraftedValues:
    stored: PathValues
    source: Ints  # each new path's path in the file
    graft_of: Ints  # -1 for a path that was not moved
    grafts: tuple[_Graft, ...]
    also_on_stubs: bool

    def total(self, paths: Ints) -> Floats:
        graft_of = self.graft_of[paths]
        total = self.stored.total(self.source[paths[graft_of < 0]])
        for number in np.unique(graft_of[graft_of >= 0]):
            moved = self.stored.total(self.source[paths[graft_of == number]])
            total = total + self.grafts[number].share * moved
        if self.also_on_stubs:
            for number in np.flatnonzero(np.isin([graft.stub for graft in self.grafts], paths)):
                graft = self.grafts[number]
                total = total - graft.share * self.stored.total(graft.functions)
        return total


def count_tasks_once(
    tree: CallTree, values: Mapping[Measure, PathValues], breakdowns: Ints
) -> tuple[CallTree, Mapping[Measure, PathValues]]:
    if not len(breakdowns):
        return tree, values
    ends = _subtree_ends(tree.parent)
    kept = np.ones(len(ends), dtype=bool)
    for breakdown in breakdowns:
        kept[breakdown : ends[breakdown]] = False
    renumbered = np.append(np.cumsum(kept) - 1, -1)  # the last serves a root's parent
    source = [np.flatnonzero(kept)]
    parent = [renumbered[tree.parent[kept]]]
    size = len(source[0])
    grafts: list[_Graft] = []
    tasks = np.flatnonzero(np.isin(tree.parent, breakdowns))
    for region in np.unique(tree.region[tasks]):
        instances = tasks[tree.region[tasks] == region]
        functions = np.concatenate([np.arange(task + 1, ends[task]) for task in instances])
        stubs = np.flatnonzero(kept & (tree.region == region))
        if not len(functions) or not len(stubs) or size + len(stubs) * len(functions) > limits.CALL_PATHS:
            continue
        shares = _shares(values[Measure.TIME], stubs, functions, len(grafts))
        above = tree.parent[functions]
        for stub, share in zip(renumbered[stubs], shares, strict=False):
            grafts.append(_Graft(int(stub), functions, share))
            source.append(functions)
            parent.append(np.where(np.isin(above, instances), stub, size + np.searchsorted(functions, above)))
            size += len(functions)
    graft_of = np.repeat(np.arange(-1, len(grafts)), [len(part) for part in source])
    sources = np.concatenate(source)
    return CallTree(tree.regions, tree.region[sources], np.concatenate(parent)), {
        measure: _GraftedValues(stored, sources, graft_of, tuple(grafts), measure in _ALSO_ON_STUBS)
        for measure, stored in values.items()
    }


def _shares(time: PathValues, stubs: Ints, functions: Ints, grafts_so_far: int) -> list[Floats]:
    """Each stub's part of each thread's time in a task; none if the functions do not fit into the stubs."""
    in_stubs = time.total(stubs)
    if (grafts_so_far + len(stubs)) * len(in_stubs) > _MAX_SHARES:
        return []
    if (time.total(functions) > 1.001 * in_stubs + 1e-6).any():  # untied tasks that moved between threads
        return []
    divisor = np.where(in_stubs > 0, in_stubs, 1.0)
    return [time.total(stubs[place : place + 1]) / divisor for place in range(len(stubs))]


def _subtree_ends(parent: Ints) -> list[int]:
    """In pre-order, the paths below `p` are those from `p + 1` up to `ends[p]`."""
    ends = list(range(1, len(parent) + 1))
    for path, above in reversed(list(enumerate(parent.tolist()))):
        if above >= 0:
            ends[above] = max(ends[above], ends[path])
    return ends
