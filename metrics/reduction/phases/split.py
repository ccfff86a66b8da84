"""What either way of finding the main loop gives."""

from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import CallTree

MIN_REPEATS = 4  # fewer are no evidence of a loop


@dataclass(frozen=True)
class Split:
    in_loop: Floats  # for each call path of the profile, the share of its own time
    once_s: float
    start_up_s: float | None = None


def inclusive(tree: CallTree, own: Floats) -> Floats:
    """Each call path's value with those of the paths below it."""
    sums = own.tolist()
    for path, parent in reversed(list(enumerate(tree.parent.tolist()))):
        if parent >= 0:
            sums[parent] += sums[path]
    return np.array(sums)
