"""The registry of readers, and the choice of one for a path."""

import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Protocol, cast

from popassess.core.context import Shape
from popassess.core.profile import Profile
from popassess.profiles.folders import children, has_more_entries


class Reader(Protocol):
    """A module that reads one tool's output. It knows nothing of the other readers.

    Where a run is more than one file, it may also define any of these:

    - `may_share_folder(folder) -> bool`: whether a person, not the tool, filled a folder that it recognises.
      If it also holds another tool's results, this tool's files in it are found as FOLDER/#TOOL.
    - `report_folder(file) -> Path`: the folder whose reports are read together with this one, if that
      folder is one run.
    - `runs_in(folder) -> list[Path]`: one path for each run, where a run is several sibling entries.
    - `whole_run(path) -> Path`: one path that is the same for every part of a run.
    - `parts_of(whole) -> list[Path]`: those parts, where asking `whole_run` for each would be slow.
    - `without_copies(paths) -> list[Path]`: the paths, with only the best of its reports of each run.

    Where one file may hold several runs, it defines `count_runs(file) -> int` and
    `read_run(file, number, source, shape) -> Profile`. Those runs are found as FILE#1, FILE#2 and so on.
    """

    __name__: str

    def recognises(self, path: Path) -> bool:
        """Whether a file or folder is one run of this tool. It must be cheap."""

    def read(self, path: Path, shape: Shape) -> Profile:
        """The run, or a ProfileError with the file, the cause and the fix. Size limits are checked first.

        `shape` is what the user or the plan says about its size.
        """


# Each reader's module and what it reads, in the order in which they are asked.
READERS: dict[str, str] = {
    "scorep": "Score-P and Scalasca experiments (.cubex, .otf2)",
    "builtin": "its built-in profiler's recordings",
    "pmpi": "pmpi folders",
    "paraver": "Paraver traces (.prv)",
    "talp": "TALP JSON",
    "nsys": "Nsight Systems SQLite exports",
    "pytorch": "PyTorch profiler traces",
    "tau": "TAU profiles",
    "ipm": "IPM XML",
    "mpip": "mpiP reports",
    "craypat": "CrayPat text reports",
    "aps": "APS reports",
    "vtune": "VTune results and reports",
}
KNOWN_INPUTS = f"popassess reads {', '.join(READERS.values())}. Text must be in UTF-8, not UTF-16."
MAX_ENTRIES = 100_000
# How far the search for another tool's results goes.
_MAX_LEVELS, _MAX_FOLDERS_IN_LEVEL, _MAX_FILES = 3, 64, 256


def readers(names: Iterable[str] = READERS) -> Iterator[Reader]:
    """Each is loaded when its turn comes, since loading all takes longer than reading a small profile."""
    return (cast(Reader, import_module(f"{__package__}.{name}")) for name in names)


def reader_of(path: Path) -> Reader | None:
    """The reader for which this path is one run."""
    # Only the built-in profiler, with a file for each rank, fills a folder that is too large to search.
    asked = readers(["builtin", "pmpi"] if has_more_entries(path, MAX_ENTRIES) else READERS)
    return next((each for each in asked if each.recognises(path) and not _hides_other_runs(each, path)), None)


def share_of(reader: Reader, folder: Path) -> Path | None:
    """A path such as FOLDER/#vtune, for one run's reports that lie beside another tool's results."""
    is_shared = reader.recognises(folder) and _hides_other_runs(reader, folder)
    return folder / _share_name(reader) if is_shared else None


def reader_of_share(path: Path) -> Reader | None:
    named = (each for each in readers() if hasattr(each, "report_folder") and _share_name(each) == path.name)
    return None if os.path.lexists(path) else next(named, None)


def name_of(reader: Reader) -> str:
    return reader.__name__.rpartition(".")[2]


def _share_name(reader: Reader) -> str:
    return f"#{name_of(reader)}"


def _hides_other_runs(reader: Reader, path: Path) -> bool:
    """Whether another tool's runs would be lost if this reader took the whole folder."""
    if not (path.is_dir() and hasattr(reader, "may_share_folder") and reader.may_share_folder(path)):
        return False
    return any(reader_of(file) not in (None, reader) for file in islice(_files_below(path), _MAX_FILES))


def _files_below(folder: Path) -> Iterator[Path]:
    level = [folder]
    for _ in range(_MAX_LEVELS):
        level = [entry for each in level[:_MAX_FOLDERS_IN_LEVEL] for entry in children(each)]
        yield from filter(Path.is_file, level)
        level = [entry for entry in level if entry.is_dir()]
