"""From profiles to an assessment: pure mathematics, with no files and no processes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.node_level import LoopRemark
from popassess.core.point import Point
from popassess.core.profile import Profile
from popassess.core.record import Notice
from popassess.core.settings import HybridModel, Scaling, SiteFacts, Subject, Thresholds
from popassess.metrics import variants
from popassess.metrics.checks import check_points
from popassess.metrics.diagnosis import diagnose
from popassess.metrics.diagnosis.alternatives import compare_layouts, diagnose_variants
from popassess.metrics.diagnosis.placement import with_placement
from popassess.metrics.diagnosis.sizing import charge
from popassess.metrics.loops import attach_loops
from popassess.metrics.points import merge_repeats
from popassess.metrics.reduction import reduce_profile
from popassess.metrics.same_program import check_same_program
from popassess.metrics.series import evaluate_series

__all__ = ["ReducedRun", "assess", "recompute", "reduce_run"]

_MAX_LISTED = 5  # warnings of one code from single runs; values of one provenance key
_NO_SUBJECT = Subject()
_DEFAULT_THRESHOLDS = Thresholds()


@dataclass(frozen=True)
class ReducedRun:
    """All that an assessment needs of one profile."""

    point: Point
    warnings: list[Notice]
    variant: str
    provenance: dict[str, str]


def reduce_run(profile: Profile, focus: str | None, thresholds: Thresholds) -> ReducedRun:
    point, warnings = reduce_profile(profile, focus, thresholds)
    return ReducedRun(point, warnings, profile.context.variant, dict(profile.provenance))


def assess(
    profiles: Iterable[Profile | ReducedRun],
    *,
    scaling: Scaling | None = None,
    focus: str | None = None,
    model: HybridModel | None = None,
    reference: str | int | None = None,
    subject: Subject = _NO_SUBJECT,
    thresholds: Thresholds = _DEFAULT_THRESHOLDS,
    loops: Iterable[LoopRemark] = (),
    provenance: Mapping[str, str] = MappingProxyType({}),
    cluster: SiteFacts | None = None,
) -> Assessment:
    """Assess a series. Each profile is reduced and let go before the next is taken from `profiles`."""
    runs: dict[str, list[Point]] = defaultdict(list)
    facts: dict[str, list[Mapping[str, str]]] = defaultdict(list)
    from_runs: list[tuple[int, Notice]] = []
    for profile in profiles:
        run = profile if isinstance(profile, ReducedRun) else reduce_run(profile, focus, thresholds)
        runs[run.variant].append(run.point)
        facts[run.variant].append(run.provenance)
        from_runs += [(run.point.cores, notice) for notice in run.warnings]
        del profile
    if not runs:
        raise InputError("There are no runs to assess.", "Give the file or folder of at least one run.")
    checked = {name: check_same_program(members) for name, members in runs.items()}
    by_variant = {
        name: [charge(point, cluster) for point in merge_repeats(distinct)]
        for name, (distinct, _) in checked.items()
    }
    chosen = variants.fastest(by_variant)
    points = by_variant[chosen]
    _, mismatches = checked[chosen]
    by_size = [notice for _, notice in sorted(from_runs, key=lambda each: each[0])]
    measured = Assessment(
        **subject.model_dump(include=set(Subject.model_fields)),
        scaling=scaling or "strong",
        scaling_declared=scaling is not None,
        focus=focus,
        thresholds=thresholds,
        points=tuple(points),
        warnings=(
            *_limit_repeated([*mismatches, *by_size]),
            *check_points(points, thresholds),
            *variants.check_coverage(by_variant),
        ),
        variant=chosen,
        variants=variants.rank(by_variant),
        cluster=cluster,
        loops=attach_loops(loops, points),
        provenance=_merge_provenance(facts[chosen]) | dict(provenance),
    )
    return diagnose_variants(recompute(measured, model=model, reference=reference), by_variant)


def recompute(
    assessment: Assessment,
    *,
    scaling: Scaling | None = None,
    model: HybridModel | None = None,
    reference: str | int | None = None,
) -> Assessment:
    """Compute the metrics again from the stored quantities. A choice that is None stays as it was."""
    if bare := [point.label for point in assessment.points if not point.runs]:
        raise InputError(
            f"The assessment holds no measurements for {', '.join(bare)}.", "Analyse its profiles again."
        )
    if model is None and assessment.model in ("additive", "multiplicative"):
        model = assessment.model
    if reference is None:
        reference = next((point.label for point in assessment.points if point.is_reference), None)
    declared = assessment.model_copy(
        update={"scaling_declared": assessment.scaling_declared or bool(scaling)}
    )
    diagnosed = diagnose(evaluate_series(declared, scaling or assessment.scaling, model, reference))
    return compare_layouts(with_placement(diagnosed))


def _limit_repeated(notices: Iterable[Notice]) -> list[Notice]:
    """A fault that every run of a long study shares must not bury the other warnings. The last stay."""
    by_code: dict[str, list[Notice]] = defaultdict(list)
    for notice in dict.fromkeys(notices):
        by_code[notice.code].append(notice)
    for code, alike in by_code.items():
        if len(alike) > _MAX_LISTED + 1:
            more = f"{len(alike) - _MAX_LISTED} more warnings of this kind are not listed."
            alike[:] = [*alike[-_MAX_LISTED:], Notice(code=code, message=more)]
    return [notice for alike in by_code.values() for notice in alike]


def _merge_provenance(facts: Iterable[Mapping[str, str]]) -> dict[str, str]:
    distinct: dict[str, dict[str, None]] = defaultdict(dict)
    for fact in facts:
        for key, value in fact.items():
            distinct[key][value] = None
    return {
        key: "; ".join(list(values)[:_MAX_LISTED])
        + (f"; and {len(values) - _MAX_LISTED} more" if len(values) > _MAX_LISTED else "")
        for key, values in distinct.items()
    }
