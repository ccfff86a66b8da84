"""Tables of memory, CPU time and cores."""

import itertools
from collections.abc import Iterable

from popassess.core.assessment import Assessment
from popassess.core.point import Point
from popassess.core.ranges import consecutive
from popassess.core.resources import RankResources
from popassess.reports.sizes import Sizes
from popassess.reports.tables import table as column
from popassess.reports.tables.table import Column, Table

_SHOWN = 6
_MAX_THREADS = 4  # whose CPUs are listed one by one


def by_size(assessment: Assessment, sizes: Sizes) -> Table:
    measured = [(point, point.resources) for point in assessment.points if point.resources]
    return Table(
        measured if len(measured) > 1 else [],
        [
            Column(
                sizes.axis,
                lambda row: sizes.short(row[0]),
                in_csv=[Column("Point", lambda row: row[0].label)],
            ),
            column.data_size("Largest rank", lambda row: row[1].largest_rank.peak_memory_bytes),
            column.data_size("Fullest node", lambda row: row[1].fullest_node.peak_memory_bytes),
            column.data_size("All ranks", lambda row: row[1].peak_memory_bytes),
            column.seconds("CPU time", lambda row: row[1].cpu_s),
            column.seconds("Waiting for a core", lambda row: row[1].core_wait_s),
        ],
        doubts=lambda row: row[0].doubts,
    )


def by_rank(point: Point) -> Table:
    ranks = point.resources.ranks if point.resources and point.cores > 1 else ()
    return Table(
        sorted(ranks, key=lambda rank: -rank.peak_memory_bytes) if len(ranks) > _SHOWN else ranks,
        [
            column.count("Rank", lambda rank: rank.rank),
            column.name("Node", lambda rank: rank.host),
            column.data_size("Peak memory", lambda rank: rank.peak_memory_bytes),
            column.seconds("CPU time", lambda rank: rank.cpu_s),
            column.seconds("Waiting for a core", lambda rank: rank.core_wait_s),
            Column("Ran on CPUs", _cpus),
        ],
        shown=_SHOWN,
        doubts=lambda _: point.doubts,
    )


def _cpus(rank: RankResources) -> str:
    if len(rank.cpus) > _MAX_THREADS:
        return f"{_ranges(itertools.chain(*rank.cpus))} ({len(rank.cpus)} threads)"
    return " | ".join(_ranges(seen) or "?" for seen in rank.cpus)


def _ranges(cpus: Iterable[int]) -> str:
    """As `taskset` writes them: 0-3,8."""
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in consecutive(cpus))
