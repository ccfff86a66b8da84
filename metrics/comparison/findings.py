"""What became of each earlier finding."""

from collections.abc import Iterator
from typing import Any

from ...core.assessment import Assessment
from ...core.comparison import FindingOutcome
from ...core.diagnosis import Finding
from .regions import region_changes

_NOTABLE = 0.2  # a loss that changed by a smaller share of itself remains as it was


def finding_outcomes(old: Assessment, new: Assessment) -> tuple[FindingOutcome, ...]:
    return tuple(_outcomes(old, new))


def _outcomes(old: Assessment, new: Assessment) -> Iterator[FindingOutcome]:
    changes = region_changes(old.points[-1], new.points[-1])
    moved: dict[str | None, str] = {change.old_name: change.name for change in changes if change.old_name}
    unmatched = list(new.findings)
    for finding in old.findings:
        successor = _successor(finding, moved.get(finding.region, finding.region), unmatched)
        if successor:
            unmatched.remove(successor)
        reason = _why_not_comparable(old, new) or (None if successor else _why_not_seen(finding, old, new))
        status = "unknown" if reason else _status(finding, successor)
        new_loss_s = successor.loss_s if successor else None
        yield _outcome(
            finding, status=status, old_loss_s=finding.loss_s, new_loss_s=new_loss_s, reason=reason
        )
    for finding in unmatched:
        reason = _why_not_comparable(old, new) or _why_not_seen(finding, new, old)
        status = "unknown" if reason else "new"
        yield _outcome(finding, status=status, old_loss_s=None, new_loss_s=finding.loss_s, reason=reason)


def _outcome(finding: Finding, **outcome: Any) -> FindingOutcome:
    return FindingOutcome(**finding.model_dump(include={"id", "metric", "region", "symptom"}), **outcome)


def _successor(finding: Finding, region: str | None, candidates: list[Finding]) -> Finding | None:
    """The same loss in the same region; failing that, the same loss wherever it now arises."""
    same_loss = [other for other in candidates if other.metric == finding.metric or other.id == finding.id]
    return next((other for other in same_loss if other.region == region), None) or next(
        (other for other in same_loss if other.id == finding.id or None in (region, other.region)), None
    )


def _status(finding: Finding, successor: Finding | None) -> str:
    if not successor:
        return "resolved"
    if successor.loss_s < finding.loss_s * (1 - _NOTABLE):
        return "reduced"
    return "worse" if successor.loss_s > finding.loss_s * (1 + _NOTABLE) else "remains"


def _why_not_comparable(old: Assessment, new: Assessment) -> str | None:
    before, after = old.points[-1].label, new.points[-1].label
    if before != after:
        return f"findings are those of the largest point, which was {before} and is now {after}"
    return "the focus differs" if old.focus != new.focus else None


def _why_not_seen(finding: Finding, seen: Assessment, other: Assessment) -> str | None:
    """Why the absence of a finding from the other assessment is no proof that its loss is absent."""
    point = other.points[-1]
    if point.value(finding.metric) is None and seen.points[-1].value(finding.metric) is not None:
        return "only one of the assessments measured its metric"
    if any(
        found.metric != finding.metric and _is_below(found.metric, finding.metric, other)
        for found in other.findings
    ):
        return "the other assessment splits this loss further"
    if finding.metric.endswith("_scaling") and seen.reference.label != other.reference.label:
        return "the references differ"
    if finding.loss_s < other.thresholds.finding * (point.runtime_s or 0):
        return "the same loss would be too small a share of the other runtime to be a finding"
    return None


def _is_below(key: str, parent: str, assessment: Assessment) -> bool:
    return any(row.key == key and row.parent == parent for row in assessment.tree)
