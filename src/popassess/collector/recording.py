"""A recording's folder. Each process leaves a file in it, and finishing sorts those into programs.

recording.json           the programs, and the one that is assessed
1-solver/rank-0.profile  a folder for each program, with a file for each rank
1-solver/symbols.json    its functions' names
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from popassess.collector.json_file import read_record
from popassess.collector.programs import Program, find_programs, main_program, process_files
from popassess.collector.rank_file import COPY_AGAIN, FrameType, frame_parts, read_rank_file
from popassess.collector.symbol_table import SYMBOLS_FILE, SymbolTable
from popassess.collector.symbols import Resolver
from popassess.core.errors import ProfileError
from popassess.core.record import Record
from popassess.support.files import write_whole
from popassess.support.permissions import make_folder

INDEX_FILE = "recording.json"
RANK_FILE = re.compile(r"rank-(0|[1-9][0-9]{0,8})\.profile")
MAX_JSON_BYTES = 256 * 2**20


class RecordedProgram(Record):
    folder: str = Field(pattern=r"^[0-9]+-[\w.+-]*$")
    name: str
    ranks: int
    seconds: float


class Index(Record):
    format: Literal[1] = 1
    programs: tuple[RecordedProgram, ...]
    assessed: int = Field(ge=0)  # its place in `programs`
    exit_status: int | None = None  # of the recorded command


def rank_file(folder: Path, rank: int) -> Path:
    return folder / f"rank-{rank}.profile"


def rank_files(folder: Path) -> dict[int, Path]:
    named = ((RANK_FILE.fullmatch(path.name), path) for path in folder.glob("rank-*.profile"))
    return dict(sorted((int(match[1]), path) for match, path in named if match))


def read_index(folder: Path) -> Index:
    index = read_record(folder / INDEX_FILE, Index, MAX_JSON_BYTES)
    if index.assessed >= len(index.programs):
        raise ProfileError(f"{folder / INDEX_FILE} is damaged: it lacks the assessed program.", COPY_AGAIN)
    return index


def read_symbols(folder: Path) -> SymbolTable:
    return read_record(folder / SYMBOLS_FILE, SymbolTable, MAX_JSON_BYTES)


def look_up_symbols(files: Iterable[Path], resolver: Resolver) -> SymbolTable:
    addresses: dict[str, set[int]] = defaultdict(set)
    for path in files:
        rank = read_rank_file(path)
        frames = rank.nodes["frame"]
        native = np.unique(frames[np.isin(frames >> 60, (FrameType.ADDRESS, FrameType.FUNCTION))])
        for same_binary in np.split(native, np.flatnonzero(np.diff(native >> 40)) + 1):
            if len(same_binary):
                binary = rank.name(frame_parts(int(same_binary[0]))[1])
                addresses[binary].update((same_binary & (2**40 - 1)).tolist())
    return resolver.resolve(addresses)


def finish(
    folder: Path, resolver: Resolver, *, planned_ranks: int | None = None, exit_status: int | None = None
) -> Index | None:
    """None if no program was seen. The processes' files stay until the index is written."""
    if not (folder / INDEX_FILE).exists():
        programs = find_programs(folder)
        if not programs:
            return None
        entries = tuple(
            _keep(folder, number, program, resolver) for number, program in enumerate(programs, 1)
        )
        assessed = programs.index(main_program(programs, planned_ranks))
        index = Index(programs=entries, assessed=assessed, exit_status=exit_status)
        write_whole(folder / INDEX_FILE, index.model_dump_json(indent=1))
    for path in itertools.chain(process_files(folder), folder.glob("process-*.profile.partial")):
        path.unlink(missing_ok=True)
    return read_index(folder)


def _keep(folder: Path, number: int, program: Program, resolver: Resolver) -> RecordedProgram:
    first = program.first
    name = f"{number}-{re.sub(r'[^A-Za-z0-9_.+-]', '_', first.program)[:40]}"
    while (folder / name).exists() and not rank_file(folder / name, first.rank).exists():  # not one of ours
        name += "_"
    own = make_folder(folder / name)
    for rank, process in program.by_rank.items():
        _link_or_copy(process.path, rank_file(own, rank))
    symbols = look_up_symbols((process.path for process in program.by_rank.values()), resolver)
    write_whole(own / SYMBOLS_FILE, symbols.model_dump_json(exclude_defaults=True))
    return RecordedProgram(folder=name, name=first.program, ranks=first.ranks, seconds=program.seconds)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # some parallel file systems link only within one folder
        write_whole(target, source.read_bytes())
