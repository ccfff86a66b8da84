"""What an assessment's numbers mean: where the time goes, why, and which job size to use."""

from popassess.core.assessment import Assessment
from popassess.metrics.attribution.places import Places
from popassess.metrics.diagnosis.case import Case
from popassess.metrics.diagnosis.disturbance import code_first
from popassess.metrics.diagnosis.findings import all_causes, charged_tree, find
from popassess.metrics.diagnosis.ledger import split_runtime
from popassess.metrics.diagnosis.sizing import recommend
from popassess.metrics.forecast import forecast
from popassess.metrics.long_run import for_long_run

# Such a run still shows who waits for what. Impossible numbers, though, have no cause in the code.
_MILD_DOUBTS = {"partial", "starved"}


def diagnose(assessment: Assessment) -> Assessment:
    """The assessment with new ledgers, findings, recommendation and forecast."""
    points, reference = assessment.points, assessment.reference
    cases = [
        Case(point, reference, split_runtime(point, reference), Places(point.call_tree)) for point in points
    ]
    trusted = [point for point in points if not point.doubts]
    largest = _diagnosed([case for case in cases if case.ledger or case.point.device_work])
    causes = {case: all_causes(case) for case in cases if case is largest or case.point.call_tree}
    findings = for_long_run(find(largest, causes[largest], assessment), largest.point) if largest else ()
    return assessment.model_copy(
        update={
            "points": tuple(
                case.point.model_copy(
                    update={
                        "ledger": case.ledger.entries(case.point),
                        "call_tree": charged_tree(case, causes.get(case, [])),
                    }
                )
                for case in cases
            ),
            "findings": code_first(findings),
            "recommendation": recommend(points, trusted, assessment.thresholds.good),
            "forecast": forecast(trusted),
        }
    )


def _diagnosed(cases: list[Case]) -> Case | None:
    """The largest that is not in doubt; one in mild doubt if no other runs in parallel."""
    usable = [case for case in reversed(cases) if _MILD_DOUBTS.issuperset(case.point.doubts)]
    return max(usable, key=lambda case: (case.point.cores > 1, not case.point.doubts), default=None)
