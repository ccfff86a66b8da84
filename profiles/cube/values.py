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
    has_wrapped: bool  # a stored whole number is negative
    largest_mean: float  # of a stored row, in size; NaN if any value is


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
        added, subtracted = set(own.tolist()), set(inner.tolist())
        rows = sorted((added ^ subtracted) - {-1})
        signs = np.array([1.0 if row in added else -1.0 for row in rows])
        total: Floats | None = None
        for which, block in self.rows.blocks(np.array(rows, dtype=np.int64)):
            if len(block) == 1 and total is not None:  # the usual case in a large job, and half the work
                (np.add if signs[which.start] > 0 else np.subtract)(total, block[0], out=total)
                continue
            part = (
                np.einsum("r,rl->l", signs[which], block) if len(block) > 1 else signs[which.start] * block[0]
            )
            total = part if total is None else np.add(total, part, out=total)
        if total is None:
            return np.zeros(len(self.columns))
        return total if self._is_every_location else total[self.columns]

    @cached_property
    def _is_every_location(self) -> bool:
        return np.array_equal(self.columns, np.arange(self.rows.locations))

    def survey(self) -> Survey:
        count = len(self.rows.positions)
        sums = np.zeros(count + 1)  # the last serves the paths without a row
        least, most = 0.0, 0.0
        with np.errstate(all="ignore"):
            for which, block in self.rows.blocks(np.arange(count)):
                whole = np.einsum("rl->r", block, dtype=np.float64)
                sums[which] = (
                    whole if self._is_every_location else block[:, self.columns].sum(axis=1, dtype=np.float64)
                )
                most = np.maximum(most, np.abs(whole).max() / self.rows.locations)
                least = min(least, block.min()) if block.dtype.kind == "i" else least
            by_path = sums[self.row_of]
            if self.included:
                by_path -= np.bincount(self.included.parent + 1, by_path, len(by_path) + 1)[1:]
        return Survey(by_path, bool(least < 0), float(most))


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
