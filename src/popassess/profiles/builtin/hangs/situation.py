"""A run's stands, with the wait-for graph that they make."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from popassess.collector.rank_file import EndingType
from popassess.profiles.builtin.hangs.graph import Graph, stuck_ranks
from popassess.profiles.builtin.hangs.needs import Blockage, Need, Needs
from popassess.profiles.builtin.hangs.stands import LONG_S, Doing, Rank, Run, Thread

_IN_MPI = (Doing.MPI, Doing.POLLING)
_CLOCK_SKEW_S = 0.1  # between nodes
_CHECKPOINTS_IN_RUN, _LONGEST_INTERVAL_S = 20, 60  # as in the collector's output.c


class Situation:
    def __init__(self, run: Run) -> None:
        self.run = run = _without_late_deaths(run)
        self.last_seen = max(rank.seen for rank in run.ranks.values())
        # What happens after the first rank has ended only follows from that.
        self.end = min((r.ending.time for r in run.ranks.values() if r.ending), default=self.last_seen)
        self._interval = min(max((self.last_seen - run.start) / _CHECKPOINTS_IN_RUN, 1), _LONGEST_INTERVAL_S)
        self._needs = Needs(run)
        self._blockages: dict[tuple[int, str], Blockage | None] = {}

    def blockage(self, rank: Rank, thread: Thread) -> Blockage | None:
        key = rank.number, thread.name
        if key not in self._blockages:
            self._blockages[key] = self._needs.of(rank, thread)
        return self._blockages[key]

    def until_end(self, rank: Rank, time: float) -> float:
        return min(rank.seen, self.end) - time

    def is_stale(self, rank: Rank) -> bool:
        """A rank that runs, or spins in MPI, saves checkpoints. This one has missed two."""
        return self.is_overdue(rank) and self.last_seen - rank.seen > 2 * self._interval + 1

    def is_overdue(self, rank: Rank) -> bool:
        """It has missed a checkpoint, so its last one does not show that it is getting on."""
        return bool(rank.threads) and not rank.ending and self.last_seen - rank.seen > 1.5 * self._interval

    def is_waiting(self, rank: Rank, thread: Thread) -> bool:
        is_wait = thread.doing in (*_IN_MPI, Doing.THREAD_WAIT)
        return is_wait and self.until_end(rank, thread.since) >= LONG_S and not self.is_stale(rank)

    def threads_that_count(self, rank: Rank) -> Iterator[Thread]:
        """While the main thread is in MPI, the others can call it only with MPI_THREAD_MULTIPLE."""
        main, *others = rank.threads
        yield main
        if main.doing is Doing.THREAD_WAIT:
            waits_for_lock = any(
                "lock" in each.place.call for each in rank.threads if each.doing is main.doing
            )
            yield from (each for each in others if not (waits_for_lock and _is_idle(each)))
        elif main.doing in _IN_MPI and rank.has_thread_multiple:
            yield from (each for each in others if each.place.stack and not _is_idle(each))
        else:
            yield from (each for each in others if each.doing in _IN_MPI)

    @cached_property
    def graph(self) -> Graph:
        needs = ((number, self._needs_of(rank)) for number, rank in self.run.ranks.items())
        return {number: each for number, each in needs if each is not None}

    @cached_property
    def stuck(self) -> set[int]:
        return stuck_ranks(self.graph)

    def _needs_of(self, rank: Rank) -> list[Need] | None:
        """None for a rank that may go on by itself."""
        if rank.has_died or rank.has_finalised or not rank.threads:
            return []
        needs = []
        for thread in self.threads_that_count(rank):
            if not self.is_waiting(rank, thread):
                return None
            if thread.doing in _IN_MPI:
                if not (blockage := self.blockage(rank, thread)):
                    return None
                needs.append(blockage.need)
        return needs

    def busy_thread(self, rank: Rank) -> Thread | None:
        return next((each for each in self.threads_that_count(rank) if not self.is_waiting(rank, each)), None)

    def waiting_thread(self, rank: Rank) -> Thread:
        """The one that stands for the rank: the main one, unless that waits for another which is in MPI."""
        threads = self.threads_that_count(rank)
        return next((thread for thread in threads if thread.doing in _IN_MPI), rank.threads[0])


def _without_late_deaths(run: Run) -> Run:
    """A rank that died while the run was already being stopped was only stopped too."""
    endings = {number: rank.ending for number, rank in run.ranks.items() if rank.ending}
    deaths = [ending.time for ending in endings.values() if ending.type is not EndingType.STOPPED]
    if not deaths or min(deaths) <= min(ending.time for ending in endings.values()) + _CLOCK_SKEW_S:
        return run
    stopped = {
        number: replace(run.ranks[number], ending=replace(ending, type=EndingType.STOPPED))
        for number, ending in endings.items()
    }
    return replace(run, ranks={**run.ranks, **stopped})


def _is_idle(thread: Thread) -> bool:
    """As in a library's pool, until another thread has work for it."""
    return thread.place.call == "pthread_cond_wait"
