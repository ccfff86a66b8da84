"""Losses between ranks: a slow node, transfer, and waiting for which no code can be named."""

from collections import Counter
from collections.abc import Iterator
from math import log2
from statistics import median

from popassess.core.kind import Kind
from popassess.core.point import RegionResult
from popassess.core.quantity import Quantity
from popassess.metrics.diagnosis.case import Case, Cause, Evidence
from popassess.metrics.diagnosis.ledger import Part

BALANCE = ("mpi_load_balance", "process_load_balance", "load_balance")
SERIALISATION = ("process_serialisation_efficiency", "serialisation_efficiency")
_TRANSFER = ("process_transfer_efficiency", "transfer_efficiency")
COMMUNICATION = (
    "mpi_communication_efficiency",
    "process_communication_efficiency",
    "communication_efficiency",
)
_LARGE_MESSAGE_BYTES = 32 * 1024  # about what a fast network moves during one latency
_POINT_TO_POINT = ("send", "recv", "wait", "test", "probe", "start")
# About the slowest that a network moves a message. A call that takes longer has waited for another rank.
_LATENCY_S, _BYTES_PER_S = 100e-6, 1e8
_SLOWEST_OVER_USUAL = 5
_LONGEST_WAKING_S = 0.05  # a few of the scheduler's time slices
_SLOW_NODE_FACTOR = 3  # a slow node's lead over the others, in their own spread and in its extra instructions


def between_ranks(case: Case) -> Iterator[Cause]:
    if case.point.ranks == 1 and not case.of(Kind.MPI):
        return
    yield _imbalance(case)
    if Quantity.IDEAL_RUNTIME in case.values:
        yield _serialisation(case)
        yield _transfer(case)
    else:
        yield _communication(case)


def _imbalance(case: Case) -> Cause:
    loss = case.ledger[Part.IMBALANCE]
    region, explained = case.guess(loss, lambda each: each.rank_excess_s)
    evidence = {
        "slowest_rank": _slowest_rank(case),
        "max_s": case.values.get(Quantity.OUTSIDE_MPI_MAX),
        "mean_s": case.values.get(Quantity.OUTSIDE_MPI_MEAN),
    }
    return Cause("imbalance", BALANCE, loss, region, {**explained, **evidence})


def _slowest_rank(case: Case) -> int | None:
    """Of the ranks that are least in MPI, some may only have ended early; the slowest also computes most."""
    bands, values = case.point.rank_bands, case.values
    if len(bands) != case.point.ranks or Quantity.OUTSIDE_MPI_MAX not in values:
        return None
    most_mpi = values[Quantity.RUNTIME] - 0.999 * values[Quantity.OUTSIDE_MPI_MAX]
    slowest = max(
        (band for band in bands if band.mpi_s <= most_mpi), key=lambda band: band.mean_s, default=None
    )
    return slowest.first_rank if slowest else None


def slow_node(case: Case) -> Cause | None:
    """One node explains the imbalance, and neither its instructions nor the other nodes blame the work."""
    hosts, loss = sorted(case.point.hosts, key=lambda host: host.useful_mean_s), case.ledger[Part.IMBALANCE]
    if len(hosts) < 2:
        return None
    *others, slow = hosts
    usual = median(host.useful_mean_s for host in others)
    lead = slow.useful_mean_s - usual
    if usual <= 0 or lead < loss / 2 or _SLOW_NODE_FACTOR * (others[-1].useful_mean_s - usual) >= lead:
        return None
    counted = [host.instructions_mean for host in others if host.instructions_mean]
    ratio = slow.instructions_mean / median(counted) if slow.instructions_mean and counted else None
    if ratio is not None and _SLOW_NODE_FACTOR * (ratio - 1) > lead / usual:
        return None
    if ratio is None and (len(others) < 2 or slow.ranks < 2 or not _slow_throughout(case, lead / usual)):
        return None
    evidence: Evidence = {
        "host": slow.name,
        "host_s": slow.useful_mean_s,
        "others_s": usual,
        "instructions_ratio": ratio,
    }
    return Cause("slow_node", ("load_balance_between_nodes", *BALANCE), loss, None, evidence)


def _slow_throughout(case: Case, lead: float) -> bool:
    """A slow node slows most of the code; extra work sits in a part of it."""
    regions = case.useful.values()
    slowed = [
        each for each in regions if (each.rank_excess_s or 0) > lead / _SLOW_NODE_FACTOR * case.mean_s(each)
    ]
    return sum(each.time_s for each in slowed) >= 0.75 * sum(each.time_s for each in regions)


def _serialisation(case: Case) -> Cause:
    wait = max(case.point.waits, key=lambda each: each.time_s, default=None)
    evidence = {
        "pattern": wait.pattern if wait else None,
        "method": next(filter(None, (run.ideal_method for run in case.point.runs)), None),
    }
    waits_in = wait.path if wait else case.path_of(next(iter(case.of(Kind.MPI)), None))
    return Cause(
        "serialisation", SERIALISATION, case.ledger[Part.SERIALISATION], None, evidence, (), waits_in
    )


def _transfer(case: Case) -> Cause:
    call, caller = _longest_transfer(case)
    size = _message_bytes(case, call)
    symptom = "transfer" if size is None else "latency" if size < _LARGE_MESSAGE_BYTES else "bandwidth"
    evidence = {**case.call_evidence(call), "message_bytes": size}
    loss, path = case.ledger[Part.TRANSFER], case.path_of(call, caller)
    if call and call.visits and slow_transfer_s(case):
        stall = {"stall_s": loss * case.point.ranks / call.visits}
        return Cause(symptom, _TRANSFER, loss, None, {**evidence, **stall}, (), path)
    return Cause(symptom, _TRANSFER, loss, case.caller_of(call, caller), evidence, (), path)


def slow_transfer_s(case: Case) -> float:
    """The transfer loss, if it may be the time that waiting ranks take to wake up or to get a core back.

    It is then more than the number and the size of the messages can account for.
    """
    point, loss, calls = case.point, case.ledger[Part.TRANSFER], case.of(Kind.MPI)
    waited = sum(delay.time_s for delay in point.delays if delay.among == "ranks")
    if max(waited, case.core_wait_s) <= loss / 4 or any(call.visits is None for call in calls):
        return 0.0
    call, _ = _longest_transfer(case)
    if call is None or loss * point.ranks > _LONGEST_WAKING_S * (call.visits or 0):
        return 0.0
    # Calls that only post or poll take no latency, and never more than their own time.
    moving_s = sum(min(call.time_s, _moving_s(case, call)) for call in calls)
    return loss if loss * case.point.ranks > 2 * moving_s else 0.0


def _moving_s(case: Case, call: RegionResult) -> float:
    """The longest that a network would take for its messages."""
    latency = _LATENCY_S * (1 if _is_point_to_point(call) else max(log2(case.point.ranks), 1))
    messages = call.visits or 0
    if "all" in call.name.lower() and _is_point_to_point(call):  # it waits for many
        messages = max(messages, sum(each.visits or 0 for each in case.of(Kind.MPI) if each.bytes_sent))
    copies = case.point.ranks if "all" in call.name.lower() and not _is_point_to_point(call) else 1
    return messages * (latency + copies * (_message_bytes(case, call) or 0) / _BYTES_PER_S)


def _longest_transfer(case: Case) -> tuple[RegionResult | None, str]:
    """The call and its caller, which need not be the one in which that call waits longest."""
    calls = {call.name: call for call in case.of(Kind.MPI)}
    sites = Counter(run.longest_transfer for run in case.point.runs if run.longest_transfer)
    for site, _ in sites.most_common():
        if site.call in calls:
            return calls[site.call], site.caller
    waited: Counter[str] = Counter()
    for wait in case.point.waits:
        waited.update({wait.path[-1]: wait.time_s})
    call = max(calls.values(), key=lambda each: each.time_s - waited[each.name], default=None)
    return call, call.caller if call else ""


def _communication(case: Case) -> Cause:
    values, loss = case.values, case.ledger[Part.COMMUNICATION]
    if case.point.threads > 1 and Quantity.USEFUL_MAX in values:  # threads may compute meanwhile
        loss = min(loss, values[Quantity.RUNTIME] - values[Quantity.USEFUL_MAX])
    call = next(iter(case.of(Kind.MPI)), None)
    size = _message_bytes(case, call)
    evidence = {**case.call_evidence(call), "message_bytes": size}
    is_transfer = call is not None and (
        call.time_s <= _moving_s(case, call) / _SLOWEST_OVER_USUAL or case.point.ranks == 1
    )
    region = case.caller_of(call) if is_transfer else None
    return Cause("communication", COMMUNICATION, loss, region, evidence, (), case.path_of(call))


def _message_bytes(case: Case, call: RegionResult | None) -> float | None:
    """The mean size of the messages that a call moves or waits for."""
    if call is None or call.bytes_sent is None:
        return None
    if _is_point_to_point(call):
        sends = [each for each in case.of(Kind.MPI) if _is_point_to_point(each) and each.bytes_sent]
        visits = sum(each.visits or 0 for each in sends)
        return sum(each.bytes_sent or 0 for each in sends) / visits if visits else None
    if not call.visits or not (call.bytes_sent or "barrier" in call.name.lower()):
        return None
    # Score-P counts a collective's message once for each rank that receives it.
    copies = case.point.ranks if case.point.runs[0].tool == "scorep" else 1
    return call.bytes_sent / call.visits / copies


def _is_point_to_point(call: RegionResult) -> bool:
    return any(word in call.name.lower() for word in _POINT_TO_POINT)
