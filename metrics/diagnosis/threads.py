"""Losses between the threads of a rank."""

from collections.abc import Iterator

from popassess.core.kind import Kind
from popassess.core.point import RegionResult
from popassess.metrics.attribution.totals import explain_excess
from popassess.metrics.diagnosis.case import Case, Cause, Place
from popassess.metrics.diagnosis.ledger import Part, has_parallel_regions, on_one_thread, serial_idle_s

SERIAL = ("serial_region_efficiency", "openmp_parallel_efficiency", "load_balance")
THREAD_BALANCE = ("openmp_load_balance", "load_balance", "openmp_region_efficiency")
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

    region, explained = case.guess(serial, lambda region: serial_idle_s(case.point, region))
    evidence = {**explained, "serial_s": serial / idle_share, "threads": threads}
    yield Cause("serial_region", SERIAL, serial, region, evidence)
    region, explained = case.guess(uneven, thread_excess)
    yield Cause("thread_imbalance", THREAD_BALANCE, uneven, region, {**explained, "threads": threads})
    yield _locks(case)
    yield _overhead(case)


def _locks(case: Case) -> Cause:
    locks = case.of(Kind.OPENMP_LOCK)
    lock = next((each for each in locks if case.path_of(each)), next(iter(locks), None))
    evidence = {**case.call_evidence(lock), "threads": case.point.threads}
    region = _guarded_by(case, lock) if lock else None
    return Cause("locks", _OVERHEAD, case.ledger[Part.LOCKS], region, evidence, (), case.path_of(lock))


def _guarded_by(case: Case, lock: RegionResult) -> Place | None:
    """The code inside a critical section. A lock call has no inside, so its caller stands for it."""
    places, row = case.places, case.longest_path(lock)
    if row is None or not places.useful_s[row]:
        return case.caller_of(lock)
    inside = explain_excess(places, (places.own_s * places.is_useful * places.below[row])[:, None])
    if not inside or inside[0].loss.sum() < places.useful_s[row] / 2:
        return case.caller_of(lock)
    return case.place(inside[0].place, int((places.own_s * places.is_useful * inside[0].paths).argmax()))


def _overhead(case: Case) -> Cause:
    loss = case.ledger[Part.OPENMP]
    call = next(iter(case.of(Kind.OPENMP_BARRIER, Kind.OPENMP_MANAGEMENT)), None)
    row = case.longest_path(call) if call else None
    is_main = row is not None and case.places.own_s[row] / case.summed_threads > loss / 2
    evidence = {**case.call_evidence(call), "threads": case.point.threads}
    region = case.caller_of(call) if is_main else None
    return Cause("openmp_overhead", _OVERHEAD, loss, region, evidence, (), case.path_of(call))
