"""Operations that begin in one event and end in another."""

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints


def beginnings(request: Ints, begins: NDArray[np.bool_], ends: NDArray[np.bool_]) -> Ints:
    """For each event that `ends` a request, the row that began it. Every other event gets its own row.

    A persistent request keeps its number, so the latest beginning counts.
    """
    origin = np.arange(len(request))
    rows = np.flatnonzero(begins | ends)
    rows = rows[np.argsort(request[rows], kind="stable")]
    before, after = rows[:-1], rows[1:]
    paired = begins[before] & ends[after] & (request[before] == request[after])
    origin[after[paired]] = before[paired]
    return origin
