"""What either way of finding the main loop gives."""

from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats, Ints

MIN_REPEATS = 4  # fewer are no evidence of a loop


@dataclass(frozen=True)
class Split:
    in_loop: Floats  # for each call path of the profile, the share of its own time
    once_s: float
    start_up_s: float | None = None


def inclusive(parents: Ints, own: Floats) -> Floats:
    """Each call path's value with those of the paths below it."""
    sums = own.tolist()
    for path, parent in reversed(list(enumerate(parents.tolist()))):
        if parent >= 0:
            sums[parent] += sums[path]
    return np.array(sums)
