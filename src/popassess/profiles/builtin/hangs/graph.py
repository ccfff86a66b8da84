"""The wait-for graph: which ranks can never go on, and whom the others wait for in the end."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from popassess.profiles.builtin.hangs.needs import Need

# A rank goes on once any of its needs is met, so one without needs never does. One that is not listed runs.
Graph = Mapping[int, Sequence[Need]]


def stuck_ranks(graph: Graph) -> set[int]:
    """Those that remain when every rank that could go on is taken to do all that others need of it."""
    waiting: dict[Need, list[int]] = defaultdict(list)
    for rank, needs in graph.items():
        for need in needs:
            waiting[need].append(rank)
    lacking: dict[Need, int] = {}
    needed_by: dict[int, list[Need]] = defaultdict(list)
    for need in waiting:
        held = [rank for rank in need.ranks if rank in graph]
        lacking[need] = len(held) if need.needs_all else int(len(held) == len(need.ranks))
        for rank in held:
            needed_by[rank].append(need)
    stuck, met = set(graph), [need for need, count in lacking.items() if not count]
    while met:
        for rank in stuck.intersection(waiting[met.pop()]):
            stuck.remove(rank)
            for need in needed_by[rank]:
                lacking[need] -= 1
                if lacking[need] == 0:
                    met.append(need)
    return stuck


def chain_to_cause(graph: Graph, stuck: Collection[int], start: int) -> list[int]:
    """A cycle among the stuck ranks, with its first rank again at its end, or else the last two ranks of a
    chain that ends at one which needs nobody."""
    path = {start: 0}
    rank = start
    while True:
        needed = {peer for need in graph[rank] for peer in need.ranks if peer in stuck}
        if not needed:
            return list(path)[-2:]
        # A wildcard's peers include the rank itself.
        rank = min(needed - {rank} or needed, key=lambda peer: (peer not in path, peer))
        if rank in path:
            return [*list(path)[path[rank] :], rank]
        path[rank] = len(path)


def reached_from(graph: Graph, starts: Iterable[int]) -> set[int]:
    """With the ranks that they wait for, directly or through others."""
    reached, followed = set(starts), set()
    pending = list(reached)
    while pending:
        for need in graph.get(pending.pop(), ()):
            if need not in followed:
                followed.add(need)
                pending += need.ranks - reached
                reached |= need.ranks
    return reached
