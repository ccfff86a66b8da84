"""What a reader must know before trusting a comparison."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from popassess.core.assessment import Assessment
from popassess.core.comparison import Axis, Basis, Difference
from popassess.core.record import Notice
from popassess.metrics.comparison import series
from popassess.metrics.comparison.attribution import why_regions_differ
from popassess.metrics.comparison.differences import differences
from popassess.metrics.comparison.points import Pair, common_points, unpaired


def comparison_warnings(
    assessments: Sequence[Assessment],
    pairs: Sequence[Pair],
    axis: Axis,
    basis: Basis,
    others: Sequence[Difference],
) -> Iterator[Notice]:
    sides, first = series.sides(assessments), assessments[0]
    if missing := ", ".join(point.label for point in unpaired(first, assessments[-1], basis)):
        message = f"The new assessment has no runtime at {missing}, which the old one has. "
        yield Notice(code="missing_points", message=f"{message}A regression there would go unseen.")
    yield from _unmatched_regions(assessments, axis)
    for other in others:
        if other.unfair:
            yield Notice(
                code="unfair", message=f"Different {other.name} ({other.old}; {other.new}). {other.unfair}"
            )
    if basis != "shape":
        unit = basis.removesuffix("s")
        yield Notice(
            code="other_shapes", message=f"No point is common to both, so they are paired {unit} for {unit}."
        )
    for side, between in zip(sides[1:-1], assessments[1:-1], strict=True):
        shared = common_points(first, between, axis)[1]
        if unfair := [each.name for each in differences(first, between, shared, axis, basis) if each.unfair]:
            yield Notice(
                code="unfair", message=f"{side.name} differs from {sides[0].name} in: {', '.join(unfair)}."
            )
    for side, points in zip((sides[0], sides[-1]), zip(*pairs, strict=True), strict=True):
        if (overhead := max(point.overhead or 0 for point in points)) > first.thresholds.overhead:
            message = (
                f"The profiler slowed {side.name} by up to {overhead:.0%}, which is part of its runtime."
            )
            yield Notice(code="overhead", message=message)
        if not all(point.size_known for point in points):
            yield Notice(
                code="unknown_size",
                message=f"The ranks and threads of {side.name} are not known, so the sizes may differ, "
                "and its regions' times are sums over threads. Analyse it with --ranks and --threads.",
            )
        for point in points:
            if point.doubts:
                message = f"Point {point.label} of {side.name} is in doubt ({', '.join(point.doubts)})."
                yield Notice(code="doubtful_point", message=message)


def _unmatched_regions(assessments: Sequence[Assessment], axis: Axis) -> Iterator[Notice]:
    """Between the ends of a series, and at each of its steps."""
    sides, last = series.sides(assessments), len(assessments) - 1
    for old, new in dict.fromkeys([(0, last), *pairwise(range(last + 1))]):
        _, pairs = common_points(assessments[old], assessments[new], axis)
        if reason := next(filter(None, (why_regions_differ(*pair) for pair in pairs)), None):
            between = f" of {sides[old].name} and {sides[new].name}" if last > 1 else ""
            yield Notice(
                code="regions_unmatched",
                message=f"The regions{between} cannot be matched: {reason}. "
                "Measure both with the same profiler to see which region changed.",
            )
