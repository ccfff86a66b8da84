"""Why a recorded run did not finish: a crash, a deadlock, a rank that all wait for, or only too little time.

`reading` turns the ranks' files into `stands`. The rest is pure: `needs` finds whom each call waits for,
`graph` who can never go on, `verdict` says so, and `grouping` lists the ranks that are alike.
"""

from collections.abc import Iterable
from pathlib import Path

from popassess.collector.programs import find_programs, main_program
from popassess.collector.rank_file import Flag, Process, read_process
from popassess.collector.recording import INDEX_FILE, look_up_symbols, rank_files, read_index, read_symbols
from popassess.collector.symbol_table import SymbolTable
from popassess.collector.symbols import Resolver
from popassess.collector.tools import LocalTools
from popassess.core.errors import PopassessError
from popassess.core.explanation import Explanation
from popassess.profiles.builtin.hangs.reading import read_stands
from popassess.profiles.builtin.hangs.verdict import explain


def explain_processes(processes: Iterable[Process], symbols: SymbolTable) -> Explanation | None:
    """None for a program that finished, and for one that an earlier release recorded."""
    processes = list(processes)
    return explain(read_stands(processes, symbols)) if _has_stands(processes) else None


def explain_recording(folder: Path, resolver: Resolver | None = None) -> Explanation | None:
    """Of one program's folder, or of the last program in a recording that did not finish. Writes nothing.

    None also for a damaged recording, so that this never hides the failure that it was to explain.
    """
    try:
        return _explain_folder(folder, resolver)
    except (PopassessError, OSError):
        return None


def _explain_folder(folder: Path, resolver: Resolver | None) -> Explanation | None:
    if (folder / INDEX_FILE).is_file():
        found = (explain_recording(folder / each.folder) for each in reversed(read_index(folder).programs))
        return next(filter(None, found), None)
    if paths := rank_files(folder):
        processes = list(map(read_process, paths.values()))
        return explain_processes(processes, read_symbols(folder)) if _has_stands(processes) else None
    unfinished = [each for each in find_programs(folder) if _has_stands(each.by_rank.values())]
    if not unfinished:
        return None
    processes = list(main_program(unfinished).by_rank.values())
    symbols = look_up_symbols((each.path for each in processes), resolver or Resolver(LocalTools()))
    return explain_processes(processes, symbols)


def _has_stands(processes: Iterable[Process]) -> bool:
    return any(process.flags & Flag.HAS_STANDS for process in processes)
