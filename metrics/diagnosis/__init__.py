"""What an assessment's numbers mean: where the time goes, why, and which job size to use."""

from popassess.core.assessment import Assessment
from popassess.metrics.diagnosis.case import Case
from popassess.metrics.diagnosis.findings import find
from popassess.metrics.diagnosis.ledger import split_runtime
from popassess.metrics.diagnosis.sizing import recommend
from popassess.metrics.forecast import forecast
from popassess.metrics.long_run import for_long_run


def diagnose(assessment: Assessment) -> Assessment:
    """The assessment with new ledgers, findings, recommendation and forecast."""
    points, reference = assessment.points, assessment.reference
    cases = [Case(point, reference, split_runtime(point, reference)) for point in points]
    trusted = [point for point in points if not point.doubts]
    # Impossible numbers have no cause in the code.
    largest = next((case for case in reversed(cases) if case.ledger and not case.point.doubts), None)
    return assessment.model_copy(
        update={
            "points": tuple(
                case.point.model_copy(update={"ledger": case.ledger.entries(case.point)}) for case in cases
            ),
            "findings": for_long_run(find(largest, assessment), largest.point) if largest else (),
            "recommendation": recommend(points, trusted, assessment.thresholds.good),
            "forecast": forecast(trusted),
        }
    )
