"""What a reader must know before trusting a comparison."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from popassess.core.assessment import Assessment
from popassess.core.comparison import BUILD_FACTS, Axis, Basis, Difference, Side
from popassess.core.point import Point
from popassess.core.record import Notice
from popassess.metrics.comparison import series
from popassess.metrics.comparison.attribution import why_regions_differ
from popassess.metrics.comparison.correctness import correctness_warnings
from popassess.metrics.comparison.differences import differences
from popassess.metrics.comparison.points import Pair, common_points, unpaired


def comparison_warnings(
    assessments: Sequence[Assessment],
    ends: tuple[int, int],
    pairs: Sequence[Pair],
    axis: Axis,
    basis: Basis,
    others: Sequence[Difference],
) -> Iterator[Notice]:
    sides = series.sides(assessments)
    first, last = (assessments[place] for place in ends)
    old, new = (sides[place] for place in ends)
    yield from correctness_warnings(first.checked, last.checked)
    if ends != (0, len(sides) - 1):
        message = f"{sides[0].name} and {sides[-1].name} have no size in common, "
        yield Notice(code="other_ends", message=f"{message}so {new.name} is judged against {old.name}.")
    if missing := ", ".join(point.label for point in unpaired(first, last, basis)):
        lacks, has = ("The new assessment", "the old one") if axis == "version" else (new.name, old.name)
        message = f"{lacks} has no runtime at {missing}, which {has} has. "
        yield Notice(code="missing_points", message=f"{message}A regression there would go unseen.")
    yield from _unmatched_regions(assessments, ends, axis)
    if axis == "machine" and (builds := _build_differences(first, last)):
        message = f"The builds on {old.name} and {new.name} differ: {builds}. "
        yield Notice(code="other_builds", message=f"{message}That may explain a part of the change.")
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
    for place, (side, between) in enumerate(zip(sides, assessments, strict=True)):
        if place in ends:
            continue
        shared = common_points(first, between, axis)[1]
        if unfair := [each.name for each in differences(first, between, shared, axis, basis) if each.unfair]:
            yield Notice(
                code="unfair", message=f"{side.name} differs from {old.name} in: {', '.join(unfair)}."
            )
    for side, points in zip((old, new), zip(*pairs, strict=True), strict=True):
        yield from _doubts(side, points, first.thresholds.overhead)


def _doubts(side: Side, points: Sequence[Point], overhead_limit: float) -> Iterator[Notice]:
    if (overhead := max(point.overhead or 0 for point in points)) > overhead_limit:
        message = f"The profiler slowed {side.name} by up to {overhead:.0%}, which is part of its runtime."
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


def _build_differences(old: Assessment, new: Assessment) -> str:
    values = ((name, old.provenance.get(key), new.provenance.get(key)) for key, name in BUILD_FACTS.items())
    return ", ".join(
        f"another {name}" for name, before, after in values if before and after and before != after
    )


def _unmatched_regions(
    assessments: Sequence[Assessment], ends: tuple[int, int], axis: Axis
) -> Iterator[Notice]:
    """Between the ends of a series, and at each of its steps."""
    sides, last = series.sides(assessments), len(assessments) - 1
    for old, new in dict.fromkeys([ends, *pairwise(range(last + 1))]):
        _, pairs = common_points(assessments[old], assessments[new], axis)
        if reason := next(filter(None, (why_regions_differ(*pair) for pair in pairs)), None):
            between = f" of {sides[old].name} and {sides[new].name}" if last > 1 else ""
            yield Notice(
                code="regions_unmatched",
                message=f"The regions{between} cannot be matched: {reason}. "
                "Measure both with the same profiler to see which region changed.",
            )
