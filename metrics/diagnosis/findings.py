"""The causes that cost enough to matter, ranked by their loss."""

from dataclasses import replace

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding
from popassess.core.point import PathResult
from popassess.metrics.attribution.places import is_construct
from popassess.metrics.diagnosis.calls import in_calls, unattributed
from popassess.metrics.diagnosis.case import Case, Cause
from popassess.metrics.diagnosis.computation import in_computation
from popassess.metrics.diagnosis.devices import DEVICE_SETUP, with_devices
from popassess.metrics.diagnosis.ids import identify
from popassess.metrics.diagnosis.ledger import core_hours
from popassess.metrics.diagnosis.ranks import between_ranks
from popassess.metrics.diagnosis.threads import between_threads
from popassess.metrics.diagnosis.waiting import charge_waiting

_RULES = (between_ranks, between_threads, in_computation, in_calls, unattributed)
_MIN_SHARE = 1e-6  # rounding is no finding, even where a site's threshold is 0
_NEARLY_ALL = 0.9
# Whatever else a run without enough cores loses, it may lose to the scheduler.
_DESPITE_STARVING = ("locks", "call_overhead")
_IN_TEAMS = ("locks", "thread_imbalance")


def find(case: Case, found: list[Cause], assessment: Assessment) -> tuple[Finding, ...]:
    least = max(assessment.thresholds.finding, _MIN_SHARE) * (case.point.runtime_s or 0.0)
    causes = [_limited_to_region(cause, least) for cause in found if cause.loss_s >= least]
    causes.sort(key=lambda cause: (cause.symptom == DEVICE_SETUP, -cause.loss_s))
    shown = {row.key for row in assessment.tree}
    pairs = zip(causes, identify(case, causes), strict=True)
    return tuple(_finding(case, cause, shown, *ids) for cause, ids in pairs)


def charged_tree(case: Case, causes: list[Cause]) -> tuple[PathResult, ...]:
    """The point's call tree with each loss at its cause."""
    losses = [0.0] * len(case.point.call_tree)
    for cause in causes:
        if cause.region and cause.region.row is not None:
            losses[cause.region.row] += max(_limited_to_region(cause, 0).loss_s, 0)
    pairs = zip(case.point.call_tree, losses, strict=True)
    return tuple(
        path if path.loss_s == loss else path.model_copy(update={"loss_s": loss}) for path, loss in pairs
    )


def all_causes(case: Case) -> list[Cause]:
    if not case.ledger:
        return with_devices(case, [])
    placed, rest = charge_waiting(case)
    unplaced = replace(case, ledger=rest)
    others = [cause for rule in _RULES for cause in rule(unplaced)]
    if "starved" in case.point.doubts:
        others = [cause for cause in others if cause.symptom in _DESPITE_STARVING]
    return with_devices(case, _with_their_barriers(placed + others))


def _with_their_barriers(causes: list[Cause]) -> list[Cause]:
    """What threads still lose in the parallel region of an uneven loop or a lock is that cause's too."""
    rest = next((each for each in causes if each.symptom == "openmp_overhead" and each.region), None)
    if rest is None or rest.region is None or not rest.waits_in or "barrier" not in rest.waits_in[-1]:
        return causes
    team = rest.region.path
    inside = [each for each in causes if each.region and each.region.path[: len(team)] == team]
    first = max(
        (each for each in inside if each.symptom in _IN_TEAMS), key=lambda each: each.loss_s, default=None
    )
    if first is None or first.loss_s < rest.loss_s / 2:
        return causes
    merged = replace(first, loss_s=first.loss_s + rest.loss_s)
    return [merged if each is first else each for each in causes if each is not rest]


def _limited_to_region(cause: Cause, least: float) -> Cause:
    """A loss that is nearly all one region's is cured there, which gains that region's part."""
    own = cause.evidence.get("region_s")
    if isinstance(own, float) and own >= max(_NEARLY_ALL * cause.loss_s, least):
        return replace(cause, loss_s=own)
    return cause


def _finding(case: Case, cause: Cause, shown: set[str], name: str, former: tuple[str, ...]) -> Finding:
    point, region = case.point, cause.region
    metric = next((key for key in cause.metrics if key in shown), "parallel_efficiency")
    callees = [each for each in region.inner if not is_construct(each)] if region else []
    evidence = {
        "efficiency": point.value(metric),
        **cause.evidence,
        "callee": callees[-1] if callees else None,
        "doubt": " ".join(point.doubts) or None,
    }
    return Finding(
        id=name,
        former_ids=former,
        metric=metric,
        region=region.name if region else None,
        path=region.path if region else (),
        ranks=cause.ranks,
        waits_in=cause.waits_in,
        loss_s=cause.loss_s,
        symptom=cause.symptom,
        share=cause.loss_s / (point.runtime_s or 1.0),
        core_hours=core_hours(point, cause.loss_s),
        point=point.label,
        file=region.file if region else "",
        line=region.line if region else None,
        evidence={key: value for key, value in evidence.items() if value is not None},
    )
