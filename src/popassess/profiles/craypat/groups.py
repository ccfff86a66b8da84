"""From a table's groups and functions to kinds of time, and to what it shows of the busiest rank."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import Region
from popassess.core.kind import Kind
from popassess.profiles.call_kinds import kind_of_file_call, kind_of_mpi_call
from popassess.profiles.craypat.tables import Row, Table
from popassess.profiles.region_names import mpi_call

_GROUPS = {
    Kind.MPI: "MPI MPI_SYNC",
    Kind.IO_DATA: "IO STDIO SYSIO FFIO AIO",
    Kind.OPENMP_MANAGEMENT: "OMP",
    Kind.ACCELERATOR_API: "CUDA HIP OACC OPENCL HSA",
    Kind.OTHER_RUNTIME: "PTHREAD SHMEM CAF UPC PGAS DMAPP ARMCI GA",
}
_KIND_OF_GROUP = {group: kind for kind, groups in _GROUPS.items() for group in groups.split()}
# A sample whose stack could not be followed up to the MPI call lands in another group.
_INSIDE_MPI = re.compile(r"MPI[DRU][A-Z]*_|GNII?_|(cxip?|ofi)_")
_DOUBT = 0.02  # of the busiest rank's time


def regions_of(group: Row) -> Iterator[tuple[Region, Row]]:
    """Its functions, and what is left of it."""
    kind = _KIND_OF_GROUP.get(group.name, Kind.USEFUL)
    for function in group.parts:
        yield _region(function.name, group.name, kind), function
    if (rest := group.mean - sum(function.mean for function in group.parts)) > 1e-6 * group.mean:
        name = f"[other {group.name}]" if group.parts else f"[{group.name}]"
        yield Region("[application]" if kind is Kind.USEFUL else name, kind), Row(name, rest)


def _region(name: str, group: str, kind: Kind) -> Region:
    if kind is Kind.MPI:
        call = mpi_call(name.removesuffix("(sync)")) or name.removesuffix("(sync)")
        kind = kind_of_mpi_call(call)
        return Region(call, Kind.MPI if kind is Kind.MPI_STARTUP else kind)
    if group != "USER" and _INSIDE_MPI.match(name):
        return Region(name, Kind.MPI)
    return Region(name, kind_of_file_call(name) if kind is Kind.IO_DATA else kind)


def completed(table: Table, others: list[Table]) -> Table:
    """With the functions of another table where it has none, and with the groups that it hides."""
    groups = []
    for group in table.total.parts:
        same = (each for other in others for each in other.total.parts if each.name == group.name)
        source = next((each for each in (group, *same) if each.parts and each.mean), group)
        scale = group.mean / source.mean if source is not group else 0
        borrowed = [Row(each.name, each.mean * scale, calls=each.calls) for each in source.parts]
        groups.append(replace(group, parts=group.parts or borrowed))
    hidden = Row("hidden", max(table.total.mean - sum(group.mean for group in groups), 0))
    return replace(table, total=replace(table.total, parts=[*groups, hidden]))


@dataclass(frozen=True)
class Spread:
    """What a table shows of single ranks."""

    table: Table
    ranks: int
    has_threads: bool  # `Imb.` may then be over threads

    def by_rank(self, row: Row) -> Floats | None:
        """A rank under the table's threshold is hidden, so those share what the mean has left."""
        if not row.ranks or not (self.table.lists_all_ranks or len(row.ranks) == self.ranks):
            return None
        rest = max(row.mean * self.ranks - sum(row.ranks.values()), 0)
        values = np.full(self.ranks, rest / max(self.ranks - len(row.ranks), 1))
        values[list(row.ranks)] = list(row.ranks.values())
        return values

    def largest(self, counts: Callable[[Kind], bool]) -> float | None:
        """The most that any rank spent in some kinds. The maxima of two rows may be on different ranks."""
        rows = list(self._rows(counts))
        if self.ranks == 1:
            return sum(row.mean for row in rows)
        known, excesses, doubt = np.zeros(self.ranks), [0.0], 0.0
        for row in rows:
            values, excess = self.by_rank(row), self._excess(row)
            known += row.mean if values is None else values
            if values is None and excess is None:
                doubt += row.mean
            elif values is None and excess is not None:
                excesses.append(excess)
        excess = 0 if np.ptp(known) else max(excesses)
        largest = float(known.max()) + excess
        return largest if doubt + sum(excesses) - excess <= _DOUBT * largest else None

    def _excess(self, row: Row) -> float | None:
        if row.ranks:  # the largest comes first in any shortened list
            return max(max(row.ranks.values()) - row.mean, 0)
        return None if self.has_threads or row.excess is None else max(row.excess, 0)

    def _rows(self, counts: Callable[[Kind], bool]) -> Iterator[Row]:
        for group in self.table.total.parts:
            regions = list(regions_of(group))
            chosen = [row for region, row in regions if counts(region.kind)]
            is_whole = bool(chosen) and len(chosen) == len(regions)
            yield from [group] if is_whole and self._excess(group) is not None else chosen
