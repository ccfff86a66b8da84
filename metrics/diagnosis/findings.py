"""The causes that cost enough to matter, ranked by their loss."""

import re
from dataclasses import replace

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding
from popassess.metrics.diagnosis.calls import in_calls, unattributed
from popassess.metrics.diagnosis.case import Case, Cause
from popassess.metrics.diagnosis.computation import in_computation
from popassess.metrics.diagnosis.ledger import core_hours
from popassess.metrics.diagnosis.ranks import between_ranks
from popassess.metrics.diagnosis.threads import between_threads

_RULES = (between_ranks, between_threads, in_computation, in_calls, unattributed)
_MIN_SHARE = 1e-6  # rounding is no finding, even where a site's threshold is 0
_NEARLY_ALL = 0.9
_MAX_SLUG_LENGTH = 60
# Line numbers, addresses and parameter lists change from one version of a code to the next.
_UNSTABLE = re.compile(r"(?<=\w)\(.*|:\d+\b|\+?0x[0-9a-f]+|@\d+\b")


def find(case: Case, assessment: Assessment) -> tuple[Finding, ...]:
    runtime = case.point.runtime_s or 0.0
    least = max(assessment.thresholds.finding, _MIN_SHARE) * runtime
    causes = [
        _limited_to_region(cause, least) for rule in _RULES for cause in rule(case) if cause.loss_s >= least
    ]
    shown = {row.key for row in assessment.tree}
    return tuple(_finding(case, cause, shown, runtime) for cause in sorted(causes, key=lambda c: -c.loss_s))


def _limited_to_region(cause: Cause, least: float) -> Cause:
    """A loss that is nearly all one region's is cured there, which gains that region's part."""
    own = cause.evidence.get("region_s")
    if isinstance(own, float) and own >= max(_NEARLY_ALL * cause.loss_s, least):
        return replace(cause, loss_s=own)
    return cause


def _finding(case: Case, cause: Cause, shown: set[str], runtime: float) -> Finding:
    point, region = case.point, cause.region
    metric = next((key for key in cause.metrics if key in shown), "parallel_efficiency")
    evidence = {"efficiency": point.value(metric), **cause.evidence}
    slug = "-".join(re.findall(r"\w+", _UNSTABLE.sub("", region.name)))[:_MAX_SLUG_LENGTH] if region else ""
    return Finding(
        id=f"{cause.symptom}:{slug}" if slug else cause.symptom,
        metric=metric,
        region=region.name if region else None,
        loss_s=cause.loss_s,
        symptom=cause.symptom,
        share=cause.loss_s / runtime,
        core_hours=core_hours(point, cause.loss_s),
        point=point.label,
        file=region.file if region else "",
        line=region.line if region else None,
        evidence={key: value for key, value in evidence.items() if value is not None},
    )
