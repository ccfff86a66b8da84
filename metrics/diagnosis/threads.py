"""Losses between the threads of a rank."""

from collections.abc import Iterator

from popassess.core.kind import Kind
from popassess.core.point import RegionResult
from popassess.metrics.diagnosis.case import Case, Cause
from popassess.metrics.diagnosis.ledger import Part, has_parallel_regions, on_one_thread, serial_idle_s

_SERIAL = ("serial_region_efficiency", "openmp_parallel_efficiency", "load_balance")
_BALANCE = ("openmp_load_balance", "load_balance", "openmp_region_efficiency")
_OVERHEAD = ("openmp_communication_efficiency", "openmp_region_efficiency", "communication_efficiency")


def between_threads(case: Case) -> Iterator[Cause]:
    threads = case.point.threads
    if threads == 1:
        return
    serial, uneven = case.ledger[Part.SERIAL_REGION], case.ledger[Part.THREAD_IMBALANCE]
    idle_share = 1 - 1 / threads

    def thread_excess(region: RegionResult) -> float | None:
        if has_parallel_regions(case.point):
            return region.thread_excess_s
        return None if on_one_thread(case.point, region) else case.excess_s(region)

    region, explained = case.main_contributor(serial, lambda region: serial_idle_s(case.point, region))
    evidence = {**explained, "serial_s": serial / idle_share, "threads": threads}
    yield Cause("serial_region", _SERIAL, serial, region, evidence)
    region, explained = case.main_contributor(uneven, thread_excess)
    balance = 1 / (1 + (thread_excess(region) or 0) / case.mean_s(region)) if region else None
    yield Cause(
        "thread_imbalance",
        _BALANCE,
        uneven,
        region,
        {**explained, "threads": threads, "region_balance": balance},
    )
    yield _locks(case)
    yield _overhead(case)


def _locks(case: Case) -> Cause:
    lock = next(iter(case.of(Kind.OPENMP_LOCK)), None)
    evidence = {**case.call_evidence(lock), "threads": case.point.threads}
    return Cause("locks", _OVERHEAD, case.ledger[Part.LOCKS], lock and _guarded_by(case, lock), evidence)


def _guarded_by(case: Case, lock: RegionResult) -> RegionResult | None:
    """The code inside a critical section. A lock call has no inside, so its caller stands for it."""
    if not lock.name.startswith("!$omp"):
        return case.region_named(lock.caller)
    inside = case.below(lock.name.replace(" @", " sblock @", 1))
    return inside[0] if inside else lock


def _overhead(case: Case) -> Cause:
    loss = case.ledger[Part.OPENMP]
    call = next(iter(case.of(Kind.OPENMP_BARRIER, Kind.OPENMP_MANAGEMENT)), None)
    region = case.region_named(call.caller) if call and case.mean_s(call) > loss / 4 else None
    evidence = {**case.call_evidence(call), "threads": case.point.threads}
    return Cause("openmp_overhead", _OVERHEAD, loss, region, evidence)
