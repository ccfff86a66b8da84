"""How each function's work changed where it holds up the run. Waiting for it is left out.

A mean over the threads would dilute a change on one rank, and lose against the waiting of all the others.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.comparison import RegionChange
from popassess.core.kind import Kind
from popassess.core.point import PathResult, Point, path_names
from popassess.metrics.attribution.places import NOWHERE, Places

_WAITING = (Kind.MPI, Kind.MPI_STARTUP, Kind.OPENMP_BARRIER, Kind.MEASUREMENT)
Key = tuple[str, ...]


def work_changes(old: Point, new: Point, regions: Sequence[RegionChange]) -> list[RegionChange]:
    """`regions` are the changes of the means, which serve where a side has no call tree."""
    if not all(point.call_tree and point.call_tree[0].by_rank_s for point in (old, new)):
        return list(_on_slowest_threads(old, new, regions))
    before, after = _own_times(old), _own_times(new)
    if (old.ranks, old.threads) == (new.ranks, new.threads) and before.shape[1] == after.shape[1]:
        direction = (new.runtime_s or 0) - (old.runtime_s or 0)
        old_column = new_column = int(((after.sum(axis=0) - before.sum(axis=0)) * direction).argmax())
    else:
        old_column, new_column = int(before.sum(axis=0).argmax()), int(after.sum(axis=0).argmax())
    return list(_by_function(old, new, regions, before[:, old_column], after[:, new_column]))


def loss_changes(old: Point, new: Point, regions: Sequence[RegionChange]) -> list[RegionChange]:
    """In the waiting that each function causes, as when it takes as long as before but in other steps."""
    if not (old.call_tree and new.call_tree) or len({_is_replayed(old), _is_replayed(new)}) > 1:
        return []
    losses = (
        np.array([each.loss_s * (each.kind not in _WAITING) for each in point.call_tree])
        for point in (old, new)
    )
    return list(_by_function(old, new, regions, *losses))


def _is_replayed(point: Point) -> bool:
    return any(run.ideal_method for run in point.runs)


def _on_slowest_threads(old: Point, new: Point, regions: Sequence[RegionChange]) -> Iterator[RegionChange]:
    before, after = ({each.name: each.max_s for each in point.regions} for point in (old, new))
    for region in regions:
        if region.kind in _WAITING:
            continue
        old_s = 0.0 if region.old_s is None else before.get(region.old_name or region.name)
        new_s = 0.0 if region.new_s is None else after.get(region.name)
        if old_s is None or new_s is None or region.status == "unlisted":
            yield region
        else:
            yield region.model_copy(update={"change_s": new_s - old_s})


def _own_times(point: Point) -> Floats:
    """A row for each call path; a column for each band of ranks, and then of thread numbers."""
    tree = point.call_tree
    with_callees = np.array([each.by_rank_s + each.by_thread_s for each in tree])
    own, ranks = with_callees.copy(), len(tree[0].by_rank_s)
    for path, node in enumerate(tree):
        if node.parent >= 0 and not node.kind.is_mpi:
            # A caller's times by thread leave out all that the OpenMP runtime takes.
            columns = slice(ranks if node.kind.startswith("openmp") else None)
            own[node.parent, columns] -= with_callees[path, columns]
    return np.asarray(own * np.array([each.kind not in _WAITING for each in tree])[:, None])


def _by_function(
    old: Point, new: Point, regions: Sequence[RegionChange], before: Floats, after: Floats
) -> Iterator[RegionChange]:
    """Time in helpers, libraries and I/O calls goes to the function that they work for."""
    moved = {region.old_name: region.name for region in regions if region.old_name}
    old_tree = [each.model_copy(update={"name": moved.get(each.name, each.name)}) for each in old.call_tree]
    # The new side decides first, and a path that both have is given to the same function in both.
    sides = [(new.call_tree, after.tolist()), (old_tree, before.tolist())]
    by_path: dict[Key, float] = defaultdict(float)
    for sign, (tree, seconds) in zip((1, -1), sides, strict=True):
        for names, own_s in zip(path_names(tree), seconds, strict=True):
            by_path[names] += sign * own_s

    holders: dict[Key, PathResult] = {}
    functions: dict[str, PathResult] = {}
    new_s: dict[str, float] = defaultdict(float)
    old_s: dict[str, float] = defaultdict(float)
    for totals, (tree, seconds) in zip((new_s, old_s), sides, strict=True):
        places = Places(tree)
        held_by = places.holder_given(np.array([abs(by_path[names]) for names in places.names]))
        for names, holder, own_s in zip(places.names, held_by.tolist(), seconds, strict=True):
            if holder != NOWHERE:
                function = holders.setdefault(names, tree[holder])
                functions.setdefault(function.name, function)
                totals[function.name] += own_s
    for name, function in functions.items():
        yield RegionChange(
            name=function.name,
            change_s=new_s.get(name, 0) - old_s.get(name, 0),
            old_s=old_s.get(name),
            new_s=new_s.get(name),
            status="new" if name not in old_s else "matched" if name in new_s else "vanished",
            file=function.file,
            line=function.line,
        )
