"""Which region of the new code is which of the old, and how much each changed."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from popassess.core.comparison import RegionChange
from popassess.core.kind import Kind
from popassess.core.point import Point, RegionResult
from popassess.core.quantity import Quantity
from popassess.metrics.reduction.regions import MAX_OF_A_KIND

Pair = tuple[RegionResult | None, RegionResult | None]

# Parts of a name that an edit elsewhere in the file, or another build, changes.
_UNSTABLE = re.compile(
    "|".join(
        [
            r"(?<=[@ (\[])[^\s@(\[]*/(?=[^\s/]+:\d)",  # the folder in `@/build/v2/solver.c:21`
            r"(?<=[^:]:)\d+\b",  # `solver.c:21`, and VTune's `$omp$parallel:4@solver.c:21:30`
            r"(?<=@)(?:0x[0-9a-f]+|\d+)\b",  # `solve$omp$parallel@21`, `func@0x4010`
            r"(?<=\bline )\d+",  # `[Loop at line 21 in solve]`
            r"(?<=_omp_fn\.)\d+|(?<=omp_outlined\.)\.?\d+",  # outlined by GCC and Clang
            r"(?<=_)\d+(?=_gpu)|(?<=_F\dL)\d+",  # kernels of NVIDIA's compilers
            r"(?<=^__omp_offloading_)[0-9a-f]+_[0-9a-f]+",
            r"(?: \[clone )?\.(?:constprop|isra|part|lto_priv|llvm)\.\d+\]?",  # a compiler's clones
        ]
    )
)
_UNMATCHED = 0.6  # the cost of leaving a region out: two of them outweigh any difference but the name's
_ABOVE_FLOOR = 10  # an unmatched region nearer to the end of a full list may only have dropped off it
_COMPLETE = 0.999  # of the measured time, held by the listed regions
_MAX_ALIGNMENT = 250_000  # pairs of namesakes; beyond it only equal names match


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """A name without line numbers, addresses and build folders."""
    if name.startswith("__omp_offloading_"):
        name = re.sub(r"_l\d+$", "", name)
    return _UNSTABLE.sub("", name)


def region_changes(old: Point, new: Point) -> tuple[RegionChange, ...]:
    old_floor, new_floor = _floors(old), _floors(new)
    changes = (
        _change(before, after, _threads(old), _threads(new))
        for before, after in _pairs(old, new)
        if (before and after) or _stands_out(before, new_floor) or _stands_out(after, old_floor)
    )
    limits = _unlisted_limit_s(old), _unlisted_limit_s(new)
    known = filter(None, (_bounded(change, *limits) for change in changes))
    return tuple(sorted(known, key=lambda change: (-abs(change.change_s), change.name)))


def _threads(point: Point) -> int:
    """Those over which the regions' times are summed: the main ones, where a profiler saw no others."""
    main_only = Quantity.OUTSIDE_MPI_MEAN in point.quantities and Quantity.USEFUL_MEAN not in point.quantities
    return point.ranks if main_only else point.cores


def _floors(point: Point) -> dict[Kind, float]:
    """The shortest time of each kind whose list was cut off. Shorter regions may exist unlisted."""
    times = defaultdict(list)
    for region in point.regions:
        times[region.kind].append(region.time_s)
    return {kind: min(listed) for kind, listed in times.items() if len(listed) >= MAX_OF_A_KIND}


def _unlisted_limit_s(point: Point) -> float | None:
    """Where a profiler lists only its top functions: the most, per thread, that any other can have taken."""
    if _floors(point) or not 0 < sum(region.share for region in point.regions) < _COMPLETE:
        return None
    return min(region.time_s for region in point.regions) / _threads(point)


def _bounded(
    change: RegionChange, old_limit_s: float | None, new_limit_s: float | None
) -> RegionChange | None:
    """A function that a list of top functions lacks is not new or gone. Only its least change is known."""
    limit_s = {"new": old_limit_s, "vanished": new_limit_s}.get(change.status)
    if limit_s is None:
        return change
    if abs(change.change_s) <= limit_s:
        return None
    least_s = change.change_s - math.copysign(limit_s, change.change_s)
    return change.model_copy(update={"status": "unlisted", "change_s": least_s})


def _stands_out(region: RegionResult | None, floors: dict[Kind, float]) -> bool:
    return region is not None and region.time_s > _ABOVE_FLOOR * floors.get(region.kind, 0)


def _change(
    old: RegionResult | None, new: RegionResult | None, old_threads: int, new_threads: int
) -> RegionChange:
    region = new or old
    assert region
    old_s, new_s = old.time_s / old_threads if old else None, new.time_s / new_threads if new else None
    return RegionChange(
        name=region.name,
        change_s=(new_s or 0) - (old_s or 0),
        old_s=old_s,
        new_s=new_s,
        status="matched" if old and new else "new" if new else "vanished",
        kind=region.kind,
        old_name=old.name if old and old.name != region.name else None,
        file=region.file,
        line=region.line,
    )


def _pairs(old: Point, new: Point) -> Iterator[Pair]:
    namesakes: dict[str, tuple[list[RegionResult], list[RegionResult]]] = defaultdict(lambda: ([], []))
    for side, point in enumerate((old, new)):
        for region in sorted(point.regions, key=_place):
            namesakes[stem(region.name)][side].append(region)
    for before, after in namesakes.values():
        if len(before) == len(after) == 1 or list(map(_place, before)) == list(map(_place, after)):
            yield from zip(before, after, strict=True)
        elif len(before) * len(after) <= _MAX_ALIGNMENT:
            yield from _align(before, after)
        else:
            yield from _by_name(before, after)


def _place(region: RegionResult) -> tuple[str, int, list[int]]:
    numbers = [int(digits) for digits in re.findall(r"\d{1,18}", region.name)]
    return PurePosixPath(region.file).name, region.line or 0, numbers


def _by_name(old: Sequence[RegionResult], new: Sequence[RegionResult]) -> Iterator[Pair]:
    waiting = defaultdict(list)
    for region in reversed(old):
        waiting[region.name].append(region)
    for region in new:
        yield waiting[region.name].pop() if waiting[region.name] else None, region
    yield from ((region, None) for left in waiting.values() for region in left)


def _align(old: Sequence[RegionResult], new: Sequence[RegionResult]) -> Iterator[Pair]:
    """The cheapest pairing that keeps the order in the file: edits move lines, but rarely swap them.

    Equal names prove little here, as one loop may have moved onto the line that another had.
    """
    cost = [[_UNMATCHED * (i + j) for j in range(len(new) + 1)] for i in range(len(old) + 1)]
    for i, before in enumerate(old, 1):
        for j, after in enumerate(new, 1):
            skipped = min(cost[i - 1][j], cost[i][j - 1]) + _UNMATCHED
            cost[i][j] = min(skipped, cost[i - 1][j - 1] + _unlikeness(before, after))
    i, j = len(old), len(new)
    while i or j:
        if i and j and cost[i][j] == cost[i - 1][j - 1] + _unlikeness(old[i - 1], new[j - 1]):
            i, j = i - 1, j - 1
            yield old[i], new[j]
        elif i and (not j or cost[i - 1][j] <= cost[i][j - 1]):
            i -= 1
            yield old[i], None
        else:
            j -= 1
            yield None, new[j]


def _unlikeness(old: RegionResult, new: RegionResult) -> float:
    longer = max(abs(old.time_s), abs(new.time_s)) or 1
    return (
        0.5 * abs(new.time_s - old.time_s) / longer
        + 0.4 * (stem(old.caller) != stem(new.caller))
        + 0.2 * (old.visits != new.visits)
        + 0.15 * (old.name != new.name)
    )
