"""The parts of a run for which every rank has kept its events, and how they stand for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats, Ints

# What came early in a window, such as reading the input, need not be what went on in the gap after it.
_UNTYPICAL_SHARE = 0.1


@dataclass(frozen=True)
class Windows:
    """Times are nanoseconds since the run began."""

    starts: Ints
    ends: Ints
    knots: Ints
    stretched: Floats  # the seconds into which each knot is moved
    share: float  # of the run that lies in a window

    def containing(self, times: Ints) -> Ints:
        """The window for each time; -1 in a gap."""
        window = np.searchsorted(self.starts, times, "right") - 1
        return np.where((window >= 0) & (times <= self.ends[window]), window, -1)

    def seconds(self, times: Ints) -> Floats:
        """On a clock that stands still in the gaps, and makes up for each in the window before it."""
        return np.interp(times, self.knots, self.stretched)


def find_windows(gap_starts: Ints, gap_ends: Ints, event_times: Sequence[Ints], end: int) -> Windows | None:
    """The gaps are those of all ranks. None if they leave nothing."""
    order = np.argsort(gap_starts)
    starts = np.concatenate([[0], np.maximum.accumulate(gap_ends[order])])
    ends = np.minimum(np.append(gap_starts[order], end), end)
    starts, ends = starts[starts < ends], ends[starts < ends]
    if not len(starts):
        return None
    following = np.append(starts[1:], end)
    typical = starts.copy()
    if (ends < following).any():
        times = np.sort(np.concatenate(event_times))
        first, last = np.searchsorted(times, starts), np.searchsorted(times, ends)
        has_events = first < last
        typical[has_events] = times[(first + _UNTYPICAL_SHARE * (last - first)).astype(int)[has_events]]
    knots = np.column_stack([starts, typical, ends]).ravel()
    stretched = np.column_stack([starts, typical, following]).ravel() / 1e9
    return Windows(starts, ends, knots, stretched, float((ends - starts).sum() / end))
