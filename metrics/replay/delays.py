"""The work that each wait is for, through chains of waiting.

Two critical paths end at a wait: the one on which the late rank gets there, and the waiting rank's own. The
wait is the difference of their lengths, so the difference of their times in a call path is that path's part
in it. As in Scalasca's delay analysis (Böhme, Geimer, Wolf and Arnold, 2010), a rank that is late only
because it waited passes the blame on. One backward pass counts the paths that run through each step.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.trace import Indices, Trace
from popassess.metrics.replay.clocks import IdealRun, ideal_run

_MAX_SITES = 6
_MAX_BANDS = 8
_NOTABLE = 0.25  # of a loss
_FIRST_TO_SHOW = 1.5  # an exchange's weight against the collective call, which only sees what it leaves
_MAX_COUNTS = 20_000_000  # operations times columns


@dataclass(frozen=True)
class Site:
    path: int | None  # of the trace's tree; None: the end of the run, or one of many lesser calls
    is_collective: bool


@dataclass(frozen=True)
class Lateness:
    """A column holds the waits of a band of ranks at one site, in seconds for the average rank."""

    excess: Floats  # by row and column: the late side's time less the waiting side's
    sites: tuple[Site, ...]  # each has as many columns

    def main_site(self, loss: Floats) -> tuple[Site, Literal["chain", "moving"] | None]:
        """Where a loss shows, given by column, and what its spread over the ranks says of it."""
        by_site = loss.reshape(len(self.sites), -1)
        shares = by_site.sum(axis=1) / loss.sum()
        # The next meeting evens a chain out, so it shows as much there. The first rank never waits in it.
        chains = [
            number
            for number, (site, by_band) in enumerate(zip(self.sites, by_site, strict=True))
            if not site.is_collective and shares[number] >= _NOTABLE and _is_ramp(by_band)
        ]
        if chains:
            return self.sites[min(chains, key=lambda each: self.sites[each].path or 0)], "chain"
        is_collective = np.array([site.is_collective for site in self.sites])
        main = int((shares * np.where(is_collective, 1, _FIRST_TO_SHOW)).argmax())
        is_even = by_site[main].min() >= by_site[main].max() / 3
        return self.sites[main], "moving" if is_even or is_collective[main] else None


def _is_ramp(by_band: Floats) -> bool:
    steps, tolerance = np.diff(by_band), 0.05 * by_band.max()
    is_monotonic = (steps >= -tolerance).all() or (steps <= tolerance).all()
    return bool(is_monotonic and by_band.min() <= by_band.max() / 4)


def measure_lateness(trace: Trace, run: IdealRun, row_of: Ints, rows: int) -> Lateness:
    """`row_of` gives each call path's row, or -1 if it takes no time."""
    joined = run.dependencies
    if not np.array_equal(run.kept, row_of >= 0):
        run = ideal_run(trace, joined, row_of >= 0)
    # Only waits, their causes and each rank's end change the count of paths.
    is_kept = np.zeros(len(joined.step), bool)
    is_kept[run.waiter] = is_kept[run.cause] = is_kept[joined.bounds[1:] - 1] = True
    kept = np.flatnonzero(is_kept)
    number = np.empty(len(is_kept), np.int32)
    number[kept] = np.arange(len(kept), dtype=np.int32)
    bounds = np.searchsorted(kept, joined.bounds)

    rank = np.repeat(np.arange(len(trace.ranks), dtype=np.int32), np.diff(bounds))
    waiter = number[run.waiter]
    column = np.empty(len(kept), np.int32)
    sites, bands, column[waiter] = _columns(run, rank[waiter], _MAX_COUNTS // len(kept))
    counts = np.zeros((len(kept), len(sites) * bands), np.int32)
    count = jit.loop(_count_paths, _COUNT_TYPES, fast=jit.worth_compiling(len(kept)))
    count(number[run.order[::-1]], number[run.cause[::-1]], rank, column, bounds, bounds[1:] - 1, counts)

    excess = np.zeros((rows + 1, counts.shape[1]))  # the last row takes the paths without time
    row_of = np.where(row_of < 0, rows, row_of).astype(np.int32)
    for events, first, last in zip(trace.ranks, bounds[:-1], bounds[1:], strict=True):
        steps = (
            np.diff(events.time),
            row_of.take(events.path),
            np.append(0, joined.step[kept[first:last]] + 1),
        )
        excess += csr_array(steps, shape=(last - first, rows + 1)).T @ counts[first:last]
    return Lateness(excess[:-1] / len(trace.ranks), sites)


def _columns(run: IdealRun, rank: Indices, room: int) -> tuple[tuple[Site, ...], int, Ints]:
    """The sites, the number of bands at each, and the column of each wait, whose `rank` is given."""
    joined, ranks = run.dependencies, len(run.dependencies.bounds) - 1
    slot = ~joined.slot[run.waiter]
    key = np.where(slot < joined.ending, 2 * run.path + (slot >= joined.messages) + 1, 0)
    by_key = np.bincount(key, run.seconds, 1)
    longest = np.argsort(-by_key[1:], kind="stable")[: np.clip(room - 1, 1, _MAX_SITES)] + 1
    site_of_key = np.zeros(len(by_key), np.int64)
    site_of_key[longest] = np.arange(1, len(longest) + 1)
    sites = [Site(None, True), *(Site((each - 1) // 2, each % 2 == 0) for each in longest.tolist())]
    bands = int(np.clip(room // len(sites), 1, min(_MAX_BANDS, ranks)))
    column = site_of_key[key] * bands + rank * bands // ranks
    return tuple(sites), bands, column


_COUNT_TYPES = "void(int32[::1], int32[::1], int32[::1], int32[::1], int64[::1], int64[::1], int32[:, ::1])"


def _count_paths(
    waiters: Indices,
    causes: Indices,
    rank: Indices,
    column: Indices,
    first: Ints,
    reached: Ints,
    counts: Indices,
) -> None:
    """For the work that leads up to each operation: the late sides' paths through it, less the waiters'.

    The waiters come last first. `reached` is how far back each rank's paths have been followed.
    """
    for place in range(len(waiters)):
        at, cause = waiters[place], causes[place]
        _follow_back(counts, reached[rank[at]], at)
        reached[rank[at]] = at
        np.add(counts[cause], counts[at], counts[cause])
        counts[cause, column[at]] += 1
        counts[at].fill(0)
        counts[at, column[at]] = -1
    for own in range(len(reached)):
        _follow_back(counts, reached[own], first[own])


@jit.helper
def _follow_back(counts: Indices, later: int, earlier: int) -> None:
    for at in range(later, earlier, -1):
        np.add(counts[at - 1], counts[at], counts[at - 1])
