"""The other layouts and variants: each one's own findings, and where it loses to the fastest."""

from collections import defaultdict
from collections.abc import Sequence

from popassess.core.assessment import Assessment, VariantResult
from popassess.core.coverage import NOT_CODE
from popassess.core.diagnosis import Excess, Finding, LayoutResult
from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.metrics.diagnosis import diagnose
from popassess.metrics.diagnosis.ledger import LABELS, Part
from popassess.metrics.diagnosis.placement import with_placement
from popassess.metrics.diagnosis.sizing import EFFICIENCIES
from popassess.metrics.growth import names_same_code, summed_threads
from popassess.metrics.layouts import BEYOND_NOISE, layouts_of, runtime, timed_efficiency
from popassess.metrics.series import evaluate_series
from popassess.metrics.variants import Variants

_MAX_FINDINGS = 3
_MOST = 0.5


def compare_layouts(assessment: Assessment) -> Assessment:
    results: dict[str, LayoutResult] = {}
    for point in assessment.points:
        if point.label not in results and len(layouts := layouts_of(point, assessment.points)) > 1:
            results |= {each.label: _layout(each, layouts[0], assessment) for each in layouts}
    return assessment.model_copy(update={"layouts": tuple(results.values())})


def _layout(point: Point, fastest: Point, assessment: Assessment) -> LayoutResult:
    ratio = runtime(point) / runtime(fastest)
    best = next(
        filter(None, (timed_efficiency(fastest, assessment.points, key) for key in EFFICIENCIES)), None
    )
    _, findings = _diagnose_one(point, assessment.reference, assessment)
    return LayoutResult(
        point=point.label,
        fastest=fastest.label,
        ratio=ratio,
        efficiency=best and best / ratio,
        excess=_excess(point, fastest, findings),
        findings=findings,
    )


def diagnose_variants(assessment: Assessment, variants: Variants) -> Assessment:
    if len(variants) < 2:
        return assessment
    chosen = {point.label: point for point in assessment.points}
    doubted = {point.label for point in assessment.points if point.doubts}
    found: dict[tuple[str, str], dict[str, object]] = {}
    for name, points in variants.items():
        shared = [point for point in points if point.label in chosen] or points
        largest = next((each for each in reversed(shared) if each.label not in doubted), shared[-1])
        reference = next((each for each in points if each.label == assessment.reference.label), points[0])
        point, findings = _diagnose_one(largest, reference, assessment)
        excess = _excess(point, chosen[point.label], findings) if point.label in chosen else None
        found[name, point.label] = {
            "is_diagnosed": bool(point.ledger),
            "findings": findings,
            "excess": excess,
        }
    results: Sequence[VariantResult] = [
        result.model_copy(update=found.get((result.name, result.point), {})) for result in assessment.variants
    ]
    return assessment.model_copy(update={"variants": tuple(results)})


def _diagnose_one(
    point: Point, reference: Point, assessment: Assessment
) -> tuple[Point, tuple[Finding, ...]]:
    pair = (reference, point) if reference.cores < point.cores else (point,)
    alone = assessment.model_copy(update={"points": pair, "warnings": ()})
    model = alone.model if alone.model in ("additive", "multiplicative") else None
    diagnosed = with_placement(diagnose(evaluate_series(alone, alone.scaling, model, None)))
    own = [finding for finding in diagnosed.findings if finding.point == point.label]
    return diagnosed.points[-1], tuple(own[:_MAX_FINDINGS])


def _excess(slow: Point, fast: Point, findings: Sequence[Finding]) -> Excess | None:
    if runtime(slow) < BEYOND_NOISE * runtime(fast) or not (slow.ledger and fast.ledger):
        return None
    if slow.doubts or fast.doubts:
        return None
    extra: dict[str, float] = defaultdict(float)
    for sign, point in ((1, slow), (-1, fast)):
        for entry in point.ledger:
            extra[Part.COMPUTATION if entry.key == Part.IDEAL else entry.key] += sign * entry.seconds
    part = max(extra, key=lambda key: extra[key])
    if part != Part.COMPUTATION:
        # The faster run's loss of this kind may be in the same place.
        least = sum(entry.seconds for entry in fast.ledger if entry.key == part) + _MOST * extra[part]
        cause = next((each.region for each in findings if each.symptom == part and each.loss_s > least), None)
        return Excess(part=part, label=LABELS[Part(part)], seconds=extra[part], region=cause or "")
    if slow.threads > 1 and slow.value("parallel_efficiency") is None:
        return Excess(part=part, label="Computation and idle threads", seconds=extra[part])
    region = _slower_region(slow, fast, extra[part])
    return Excess(part=part, label="Computation", seconds=extra[part], region=region)


def _slower_region(slow: Point, fast: Point, extra_s: float) -> str:
    """Another build may inline differently, so only a region that both runs have is named."""
    before, after = (
        {each.name: each.time_s / summed_threads(point) for each in point.regions if each.kind is Kind.USEFUL}
        for point in (fast, slow)
    )
    if len(after) < 2 or not names_same_code(slow, fast):
        return ""
    growth = {name: after[name] - before[name] for name in after if name in before and name not in NOT_CODE}
    vanished = sum(seconds for name, seconds in before.items() if name not in after)
    name = max(growth, key=lambda each: growth[each], default="")
    return name if name and growth[name] - vanished > _MOST * extra_s else ""
