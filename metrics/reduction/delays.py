"""The waiting between ranks and between threads, charged to the code that causes it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.diagnosis import Delay
from popassess.core.kind import Kind
from popassess.core.point import PathResult
from popassess.core.profile import Measure
from popassess.core.trace import Trace
from popassess.metrics.attribution.descent import Culprit
from popassess.metrics.attribution.pipelines import pipelines
from popassess.metrics.attribution.places import Mask, Places
from popassess.metrics.attribution.totals import explain_excess, from_totals
from popassess.metrics.focus import select
from popassess.metrics.reduction.ideal import Split
from popassess.metrics.reduction.paths import THREAD_WAITS, Paths
from popassess.metrics.reduction.times import MPI_KINDS, Times

MAX_RANKS = 64  # listed as being at fault
FILE_IO = (Kind.IO_DATA, Kind.IO_METADATA, Kind.MPI_IO_DATA, Kind.MPI_IO_METADATA)
_COMMUNICATION = (Kind.MPI, Kind.MPI_STARTUP)
# A rank that comes early to one of these waits in it.
_COLLECTIVE_IO = re.compile(
    r"_(all|ordered)(_begin|_end)?$|_(open|close|sync|set_\w+|preallocate)$", re.IGNORECASE
)
_ONE_THREAD = 1.2  # code on one of m threads has a balance of 1/m; sampling blurs that by up to this factor


def measure_delays(times: Times, paths: Paths, split: Split) -> tuple[Delay, ...]:
    """Longest first."""
    if not (paths.tree and times.has_rank_times and times.profile.regions_by_thread):
        return ()
    if not split.replay and all(path.parent < 0 for path in paths.tree):  # a flat list has no tree to search
        return ()
    search = _Delays(times, paths)
    delays = [*search.among_ranks(split), *search.among_threads()]
    return tuple(sorted((each for each in delays if each.time_s > 0), key=lambda each: -each.time_s))


def is_collective_io(tree: Sequence[PathResult]) -> Mask:
    return np.array([each.kind.is_mpi and bool(_COLLECTIVE_IO.search(each.name)) for each in tree], bool)


def _largest(values: Floats, count: int) -> Ints:
    """Where they are; of equal ones, the first. Only those that may be among them are sorted."""
    likely = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return likely[np.argsort(-values[likely], kind="stable")[:count]]


class _Delays:
    def __init__(self, times: Times, paths: Paths) -> None:
        self._times, self._paths, self._tree = times, paths, paths.tree
        self._places = Places(paths.tree)
        self._own = paths.serial + paths.parallel
        self._communicates = self._places.of(*_COMMUNICATION) | is_collective_io(paths.tree)

    def among_ranks(self, split: Split) -> list[Delay]:
        trace = self._times.profile.trace
        if self._times.layout.ranks == 1:
            return []
        if trace is None or split.ideal_run is None:
            return list(self._from_totals())
        replayed = list(self._from_events(trace, split))
        if trace.share == 1:
            return replayed
        # Parts of a run show which waits move; what stays in one place, the whole run's totals show better.
        steady = list(self._from_totals())
        known = {each.place for each in steady}
        return steady + [each for each in replayed if not each.is_steady and each.place not in known]

    def _from_totals(self) -> Iterator[Delay]:
        main = self._own[:, :, 0]
        work = self._behind_barriers(main * ~self._communicates[:, None])
        waiting = main * self._communicates[:, None]
        found, _ = from_totals(self._places, work[:, None], waiting[:, None], np.zeros(len(main), np.int64))
        for culprit, site in found:
            waits_in = () if site is None else self._places.names[site]
            yield self._rank_delay(culprit, work.max(axis=1) - work.mean(axis=1), waits_in=waits_in)
        unexplained = waiting.copy()
        for culprit, site in found:
            if site is not None and culprit.loss.sum() > waiting[site].mean() / 4:
                unexplained[site] = 0
        for culprit, site in pipelines(self._places, work, unexplained):
            waits_in = self._places.names[site]
            yield self._rank_delay(
                culprit, work.mean(axis=1), waits_in=waits_in, pattern="late_sender", order="chain"
            )

    def _from_events(self, trace: Trace, split: Split) -> Iterator[Delay]:
        from popassess.metrics.replay.delays import measure_lateness

        assert split.ideal_run
        focus = self._times.focus
        selection = select(trace, None if focus == trace.program else focus)
        working = selection.paths[~selection.of(*_COMMUNICATION)]
        row_of = np.full(len(trace.tree.region), -1)
        row_of[working] = self._paths.rows_of(trace.tree)[working]
        row_of[self._communicates[row_of]] = -1
        lateness = measure_lateness(trace, split.ideal_run, row_of, len(self._tree))
        excess = self._behind_barriers(lateness.excess)
        for culprit in explain_excess(self._places, excess):
            site, order = lateness.main_site(culprit.loss)
            yield self._rank_delay(
                culprit,
                excess.sum(axis=1),
                waits_in=() if site.path is None else trace.tree.names(site.path)[1:],
                pattern="wait_at_collective" if site.is_collective else "late_sender",
                order=order,
            )

    def _behind_barriers(self, by_path: Floats) -> Floats:
        """A main thread's wait for its team goes to the code in which other threads are behind it."""
        paths, moved = self._paths, by_path.copy()
        waits, is_useful = self._places.of(*THREAD_WAITS), self._places.is_useful
        behind = (paths.parallel.max(axis=2) - paths.parallel[:, :, 0]).sum(axis=1)
        weight = (behind + 1e-3 * paths.parallel.sum(axis=(1, 2))) * is_useful
        for team in np.unique(paths.team[waits & (paths.team >= 0)]):
            inside = paths.team == team
            if (total := weight @ inside) > 0:
                moved[inside] += np.outer(weight[inside] / total, by_path[inside & waits].sum(axis=0))
                moved[inside & waits] = 0
        return moved

    def _rank_delay(self, culprit: Culprit, by_path: Floats, **shown: Any) -> Delay:
        times = self._times
        working = culprit.paths & ~self._communicates & ~self._places.of(*THREAD_WAITS)
        if self._own.shape[1] == times.layout.ranks:
            by_rank = self._own[working].sum(axis=0).max(axis=1)
        else:
            by_thread = times.total(Measure.TIME, working[self._paths.row_of])
            by_rank = times.layout.columns.maxima(by_thread)
        numbers = times.profile.rank[times.layout.main]
        count = int((by_rank > max(by_rank.mean(), (by_rank.min() + by_rank.max()) / 2)).sum())
        latest = numbers[_largest(by_rank, min(count, MAX_RANKS))]
        delay = self._delay("ranks", culprit, by_path, by_rank.max(), by_rank.mean(), **shown)
        if not delay.is_steady:
            return delay
        return delay.model_copy(
            update={
                "slowest_rank": int(numbers[by_rank.argmax()]),
                "ranks": tuple(sorted(latest.tolist())),
                "ranks_at_fault": count,
            }
        )

    def among_threads(self) -> Iterator[Delay]:
        layout, paths = self._times.layout, self._paths
        if layout.threads == 1 or not layout.sees_threads or self._own.shape[2] == 1:
            return
        has_teams = self._times.has_parallel_regions
        if has_teams:
            alone = paths.serial[:, :, 0].mean(axis=1) * ~self._places.of(*MPI_KINDS, *THREAD_WAITS)
            idle = alone[:, None] * (1 - 1 / layout.threads)
            for culprit in explain_excess(self._places, idle):
                seconds = alone @ culprit.paths
                yield self._delay("serial", culprit, alone, seconds, seconds / layout.threads)
        own = paths.parallel if has_teams else self._own
        work = own * self._places.is_useful[:, None, None]
        waiting = own * (self._places.of(Kind.OPENMP_BARRIER) & has_teams)[:, None, None]
        found, loss = from_totals(self._places, work, waiting, paths.team)
        by_path = (work.max(axis=2) - work.mean(axis=2)).mean(axis=1)
        for culprit, site in found:
            by_thread = work[culprit.paths].sum(axis=0)
            most, mean = by_thread.max(axis=1).mean(), by_thread.mean()
            among = "serial" if not has_teams and mean * layout.threads <= _ONE_THREAD * most else "threads"
            waits_in = () if site is None else self._places.names[site]
            loss -= culprit.loss.sum()
            yield self._delay(among, culprit, by_path, most, mean, waits_in=waits_in)
        yield Delay(among="threads", time_s=loss)

    def _delay(
        self, among: Any, culprit: Culprit, by_path: Floats, most: float, mean: float, **shown: Any
    ) -> Delay:
        return Delay(
            among=among,
            time_s=culprit.loss.sum(),
            own_share=culprit.own_share,
            place=culprit.place,
            hottest=int(np.where(culprit.paths, by_path, -np.inf).argmax()),
            max_s=most,
            mean_s=mean,
            io_share=self._io_share(culprit.paths, by_path),
            **shown,
        )

    def _io_share(self, paths: Mask, by_path: Floats) -> float:
        seconds = np.maximum(by_path, 0) * paths
        return float(seconds @ self._places.of(*FILE_IO) / seconds.sum()) if seconds.any() else 0.0
