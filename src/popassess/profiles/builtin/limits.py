"""What a recording cannot give, and the signs that its run was disturbed."""

import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from popassess.collector.rank_file import Flag, Process
from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.quantity import Quantity
from popassess.core.record import Notice

# Shares of a rank's runtime.
_OTHER_THREADS_IN_MPI = 0.01
_OFF_CORE = 0.1
_CHILDREN = 0.2
_MIN_COMMON_SPAN = 0.75
_SHORTEST_LOSS_NS = 5e7

_ENDED_ITSELF = Flag.CRASHED | Flag.ABORTED | Flag.EXITED
_OUTSIDE_MPI = (
    Quantity.IDEAL_RUNTIME,
    Quantity.OUTSIDE_MPI_MEAN,
    Quantity.OUTSIDE_MPI_MAX,
    Quantity.OUTSIDE_MPI_NODE_MAX,
)
_USEFUL = (Quantity.USEFUL_MEAN, Quantity.USEFUL_MAX, Quantity.USEFUL_NODE_MAX, Quantity.SERIAL_IDLE_MEAN)
_BY_FLAG = {
    Flag.SPAWNS | Flag.WAS_SPAWNED: (
        "spawned_ranks",
        "the program spawns ranks or connects to another program, and their work is not part of this "
        "profile: start all ranks with the launcher",
        NEED_WAITING_TIMES,
    ),
    Flag.TREE_OVERFLOWED: (
        "too_many_paths",
        "the program has more call paths and threads than the built-in profiler can hold: use fewer threads",
        NEED_WAITING_TIMES,
    ),
    Flag.THREADS_MISSED: (
        "threads_missed",
        "some threads could not be measured, since a rank had over 1,024 or started them inside MPI",
        _USEFUL,
    ),
    Flag.TASKS_MISSED: (
        "tasks_missed",
        "the program has over 512 task constructs, and the rest count as waiting: build it with Clang",
        _USEFUL,
    ),
    Flag.NOT_SAMPLED: (
        "not_sampled",
        "the program's own code was not sampled, since it handles SIGURG or may have no more timers",
        (),
    ),
    Flag.PATHS_CUT: (
        "paths_cut",
        "the program has so many call paths that the latest lack their callers",
        (),
    ),
}


@dataclass(frozen=True)
class RankFacts:
    process: Process
    threads: int
    other_threads: int
    other_mpi_ns: float
    starved_ns: float
    blocked_ns: float


@dataclass(frozen=True)
class Limit:
    code: str
    reason: str
    withheld: Sequence[Quantity] = ()

    def notice(self, source: object) -> Notice:
        return Notice(code=self.code, message=f"{source}: {self.reason}.")


def common_shares(processes: Sequence[Process]) -> list[float]:
    """How much of each rank's time counts. Ranks that were stopped last saved theirs at different moments."""
    stopped = [process.end for process in processes if not process.has_finished]
    end = min(stopped, default=max(process.end for process in processes))
    return [min(max(end - process.start, 1) / process.elapsed_ns, 1.0) for process in processes]


def find_limits(ranks: Sequence[RankFacts]) -> Iterator[Limit]:
    processes = [rank.process for rank in ranks]
    for flags, (code, reason, withheld) in _BY_FLAG.items():
        if any(process.flags & flags for process in processes):
            yield Limit(code, reason, withheld)
    yield from _stopped(processes)
    yield from _unseen_work(ranks)
    yield from _off_core(ranks)


def _stopped(processes: Sequence[Process]) -> Iterator[Limit]:
    stopped = [process for process in processes if not process.has_finished]
    if not stopped:
        return
    first = min(stopped, key=lambda each: (not each.flags & _ENDED_ITSELF, not each.signal, each.end))
    seconds = min(process.elapsed_ns for process in stopped) / 1e9
    reason = f"the run is partial: {_ending(first)}, and the profile covers its first {seconds:.3g} s"
    if min(common_shares(processes)) >= _MIN_COMMON_SPAN:
        yield Limit("partial", reason)
    else:
        yield Limit("partial", f"{reason} on some ranks and much more on others", NEED_WAITING_TIMES)


def _ending(process: Process) -> str:
    who = f"rank {process.rank}" if process.ranks > 1 else process.program
    if process.flags & Flag.CRASHED:
        return f"{who} crashed"
    if process.flags & Flag.ABORTED:
        return f"{who} called MPI_Abort"
    if process.flags & Flag.EXITED:
        return f"{who} exited without MPI_Finalize"
    if process.signal in tuple(signal.Signals):
        return f"{who} was stopped by {signal.Signals(process.signal).name}"
    return f"{who} was killed, could not write its file, or is still running"


def _unseen_work(ranks: Sequence[RankFacts]) -> Iterator[Limit]:
    first = ranks[0].process
    if first.ranks > 1 and not first.flags & (Flag.USES_MPI | Flag.USES_SESSIONS | Flag.USES_PYTORCH):
        reason = (
            f"{first.ranks} copies of {first.program} ran without a call to a shared MPI library, so any "
            "waiting for one another cannot be told from work: link MPI dynamically"
        )
        yield Limit("no_mpi", reason, NEED_WAITING_TIMES)
    if (share := max(rank.other_mpi_ns / rank.process.elapsed_ns for rank in ranks)) > _OTHER_THREADS_IN_MPI:
        reason = (
            f"threads besides the main one spent up to {share:.0%} of the run in MPI, and the MPI factors "
            "follow main threads only"
        )
        is_team = all(rank.threads > 1 and not rank.other_threads for rank in ranks)
        yield Limit("mpi_from_threads", reason, _OUTSIDE_MPI if is_team else NEED_WAITING_TIMES)
    if count := max(rank.other_threads for rank in ranks):
        reason = (
            f"up to {count} threads of a rank work outside the main thread's OpenMP teams. Their functions "
            "are sampled, but their spinning cannot be told from work"
        )
        yield Limit("other_threads", reason, _USEFUL)
    parent = max((rank.process for rank in ranks), key=lambda each: each.children_cpu_ns / each.elapsed_ns)
    if parent.children_cpu_ns > max(_CHILDREN * parent.elapsed_ns, 10 * _SHORTEST_LOSS_NS):
        reason = (
            f"processes that {parent.program} started used {parent.children_cpu_ns / 1e9:.3g} s of CPU time, "
            "and are not measured"
        )
        # Those of a program on a GPU feed it, as a data loader's workers do.
        do_the_work = parent.children_cpu_ns > parent.elapsed_ns and not parent.flags & Flag.USES_DEVICES
        yield Limit("child_processes", reason, _USEFUL if do_the_work else ())


def _off_core(ranks: Sequence[RankFacts]) -> Iterator[Limit]:
    starved = max(ranks, key=lambda rank: rank.starved_ns / rank.process.elapsed_ns)
    if starved.starved_ns > max(_OFF_CORE * starved.process.elapsed_ns, _SHORTEST_LOSS_NS):
        reason = (
            f"a thread of rank {starved.process.rank} waited at least {starved.starved_ns / 1e9:.3g} s of "
            f"{starved.process.elapsed_ns / 1e9:.3g} s for a core of {starved.process.host}, and that time "
            "counts as work. Give each thread a core of its own, and check the binding"
        )
        yield Limit("starved", reason)
    blocked = max(ranks, key=lambda rank: rank.blocked_ns / rank.process.elapsed_ns)
    is_sampled = not blocked.process.flags & Flag.NOT_SAMPLED
    if is_sampled and blocked.blocked_ns > max(_OFF_CORE * blocked.process.elapsed_ns, _SHORTEST_LOSS_NS):
        reason = (
            f"a thread of rank {blocked.process.rank} was not running for {blocked.blocked_ns / 1e9:.3g} s "
            f"of {blocked.process.elapsed_ns / 1e9:.3g} s, outside any call that is timed. It waited for a "
            "lock, a device or memory pages, or was suspended. That time counts as work, but to no function"
        )
        yield Limit("blocked", reason)
