"""The array types in which measurements are held."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def as_slice(indexes: Ints) -> Ints | slice:
    """A slice where the indexes rise in even steps, since it picks without a copy."""
    steps = np.diff(indexes)
    is_even = len(steps) and steps[0] > 0 and (steps == steps[0]).all()
    return slice(int(indexes[0]), int(indexes[-1]) + 1, int(steps[0])) if is_even else indexes
