"""Whether a change of runtime can be attributed to a region, and to which."""

from collections.abc import Sequence

from popassess.core.comparison import PointChange, RegionChange
from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.core.stretch import has_stretches
from popassess.metrics.comparison.regions import stem

_MIN_SHARED = 0.5  # of a side's useful time, in regions that the other profiler names too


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


def leading_region(change: PointChange) -> RegionChange | None:
    """The region that moved most in the runtime's direction, however the time of renamed code is counted.

    What a vanished function did may now be in a new one or, if it was inlined, in any other.
    """
    moved = [region for region in change.regions if region.change_s * change.change_s > 0]
    certain_s = {region: abs(region.change_s) - _handed_over_s(region, change.regions) for region in moved}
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
