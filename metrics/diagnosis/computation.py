"""Useful time that grows with the job, or that the profiler inflated."""

from collections.abc import Callable, Iterator

from popassess.core.kind import Kind
from popassess.core.point import RegionResult
from popassess.core.quantity import Quantity
from popassess.metrics.diagnosis.case import Case, Cause
from popassess.metrics.diagnosis.ledger import Part
from popassess.metrics.growth import growth_by_region, names_same_code

_MANY_VISITS = 1_000_000
_MOSTLY_OVERHEAD_S = 3e-7  # for a visit, of which recording it takes about half

_Seconds = Callable[[RegionResult], float | None]


def in_computation(case: Case) -> Iterator[Cause]:
    yield from _call_overhead(case)
    point = case.point
    comparable = case.reference.regions if names_same_code(point, case.reference) else ()
    before = {region.name: region for region in comparable if region.kind is Kind.USEFUL}
    grown = growth_by_region(point, case.reference)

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
    if len(kept) < len(factors):
        yield _cause(case, "computation_growth", "computation_scaling", case.ledger[Part.COMPUTATION], growth)
        return
    for key, (symptom, seconds) in factors.items():
        yield _cause(case, symptom, key, case.values[Quantity.USEFUL_MEAN] * (1 - kept[key]), seconds)


def _cause(case: Case, symptom: str, key: str, loss: float, seconds: _Seconds) -> Cause:
    region, explained = case.main_contributor(loss, seconds)
    evidence = {
        key: case.point.value(key),
        "region_scaling": region.scaling if region else None,
        "visits_ratio": _visits_ratio(case, region) if region else None,
        "reference": case.reference.label,
    }
    return Cause(symptom, (key,), loss, region, {**explained, **evidence})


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
        yield Cause("call_overhead", ("global_efficiency",), sum(map(case.mean_s, tiny)), worst, evidence)
