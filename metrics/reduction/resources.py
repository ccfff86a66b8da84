"""Memory, CPU time and cores by rank and by node, cut down to what a report can show."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from popassess.core.resources import NodeResources, RankResources, Resources
from popassess.metrics.reduction.ranks import representative

User = TypeVar("User", RankResources, NodeResources)


def measure_resources(ranks: Sequence[RankResources]) -> Resources | None:
    if not ranks:
        return None
    by_host: dict[str, list[RankResources]] = defaultdict(list)
    for rank in ranks:
        by_host[rank.host].append(rank)
    nodes = [_node(name, own) for name, own in by_host.items()]
    return Resources(
        cpu_s=sum(node.cpu_s for node in nodes),
        core_wait_s=sum(node.core_wait_s for node in nodes),
        peak_memory_bytes=sum(node.peak_memory_bytes for node in nodes),
        ranks=_sample(ranks),
        nodes=_sample(nodes),
    )


def _node(name: str, ranks: Sequence[RankResources]) -> NodeResources:
    return NodeResources(
        name=name,
        ranks=len(ranks),
        threads=sum(len(rank.cpus) for rank in ranks),
        cpus=len({cpu for rank in ranks for seen in rank.cpus for cpu in seen}),
        peak_memory_bytes=sum(rank.peak_memory_bytes for rank in ranks),
        cpu_s=sum(rank.cpu_s for rank in ranks),
        core_wait_s=sum(rank.core_wait_s for rank in ranks),
    )


def _sample(users: Sequence[User]) -> tuple[User, ...]:
    return tuple(users[index] for index in representative([user.peak_memory_bytes for user in users]))
