"""Values of a profile in which most threads never run most call paths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from popassess.core.arrays import Floats, Ints


@dataclass(frozen=True)
class SparseValues:
    """PathValues without their zeros. The entries of path `p` run from `starts[p]` to `starts[p + 1]`."""

    starts: Ints
    column: Ints
    value: Floats
    threads: int

    @classmethod
    def of(cls, path: Ints, column: Ints, value: Floats, paths: int, threads: int) -> Self:
        """From entries in any order."""
        order = np.argsort(path, kind="stable")
        return cls(np.searchsorted(path[order], np.arange(paths + 1)), column[order], value[order], threads)

    def total(self, paths: Ints) -> Floats:
        counts = self.starts[paths + 1] - self.starts[paths]
        entries = np.arange(counts.sum()) + np.repeat(self.starts[paths + 1] - np.cumsum(counts), counts)
        return np.bincount(self.column[entries], self.value[entries], self.threads).astype(np.float64)
