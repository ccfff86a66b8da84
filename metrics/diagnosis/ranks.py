"""Losses between ranks: imbalance, a slow node, serialisation and transfer."""

from collections import Counter
from collections.abc import Iterator
from math import isclose
from statistics import median

from popassess.core.kind import Kind
from popassess.core.point import RegionResult
from popassess.core.quantity import Quantity
from popassess.core.replay import Wait
from popassess.metrics.diagnosis.case import MIN_EXPLAINED, Case, Cause, Evidence
from popassess.metrics.diagnosis.ledger import Part

_BALANCE = ("mpi_load_balance", "process_load_balance", "load_balance")
_SERIALISATION = ("process_serialisation_efficiency", "serialisation_efficiency")
_TRANSFER = ("process_transfer_efficiency", "transfer_efficiency")
_COMMUNICATION = (
    "mpi_communication_efficiency",
    "process_communication_efficiency",
    "communication_efficiency",
)
_LARGE_MESSAGE_BYTES = 32 * 1024  # about what a fast network moves during one latency
_POINT_TO_POINT = ("send", "recv", "wait", "test", "probe", "start")
_MINORITY = 0.51  # the balance of code that at most half of the ranks run
_SLOW_NODE_FACTOR = 3  # a slow node's lead over the others, in their own spread and in its extra instructions


def between_ranks(case: Case) -> Iterator[Cause]:
    if case.point.ranks == 1 and not case.of(Kind.MPI):
        return
    ledger = case.ledger
    is_split = Quantity.IDEAL_RUNTIME in case.values
    waiting = max(ledger[Part.SERIALISATION if is_split else Part.COMMUNICATION], 0.0)
    imbalance = _slow_node(case) or _imbalance(case, waiting)
    yield imbalance
    waiting -= max(imbalance.loss_s - ledger[Part.IMBALANCE], 0.0)
    explained = [imbalance.loss_s]
    if phase := _phase_on_few_ranks(case, waiting, _SERIALISATION if is_split else _COMMUNICATION):
        yield phase
        waiting -= phase.loss_s
        explained.append(phase.loss_s)
    if is_split:
        yield _serialisation(case, waiting, explained)
        yield _transfer(case)
    else:
        yield _communication(case, waiting)


def _imbalance(case: Case, waiting: float) -> Cause:
    loss = case.ledger[Part.IMBALANCE]
    region, explained = case.main_contributor(loss, lambda each: each.rank_excess_s)
    excess = (region.rank_excess_s or 0.0) if region else 0.0
    # Where another phase is heavy on other ranks, the totals hide part of this imbalance as waiting.
    if loss < excess <= 2 * loss:
        loss = min(excess, loss + waiting)
        explained = {"region_s": loss}
    if (
        case.summed_threads > case.point.ranks
    ):  # the excess is the main thread's, whose barriers hold the rest
        explained = {}
    evidence = {
        "slowest_rank": _slowest_rank(case),
        "max_s": case.values.get(Quantity.OUTSIDE_MPI_MAX),
        "mean_s": case.values.get(Quantity.OUTSIDE_MPI_MEAN),
        "region_balance": region.load_balance if region and case.summed_threads == case.point.ranks else None,
    }
    return Cause("imbalance", _BALANCE, loss, region, {**explained, **evidence})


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


def _slow_node(case: Case) -> Cause | None:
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
    return Cause("slow_node", ("load_balance_between_nodes", *_BALANCE), loss, None, evidence)


def _slow_throughout(case: Case, lead: float) -> bool:
    """A slow node slows most of the code; extra work sits in a part of it."""
    regions = case.useful.values()
    slowed = [
        each for each in regions if (each.rank_excess_s or 0) > lead / _SLOW_NODE_FACTOR * case.mean_s(each)
    ]
    return sum(each.time_s for each in slowed) >= 0.75 * sum(each.time_s for each in regions)


def _serialisation(case: Case, loss: float, explained: list[float]) -> Cause:
    point, calls = case.point, case.of(Kind.MPI)
    call, callers, waited = None, [], dict[str, float | str]()
    if wait := _unexplained_wait(case, loss, explained):
        call = next((each for each in calls if each.name == wait.path[-1]), None)
        callers = list(reversed(wait.path[:-1]))
        waited = {"pattern": wait.pattern, "wait_s": wait.time_s / point.ranks}
    elif calls and not point.waits:
        call, callers = calls[0], list(case.callers(calls[0]))
    method = next(filter(None, (run.ideal_method for run in point.runs)), None)
    evidence = {
        **case.call_evidence(call),
        **waited,
        "method": method,
        "waiting_in": next(iter(callers), None),
    }
    return Cause("serialisation", _SERIALISATION, loss, _awaited_computation(case, callers, loss), evidence)


def _unexplained_wait(case: Case, loss: float, explained: list[float]) -> Wait | None:
    """The longest wait, leaving out those that are just as long as an imbalance that has its own finding."""
    ranks, waits = case.point.ranks, sorted(case.point.waits, key=lambda wait: -wait.time_s)
    for seconds in explained:
        same = [wait for wait in waits if isclose(wait.time_s / ranks, seconds, rel_tol=0.2)]
        waits = [wait for wait in waits if wait not in same[:1]]
    return waits[0] if waits and waits[0].time_s / ranks >= MIN_EXPLAINED * loss else None


def _phase_on_few_ranks(case: Case, waiting: float, metrics: tuple[str, ...]) -> Cause | None:
    """Code that other ranks than the busiest run alone, for about as long as the busiest waits.

    The totals hide its imbalance, and the table shows it as serialisation.
    """
    fitting = (
        region
        for region in case.useful.values()
        if (region.load_balance or 1) <= _MINORITY
        and (region.rank_excess_s or 0) <= 0
        and 0.7 * waiting <= case.excess_s(region) <= 1.5 * waiting
    )
    region = max(fitting, key=case.excess_s, default=None)
    if region is None or case.summed_threads > case.point.ranks:
        return None
    loss = min(waiting, case.excess_s(region))
    evidence = {"region_s": loss, "slowest_rank": region.slowest_rank, "region_balance": region.load_balance}
    return Cause("imbalance", metrics, loss, region, evidence)


def _awaited_computation(case: Case, callers: list[str], loss: float) -> RegionResult | None:
    """What the ranks wait for lies in the innermost caller that computes for long enough to delay them."""
    everything = sum(map(case.mean_s, case.useful.values()))
    for name in callers:
        regions = case.below(name)
        seconds = sum(map(case.mean_s, regions))
        if regions and seconds >= min(loss, everything / 2):
            return regions[0] if case.mean_s(regions[0]) > seconds / 2 else case.region_named(name)
    return None


def _transfer(case: Case) -> Cause:
    call, caller = _longest_transfer(case)
    size = _message_bytes(case, call)
    symptom = "transfer" if size is None else "latency" if size < _LARGE_MESSAGE_BYTES else "bandwidth"
    evidence = {**case.call_evidence(call), "message_bytes": size}
    return Cause(symptom, _TRANSFER, case.ledger[Part.TRANSFER], case.region_named(caller), evidence)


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


def _communication(case: Case, loss: float) -> Cause:
    values = case.values
    if case.point.threads > 1 and Quantity.USEFUL_MAX in values:  # threads may compute meanwhile
        loss = min(loss, values[Quantity.RUNTIME] - values[Quantity.USEFUL_MAX])
    call = next(iter(case.of(Kind.MPI)), None)
    evidence = {**case.call_evidence(call), "message_bytes": _message_bytes(case, call)}
    return Cause("communication", _COMMUNICATION, loss, call and case.region_named(call.caller), evidence)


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
