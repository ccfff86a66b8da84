"""Finding the files of the program that is assessed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from popassess.collector.programs import find_programs, main_program
from popassess.collector.rank_file import COPY_AGAIN, Process, read_process
from popassess.collector.recording import (
    INDEX_FILE,
    look_up_symbols,
    rank_file,
    rank_files,
    read_index,
    read_symbols,
)
from popassess.collector.symbol_table import SymbolTable
from popassess.collector.symbols import Resolver
from popassess.collector.tools import LocalTools
from popassess.core.errors import ProfileError
from popassess.core.record import Notice

_MAX_LISTED = 3


@dataclass(frozen=True)
class ProgramFiles:
    processes: list[Process]  # by rank
    symbols: SymbolTable
    notices: list[Notice]


def find_files(folder: Path, planned_ranks: int | None) -> ProgramFiles:
    if (folder / INDEX_FILE).is_file():
        return _from_index(folder, planned_ranks)
    if rank_files(folder):
        return ProgramFiles(_processes_in(folder, planned_ranks), read_symbols(folder), [])
    return _unfinished(folder, planned_ranks)


def _from_index(folder: Path, planned_ranks: int | None) -> ProgramFiles:
    index = read_index(folder)
    chosen = index.programs[index.assessed]
    processes = _processes_in(folder / chosen.folder, planned_ranks)
    notices = []
    if others := sorted(
        (each for each in index.programs if each is not chosen), key=lambda each: -each.seconds
    ):
        listed = ", ".join(f"{folder / each.folder} ({each.seconds:.3g} s)" for each in others[:_MAX_LISTED])
        message = (
            f"{folder} holds {len(index.programs)} parallel programs, and the longest is assessed: "
            f"{chosen.name} ({chosen.seconds:.3g} s). To assess another, give its folder: {listed}."
        )
        notices.append(Notice(code="several_programs", message=message))
    if index.exit_status and all(process.has_finished for process in processes):
        message = (
            f"The command that was recorded in {folder} ended with status {index.exit_status}. "
            f"Check that {chosen.name} did its work."
        )
        notices.append(Notice(code="command_failed", message=message))
    return ProgramFiles(processes, read_symbols(folder / chosen.folder), notices)


def _processes_in(folder: Path, planned_ranks: int | None) -> list[Process]:
    by_rank = {rank: read_process(path) for rank, path in rank_files(folder).items()}
    if not by_rank:
        raise ProfileError(f"{rank_file(folder, 0)} is missing.", COPY_AGAIN)
    first = next(iter(by_rank.values()))
    for rank, process in by_rank.items():
        if (process.rank, process.ranks, process.launch) != (rank, first.ranks, first.launch):
            raise ProfileError(
                f"{process.path} does not belong with {first.path.name}: it is rank {process.rank} of "
                f"{process.ranks}{'' if process.launch == first.launch else ' in another run'}.",
                "Keep each run's files, under their own names, in a folder of their own.",
            )
    return _all_ranks(folder, by_rank, planned_ranks)


def _all_ranks(folder: Path, by_rank: Mapping[int, Process], planned_ranks: int | None) -> list[Process]:
    """Metrics from some of the ranks would be wrong, so a missing one is an error."""
    ranks = next(iter(by_rank.values())).ranks
    if planned_ranks not in (None, ranks):
        raise ProfileError(
            f"{folder}: the MPI world size was {ranks}, not {planned_ranks}.",
            "Check the number of ranks, and that the launcher matches the program's MPI (`mpi_plugin`).",
        )
    if len(by_rank) < ranks:
        missing = next(rank for rank in range(ranks) if rank not in by_rank)
        raise ProfileError(
            f"{rank_file(folder, missing)} is missing: the folder holds {len(by_rank)} of {ranks} ranks.",
            "Copy the run's folder again. If the file was never there, check that every node can write to "
            "the folder, and that the launcher passes LD_PRELOAD and POPASSESS_OUTPUT on to every node.",
        )
    return [by_rank[rank] for rank in range(ranks)]


def _unfinished(folder: Path, planned_ranks: int | None) -> ProgramFiles:
    """`popassess record` was killed with its job, before it could name the functions."""
    program = main_program(find_programs(folder), planned_ranks)
    processes = _all_ranks(folder, program.by_rank, planned_ranks)
    symbols = look_up_symbols((process.path for process in processes), Resolver(LocalTools()))
    message = (
        f"The recording in {folder} was cut off before its functions were named. They have names only "
        "where the program and its libraries are still in place."
    )
    return ProgramFiles(processes, symbols, [Notice(code="unfinished_recording", message=message)])
