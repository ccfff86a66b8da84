"""Exclusive values by call path, from rows that are stored inclusively or exclusively."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.profile import PathValues
from popassess.profiles.cube.rows import Blocks, Rows

_KEPT_AT_ONCE = 4  # of one path's children; the later ones would push these out
_KEPT_BYTES = 6 << 20


class Children:
    """The children of each call path."""

    def __init__(self, parent: Ints) -> None:
        self.parent = parent
        self._lists: dict[int, list[int]] = {}
        for path, above in enumerate(parent.tolist()):
            self._lists.setdefault(above, []).append(path)

    def of(self, paths: list[int]) -> list[int]:
        return [child for path in paths for child in self._lists.get(path, ())]


def inclusive_order(parent: Ints) -> Ints:
    """How inclusive metrics walk a pre-order tree: a root, then the children of each of its nodes in turn."""
    roots = parent < 0
    return np.lexsort((parent, np.cumsum(roots)))


@dataclass(frozen=True)
class Survey:
    """What one pass over a metric shows."""

    by_path: Floats  # exclusive, summed over the columns
    by_group: Floats  # exclusive, a row for each group of call paths that was asked for
    largest_mean: float  # of a stored row, in size; NaN if any value is


@dataclass(frozen=True)
class StoredValues:
    """PathValues of one stored metric, for the locations in `columns`."""

    rows: Rows
    row_of: Ints  # by call path; -1 where nothing is stored, which means zero
    included: Children | None  # whose values a path's row includes; None for an exclusive metric
    columns: Ints
    # A path's row is needed for its parent, and as a rule soon afterwards for itself.
    _kept: dict[int, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    def total(self, paths: Ints) -> Floats:
        rows, signs = self.terms(paths.tolist())
        total, room = None, _KEPT_AT_ONCE
        for which in self.rows.blocks(len(rows)):
            row, *more = rows[which]
            block = self.rows.read(rows[which]) if more or row not in self._kept else self._kept.pop(row)
            if room and signs[which] == [-1]:
                self._keep(row, block)
                room -= 1
            total = _accumulate(total, signs[which], block)
        return self.chosen(np.zeros(self.rows.locations) if total is None else total)

    def _keep(self, row: int, block: NDArray[Any]) -> None:
        self._kept[row] = block
        if len(self._kept) * block.nbytes > _KEPT_BYTES:
            del self._kept[next(iter(self._kept))]

    def terms(self, paths: list[int]) -> tuple[list[int], list[int]]:
        """The ascending rows whose sum is that of the paths, and their signs."""
        added = {self._row_list[path] for path in paths}
        subtracted = {self._row_list[path] for path in self.included.of(paths)} if self.included else set()
        # A path that is asked for together with its parent cancels out, and is never read.
        rows = sorted((added ^ subtracted) - {-1})
        return rows, [1 if row in added else -1 for row in rows]

    def at(self, columns: Ints) -> Floats:
        """Each path's values in a few neighbouring columns."""
        stored = np.vstack([self.rows.at(self.columns[columns]), np.zeros(len(columns))])[self.row_of]
        if self.included:
            children = np.flatnonzero(self.included.parent >= 0)
            np.subtract.at(stored, self.included.parent[children], stored[children])
        return stored

    def survey(self, group_of: Ints | None = None, blocks: Blocks | None = None) -> Survey:
        """`blocks` is a scan of all rows, if the caller wants to see them too."""
        count = len(self.rows.positions)
        signs = self._signs(group_of) if group_of is not None else np.empty((0, count), np.int8)
        by_group = np.zeros((len(signs), self.rows.locations))
        sums = np.zeros(count + 1)  # the last serves the paths without a row
        wholes = np.zeros(count)
        with np.errstate(all="ignore"):
            for which, block in blocks or self.rows.scan(range(count)):
                wholes[which] = whole = _row_sums(block)
                sums[:-1][which] = whole if self._is_every_location else _row_sums(self.chosen(block))
                for group in np.flatnonzero(signs[:, which].any(axis=1)).tolist():
                    _accumulate(by_group[group], signs[group, which], block)
            most = np.abs(wholes).max(initial=0) / self.rows.locations
            by_path = sums[self.row_of]
            if self.included:
                by_path -= np.bincount(self.included.parent + 1, by_path, len(by_path) + 1)[1:]
        return Survey(by_path, self.chosen(by_group), float(most))

    def _signs(self, group_of: Ints) -> NDArray[np.int8]:
        """With which sign each stored row enters each group's sum."""
        signs = np.zeros((group_of.max() + 1, len(self.rows.positions) + 1), np.int8)
        signs[group_of, self.row_of] = 1
        if self.included:
            children = np.flatnonzero(self.included.parent >= 0)
            signs[group_of[self.included.parent[children]], self.row_of[children]] -= 1
        return signs[:, :-1]

    def chosen(self, by_location: NDArray[Any]) -> NDArray[Any]:
        return by_location if self._is_every_location else by_location[..., self.columns]

    @cached_property
    def _row_list(self) -> list[int]:
        return cast(list[int], self.row_of.tolist())

    @cached_property
    def _is_every_location(self) -> bool:
        return np.array_equal(self.columns, np.arange(self.rows.locations))


def _accumulate(total: Floats | None, signs: Any, block: NDArray[Any]) -> Floats:
    """Adds the rows with their signs, in place. A first row that is added becomes the total."""
    if len(block) == 1:  # the usual case in a large job, where it saves a pass
        term, is_added = block[0], signs[0] > 0
    else:
        term, is_added = np.einsum("r,rl->l", signs, block, dtype=np.float64), True
    if total is None:
        return np.asarray(term, np.float64) if is_added else term * np.float64(-1)
    combine = np.add if is_added else np.subtract
    return np.asarray(combine(total, term, out=total))


def _row_sums(block: NDArray[Any]) -> Floats:
    return np.asarray(np.einsum("rl->r", block, dtype=np.float64))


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
