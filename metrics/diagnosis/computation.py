"""Useful time that grows with the job, or that the profiler inflated."""

from collections.abc import Callable, Iterator

import numpy as np

from popassess.core.coverage import START_UP
from popassess.core.kind import Kind
from popassess.core.point import RegionResult, path_names
from popassess.core.quantity import Quantity
from popassess.metrics.attribution.totals import explain_excess
from popassess.metrics.diagnosis.case import MIN_EXPLAINED, Case, Cause, Evidence, Place
from popassess.metrics.diagnosis.ledger import Part
from popassess.metrics.growth import growth_by_region, names_same_code, summed_threads

_MANY_VISITS = 1_000_000
_MUCH = 0.25  # of the extra computation
_MOSTLY_OVERHEAD_S = 3e-7  # for a visit, of which recording it takes about half

_Seconds = Callable[[RegionResult], float | None]


def in_computation(case: Case) -> Iterator[Cause]:
    yield from _call_overhead(case)
    point = case.point
    if point.doubts:  # a run that was cut short or kept off its cores cannot be compared with another
        return
    comparable = case.reference.regions if names_same_code(point, case.reference) else ()
    before = {region.name: region for region in comparable if region.kind is Kind.USEFUL}
    grown = growth_by_region(point, case.reference)
    # The MPI library's start is not the program's work. Where it is much of the loss, it skews the counters.
    start_up, extra = max(grown.pop(START_UP, 0.0), 0.0), case.ledger[Part.COMPUTATION]

    def growth(now: RegionResult) -> float | None:
        return grown.get(now.name)

    def more_instructions(now: RegionResult) -> float | None:
        then = before.get(now.name)
        if not (then and then.instructions and now.instructions):
            return growth(now)
        return case.mean_s(now) * (1 - point.work * then.instructions / now.instructions)

    def slower_instructions(now: RegionResult) -> float | None:
        then = before.get(now.name)
        if not (then and then.instructions and then.cycles and now.instructions and now.cycles):
            return growth(now)
        return case.mean_s(now) * (1 - (now.instructions / now.cycles) / (then.instructions / then.cycles))

    factors: dict[str, tuple[str, _Seconds]] = {
        "instruction_scaling": ("replicated_work", more_instructions),
        "ipc_scaling": ("memory_bound", slower_instructions),
        "frequency_scaling": ("frequency", lambda _: None),
    }
    kept = {key: value for key in factors if (value := point.value(key)) is not None}
    if len(kept) < len(factors) or start_up > _MUCH * abs(extra):
        yield _cause(case, "computation_growth", "computation_scaling", extra - start_up, growth)
        return
    useful = case.values[Quantity.USEFUL_MEAN]
    for key in sorted(kept, key=kept.__getitem__):
        symptom, seconds = factors[key]
        yield _cause(case, symptom, key, useful * (1 - kept[key]), seconds)
        useful *= kept[key]  # the factors multiply, so the next can only gain on what this one leaves


def _cause(case: Case, symptom: str, key: str, loss: float, seconds: _Seconds) -> Cause:
    region, explained = case.main_contributor(loss, seconds)
    evidence = {
        key: case.point.value(key),
        "region_scaling": region.scaling if region else None,
        "visits_ratio": _visits_ratio(case, region) if region else None,
        "reference": case.reference.label,
    }
    place = case.place_of(region)
    if region and place and (place.name != region.name or _has_many_callers(case, region)):
        place, explained = _grown_place(case, loss)
        if not place or place.name != region.name:
            evidence |= {"region_scaling": None, "visits_ratio": None}
    return Cause(symptom, (key,), loss, place, {**explained, **evidence})


def _has_many_callers(case: Case, region: RegionResult) -> bool:
    return bool(case.places.called(region.name).sum() > 1)


def _grown_place(case: Case, loss: float) -> tuple[Place | None, Evidence]:
    """A region that many functions call has grown under only some of them."""
    point, reference = case.point, case.reference
    if not reference.call_tree:
        return None, {}
    ideal = point.work * reference.cores / point.cores / summed_threads(reference)
    before = dict(zip(path_names(reference.call_tree), reference.call_tree, strict=True))
    then = np.array([before[names].time_s if names in before else 0.0 for names in case.places.names])
    grown = (case.places.own_s / case.summed_threads - ideal * then) * case.places.is_useful
    culprit = next(iter(explain_excess(case.places, grown[:, None])), None)
    if culprit is None or culprit.loss.sum() < MIN_EXPLAINED * loss:
        return None, {}
    place = case.place(culprit.place, int(np.where(culprit.paths, grown, -np.inf).argmax()))
    return place, {"region_s": min(float(culprit.loss.sum()), loss)}


def _visits_ratio(case: Case, region: RegionResult) -> float | None:
    """Its calls for each unit of work, against the reference's."""
    then = next((each for each in case.reference.regions if each.name == region.name), None)
    return region.visits / (case.point.work * then.visits) if region.visits and then and then.visits else None


def _call_overhead(case: Case) -> Iterator[Cause]:
    tiny = [
        region
        for region in case.useful.values()
        if _MANY_VISITS <= (region.visits or 0) > region.time_s / _MOSTLY_OVERHEAD_S
    ]
    if tiny and case.point.runs[0].tool == "scorep":  # other tools do not record each call of a function
        worst, visits = tiny[0], tiny[0].visits or 1
        evidence = {
            "calls": round(visits / case.summed_threads),
            "per_call_s": worst.time_s / visits,
            "region_s": case.mean_s(worst),
        }
        place = Place(case.path_of(worst) or (worst.name,), worst.file, worst.line, case.longest_path(worst))
        yield Cause("call_overhead", ("global_efficiency",), sum(map(case.mean_s, tiny)), place, evidence)
