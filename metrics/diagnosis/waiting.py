"""One cause for each place that ranks or threads wait for.

Each takes its loss out of the ledger, so that no second is gained twice. What is left has no known place.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

from popassess.core.diagnosis import Delay
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.metrics.attribution.places import is_construct
from popassess.metrics.diagnosis.case import Case, Cause
from popassess.metrics.diagnosis.disturbance import disturbance, noise_s
from popassess.metrics.diagnosis.file_io import in_files, is_file_io
from popassess.metrics.diagnosis.ledger import Ledger, Part
from popassess.metrics.diagnosis.ranks import BALANCE, COMMUNICATION, SERIALISATION, slow_node
from popassess.metrics.diagnosis.threads import SERIAL, THREAD_BALANCE

_CHARGED_ELSEWHERE = (Kind.ACCELERATOR_API, Kind.OTHER_RUNTIME, Kind.MEASUREMENT)
_AMONG_RANKS = (Part.IMBALANCE, Part.SERIALISATION, Part.COMMUNICATION)
_AMONG_THREADS = (Part.THREAD_IMBALANCE, Part.OPENMP)
_SAMPLE_S = 0.004
_LONGEST_FORK_S = 0.01  # a time slice or two
_MAIN = 0.6  # of all waiting of its kind, which is measured exactly, for a delay to be no sampling error
# Even work takes a little longer now here, now there. These are shares of a place's own time.
_JITTER_OF_TOTALS, _JITTER_OF_STEPS = 0.05, 0.15
_CRUMBS = 0.25  # of what has been explained; a smaller rest is the error of those causes' sizes


def charge_waiting(case: Case) -> tuple[list[Cause], Ledger]:
    """The causes, and the part of the ledger that they leave."""
    rest, tree = Ledger(case.ledger), case.point.call_tree
    forking = [delay for delay in case.point.delays if _is_slow_forking(case, delay)]
    rest.move(sum(delay.time_s for delay in forking), Part.SERIAL_REGION, Part.OPENMP)
    delays = [
        delay
        for delay in case.point.delays
        if delay.hottest is not None
        and delay not in forking
        and tree[delay.hottest].kind not in _CHARGED_ELSEWHERE
        and case.place(delay.place)
        and _stands_out(case, delay)
    ]
    causes = list(in_files(case, [delay for delay in delays if is_file_io(case, delay)], rest))
    delays = [delay for delay in delays if not is_file_io(case, delay)]
    if node := slow_node(replace(case, ledger=rest)):
        rest.take(node.loss_s, Part.IMBALANCE)
        causes.append(node)
        delays = [each for each in delays if each.among != "ranks" or not each.is_steady]
    causes += _merged(case, delays, rest)
    unplaced = Ledger(rest)
    causes.append(disturbance(case, rest))
    for parts in (_AMONG_RANKS, _AMONG_THREADS, (Part.SERIAL_REGION,), (Part.IO,)):
        explained = sum(case.ledger[part] - unplaced[part] for part in parts)
        for part in parts:
            rest[part] *= rest[part] > _CRUMBS * explained
    return causes, rest


def _stands_out(case: Case, delay: Delay) -> bool:
    point, noise = case.point, noise_s(case)
    is_minor = delay.time_s < point.delays[0].time_s / 2
    if is_minor and delay.time_s < noise:
        return False
    if delay.among == "serial":
        return not (is_minor and _may_be_forking(case, delay))
    longest = max(each.time_s for each in point.delays if each.among == delay.among)
    waiting = sum(case.ledger[part] for part in (_AMONG_RANKS if delay.among == "ranks" else _AMONG_THREADS))
    is_sampled = any(run.estimated or run.tool == "builtin" for run in point.runs)
    if is_sampled and delay.time_s < min(2 * sqrt(delay.mean_s * _SAMPLE_S), _MAIN * waiting):
        return False
    # What takes all the code longer alike may as well be a slow core.
    is_everywhere = (
        delay.mean_s > 0.85 * case.values.get(Quantity.USEFUL_MEAN, 0) and delay.place != delay.hottest
    )
    jitter = _JITTER_OF_TOTALS if delay.is_steady else _JITTER_OF_STEPS
    jitter *= 2 if delay.time_s < longest or is_everywhere else 1
    return delay.time_s >= (jitter + min(noise / case.values[Quantity.RUNTIME], 1) / 2) * delay.mean_s


def _teams_of(case: Case, delay: Delay) -> list[int]:
    """Score-P books the time that these take to start and to end to the function around them."""
    tree = case.point.call_tree
    return [row for row, each in enumerate(tree) if each.parent == delay.hottest and is_construct(each.name)]


def _may_be_forking(case: Case, delay: Delay) -> bool:
    return bool(delay.max_s < case.places.useful_s[_teams_of(case, delay)].sum() / case.point.cores)


def _is_slow_forking(case: Case, delay: Delay) -> bool:
    """Threads that are slow to wake for a team lose as much inside their teams."""
    if delay.among != "serial" or case.point.runs[0].tool != "scorep":
        return False
    names = {case.point.call_tree[row].name for row in _teams_of(case, delay)}
    forks = sum(each.visits or 0 for each in case.point.regions if each.name in names) / case.point.cores
    return delay.time_s < case.ledger[Part.OPENMP] and delay.max_s < forks * _LONGEST_FORK_S


def _merged(case: Case, delays: list[Delay], rest: Ledger) -> Iterator[Cause]:
    """Code that few ranks run keeps the other ranks waiting, and their own threads too."""
    by_name: dict[tuple[str, str], list[Delay]] = defaultdict(list)
    names = {delay: case.point.call_tree[delay.place or 0].name for delay in delays}
    on_few = {names[delay] for delay in delays if case.is_on_few_ranks(delay)}
    for delay, name in names.items():
        by_name[name, "ranks" if delay.among == "serial" and name in on_few else delay.among].append(delay)
    for (_, among), same in by_name.items():
        first = next(each for each in same if each.among == among)
        taken = Ledger()
        for delay in same:
            for part, seconds in rest.take(delay.time_s, *_sources(delay)).items():
                taken[part] += seconds
        yield _cause(case, first, taken)


def _sources(delay: Delay) -> tuple[Part, ...]:
    if delay.among == "ranks":
        return _AMONG_RANKS if delay.is_steady else _AMONG_RANKS[::-1]
    return _AMONG_THREADS if delay.among == "threads" else (Part.SERIAL_REGION, Part.THREAD_IMBALANCE)


def _cause(case: Case, delay: Delay, taken: Ledger) -> Cause:
    loss, threads = sum(taken.values()), case.point.threads
    evidence: dict[str, float | str | None]
    metrics: tuple[str, ...]
    if delay.among == "serial":
        symptom, metrics, evidence = "serial_region", SERIAL, {"serial_s": delay.max_s, "threads": threads}
    elif delay.among == "threads":
        symptom, metrics = "thread_imbalance", THREAD_BALANCE
        evidence = {"threads": threads, "region_balance": delay.mean_s / delay.max_s}
    else:
        symptom = "imbalance" if delay.is_steady else "serialisation"
        part = max(_sources(delay), key=lambda each: taken[each])
        metrics = {Part.IMBALANCE: BALANCE, Part.SERIALISATION: SERIALISATION}.get(part, COMMUNICATION)
        evidence = {
            "region_max_s": delay.max_s,
            "region_mean_s": delay.mean_s,
            "region_balance": delay.mean_s / delay.max_s if delay.is_steady else None,
            "slowest_rank": delay.slowest_rank,
            "ranks_at_fault": delay.ranks_at_fault or None,
            "ranks_running": delay.ranks_at_fault if case.is_on_few_ranks(delay) else None,
            "pattern": None if delay.is_steady else delay.pattern,
            "order": None if delay.is_steady else delay.order,
        }
    if delay.own_share < 0.9:
        evidence["region_s"] = delay.own_share * loss
    place = case.place(delay.place, delay.hottest)
    return Cause(symptom, metrics, loss, place, evidence, delay.ranks, delay.waits_in)
