"""Exclusive values by call path, from rows that are stored inclusively or exclusively."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.profile import PathValues
from popassess.profiles.cube.rows import Rows


class Children:
    """The children of each call path."""

    def __init__(self, parent: Ints) -> None:
        self.parent = parent
        self._sorted = np.argsort(parent, kind="stable")
        self._first = np.searchsorted(parent[self._sorted], np.arange(len(parent) + 1))

    def of(self, paths: Ints) -> Ints:
        first = self._first[paths]
        counts = self._first[paths + 1] - first
        places: Ints = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        return self._sorted[places]


def inclusive_order(parent: Ints) -> Ints:
    """How inclusive metrics walk a pre-order tree: a root, then the children of each of its nodes in turn."""
    roots = parent < 0
    return np.lexsort((parent, np.cumsum(roots)))


@dataclass(frozen=True)
class Survey:
    """What one pass over a metric shows."""

    by_path: Floats  # exclusive, summed over the columns
    by_group: Floats  # exclusive, a row for each group of call paths that was asked for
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
        # A path that is asked for together with its parent cancels out, and is never read.
        added, subtracted = set(self.row_of[paths].tolist()), set(self.row_of[below].tolist())
        rows = sorted((added ^ subtracted) - {-1})
        signs = np.array([1 if row in added else -1 for row in rows])
        total = None
        for which, block in self.rows.blocks(np.array(rows, dtype=np.int64)):
            if total is None:
                total = _signed_sum(signs[which], block)
            else:
                _accumulate(total, signs[which], block)
        return self._chosen(np.zeros(self.rows.locations) if total is None else total)

    def survey(self, group_of: Ints | None = None) -> Survey:
        count = len(self.rows.positions)
        signs = self._signs(group_of) if group_of is not None else np.empty((0, count), np.int8)
        by_group = np.zeros((len(signs), self.rows.locations))
        sums = np.zeros(count + 1)  # the last serves the paths without a row
        has_wrapped, most = False, 0.0
        with np.errstate(all="ignore"):
            for which, block in self.rows.blocks(np.arange(count)):
                whole = _row_sums(block)
                sums[which] = whole if self._is_every_location else _row_sums(self._chosen(block))
                most = np.maximum(most, np.abs(whole).max() / self.rows.locations)
                has_wrapped |= block.dtype.kind == "i" and bool(block.min() < 0)
                for group in np.flatnonzero(signs[:, which].any(axis=1)):
                    _accumulate(by_group[group], signs[group, which], block)
            by_path = sums[self.row_of]
            if self.included:
                by_path -= np.bincount(self.included.parent + 1, by_path, len(by_path) + 1)[1:]
        return Survey(by_path, self._chosen(by_group), has_wrapped, float(most))

    def _signs(self, group_of: Ints) -> NDArray[np.int8]:
        """With which sign each stored row enters each group's sum."""
        signs = np.zeros((group_of.max() + 1, len(self.rows.positions) + 1), np.int8)
        signs[group_of, self.row_of] = 1
        if self.included:
            children = np.flatnonzero(self.included.parent >= 0)
            signs[group_of[self.included.parent[children]], self.row_of[children]] -= 1
        return signs[:, :-1]

    def _chosen(self, by_location: NDArray[Any]) -> NDArray[Any]:
        return by_location if self._is_every_location else by_location[..., self.columns]

    @cached_property
    def _is_every_location(self) -> bool:
        return np.array_equal(self.columns, np.arange(self.rows.locations))


def _accumulate(total: Floats, signs: NDArray[Any], block: NDArray[Any]) -> None:
    if len(block) == 1:  # the usual case in a large job, where it saves a pass
        (np.add if signs[0] > 0 else np.subtract)(total, block[0], out=total)
    else:
        total += _signed_sum(signs, block)


def _signed_sum(signs: NDArray[Any], block: NDArray[Any]) -> Floats:
    if len(block) == 1:
        return np.asarray(block[0] * np.float64(signs[0]))
    return np.asarray(np.einsum("r,rl->l", signs, block, dtype=np.float64))


def _row_sums(block: NDArray[Any]) -> Floats:
    return np.asarray(np.einsum("rl->r", block, dtype=np.float64))


@dataclass(frozen=True)
class PresummedValues:
    """PathValues that read nothing for a whole group of call paths, such as all those of one kind."""

    stored: StoredValues
    group_of: Ints
    by_group: Floats

    def total(self, paths: Ints) -> Floats:
        groups = self.group_of[paths]
        is_whole = np.bincount(groups, minlength=len(self._sizes)) == self._sizes
        total = self.stored.total(paths[~is_whole[groups]])
        for group in np.flatnonzero(is_whole):
            total += self.by_group[group]
        return total

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.group_of)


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
