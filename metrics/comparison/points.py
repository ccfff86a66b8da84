"""Pairs the points of two assessments, and measures each pair's change."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from popassess.core.assessment import Assessment
from popassess.core.comparison import Axis, Basis, Cost, PointChange
from popassess.core.point import Point
from popassess.core.quantity import Quantity
from popassess.metrics.comparison.attribution import find_cause, why_regions_differ
from popassess.metrics.comparison.factors import counter_changes, factor_changes
from popassess.metrics.comparison.gate import NOT_JUDGED, Judgement, judge
from popassess.metrics.comparison.regions import region_changes

Pair = tuple[Point, Point]
Size = tuple[float | str, ...]
_BEYOND_STARVING = 2  # times the faster side's runtime


def by_size(assessments: Sequence[Assessment], basis: Basis) -> list[dict[Size, Point]]:
    """The timed points of each. Of several with one count of cores or nodes, the fastest sound one counts."""
    timed = [[point for point in each.points if point.runtime_s] for each in assessments]
    qualified = {_shape(point) for each in assessments for point in each.points if point.qualifier}

    def placed(point: Point) -> Size:
        return _shape(point) + (_placement(point) if _shape(point) in qualified else ())

    # Points that differ only in their tool, or in the file that stands for their unknown size.
    ambiguous = {size for points in timed for size, uses in Counter(map(placed, points)).items() if uses > 1}

    def size(point: Point) -> Size:
        if basis == "shape":
            return (*placed(point), point.qualifier if placed(point) in ambiguous else "")
        count = point.nodes if basis == "nodes" else point.size_known and point.cores
        return (count,) if count else ()

    def best_last(points: Sequence[Point]) -> list[Point]:
        return sorted(points, key=lambda point: (not point.doubts, -_runtime(point)))

    return [{size(point): point for point in best_last(points) if size(point)} for points in timed]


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
    uncounted = (
        point
        for point in old.points
        if (basis == "nodes" and not point.nodes) or (basis == "cores" and not point.size_known)
    )
    return missing + [point for point in uncounted if point.runtime_s]


def declared_work(point: Point) -> float:
    return next((run.context.work for run in point.runs if run.context.work), 0)


def is_in_doubt(pair: Pair) -> bool:
    """A point in doubt may have done other work. Waiting for cores is measured, and explains only so much."""
    doubts = {code for point in pair for code in point.doubts}
    faster, slower = sorted(pair, key=_runtime)
    if doubts != {"starved"} or not slower.resources:
        return bool(doubts)
    waited_s = max(rank.core_wait_s for rank in slower.resources.ranks)
    return _runtime(slower) - waited_s < _BEYOND_STARVING * _runtime(faster)


def judge_pairs(pairs: Sequence[Pair], threshold: float, overhead_limit: float) -> list[Judgement]:
    """The runtime of a pair in doubt proves nothing either way."""
    sound = [not is_in_doubt(pair) for pair in pairs]
    return [
        _judge_pair(pair, threshold, overhead_limit, sum(sound)) if is_sound else NOT_JUDGED
        for pair, is_sound in zip(pairs, sound, strict=True)
    ]


def _judge_pair(pair: Pair, threshold: float, overhead_limit: float, points: int) -> Judgement:
    """No verdict stands that the runs without a profiler reverse."""
    old, new = pair
    profiled = judge(_runtimes(old), _runtimes(new), threshold, points)
    if old.overhead is None or new.overhead is None or max(old.overhead, new.overhead) <= overhead_limit:
        return profiled
    before, after = ([time / (1 + (point.overhead or 0)) for time in _runtimes(point)] for point in pair)
    verdicts = {profiled.verdict, judge(before, after, threshold, points).verdict}
    return NOT_JUDGED if len(verdicts - {"inconclusive"}) > 1 else profiled


def cost(point: Point) -> Cost:
    hours = _runtime(point) / 3600
    energies = [run.context.energy_j for run in point.runs if run.context.energy_j]
    return Cost(
        point=point.label,
        cores=point.cores if point.size_known else None,
        nodes=point.nodes,
        repeats=point.repeats,
        runtime_s=_runtime(point),
        runtime_low_s=point.runtime_low_s,
        runtime_high_s=point.runtime_high_s,
        core_hours=point.paid_cores * hours if point.size_known else None,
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
    is_changed = judgement.verdict in ("regression", "improvement")
    cause = find_cause(old, new, regions, factors) if is_changed else None
    if cause and cause.what in ("work", "waiting"):
        regions = tuple(sorted(regions, key=lambda region: region.name != cause.name))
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
        cause=cause,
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
