"""A run's time by kind and by thread."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.kind import Kind
from popassess.core.profile import Measure, PathCounts, Profile
from popassess.core.quantity import Quantity
from popassess.metrics.focus import KINDS, Mask, Selection, is_named
from popassess.metrics.reduction.layout import Layout

MPI_KINDS = tuple(kind for kind in Kind if kind.is_mpi)


@dataclass(frozen=True)
class Times:
    """Each array is summed on first use."""

    profile: Profile
    focus: str | None
    selection: Selection
    layout: Layout

    def total(self, measure: Measure, chosen: Mask) -> Floats:
        if not chosen.any():
            return np.zeros(len(self.profile.thread))
        return self.profile.values[measure].total(self.selection.paths[chosen])

    def sum(self, measure: Measure, paths: Ints) -> float:
        """Over the profile's given paths and all threads."""
        values = self.profile.values[measure]
        return values.sum(paths) if isinstance(values, PathCounts) else float(values.total(paths).sum())

    def main_max(self, measure: Measure, path: int) -> float:
        values = self.profile.values[measure]
        if isinstance(values, PathCounts):
            return values.main_max(path)
        return float(values.total(np.array([path]))[self.layout.main].max())

    def of(self, *kinds: Kind) -> Floats:
        held = (self.by_kind[kind] for kind in kinds if kind in self.by_kind)
        return sum(held, np.zeros(len(self.profile.thread)))

    @cached_property
    def by_kind(self) -> dict[Kind, Floats]:
        present = [KINDS[index] for index in np.flatnonzero(np.bincount(self.selection.kind))]
        times = {kind: self.total(Measure.TIME, self.selection.of(kind)) for kind in present}
        if Measure.OPENMP_MANAGEMENT in self.profile.values and Kind.USEFUL in times:
            managing = self.total(Measure.OPENMP_MANAGEMENT, self.selection.of(Kind.USEFUL))
            times[Kind.USEFUL] = times[Kind.USEFUL] - managing
            times[Kind.OPENMP_MANAGEMENT] = times.get(Kind.OPENMP_MANAGEMENT, 0.0) + managing
        return times

    @cached_property
    def useful(self) -> Floats:
        return self.of(Kind.USEFUL)

    @cached_property
    def measured(self) -> Floats:
        return self.of(*Kind)

    @cached_property
    def window(self) -> Floats:
        """By rank. A named region inside parallel code may last longest on a worker."""
        if is_named(self.focus):
            return np.maximum.reduceat(self.measured, self.layout.main)
        return self.measured[self.layout.main]

    @cached_property
    def mpi(self) -> Floats:
        """By rank, on its main thread."""
        return self.of(*MPI_KINDS)[self.layout.main]

    @cached_property
    def outside_mpi(self) -> Floats:
        return self.window - self.mpi

    @cached_property
    def serial(self) -> Floats:
        """By rank: the main thread's time outside both MPI and parallel regions."""
        chosen = ~self.selection.in_team & ~self.selection.of(*MPI_KINDS)
        return self.total(Measure.TIME, chosen)[self.layout.main]

    @cached_property
    def counters(self) -> dict[Measure, Floats]:
        """Instructions and cycles in useful code, where they were measured."""
        held = (each for each in (Measure.INSTRUCTIONS, Measure.CYCLES) if each in self.profile.values)
        return {measure: self.total(measure, self.selection.of(Kind.USEFUL)) for measure in held}

    @cached_property
    def has_parallel_regions(self) -> bool:
        return any(region.opens_team for region in self.profile.tree.regions)

    @cached_property
    def has_rank_times(self) -> bool:
        """Whether the columns are each rank's own times, rather than a tool's totals."""
        unknown = {Quantity.USEFUL_MAX, Quantity.OUTSIDE_MPI_MAX} <= self.profile.gaps.keys()
        return self.layout.complete and not (self.profile.totals_only or unknown)
