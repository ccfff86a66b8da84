"""Compares versions of a code, or machines: runtime and cost first, then where the change comes from."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from popassess.core.assessment import Assessment
from popassess.core.comparison import (
    Axis,
    Basis,
    Comparison,
    MachineView,
    PointChange,
    Side,
    Step,
    UnjudgedPoint,
    Verdict,
)
from popassess.core.errors import InputError
from popassess.metrics.comparison import series, wording
from popassess.metrics.comparison.checks import comparison_warnings
from popassess.metrics.comparison.correctness import defect_outcomes
from popassess.metrics.comparison.differences import differences
from popassess.metrics.comparison.findings import finding_outcomes
from popassess.metrics.comparison.gate import NOT_JUDGED, THRESHOLD, Judgement, overall
from popassess.metrics.comparison.points import (
    Pair,
    by_size,
    common_points,
    declared_work,
    is_in_doubt,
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
    axis, sides = series.axis_of(assessments), series.sides(assessments)
    first, last = _ends(assessments, sides, axis)
    old, new = assessments[first], assessments[last]
    basis, pairs = common_points(old, new, axis)
    judgements = judge_pairs(pairs, threshold, old.thresholds.overhead)
    names = series.called(sides[first], axis, "old"), series.called(sides[last], axis, "new")
    unjudged = (
        *_unjudged(old, new, basis, pairs, judgements, names),
        *_left_out(assessments, sides, (first, last)),
    )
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
        ends=(first, last),
        headline=lead.point,
        points=changes,
        regions=lead.regions,
        unjudged=unjudged,
        differences=others,
        machines=tuple(_machine_views(old, new, threshold)) if axis == "machine" else (),
        findings=finding_outcomes(old, new),
        correctness=defect_outcomes(old.checked, new.checked),
        trends=tuple(series.trends(assessments, axis)),
        steps=tuple(_steps(assessments, threshold, axis)) if len(assessments) > 2 else (),
        warnings=tuple(comparison_warnings(assessments, (first, last), pairs, axis, basis, others)),
        assessments=assessments,
    )


def _ends(assessments: Sequence[Assessment], sides: Sequence[Side], axis: Axis) -> tuple[int, int]:
    """The places of the last that shares a size with an earlier one, and of the first of those."""
    for last in reversed(range(len(assessments))):
        for first in range(last):
            if common_points(assessments[first], assessments[last], axis)[1]:
                return first, last
    raise NothingInCommonError(
        f"The assessments have no point in common: {sides[0].name} has {_timed(assessments[0])}, "
        f"and {sides[-1].name} has {_timed(assessments[-1])}.",
        "Run both at one size (ranks x threads) at least.",
    )


def _left_out(
    assessments: Sequence[Assessment], sides: Sequence[Side], ends: tuple[int, int]
) -> Iterator[UnjudgedPoint]:
    """Where others stand in for the ends of a series, a regression between those could go unseen."""
    if ends != (0, len(assessments) - 1):
        reason = f"was measured in {sides[0].name}, which shares no size with {sides[-1].name}"
        yield from (UnjudgedPoint(point=point.label, reason=reason) for point in assessments[0].points)


def _unjudged(
    old: Assessment,
    new: Assessment,
    basis: Basis,
    pairs: Sequence[Pair],
    judgements: Sequence[Judgement],
    names: tuple[str, str] = ("", ""),
) -> Iterator[UnjudgedPoint]:
    """`names` are what the reasons call the two."""
    for point in unpaired(old, new, basis):
        yield UnjudgedPoint(point=point.label, reason=f"has no runtime in {names[1]}")
    for (before, after), judgement in zip(pairs, judgements, strict=True):
        works = declared_work(before), declared_work(after)
        if is_in_doubt((before, after)):
            reason = f"is in doubt in {names[bool(after.doubts)]}"
        elif all(works) and not math.isclose(*works):
            reason = f"has another problem size in {names[1]}"
        elif old.focus != new.focus:
            reason = f"has another focus in {names[1]}"
        elif judgement is NOT_JUDGED:
            reason = "has another verdict without the profiler's overhead"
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
    sound = [index for index, pair in enumerate(pairs) if not is_in_doubt(pair)][::-1]
    candidates = [index for index in deciding if index in sound] or sound or deciding
    return max(candidates, key=lambda index: abs(relative_change(pairs[index])))


def _machine_views(old: Assessment, new: Assessment, threshold: float) -> Iterator[MachineView]:
    bases: tuple[Basis, ...] = ("nodes", "cores")
    for basis in bases:
        if pairs := pair_up(old, new, basis):
            yield MachineView(
                basis=basis,
                pairs=_changes(pairs, judge_pairs(pairs, threshold, old.thresholds.overhead), "machine"),
            )
        elif all(by_size([old, new], basis)):
            yield MachineView(basis=basis, reason=f"No number of {basis} was measured on both machines.")
        else:
            yield MachineView(basis=basis, reason=f"The number of {basis} was not recorded on both machines.")


def _steps(assessments: Sequence[Assessment], threshold: float, axis: Axis) -> Iterator[Step]:
    for (old, new), (before, after) in zip(
        pairwise(assessments), pairwise(series.sides(assessments)), strict=True
    ):
        step = Step(
            old=before.name, new=after.name, verdict="inconclusive", point=None, change=None, region=None
        )
        basis, pairs = common_points(old, new, axis)
        if pairs:
            judgements = judge_pairs(pairs, threshold, old.thresholds.overhead)
            verdict = _verdict(judgements, list(_unjudged(old, new, basis, pairs, judgements)), axis)
            index = _lead(pairs, judgements)
            lead = point_change(pairs[index], judgements[index], same_machine=axis != "machine")
            cause = lead.cause if verdict in ("regression", "improvement") else None
            found = {"verdict": verdict, "point": lead.point, "change": lead.change, "doubts": lead.doubts}
            step = step.model_copy(update={**found, "region": cause.culprit if cause else None})
        yield step
