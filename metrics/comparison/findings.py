"""What became of each earlier finding."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from popassess.core.assessment import Assessment
from popassess.core.comparison import FindingOutcome
from popassess.core.diagnosis import PLACEMENT, Finding
from popassess.core.point import Point
from popassess.metrics.comparison.attribution import why_regions_differ
from popassess.metrics.comparison.placement import why_sharing_unknown
from popassess.metrics.comparison.regions import region_changes

_NOTABLE = 0.2  # a loss that changed by a smaller share of itself remains as it was


@dataclass(frozen=True)
class _Diagnosed:
    """An assessment, and the point that its findings are about."""

    assessment: Assessment
    point: Point


def finding_outcomes(old: Assessment, new: Assessment) -> tuple[FindingOutcome, ...]:
    before, after = _diagnosed(old), _diagnosed(new)
    return tuple(_outcomes(before, after, _why_not_comparable(before, after)))


def _diagnosed(assessment: Assessment) -> _Diagnosed:
    trusted = (point for point in reversed(assessment.points) if point.ledger and not point.doubts)
    return _Diagnosed(assessment, next(trusted, assessment.points[-1]))


def _outcomes(old: _Diagnosed, new: _Diagnosed, not_comparable: str | None) -> Iterator[FindingOutcome]:
    moved = {each.old_name: each.name for each in region_changes(old.point, new.point) if each.old_name}
    successors, unmatched = _match(old.assessment, new.assessment, moved)
    for finding, successor in zip(old.assessment.findings, successors, strict=True):
        reason = not_comparable or (None if successor else _why_not_seen(finding, old, new))
        if finding.symptom in PLACEMENT:
            reason = why_sharing_unknown(finding, new.assessment)
        status = "unknown" if reason else _status(finding, successor)
        new_loss_s = successor.loss_s if successor else None
        yield _outcome(
            finding, status=status, old_loss_s=finding.loss_s, new_loss_s=new_loss_s, reason=reason
        )
    for finding in unmatched:
        reason = not_comparable or _why_not_seen(finding, new, old)
        if finding.symptom in PLACEMENT:
            reason = why_sharing_unknown(finding, old.assessment)
        status = "unknown" if reason else "new"
        yield _outcome(finding, status=status, old_loss_s=None, new_loss_s=finding.loss_s, reason=reason)


def _outcome(finding: Finding, **outcome: Any) -> FindingOutcome:
    return FindingOutcome(**finding.model_dump(include={"id", "metric", "region", "symptom"}), **outcome)


def _match(
    old: Assessment, new: Assessment, moved: Mapping[str, str]
) -> tuple[list[Finding | None], list[Finding]]:
    """The successor of each old finding, and the new ones left over. Closer likenesses choose first."""

    def same_region(one: Finding, other: Finding) -> bool:
        return moved.get(one.region or "", one.region) == other.region

    likenesses: tuple[Callable[[Finding, Finding], bool], ...] = (
        lambda one, other: one.symptom == other.symptom and same_region(one, other),
        lambda one, other: one.id == other.id,
        lambda one, other: one.metric == other.metric and same_region(one, other),
        lambda one, other: one.metric == other.metric and None in (one.region, other.region),
    )
    successors: list[Finding | None] = [None] * len(old.findings)
    left = list(new.findings)
    for alike in likenesses:
        for index, finding in enumerate(old.findings):
            kin = (each for each in left if (each.symptom in PLACEMENT) == (finding.symptom in PLACEMENT))
            if not successors[index] and (
                found := next((each for each in kin if alike(finding, each)), None)
            ):
                successors[index] = found
                left.remove(found)
    return successors, left


def _status(finding: Finding, successor: Finding | None) -> str:
    if not successor:
        return "resolved"
    if successor.loss_s < finding.loss_s * (1 - _NOTABLE):
        return "reduced"
    return "worse" if successor.loss_s > finding.loss_s * (1 + _NOTABLE) else "remains"


def _why_not_comparable(old: _Diagnosed, new: _Diagnosed) -> str | None:
    if any(side.point.doubts or not side.point.ledger for side in (old, new)):
        return "one of the assessments has no point that could be diagnosed"
    if old.point.label != new.point.label:
        return f"the old findings are about {old.point.label}, and the new ones about {new.point.label}"
    return "the focus differs" if old.assessment.focus != new.assessment.focus else None


def _why_not_seen(finding: Finding, seen: _Diagnosed, other: _Diagnosed) -> str | None:
    """Why the absence of a finding from the other assessment is no proof that its loss is absent."""
    parts = {row.key for row in other.assessment.tree if row.parent == finding.metric}
    if other.point.value(finding.metric) is None and seen.point.value(finding.metric) is not None:
        return "only one of the assessments measured its metric"
    if any(
        each.metric in parts and seen.point.value(each.metric) is None for each in other.assessment.findings
    ):
        return "the other assessment splits this loss further"
    if {run.tool for run in seen.point.runs} != {run.tool for run in other.point.runs}:
        return "the profilers differ, and so do the regions that they see"
    if why_regions_differ(seen.point, other.point):
        return "the regions of the two assessments cannot be matched"
    if (
        finding.metric.endswith("_scaling")
        and seen.assessment.reference.label != other.assessment.reference.label
    ):
        return "the references differ"
    if finding.loss_s < other.assessment.thresholds.finding * (other.point.runtime_s or 0):
        return "the same loss would be too small a share of the other runtime to be a finding"
    return None
