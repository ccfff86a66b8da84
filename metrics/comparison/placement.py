"""What became of a finding about shared cores. Its point is in doubt, but the sharing itself is measured."""

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding


def why_sharing_unknown(finding: Finding, other: Assessment) -> str | None:
    point = next((point for point in other.points if point.label == finding.point), None)
    if point is None:
        return f"only one of the assessments has a run at {finding.point}"
    return None if point.resources else "only one of the profilers saw where the threads ran"
