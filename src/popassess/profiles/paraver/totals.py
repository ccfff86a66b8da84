"""The segments' sums by thread and node."""

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.profiles.paraver.segments import MAX_NODES, NODE, SEGMENT_COLUMNS, THREAD, TICKS, UNNAMED


class Totals:
    def __init__(self) -> None:
        self._keys: list[Ints] = [np.empty(0, np.int64)]
        self._sums: list[Floats] = [np.empty((SEGMENT_COLUMNS - TICKS, 0))]

    def add(self, segments: Ints) -> None:
        keys, sums = _summed(segments[:, THREAD] * MAX_NODES + segments[:, NODE], segments[:, TICKS:].T)
        self._keys.append(keys)
        self._sums.append(sums)
        if sum(map(len, self._keys)) > 3 * len(self._keys[0]):
            self._merge()

    def _merge(self) -> None:
        keys, sums = _summed(np.concatenate(self._keys), np.concatenate(self._sums, axis=1))
        self._keys, self._sums = [keys], [sums]

    def cells(self) -> tuple[Ints, Ints, dict[int, Floats]]:
        """Threads, nodes, and the sums of each of a segment's columns from TICKS on."""
        self._merge()
        thread, node = np.divmod(self._keys[0], MAX_NODES)
        named = node != UNNAMED
        return thread[named], node[named], dict(enumerate(self._sums[0][:, named], TICKS))


def _summed(keys: Ints, columns: Ints | Floats) -> tuple[Ints, Floats]:
    distinct, group = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(group, column, len(distinct)) for column in columns], np.float64)
