"""Exclusive values by call path, from rows that are stored inclusively or exclusively."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.profile import Floats, Ints, PathValues
from .rows import Rows


class Children:
    """The children of each call path."""

    def __init__(self, parent: Ints) -> None:
        self.parent = parent
        self._sorted = np.argsort(parent, kind="stable")
        self._first = np.searchsorted(parent[self._sorted], np.arange(len(parent) + 1))

    def of(self, paths: Ints) -> Ints:
        first = self._first[paths]
        counts = self._first[paths + 1] - first
        return self._sorted[np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]


def inclusive_order(parent: Ints) -> Ints:
    """How inclusive metrics walk a pre-order tree: a root, then the children of each of its nodes in turn."""
    roots = parent < 0
    return np.lexsort((parent, np.cumsum(roots)))


@dataclass(frozen=True)
class Survey:
    """What one pass over a metric shows."""

    by_path: Floats  # exclusive, summed over the columns
    least: float  # of the stored values; NaN if any is
    most: float


@dataclass(frozen=True)
class StoredValues:
    """PathValues of one stored metric, for the locations in `columns`."""

    rows: Rows
    row_of: Ints  # by call path; -1 where nothing is stored, which means zero
    included: Children | None  # whose values a path's row includes; None for an exclusive metric
    columns: Ints

    def total(self, paths: Ints) -> Floats:
        below = self.included.of(paths) if self.included else paths[:0]
        own, inner = self.row_of[paths], self.row_of[below]
        # A path that is asked for together with its parent cancels out, and is never read.
        rows = np.setxor1d(own[own >= 0], inner[inner >= 0], assume_unique=True)
        signs = np.where(np.isin(rows, own, assume_unique=True), 1.0, -1.0)
        total = np.zeros(self.rows.locations)
        for which, block in self.rows.blocks(rows):
            if len(block) > 1:
                total += np.einsum("r,rl->l", signs[which], block)
            else:
                (np.add if signs[which.start] > 0 else np.subtract)(total, block[0], out=total)
        return total if self._is_every_location else total[self.columns]

    @cached_property
    def _is_every_location(self) -> bool:
        return np.array_equal(self.columns, np.arange(self.rows.locations))

    def survey(self) -> Survey:
        count = len(self.rows.positions)
        sums = np.zeros(count + 1)  # the last serves the paths without a row
        extremes = [0.0]
        with np.errstate(all="ignore"):
            for which, block in self.rows.blocks(np.arange(count)):
                chosen = block if self._is_every_location else block[:, self.columns]
                sums[which] = chosen.sum(axis=1, dtype=np.float64)
                extremes += [block.min(), block.max()]
            by_path = sums[self.row_of]
            if self.included:
                by_path -= np.bincount(self.included.parent + 1, by_path, len(by_path) + 1)[1:]
        return Survey(by_path, float(np.min(extremes)), float(np.max(extremes)))


@dataclass(frozen=True)
class CombinedValues:
    added: tuple[PathValues, ...]
    subtracted: tuple[PathValues, ...] = ()

    def total(self, paths: Ints) -> Floats:
        total = self.added[0].total(paths)
        for part in self.added[1:]:
            total = total + part.total(paths)
        for part in self.subtracted:
            total = total - part.total(paths)
        return total
