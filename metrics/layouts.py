"""Points that do the same work on as many cores. Only their runtimes can rank them."""

from collections.abc import Sequence

from popassess.core.point import Point
from popassess.core.quantity import Quantity
from popassess.metrics.checks import MAX_CACHE_GAIN

BEYOND_NOISE = 1.05


def layouts_of(point: Point, points: Sequence[Point]) -> list[Point]:
    """The sound ones, fastest first; none if `point` cannot be compared."""
    if not _is_comparable(point):
        return []
    alike = (each for each in points if _is_comparable(each) and _job(each) == _job(point))
    return sorted(alike, key=runtime)


def best_layout(point: Point, points: Sequence[Point]) -> Point:
    """A clearly faster one on as many nodes, or else `point`. A slow reference would be graded good."""
    least_s = point.quantities.get(Quantity.USEFUL_MEAN, 0) / MAX_CACHE_GAIN  # one with less has lost work
    fitting = (
        each
        for each in layouts_of(point, points)
        if each.nodes == point.nodes and each.quantities.get(Quantity.USEFUL_MEAN, least_s) >= least_s
    )
    fastest = next(fitting, point)
    return fastest if runtime(fastest) * BEYOND_NOISE < runtime(point) else point


def timed_efficiency(point: Point, points: Sequence[Point], metric: str) -> float | None:
    """No better than its time allows: slower computation, or unseen idle threads, can raise `metric`."""
    own = point.value(metric)
    for layout in layouts_of(point, points):
        if layout is not point and (value := layout.value(metric)):
            by_time = value * runtime(layout) / runtime(point)
            return min(own, by_time) if own else by_time
        if layout is point and own:
            break
    return own


def runtime(point: Point) -> float:
    return point.runtime_s or 0.0


def _is_comparable(point: Point) -> bool:
    return bool(point.runtime_s) and point.size_known and not point.doubts


def _job(point: Point) -> tuple[object, ...]:
    return point.cores, point.gpus, [(run.tool, run.context.work) for run in point.runs[:1]]
