"""Which processes of a job make up which program, and which of those is worth assessing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from popassess.collector.rank_file import Flag, Process, read_process

PROCESS_FILE = re.compile(r"process-[0-9a-f]{1,16}\.profile")
_THREADS_EVIDENT = 1.3  # CPU seconds in a second
_CLOCK_SKEW_NS = 2 * 10**9  # between nodes, and between the starts of ranks that do not wait for one another


class Standing(IntEnum):
    """How likely a program is to be the one that a job was run for."""

    SERIAL = 0
    COPIES = 1  # started many times by a launcher, without MPI, as a wrapper is
    MAYBE_PARALLEL = 2  # MPI on one rank, or threads that may be a library's
    PARALLEL = 3


@dataclass
class Program:
    by_rank: dict[int, Process] = field(default_factory=dict)
    start: int = 0
    end: int = 0

    @property
    def first(self) -> Process:
        return self.by_rank[min(self.by_rank)]

    @property
    def seconds(self) -> float:
        return max(process.elapsed_ns for process in self.by_rank.values()) / 1e9

    @property
    def standing(self) -> Standing:
        first = self.first
        if first.flags & Flag.WAS_SPAWNED:
            return Standing.MAYBE_PARALLEL
        uses_mpi = first.flags & (Flag.USES_MPI | Flag.USES_SESSIONS)
        if not uses_mpi and len(self.by_rank) < first.ranks:  # a tool that some ranks started
            return Standing.SERIAL
        if (uses_mpi and first.ranks > 1) or first.flags & (
            Flag.HAS_WORKERS | Flag.SPAWNS | Flag.USES_DEVICES
        ):
            return Standing.PARALLEL
        if uses_mpi or first.cpu_ns > _THREADS_EVIDENT * first.elapsed_ns:
            return Standing.MAYBE_PARALLEL
        return Standing.COPIES if first.ranks > 1 else Standing.SERIAL

    def add(self, process: Process) -> None:
        self.start = min(self.start, process.start) if self.by_rank else process.start
        self.end = max(self.end, process.end)
        self.by_rank[process.rank] = process


def process_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("process-*.profile") if PROCESS_FILE.fullmatch(path.name))


def find_programs(folder: Path) -> list[Program]:
    """In the order in which they started, without a script's helpers."""
    programs = group_processes(map(read_process, process_files(folder)))
    if any(program.first.flags & Flag.USES_PYTORCH for program in programs):
        programs = [
            each for each in programs if each.first.flags & (Flag.USES_DEVICES | Flag.USES_MPI)
        ] or programs
    parallel = [program for program in programs if program.standing >= Standing.MAYBE_PARALLEL]
    return parallel or ([main_program(programs)] if programs else [])


def group_processes(processes: Iterable[Process]) -> list[Program]:
    """One launch may start several programs in turn, through a script that each rank runs."""
    launches: dict[tuple[object, ...], list[Program]] = defaultdict(list)
    for process in sorted(processes, key=lambda each: each.init_end or each.start):
        uses_mpi = bool(process.flags & Flag.USES_MPI)
        # The ranks of one MPI program may be different executables. A data loader's workers have
        # their rank's executable and variables, but no GPU.
        kind = uses_mpi or (process.program, process.flags & Flag.USES_DEVICES)
        key = (process.launch, process.ranks, process.flags & Flag.WAS_SPAWNED, kind)
        fitting = (
            program
            for program in launches[key]
            if process.rank not in program.by_rank
            and ((uses_mpi and process.launch) or process.start < program.end + _CLOCK_SKEW_NS)
        )
        program = next(fitting, None) if process.ranks > 1 else None
        if program is None:
            launches[key].append(program := Program())
        program.add(process)
    return sorted((program for same in launches.values() for program in same), key=lambda each: each.start)


def main_program(programs: Sequence[Program], planned_ranks: int | None = None) -> Program:
    return max(programs, key=lambda each: (each.first.ranks == planned_ranks, each.standing, each.seconds))
