"""Whether a change of runtime can be attributed to a region, and to which."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from popassess.core.comparison import ChangeCause, FactorChange, RegionChange
from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.core.stretch import has_stretches
from popassess.metrics.attribution.places import NOWHERE, Places
from popassess.metrics.comparison.regions import stem
from popassess.metrics.comparison.work import loss_changes, work_changes

_MIN_SHARED = 0.5  # of a side's useful time, in regions that the other profiler names too
_MIN_EXPLAINED, _MOSTLY = 0.15, 0.5  # of the change of runtime


def why_regions_differ(old: Point, new: Point) -> str | None:
    """Why the regions of one side say nothing about those of the other."""
    if bool(old.regions) != bool(new.regions):
        return f"only the {'old' if old.regions else 'new'} assessment has times by region"
    if has_stretches(old) != has_stretches(new):
        cut, other = ("old", "new") if has_stretches(old) else ("new", "old")
        return (
            f"those of the {cut} assessment are stretches of work between MPI calls, "
            f"and those of the {other} one are functions"
        )
    tools = [{run.tool for run in point.runs} for point in (old, new)]
    if tools[0] != tools[1] and min(_shared(old, new), _shared(new, old)) < _MIN_SHARED:
        return "the two profilers divide the program into different regions"
    return None


def find_cause(
    old: Point, new: Point, regions: Sequence[RegionChange], factors: Sequence[FactorChange]
) -> ChangeCause | None:
    """The function that changed the runtime, rather than the call in which others wait for it."""
    change_s = (new.runtime_s or 0) - (old.runtime_s or 0)
    if not regions or not change_s:
        return None
    call = _leader([each for each in regions if each.kind is Kind.MPI], change_s)
    call = call if call and call.change_s / change_s >= _MIN_EXPLAINED else None
    shown = {"call": call.name, "call_change_s": call.change_s} if call else {}
    work = work_changes(old, new, regions)
    transfer_s = sum(factor.change_s for factor in factors if factor.key == "transfer")
    if not (call and transfer_s / change_s > _MOSTLY):
        changes = {"work": work, "waiting": loss_changes(old, new, regions)}
        for what, candidates in changes.items():
            # Beside a call that holds most of the change, a function's small one is no explanation.
            least = _MIN_EXPLAINED if call or what == "waiting" else 0
            if (leader := _leader(candidates, change_s)) and leader.change_s / change_s > least:
                place = leader.model_dump(include={"name", "change_s", "file", "line"})
                return ChangeCause.model_validate({**place, **shown, "what": what})
        if sum(each.change_s for each in work) / change_s > _MOSTLY:
            return None
    if call is None:
        return None
    what = "transfer" if transfer_s / change_s > _MOSTLY else "unknown"
    place = {"name": _changed_caller(old, new, call), "change_s": call.change_s}
    return ChangeCause.model_validate({**place, **shown, "what": what})


def _changed_caller(old: Point, new: Point, call: RegionChange) -> str | None:
    """The function from which a call's time changed most."""
    changes: dict[str, float] = defaultdict(float)
    if not (old.call_tree and new.call_tree):
        return None
    for sign, point in ((-1, old), (1, new)):
        places = Places(point.call_tree)
        for path in np.flatnonzero(places.called(call.name)).tolist():
            if (caller := places.caller_of(path)) != NOWHERE:
                changes[places.tree[caller].name] += sign * places.tree[path].time_s / point.cores
    return max(changes, key=lambda name: changes[name] * call.change_s, default=None)


def _leader(regions: Sequence[RegionChange], change_s: float) -> RegionChange | None:
    """The region that moved most in the runtime's direction, however the time of renamed code is counted.

    What a vanished function did may now be in a new one or, if it was inlined, in any other.
    """
    moved = [region for region in regions if region.change_s * change_s > 0]
    certain_s = {region: abs(region.change_s) - _handed_over_s(region, regions) for region in moved}
    leader = max(moved, key=certain_s.__getitem__, default=None)
    if leader is None or certain_s[leader] <= 0:
        return None
    rivals = (region for region in moved if region is not leader and region.status == "matched")
    return None if any(abs(rival.change_s) > certain_s[leader] for rival in rivals) else leader


def _handed_over_s(region: RegionChange, regions: Sequence[RegionChange]) -> float:
    """How much of a region's change may be work that the other side has under another name."""
    unmatched = [each for each in regions if each.kind is region.kind and each.status != "matched"]
    opposite_s = sum(abs(each.change_s) for each in unmatched if each.change_s * region.change_s < 0)
    if region.status != "matched":
        return opposite_s
    alike_s = sum(abs(each.change_s) for each in unmatched if each.change_s * region.change_s > 0)
    return max(opposite_s - alike_s, 0)


def _shared(point: Point, other: Point) -> float:
    names = {stem(region.name) for region in other.regions}
    useful = [region for region in point.regions if region.kind is Kind.USEFUL]
    total_s = sum(region.time_s for region in useful)
    return sum(region.time_s for region in useful if stem(region.name) in names) / total_s if total_s else 1
