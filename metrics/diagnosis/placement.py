"""Threads that shared cores, found from the CPUs on which they were seen and the time they waited for one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding
from popassess.core.point import Point
from popassess.core.resources import NodeResources, RankResources, Resources
from popassess.metrics.diagnosis.disturbance import DISTURBED
from popassess.metrics.diagnosis.ledger import core_hours

_LONG_WAIT = 0.1  # of the runtime


@dataclass(frozen=True)
class Crowd:
    """Threads that never left a set of CPUs smaller than their number."""

    node: NodeResources
    ranks: int
    threads: int
    cpus: int
    wait_s: float  # of a thread, on average


def with_placement(assessment: Assessment) -> Assessment:
    """A finding of each kind, at the largest point that has it. It leads lesser ones about that point."""
    known = assessment.cluster.cores_per_node if assessment.cluster else 0
    found = {
        finding.symptom: finding
        for point in assessment.points
        if (finding := _find(point, known)) and finding.share >= assessment.thresholds.finding
    }
    diagnosed = {finding.point for finding in assessment.findings}
    before = [finding for finding in found.values() if finding.point in diagnosed]
    after = [finding for finding in found.values() if finding.point not in diagnosed]
    crowded = {finding.point for finding in before}  # which says why its threads had no core
    skewed = {each.point: each for each in before if _is_uneven(each)}
    others = [
        each
        for each in assessment.findings
        if (each.point not in skewed or _holds_despite(each, skewed[each.point]))
        and (each.symptom != DISTURBED or each.point not in crowded)
    ]
    crowding_s = max((each.loss_s for each in before), default=0.0)
    larger = list(takewhile(lambda each: each.region and each.loss_s > crowding_s, others))
    return assessment.model_copy(update={"findings": (*larger, *before, *others[len(larger) :], *after)})


def _is_uneven(finding: Finding) -> bool:
    seen = finding.evidence
    return seen["sharing_ranks"] != 1 and (seen["cpus"] == 1 or seen["threads"] != seen["node_threads"])


def _holds_despite(finding: Finding, crowding: Finding) -> bool:
    """Ranks that share a core look as if they had more work than the rest, so no work is named there.

    File calls are timed, and count if they lose more than all of a thread's wait for a core.
    """
    return finding.symptom.startswith("io") and finding.loss_s > float(crowding.evidence["wait_s"])


def _find(point: Point, cores_per_node: int) -> Finding | None:
    resources, runtime = point.resources, point.runtime_s
    if not resources or not runtime:
        return None
    crowd = max(_crowds(resources), key=lambda each: each.wait_s, default=None)
    if crowd is None:
        return None
    # CPUs are numbered from 0, and no node has only one.
    seen = max(cpu for rank in resources.ranks for thread in rank.cpus for cpu in thread) + 1
    has_room = crowd.node.threads <= max(cores_per_node or max(seen, 2), crowd.node.cpus)
    crowd = crowd if has_room else _whole(crowd.node)
    allowed = [rank.allowed_cpus for rank in resources.ranks if rank.host == crowd.node.name]
    if has_room and min(allowed) >= crowd.node.threads:  # other work, not a binding, kept them together
        return None
    # `starved` is about useful time. A wait in a spinning MPI call may cost nothing, unless the rank that
    # would end it needs the same core.
    takes_turns = has_room and crowd.cpus == 1 < crowd.ranks and crowd.wait_s > _LONG_WAIT * runtime
    if "starved" not in point.doubts and not takes_turns:
        return None
    symptom = "binding" if has_room else "oversubscribed"
    loss_s = min(crowd.wait_s, runtime * (1 - crowd.cpus / crowd.threads))
    evidence: dict[str, float | str] = {
        "host": crowd.node.name,
        "threads": crowd.threads,
        "cpus": crowd.cpus,
        "sharing_ranks": crowd.ranks,
        "node_threads": crowd.node.threads,
        "node_cpus": crowd.node.cpus,
        "wait_s": crowd.wait_s,
    }
    return Finding(
        id=symptom,
        symptom=symptom,
        metric="parallel_efficiency",
        region=None,
        loss_s=loss_s,
        share=loss_s / runtime,
        core_hours=core_hours(point, loss_s),
        point=point.label,
        evidence=evidence,
    )


def _crowds(resources: Resources) -> Iterator[Crowd]:
    by_host: dict[str, list[RankResources]] = defaultdict(list)
    for rank in resources.ranks:
        by_host[rank.host].append(rank)
    for node in resources.nodes:
        if any(cpus for rank in by_host[node.name] for cpus in rank.cpus):
            yield from _confined(node, by_host[node.name])
            if 0 < node.cpus < node.threads:  # which a sample of its ranks may not show
                yield _whole(node)


def _whole(node: NodeResources) -> Crowd:
    return Crowd(node, node.ranks, node.threads, node.cpus, node.core_wait_s / node.threads)


def _confined(node: NodeResources, ranks: Sequence[RankResources]) -> Iterator[Crowd]:
    threads = [(rank, frozenset(cpus)) for rank in ranks for cpus in rank.cpus if cpus]
    of_ranks = (frozenset(cpu for cpus in rank.cpus for cpu in cpus) for rank in ranks)
    for cpus in dict.fromkeys([*(own for _, own in threads), *of_ranks]):
        inside = [rank for rank, own in threads if own <= cpus]
        if len(inside) > len(cpus):
            wait_s = sum(rank.core_wait_s / len(rank.cpus) for rank in inside) / len(inside)
            yield Crowd(node, len({rank.rank for rank in inside}), len(inside), len(cpus), wait_s)
