"""How much longer each useful region takes than the reference's time in it would lead one to expect."""

from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.core.quantity import Quantity
from popassess.core.stretch import has_stretches

_NEGLIGIBLE = 0.02  # of the useful time


def growth_by_region(point: Point, reference: Point) -> dict[str, float]:
    """Seconds on the average thread. Where time may only have changed its name, the least that grew."""
    before, now = _mean_seconds(reference), _mean_seconds(point)
    if not before:
        return {}
    if not names_same_code(point, reference):  # any of the reference's time may now be in any region
        before = dict.fromkeys(now, sum(before.values()))
    ideal = point.work * reference.cores / point.cores
    # A region that the reference does not list may be in the time that it did not break down.
    listed = sum(region.share for region in reference.regions)
    unlisted = sum(region.time_s for region in reference.regions) * max(1 / listed - 1, 0) if listed else 0.0
    unlisted /= summed_threads(reference)
    return {name: seconds - ideal * before.get(name, unlisted) for name, seconds in now.items()}


def names_same_code(point: Point, reference: Point) -> bool:
    """Stretches run from one MPI call to the next, so other calls cut them anew."""
    if not has_stretches(point) and not has_stretches(reference):
        return True
    sides = _mean_seconds(point), _mean_seconds(reference)
    return all(
        sum(own[name] for name in own.keys() - other.keys()) <= _NEGLIGIBLE * sum(own.values())
        for own, other in (sides, sides[::-1])
    )


def summed_threads(point: Point) -> int:
    """The threads over which a region's time is summed: the main ones, for a profiler that sees MPI only."""
    return point.cores if Quantity.USEFUL_MEAN in point.quantities else point.ranks


def _mean_seconds(point: Point) -> dict[str, float]:
    threads = summed_threads(point)
    return {region.name: region.time_s / threads for region in point.regions if region.kind is Kind.USEFUL}
