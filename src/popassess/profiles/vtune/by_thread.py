"""The times of a run whose samples are known by thread."""

from collections import defaultdict

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.context import Shape
from popassess.core.kind import Kind
from popassess.profiles.flat import layout
from popassess.profiles.vtune.builder import ProfileBuilder
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.thread_checks import check_team
from popassess.profiles.vtune.workers import Team


def fill(builder: ProfileBuilder, team: Team, nodes: list[Node], shape: Shape) -> None:
    builder.ranks, builder.threads, builder.sampled_ranks = team.ranks, team.threads, len(team.workers)
    width = len(layout(builder.sampled_ranks, team.threads)[0])
    builder.hosts = tuple(node.host for node in team.nodes)
    _fill_values(builder, team, nodes, width)
    check_team(builder, team, nodes, shape)


def _fill_values(builder: ProfileBuilder, team: Team, nodes: list[Node], width: int) -> None:
    """Regions are the functions of the best table; each thread's seconds of each kind stay its own."""
    cells = [
        (rank * team.threads + thread, sample)
        for rank, threads in enumerate(team.workers)
        for thread, samples in enumerate(threads)
        for sample in samples
    ]
    has_functions = any(not sample.region.name.startswith("[") for _, sample in cells)
    if has_functions or not all(node.by_code and not node.is_partial for node in nodes):
        for column, sample in cells:
            builder.add(sample, column)
        builder.values = builder.tally.by_thread(width)
        return
    by_kind: dict[Kind, Floats] = defaultdict(lambda: np.zeros(width))
    for column, sample in cells:
        by_kind[sample.region.kind][column] += sample.seconds
    functions = [sample for node in nodes for sample in node.by_code]
    named = {sample.region.kind for sample in functions if sample.seconds}
    for sample in functions + [sample for _, sample in cells if sample.region.kind not in named]:
        builder.add(sample)
    builder.values, builder.regions_by_thread = builder.tally.spread(width, by_kind), False
