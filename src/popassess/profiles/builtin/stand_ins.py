"""Threads that work while the main one waits for them, as PyTorch's do in the backward pass."""

import numpy as np
from numpy.typing import NDArray

from popassess.collector.rank_file import Activity, FrameType, RankFile, Table
from popassess.core.arrays import Ints


class StandIns:
    """Their work takes the place of the wait. Arrays are by cell."""

    def __init__(self, rank: RankFile, numbers: Ints, cells: Table, nodes: Table) -> None:
        scopes = np.flatnonzero(rank.nodes["frame"] >> 60 == FrameType.ON_BEHALF)
        self._waits = dict(zip(numbers[scopes], numbers[rank.nodes["parent"][scopes]], strict=True))
        self._scope, self._node = nodes["scope"], numbers[cells["node"]]
        self._is_main = cells["column"] == rank.process.main_column
        self.works = np.isin(self._scope, list(self._waits)) & (nodes["activity"] != Activity.THREAD_WAIT)

    def replace_waits(self, values: NDArray[np.void]) -> None:
        """The main thread's time stays as it is, also where several threads worked for it at once."""
        for scope, wait in self._waits.items():
            working, waiting = self.works & (self._scope == scope), self._is_main & (self._node == wait)
            worked, waited = values["ns"][working].sum(), values["ns"][waiting].sum()
            replaced = min(worked, waited)
            values["ns"][working] *= replaced / max(worked, 1)
            values["ns"][waiting] *= 1 - replaced / max(waited, 1)
        values["thread"][self.works] = 0
