"""A metric of whole numbers, such as visits, of which an assessment needs little but sums."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from popassess.core.arrays import Floats, Ints, as_slice
from popassess.core.profile import PathCounts
from popassess.profiles.cube.values import StoredValues

_EXACT = 2**53  # floats hold every whole number below this
_WRAPPED = 2**63


class _Row(NamedTuple):
    sum: int
    main_max: int
    is_exact: bool  # its values fit floats, and their sum has not overflowed
    has_wrapped: bool


@dataclass(frozen=True)
class WholeCounts(PathCounts):
    """Each row is read once and summed as integers, which takes a third of the time that floats do."""

    stored: StoredValues
    main: Ints  # the columns of the main threads
    _known: dict[int, _Row] = field(default_factory=dict, init=False, repr=False)

    def total(self, paths: Ints) -> Floats:
        return self.stored.total(paths)

    def sum(self, paths: Ints) -> float:
        numbers, signs = self.stored.terms(paths.tolist())
        rows = self._rows(numbers)
        exact = sum(sign * row.sum for sign, row in zip(signs, rows, strict=True))
        if abs(exact) < _EXACT and all(row.is_exact for row in rows):
            return float(exact)
        return float(self.total(paths).sum())

    def main_max(self, path: int) -> float:
        numbers, signs = self.stored.terms([path])
        if signs == [1]:
            return float(self._rows(numbers)[0].main_max)
        return float(self.total(np.array([path]))[self.main].max())

    def has_wrapped(self) -> bool:
        return any(row.has_wrapped for row in self._rows(range(len(self.stored.rows.positions))))

    def _rows(self, numbers: Sequence[int]) -> list[_Row]:
        unread = [number for number in numbers if number not in self._known]
        for which, stored in self.stored.rows.scan(unread):
            block = stored.astype(np.int64, copy=False)
            largest = np.maximum.reduce(block.view(np.uint64), axis=1).tolist()  # a wrapped one, if any
            chosen = self.stored.chosen(block)
            sums = np.add.reduce(chosen, axis=1).tolist()
            on_main = np.maximum.reduce(chosen[:, self._main], axis=1).tolist()
            for number, most, whole, main_max in zip(unread[which], largest, sums, on_main, strict=True):
                is_exact = most < _EXACT and most * block.shape[1] < _WRAPPED
                self._known[number] = _Row(whole, main_max, is_exact, most >= _WRAPPED)
        return [self._known[number] for number in numbers]

    @cached_property
    def _main(self) -> Ints | slice:
        return as_slice(self.main)
