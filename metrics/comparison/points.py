"""Pairs the points of two assessments, and measures each pair's change."""

from collections.abc import Sequence
from statistics import fmean

from popassess.core.assessment import Assessment
from popassess.core.comparison import Axis, Basis, Cost, PointChange
from popassess.core.point import Point
from popassess.core.quantity import Quantity
from popassess.metrics.comparison.attribution import why_regions_differ
from popassess.metrics.comparison.factors import counter_changes, factor_changes
from popassess.metrics.comparison.gate import NOT_JUDGED, Judgement, judge
from popassess.metrics.comparison.regions import region_changes

Pair = tuple[Point, Point]
Size = tuple[float, ...]


def by_size(assessments: Sequence[Assessment], basis: Basis) -> list[dict[Size, Point]]:
    """The timed points of each. Where several have one count of cores or nodes, the fastest stands for it."""
    qualified = {_shape(point) for each in assessments for point in each.points if point.qualifier}

    def size(point: Point) -> Size:
        if basis != "shape":
            count = point.nodes if basis == "nodes" else point.cores
            return (count,) if count else ()
        return _shape(point) + (_placement(point) if _shape(point) in qualified else ())

    timed = ([point for point in each.points if point.runtime_s and size(point)] for each in assessments)
    return [{size(point): point for point in sorted(points, key=_runtime, reverse=True)} for points in timed]


def pair_up(old: Assessment, new: Assessment, basis: Basis) -> list[Pair]:
    before, after = by_size([old, new], basis)
    return [(before[size], after[size]) for size in sorted(before.keys() & after.keys())]


def common_points(old: Assessment, new: Assessment, axis: Axis) -> tuple[Basis, list[Pair]]:
    """Machines whose nodes differ in size rarely share a shape, but may share a count of nodes or cores."""
    bases: tuple[Basis, ...] = ("shape", "nodes", "cores") if axis == "machine" else ("shape",)
    return next(((basis, pairs) for basis in bases if (pairs := pair_up(old, new, basis))), ("shape", []))


def unpaired(old: Assessment, new: Assessment, basis: Basis) -> list[Point]:
    """The timed points of the old assessment whose size the new one has not timed."""
    before, after = by_size([old, new], basis)
    missing = [point for size, point in sorted(before.items()) if size not in after]
    return missing + [
        point for point in old.points if point.runtime_s and basis == "nodes" and not point.nodes
    ]


def declared_work(point: Point) -> float:
    return next((run.context.work for run in point.runs if run.context.work), 0)


def judge_pairs(pairs: Sequence[Pair], threshold: float) -> list[Judgement]:
    """A point in doubt may have done other work, so its runtime proves nothing either way."""
    tested = sum(not (old.doubts or new.doubts) for old, new in pairs)
    return [
        NOT_JUDGED if old.doubts or new.doubts else judge(_runtimes(old), _runtimes(new), threshold, tested)
        for old, new in pairs
    ]


def cost(point: Point) -> Cost:
    hours = _runtime(point) / 3600
    energies = [run.context.energy_j for run in point.runs if run.context.energy_j]
    return Cost(
        point=point.label,
        cores=point.cores,
        nodes=point.nodes,
        repeats=point.repeats,
        runtime_s=_runtime(point),
        runtime_low_s=point.runtime_low_s,
        runtime_high_s=point.runtime_high_s,
        core_hours=point.cores * hours,
        node_hours=point.nodes * hours if point.nodes else None,
        energy_j=fmean(energies) if energies else None,
        parallel_efficiency=point.value("parallel_efficiency"),
        doubts=point.doubts,
    )


def relative_change(pair: Pair) -> float:
    return _runtime(pair[1]) / _runtime(pair[0]) - 1


def point_change(pair: Pair, judgement: Judgement, *, same_machine: bool) -> PointChange:
    old, new = pair
    change_s = _runtime(new) - _runtime(old)
    factors, unmatched = factor_changes(old, new), why_regions_differ(old, new)
    regions = () if unmatched else region_changes(old, new)
    return PointChange(
        point=new.label if _shape(old) == _shape(new) else f"{old.label} → {new.label}",
        ranks=new.ranks,
        threads=new.threads,
        verdict=judgement.verdict,
        method="threshold" if judgement.low is None else "repeats",
        change_s=change_s,
        change=relative_change(pair),
        change_low=judgement.low,
        change_high=judgement.high,
        old=cost(old),
        new=cost(new),
        factors=factors,
        # Instructions do not compare across instruction sets or vector widths.
        counters=counter_changes(old, new, factors[0]) if factors and same_machine else (),
        regions=regions,
        regions_unmatched=unmatched,
        unattributed_s=change_s - sum(region.change_s for region in regions),
    )


def _shape(point: Point) -> Size:
    return point.cores, point.ranks, point.threads


def _placement(point: Point) -> Size:
    return point.nodes or 0, point.gpus or 0, declared_work(point)


def _runtime(point: Point) -> float:
    assert point.runtime_s  # `by_size` lets no other point through
    return point.runtime_s


def _runtimes(point: Point) -> list[float]:
    return [time for run in point.runs if (time := run.quantities.get(Quantity.RUNTIME))] or [_runtime(point)]
