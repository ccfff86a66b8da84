"""How a profile's columns make up a job: its ranks, their threads and their hosts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.columns import Columns
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice

_PER_THREAD = (Quantity.RUNTIME, Quantity.USEFUL_MEAN, Quantity.OUTSIDE_MPI_MEAN)


@dataclass(frozen=True)
class Layout:
    """The job has `ranks` and `threads`; the arrays run over the ranks that the profile holds."""

    ranks: int
    threads: int
    main: Ints  # the column of each rank's main thread
    cores_by_rank: Ints  # threads that left no column count too
    sees_threads: bool
    hosts: tuple[str, ...]
    columns: Columns

    @property
    def complete(self) -> bool:
        return len(self.main) == self.ranks

    @cached_property
    def cores(self) -> int:
        return int(self.cores_by_rank.sum()) if self.complete else self.ranks * self.threads

    @cached_property
    def observed_by_rank(self) -> Ints:
        """The number of threads that each rank's columns stand for."""
        return self.cores_by_rank if self.sees_threads else np.ones_like(self.main)

    @cached_property
    def observed(self) -> int:
        return int(self.observed_by_rank.sum())

    @cached_property
    def weights(self) -> Floats:
        """For means over ranks, in which a rank counts by its threads."""
        return np.asarray(self.cores_by_rank / self.cores_by_rank.sum())

    @cached_property
    def node_of_rank(self) -> Ints:
        """Indexes the distinct hosts, in the order in which they first appear."""
        numbers = {host: number for number, host in enumerate(dict.fromkeys(self.hosts))}
        return np.fromiter(map(numbers.__getitem__, self.hosts), np.int64)

    def rank_sums(self, by_thread: Floats) -> Floats:
        return by_thread if len(by_thread) == len(self.main) else np.add.reduceat(by_thread, self.main)

    def node_means(self, rank_sums: Floats, counts: Ints) -> Floats:
        return np.asarray(np.bincount(self.node_of_rank, rank_sums) / np.bincount(self.node_of_rank, counts))


def job_layout(profile: Profile) -> tuple[Layout, list[Notice]]:
    """Reconcile the planned shape with the profile's. A tool that records every rank overrules the plan."""
    main = np.flatnonzero(profile.thread == 0)
    cores_by_rank = np.diff(main, append=len(profile.thread))
    seen_ranks, seen_threads = len(main), int(cores_by_rank.max())
    planned_ranks = profile.context.shape.ranks or seen_ranks
    planned_threads = profile.context.shape.threads or seen_threads
    is_whole = not any(quantity in profile.stated or quantity in profile.gaps for quantity in _PER_THREAD)
    exact = profile.counts_threads or (is_whole and not profile.estimated)
    ranks = seen_ranks if exact else max(seen_ranks, planned_ranks)
    # An instrumented parallel region records every thread of its team, so the others never ran.
    has_teams = exact and profile.sees_threads and any(region.opens_team for region in profile.tree.regions)
    saw_every_thread = profile.counts_threads or has_teams
    threads = seen_threads if saw_every_thread else max(seen_threads, planned_threads)
    # One thread where several were planned may be a threaded code whose threads were not instrumented.
    mpi_only = not profile.sees_threads or (exact and seen_threads == 1)
    if threads > seen_threads:
        cores_by_rank = np.full_like(main, threads)
    notices = []
    if (ranks, threads) != (planned_ranks, planned_threads):
        notices.append(f"it is assessed as {ranks}x{threads}. Check the launcher and OMP_NUM_THREADS.")
    elif exact and profile.sees_threads and threads > seen_threads:
        notices.append(
            "only the MPI factors are given. Instrument the threads too."
            if mpi_only
            else "the other threads count as idle."
        )
    layout = Layout(
        ranks=ranks,
        threads=threads,
        main=main,
        cores_by_rank=cores_by_rank,
        sees_threads=threads == 1 or not mpi_only,
        hosts=profile.hosts if len(profile.hosts) == seen_ranks and all(profile.hosts) else (),
        columns=Columns(profile.thread, cores_by_rank),
    )
    found = (
        f"{profile.source} holds {seen_ranks}x{seen_threads} of a planned {planned_ranks}x{planned_threads}"
    )
    return layout, [Notice(code="shape", message=f"{found}; {outcome}") for outcome in notices]
