"""How a profile's columns make up ranks, and the few numbers that are kept of a row of seconds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from popassess.core.arrays import Floats, Ints, as_slice

_MAX_BANDS = 32
_MAX_SAMPLED = 1024  # threads whose times are kept for the search for causes
_FEW_THREADS = 32  # with up to so many, reduceat spends most of its time between the ranks
_FOLD = 64  # ranks


class Spread(NamedTuple):
    """What the call tree keeps of a row."""

    total_s: float
    sample: Floats  # on the sampled columns
    by_rank: Floats  # the main threads' mean in each band of ranks
    by_thread: Floats  # the sum for each thread number


class Balance(NamedTuple):
    """What a region keeps of its rows. The means are over ranks."""

    max_s: float
    slowest: int  # a column of the rank that has `max_s`
    main_s: float
    serial_s: float | None  # on the main thread, outside parallel regions
    busiest_s: float | None  # on the busiest thread, inside them


class Digests(ABC):
    """PathValues of time whose reader kept this of some call paths, so that they need not be read again."""

    digests: Mapping[int, tuple[Spread, Balance]]

    @abstractmethod
    def at(self, columns: Ints) -> Floats:
        """Each path's time in a few neighbouring columns."""


class Bands:
    """Ranks or threads, in as many groups as a chart can show."""

    def __init__(self, members: int) -> None:
        self.count = min(members, _MAX_BANDS)
        self._starts = np.arange(self.count) * members // self.count
        self._sizes = np.diff(self._starts, append=members)

    def means(self, values: Floats) -> Floats:
        if len(values) == self.count:
            return values
        return np.asarray(np.add.reduceat(values, self._starts) / self._sizes)


class Columns:
    """`thread` is a Profile's. `cores_by_rank` is given where threads ran that left no column."""

    def __init__(self, thread: Ints, cores_by_rank: Ints | None = None) -> None:
        self._thread = thread
        self.main = np.flatnonzero(thread == 0)
        self.ranks, self.threads = len(self.main), int(thread.max()) + 1
        self._sizes = np.diff(self.main, append=len(thread))
        self._cores = self._sizes if cores_by_rank is None else cores_by_rank
        self._weights = self._cores / self._cores.sum()
        self._width = int(self._cores.max())
        self._is_even = len(thread) == self.ranks * self._width
        self._on_main = as_slice(self.main)
        self.rank_bands = Bands(self.ranks)

    @cached_property
    def has_every_thread(self) -> bool:
        return np.array_equal(self._sizes, self._cores)

    @cached_property
    def sampled_ranks(self) -> Ints:
        count = min(self.ranks, max(_MAX_SAMPLED // self.threads, 8))
        return np.linspace(0, self.ranks - 1, count).round().astype(np.int64)

    @cached_property
    def sampled(self) -> Ints:
        return self.of(self.sampled_ranks)

    def of(self, ranks: Ints) -> Ints:
        """The columns of these ranks, which are counted from 0."""
        sizes = self._sizes[ranks]
        shifts: Ints = np.repeat(self.main[ranks] - np.cumsum(sizes) + sizes, sizes)
        return shifts + np.arange(len(shifts))

    def spread(self, row: Floats) -> Spread:
        by_rank = self.rank_bands.means(row[self._on_main].copy())
        return Spread(float(row.sum()), row.take(self.sampled), by_rank, self._by_thread_number(row))

    def balance(self, rows: Mapping[bool, Floats]) -> Balance:
        """From the time inside parallel regions (True), outside them, or both."""
        row = rows[True] + rows[False] if len(rows) == 2 else next(iter(rows.values()))
        main_s = self._mean(row[self._on_main])
        if False not in rows:  # the ranks' maxima are needed anyway, and spare a pass over the row
            busiest = self.maxima(row)
            rank = busiest.argmax()
            return Balance(float(busiest[rank]), int(self.main[rank]), main_s, None, self._mean(busiest))
        slowest = int(row.argmax())
        if True not in rows:
            return Balance(float(row[slowest]), slowest, main_s, main_s, None)
        serial_s, busiest_s = self._mean(rows[False][self._on_main]), self._mean(self.maxima(rows[True]))
        return Balance(float(row[slowest]), slowest, main_s, serial_s, busiest_s)

    def maxima(self, row: Floats) -> Floats:
        """By rank."""
        width = self._width
        if not self._is_even or width > _FEW_THREADS:
            return np.maximum.reduceat(row, self.main)
        if half := width // 2:  # a pass without gaps is quickest, and leaves half the threads to pick from
            row = np.maximum(row[:-half], row[half:])
        most = row[::width].copy()
        for thread in range(1, width - half):
            np.maximum(most, row[thread::width], out=most)
        return most

    def _mean(self, by_rank: Floats) -> float:
        """A rank counts by its threads."""
        return float(by_rank.sum() / self.ranks if self._is_even else (by_rank * self._weights).sum())

    def _by_thread_number(self, row: Floats) -> Floats:
        if self.threads == 1:  # nothing is drawn of it
            return np.zeros(1)
        if len(row) != self.ranks * self.threads:
            return np.asarray(np.bincount(self._thread, row), np.float64)
        if self.ranks > 16 * _FOLD:  # long rows add up several times as fast as short ones
            rest = self.ranks % _FOLD * self.threads
            folded = np.add.reduce(row[rest:].reshape(-1, _FOLD * self.threads))
            if rest:
                folded[:rest] += row[:rest]
            row = folded
        return np.asarray(np.einsum("rt->t", row.reshape(-1, self.threads)))
