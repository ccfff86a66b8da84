"""Points measured against their reference: everything that follows from the stored quantities."""

from collections.abc import Sequence

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.kind import Kind
from popassess.core.point import Point, RegionResult
from popassess.core.quantity import Quantity
from popassess.core.settings import HybridModel, Scaling
from popassess.metrics.checks import SERIES_CODES, check_series
from popassess.metrics.evaluation import evaluate
from popassess.metrics.growth import names_same_code
from popassess.metrics.layouts import best_layout
from popassess.metrics.long_run import against_reference
from popassess.metrics.models import Model, choose_model
from popassess.metrics.repeats import centre


def evaluate_series(
    assessment: Assessment, scaling: Scaling, wanted: HybridModel | None, reference: str | int | None
) -> Assessment:
    model = choose_model(assessment.points, wanted)
    chosen = _find_reference(assessment.points, reference)
    placed = [_relative_to(point, chosen, scaling) for point in assessment.points]
    base = next(point for point in placed if point.is_reference)
    points = [_evaluate_point(model, point, base) for point in placed]
    points = [point.model_copy(update={"main_loop": against_reference(point, base)}) for point in points]
    notices, doubts = check_series(points, model, scaling)
    kept = [notice for notice in assessment.warnings if notice.code not in SERIES_CODES]
    return assessment.model_copy(
        update={
            "scaling": scaling,
            "model": model.name,
            "tree": model.rows(),
            "points": tuple(point.model_copy(update={"doubts": doubts[point.label]}) for point in points),
            "warnings": (*kept, *notices),
        }
    )


def _find_reference(points: Sequence[Point], wanted: str | int | None) -> Point:
    """By its label or shape; a bare number is its ranks, as in a study file, or else its cores."""
    if wanted is None:
        smallest = min(
            points,
            key=lambda each: (each.runtime_s is None, not each.size_known, each.cores, bool(each.doubts)),
        )
        return best_layout(smallest, points)
    name = str(wanted).strip().casefold().replace("×", "x")
    for found in (
        [point for point in points if point.label.casefold() in (name, f"{name}x1")],
        [point for point in points if f"{point.ranks}x{point.threads}" == name],
        [point for point in points if str(point.ranks) == name],
        [point for point in points if str(point.cores) == name],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            break
    problem = "matches several points" if found else "is not one of the points"
    labels = ", ".join(point.label for point in found or points)
    raise InputError(f"The reference {wanted!r} {problem}.", f"Choose one of: {labels}.")


def _relative_to(point: Point, reference: Point, scaling: Scaling) -> Point:
    declared, declared_at_reference = point.runs[0].context.work, reference.runs[0].context.work
    if declared and declared_at_reference:
        work = declared / declared_at_reference
    else:
        work = point.cores / reference.cores if scaling == "weak" else 1.0
    return point.model_copy(
        update={"work": work, "is_reference": point is reference, "quantities": centre(point.runs)}
    )


def _evaluate_point(model: Model, point: Point, reference: Point) -> Point:
    is_sized = point is reference or (point.runs[0].shape_known and reference.runs[0].shape_known)
    runtime, reference_runtime = point.runtime_s, reference.runtime_s if is_sized else None
    comparable = all(Quantity.USEFUL_MEAN in each.quantities for each in (point, reference))
    comparable = comparable and names_same_code(point, reference)
    before = {each.name: each.time_s for each in reference.regions if comparable and each.kind is Kind.USEFUL}

    def scaled(region: RegionResult) -> RegionResult:
        known = region.kind is Kind.USEFUL and region.name in before
        scaling = point.work * before[region.name] / region.time_s if known else None
        return region.model_copy(update={"scaling": scaling})

    return point.model_copy(
        update={
            "metrics": {formula.key: evaluate(formula, point, reference) for formula in model.formulas},
            "speedup": point.work * reference_runtime / runtime if runtime and reference_runtime else None,
            "regions": tuple(map(scaled, point.regions)),
        }
    )
