"""Profiles from tools that give rows or totals, not a matrix of call paths by threads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree, Region
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure, PathValues, Profile
from popassess.core.record import Notice
from popassess.profiles.sparse import SparseValues

MAX_THREADS = 10_000_000


def layout(ranks: int, threads: int) -> tuple[Ints, Ints]:
    """The rank and the thread of each column."""
    if ranks * threads > MAX_THREADS:
        raise ProfileError(
            f"{ranks} ranks of {threads} threads are past the limit of {MAX_THREADS:,} threads.",
            "Check the counts in the file, and --ranks and --threads.",
        )
    return np.divmod(np.arange(ranks * threads, dtype=np.int64), threads)


def described(profile: Profile, facts: Mapping[str, str], warnings: Mapping[str, str]) -> Profile:
    """With its provenance, and with warnings by their codes."""
    notices = (Notice(code=code, message=f"{profile.source}: {text}") for code, text in warnings.items())
    provenance = {key: value.strip() for key, value in facts.items() if value.strip()}
    return replace(profile, provenance=provenance, notices=(*profile.notices, *notices))


@dataclass(frozen=True)
class _SpreadValues:
    """Each path's total, shared between the threads by the `pattern` of its kind."""

    totals: Floats
    kind: Ints
    pattern: Floats

    def total(self, paths: Ints) -> Floats:
        return np.bincount(self.kind[paths], self.totals[paths], len(self.pattern)) @ self.pattern


class Tally:
    """Adds up values by call path and thread. Regions of one name and kind are one region."""

    def __init__(self) -> None:
        self._region_of: dict[tuple[str, Kind], int] = {}
        self._regions: list[Region] = []
        self._path_of: dict[tuple[int, int], int] = {}
        self._cells: dict[Measure, list[tuple[int, int, float]]] = {Measure.TIME: []}

    def path(self, region: Region, parent: int = -1) -> int:
        index = self._region_of.setdefault((region.name, region.kind), len(self._regions))
        if index == len(self._regions):
            self._regions.append(region)
        return self._path_of.setdefault((index, parent), len(self._path_of))

    def add(self, path: int, value: float, column: int = 0, measure: Measure = Measure.TIME) -> None:
        self._cells.setdefault(measure, []).append((path, column, value))

    def tree(self) -> CallTree:
        region, parent = np.array(list(self._path_of), dtype=np.int64).reshape(-1, 2).T
        return CallTree(tuple(self._regions), region, parent)

    def by_thread(self, width: int) -> dict[Measure, PathValues]:
        paths = len(self._path_of)
        return {measure: SparseValues.of(*self._entries(measure), paths, width) for measure in self._cells}

    def spread(self, width: int, by_kind: Mapping[Kind, Floats] | None = None) -> dict[Measure, PathValues]:
        """The totals shared evenly, or scaled to each thread's own seconds of each kind."""
        kind_of_path = [self._regions[region].kind for region, _ in self._path_of]
        kinds = list(dict.fromkeys(kind_of_path))
        kind = np.array([kinds.index(each) for each in kind_of_path], dtype=np.int64)
        totals = {measure: self._totals(measure) for measure in self._cells}
        pattern = np.full((len(kinds), width), 1 / width)
        if by_kind is not None:
            for row, seconds in enumerate(np.bincount(kind, totals[Measure.TIME], len(kinds))):
                pattern[row] = by_kind.get(kinds[row], 0.0) / seconds if seconds else 0.0
        return {measure: _SpreadValues(total, kind, pattern) for measure, total in totals.items()}

    def _totals(self, measure: Measure) -> Floats:
        path, _, value = self._entries(measure)
        return np.bincount(path, value, len(self._path_of)).astype(np.float64)

    def _entries(self, measure: Measure) -> tuple[Ints, Ints, Floats]:
        cells = np.array(self._cells[measure], dtype=np.float64).reshape(-1, 3)
        path, column, value = cells.T
        return path.astype(np.int64), column.astype(np.int64), value
