"""Which of the sampled processes are ranks, and which of their threads are workers."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import Sample, Thread, seconds_in

_RANK = re.compile(r"\(rank (\d{1,7})\)", re.IGNORECASE)
_LAUNCHER = re.compile(
    r"(srun|slurmstepd|mpirun|mpiexec\S*|hydra_\S+|pmi_proxy|orted|orterun|prted|prterun|vtune|amplxe\S*"
    r"|(ba|da|z|tc)?sh|env|numactl|taskset)(\s|$)"
)
_WORKER_SHARE = 0.1  # of the busiest one: a process or thread with less is a helper
_HELPERS_SHARE = 0.02  # of the process: threads that together have less are all helpers
_FEW_SAMPLES_S = 0.1  # below this the samples cannot tell a worker from a helper
_WORK = (Kind.USEFUL, Kind.OPENMP_BARRIER, Kind.OPENMP_LOCK, Kind.OPENMP_MANAGEMENT, Kind.OTHER_RUNTIME)


@dataclass
class Process:
    node: Node
    threads: dict[Thread, list[Sample]] = field(default_factory=lambda: defaultdict(list))

    @property
    def samples(self) -> list[Sample]:
        return [sample for samples in self.threads.values() for sample in samples]

    @property
    def rank(self) -> int | None:
        labels = (_RANK.search(f"{thread.process} {thread.name}") for thread in self.threads)
        return next((int(label[1]) for label in labels if label), None)

    @property
    def is_launcher(self) -> bool:
        return all(_LAUNCHER.match(thread.process or thread.name) for thread in self.threads)

    def by_role(self) -> list[list[Sample]]:
        """Each thread's samples: the main thread first, and then by the work done."""
        by_tid: dict[str, list[Sample]] = defaultdict(list)  # a thread keeps its id across an exec
        mains = set()
        for thread, samples in self.threads.items():
            key = thread.tid or thread.name
            by_tid[key] += samples
            if thread.tid == thread.pid != "" or re.search(r"(?i)(master|primary) thread", thread.name):
                mains.add(key)
        order = sorted(by_tid, key=lambda key: (key not in mains, -seconds_in(by_tid[key], *_WORK)))
        if not mains and all(key.isascii() and key.isdigit() and len(key) < 12 for key in order):
            order.insert(0, order.pop(order.index(min(order, key=int))))
        return [by_tid[key] for key in order]


@dataclass(frozen=True)
class Team:
    """The workers of a run. A worker that was never sampled has no samples, and counts as idle."""

    ranks: int  # of the whole run; more than were sampled, in a subset
    threads: int
    nodes: list[Node]  # by sampled rank
    workers: list[list[list[Sample]]]  # by sampled rank, then by thread
    left_out: list[list[Sample]]  # the ranks' other threads, and those of a serial program's child processes

    @property
    def is_subset(self) -> bool:
        return len(self.workers) < self.ranks

    @property
    def samples(self) -> list[Sample]:
        return [sample for threads in self.workers for samples in threads for sample in samples]


def assemble(nodes: list[Node], shape: Shape) -> Team:
    processes = _ranks([process for node in nodes for process in _processes(node)], shape.ranks)
    children: list[Process] = []
    if shape.ranks == 1 and not any(each.rank or seconds_in(each.samples, Kind.MPI) for each in processes):
        processes.sort(key=lambda process: -seconds_in(process.samples))
        processes, children = processes[:1], processes[1:]
    labels = [rank for process in processes if (rank := process.rank) is not None]
    if len(set(labels)) < len(labels):
        raise ProfileError(
            f"{nodes[0].path} and the results beside it hold the same rank twice, so they are not one run.",
            "Keep each run's results in a folder of its own.",
        )
    seen = max(len(processes), max(labels, default=0) + 1)
    if shape.ranks and shape.ranks < seen:
        raise ProfileError(
            f"{nodes[0].path} shows at least {seen} ranks, not {shape.ranks}.", "Correct or drop --ranks."
        )
    by_role = [process.by_role() for process in processes]
    threads = shape.threads or max(map(_worker_count, by_role))
    return Team(
        ranks=shape.ranks or seen,
        threads=threads,
        nodes=[process.node for process in processes],
        workers=[each[:threads] for each in by_role],
        left_out=[samples for each in by_role for samples in each[threads:]]
        + [samples for child in children for samples in child.by_role()],
    )


def _processes(node: Node) -> list[Process]:
    found: dict[str, Process] = defaultdict(lambda: Process(node))
    for sample in node.by_thread:
        found[sample.thread.pid or sample.thread.process].threads[sample.thread].append(sample)
    return list(found.values())


def _ranks(processes: list[Process], planned: int | None) -> list[Process]:
    if labelled := [process for process in processes if process.rank is not None]:
        return sorted(labelled, key=lambda process: process.rank or 0)
    programs = [process for process in processes if not process.is_launcher] or processes
    seconds = {id(process): seconds_in(process.samples) for process in programs}
    least = _WORKER_SHARE * max(seconds.values())
    busy = [each for each in programs if seconds[id(each)] >= least or seconds_in(each.samples, Kind.MPI)]
    if planned and len(busy) < planned == len(programs):
        return programs
    return busy


def _worker_count(threads: list[list[Sample]]) -> int:
    """Workers are compared with each other, as the main thread may also run much serial code."""
    main, *others = (seconds_in(samples, *_WORK) for samples in threads)
    if sum(others) <= _HELPERS_SHARE * (main + sum(others)):
        return 1
    if max(others) < _FEW_SAMPLES_S:
        return 1 if seconds_in(threads[0], Kind.MPI) else len(threads)
    return 1 + sum(seconds >= _WORKER_SHARE * max(others) for seconds in others)
