"""Compares versions of a code, or machines: runtime and cost first, then where the change comes from."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from popassess.core.assessment import Assessment
from popassess.core.comparison import (
    Axis,
    Basis,
    Comparison,
    Difference,
    MachineView,
    PointChange,
    Step,
    UnjudgedPoint,
    Verdict,
)
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.metrics.comparison import series, wording
from popassess.metrics.comparison.differences import differences
from popassess.metrics.comparison.findings import finding_outcomes
from popassess.metrics.comparison.gate import THRESHOLD, Judgement, overall
from popassess.metrics.comparison.points import (
    Pair,
    by_size,
    declared_work,
    judge_pairs,
    pair_up,
    point_change,
    relative_change,
    unpaired,
)

__all__ = ["MAX_ASSESSMENTS", "THRESHOLD", "NothingInCommonError", "compare"]

MAX_ASSESSMENTS = 200


class NothingInCommonError(InputError):
    """No job size was timed on both sides."""


def compare(*assessments: Assessment, threshold: float = THRESHOLD) -> Comparison:
    """The first against the last, with trends over any between them. `threshold` is relative: 0.05 is 5%."""
    if not 2 <= len(assessments) <= MAX_ASSESSMENTS:
        raise InputError(
            f"A comparison takes from 2 to {MAX_ASSESSMENTS} assessments, not {len(assessments)}."
        )
    if not (math.isfinite(threshold) and threshold >= 0):
        raise InputError("The threshold must be a number, and not negative.")
    old, new = assessments[0], assessments[-1]
    axis, sides = series.axis_of(assessments), series.sides(assessments)
    basis, pairs = _common(old, new, axis)
    if not pairs:
        raise NothingInCommonError(
            f"The assessments have no point in common: {sides[0].name} has {_timed(old)}, "
            f"and {sides[-1].name} has {_timed(new)}.",
            "Run both at one size (ranks x threads) at least.",
        )
    judgements = judge_pairs(pairs, threshold)
    unjudged = tuple(_unjudged(old, new, basis, pairs))
    verdict, changes = _verdict(judgements, unjudged, axis), _changes(pairs, judgements, axis)
    lead = changes[_lead(pairs, judgements)]
    others = differences(old, new, pairs, axis, basis)
    return Comparison(
        verdict=verdict,
        summary=wording.summary(verdict, lead, unjudged),
        method=wording.method(changes, threshold),
        threshold=threshold,
        axis=axis,
        basis=basis,
        sides=sides,
        headline=lead.point,
        points=changes,
        regions=lead.regions,
        unjudged=unjudged,
        differences=others,
        machines=tuple(_machine_views(old, new, threshold)) if axis == "machine" else (),
        findings=finding_outcomes(old, new),
        trends=tuple(series.trends(assessments, axis)),
        steps=tuple(_steps(assessments, threshold, axis)) if len(assessments) > 2 else (),
        warnings=tuple(_warnings(assessments, pairs, axis, basis, others)),
        assessments=assessments,
    )


def _common(old: Assessment, new: Assessment, axis: Axis) -> tuple[Basis, list[Pair]]:
    """Machines whose nodes differ in size rarely share a shape, but may share a count of nodes or cores."""
    bases: tuple[Basis, ...] = ("shape", "nodes", "cores") if axis == "machine" else ("shape",)
    return next(((basis, pairs) for basis in bases if (pairs := pair_up(old, new, basis))), ("shape", []))


def _unjudged(
    old: Assessment, new: Assessment, basis: Basis, pairs: Sequence[Pair]
) -> Iterator[UnjudgedPoint]:
    for point in unpaired(old, new, basis):
        yield UnjudgedPoint(point=point.label, reason="has no runtime in the new assessment")
    for before, after in pairs:
        works = declared_work(before), declared_work(after)
        if after.doubts or before.doubts:
            reason = f"is in doubt in the {'new' if after.doubts else 'old'} assessment"
        elif all(works) and not math.isclose(*works):
            reason = "has another problem size in the new assessment"
        elif old.focus != new.focus:
            reason = "has another focus in the new assessment"
        else:
            continue
        yield UnjudgedPoint(point=before.label, reason=reason)


def _verdict(judgements: Sequence[Judgement], unjudged: Sequence[UnjudgedPoint], axis: Axis) -> Verdict:
    """Machines are expected to run at different sizes, so there the common ones can show an improvement."""
    verdict = overall(judgements)
    stands = verdict == "regression" or (verdict == "improvement" and axis == "machine")
    return verdict if stands or not unjudged else "inconclusive"


def _timed(assessment: Assessment) -> str:
    labels = [point.label for point in assessment.points if point.runtime_s]
    return ", ".join(labels) or "no point with a runtime"


def _changes(pairs: Sequence[Pair], judgements: Sequence[Judgement], axis: Axis) -> tuple[PointChange, ...]:
    return tuple(
        point_change(*each, same_machine=axis != "machine") for each in zip(pairs, judgements, strict=True)
    )


def _lead(pairs: Sequence[Pair], judgements: Sequence[Judgement]) -> int:
    """The index of the pair that shows the verdict best: the largest when nothing changed.

    A pair in doubt leads only when all are.
    """
    verdict = overall(judgements)
    deciding = [index for index, each in enumerate(judgements) if each.verdict == verdict][::-1]
    if verdict == "unchanged":
        return deciding[0]
    sound = [index for index, (old, new) in enumerate(pairs) if not old.doubts and not new.doubts][::-1]
    candidates = [index for index in deciding if index in sound] or sound or deciding
    return max(candidates, key=lambda index: abs(relative_change(pairs[index])))


def _machine_views(old: Assessment, new: Assessment, threshold: float) -> Iterator[MachineView]:
    bases: tuple[Basis, ...] = ("nodes", "cores")
    for basis in bases:
        if pairs := pair_up(old, new, basis):
            yield MachineView(basis=basis, pairs=_changes(pairs, judge_pairs(pairs, threshold), "machine"))
        elif all(by_size([old, new], basis)):
            yield MachineView(basis=basis, reason=f"No number of {basis} was measured on both machines.")
        else:
            yield MachineView(basis=basis, reason="The number of nodes was not recorded on both machines.")


def _steps(assessments: Sequence[Assessment], threshold: float, axis: Axis) -> Iterator[Step]:
    for (old, new), (before, after) in zip(
        pairwise(assessments), pairwise(series.sides(assessments)), strict=True
    ):
        step = Step(
            old=before.name, new=after.name, verdict="inconclusive", point=None, change=None, region=None
        )
        basis, pairs = _common(old, new, axis)
        if pairs:
            judgements = judge_pairs(pairs, threshold)
            verdict = _verdict(judgements, list(_unjudged(old, new, basis, pairs)), axis)
            index = _lead(pairs, judgements)
            lead = point_change(pairs[index], judgements[index], same_machine=axis != "machine")
            region = wording.leading_region(lead) if verdict in ("regression", "improvement") else None
            found = {"verdict": verdict, "point": lead.point, "change": lead.change, "doubts": lead.doubts}
            step = step.model_copy(update={**found, "region": region.name if region else None})
        yield step


def _warnings(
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
        shared = _common(first, between, axis)[1]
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
        if not all(run.shape_known for point in points for run in point.runs):
            yield Notice(
                code="unknown_size",
                message=f"The ranks and threads of {side.name} are not known, so the sizes may differ, "
                "and its cost and seconds per thread assume one core. Analyse it with --ranks and --threads.",
            )
        for point in points:
            if point.doubts:
                message = f"Point {point.label} of {side.name} is in doubt ({', '.join(point.doubts)})."
                yield Notice(code="doubtful_point", message=message)
