"""The work that each wait is for, through chains of waiting.

Two critical paths end at a wait: the one on which the late rank gets there, and the waiting rank's own. The
wait is the difference of their lengths, so the difference of their times in a call path is that path's part
in it. As in Scalasca's delay analysis (Böhme, Geimer, Wolf and Arnold, 2010), a rank that is late only
because it waited passes the blame on. One backward pass counts the paths that run through each step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.trace import Trace
from popassess.metrics.replay.clocks import END_OF_RUN, IdealRun, ideal_run
from popassess.metrics.replay.critical_paths import Columns, count_paths, find_turns, weigh_steps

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
    if not np.array_equal(run.kept, row_of >= 0):
        run = ideal_run(trace, run.dependencies, row_of >= 0)
    turns = find_turns(run, trace.scratch)
    sites, bands, columns = _columns(run, _MAX_COUNTS // len(turns.step))
    used, counts = count_paths(run, turns, columns, trace.scratch)
    excess = np.zeros((rows, len(sites) * bands))
    excess[:, used] = weigh_steps(trace, turns, counts, row_of, rows)
    return Lateness(excess / len(trace.ranks), sites)


def _columns(run: IdealRun, room: int) -> tuple[tuple[Site, ...], int, Iterator[Columns]]:
    """The sites, the number of bands at each, and for each rank the columns of its waits."""
    ranks = len(run.bounds) - 1
    by_site = run.by_site[: np.flatnonzero(run.by_site).max(initial=END_OF_RUN) + 1]
    longest = np.argsort(-by_site[1:], kind="stable")[: np.clip(room - 1, 1, _MAX_SITES)] + 1
    sites = [Site(None, True), *(Site((each - 1) // 2, each % 2 == 0) for each in longest.tolist())]
    bands = int(np.clip(room // len(sites), 1, min(_MAX_BANDS, ranks)))
    first_column = np.zeros(len(by_site), np.int8)
    first_column[longest] = np.arange(1, len(sites)) * bands
    by_rank = enumerate(np.split(run.site, run.bounds[1:-1]))
    return tuple(sites), bands, (first_column.take(site) + rank * bands // ranks for rank, site in by_rank)
