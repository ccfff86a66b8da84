"""Waiting that the machine causes, by keeping ranks and threads off their cores."""

from collections.abc import Sequence
from math import inf

from popassess.core.diagnosis import Finding
from popassess.metrics.diagnosis.case import Case, Cause
from popassess.metrics.diagnosis.ledger import Ledger, Part
from popassess.metrics.diagnosis.ranks import slow_transfer_s

DISTURBED = "disturbed"
_UNEXPLAINED = (Part.OPENMP, Part.THREAD_IMBALANCE, Part.SERIALISATION, Part.IMBALANCE)
_BEYOND_NOISE = 0.2  # of a place's own time


def code_first(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """What the machine causes, or may cause, comes after all that the code's owner can change."""
    return tuple(sorted(findings, key=lambda each: each.symptom == DISTURBED or "stall_s" in each.evidence))


def noise_s(case: Case) -> float:
    """How far the machine may have moved any loss."""
    waiting = sum(case.ledger[part] for part in (Part.TRANSFER, Part.COMMUNICATION, *_UNEXPLAINED))
    for delay in case.point.delays:
        if (
            delay.among != "serial"
            and delay.io_share < 0.5
            and delay.time_s >= _BEYOND_NOISE * delay.mean_s > 0
        ):
            waiting -= delay.time_s
    # A rank that has no core while it spins in MPI harms nobody.
    return max(min(case.core_wait_s, waiting), slow_transfer_s(case))


def disturbance(case: Case, rest: Ledger) -> Cause:
    """Takes out of `rest` the waiting that has no cause in the code, up to the time spent without a core."""
    wait_s = case.core_wait_s
    if "starved" in case.point.doubts:  # one thread without a core holds up many
        loss = sum(rest.take(inf, Part.TRANSFER, Part.COMMUNICATION, *_UNEXPLAINED).values())
        return Cause(DISTURBED, ("parallel_efficiency",), loss, None, {"core_wait_s": wait_s or None})
    loss = sum(rest.take(min(wait_s, slow_transfer_s(case)), Part.TRANSFER).values())
    loss += sum(rest.take(wait_s - loss, *_UNEXPLAINED).values())
    return Cause(DISTURBED, ("parallel_efficiency",), loss, None, {"core_wait_s": wait_s})
