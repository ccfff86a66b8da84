"""Which of the user's files a run gets a copy of: those that its command names, and their neighbours.

The neighbours matter because a program may look beside its input file for others, or write there.
"""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.study_folder import StudyFolder

MAX_OWN_FILES = 1000  # copied for each run
MAX_OWN_BYTES = 64 * 2**20
MAX_SHARED_NEIGHBOUR_BYTES = 10**9  # copied once; the files that an input mentions are not counted
_MAX_VISITED = 20_000
_MAX_READ_BYTES = 10**6
_STUDY_OUTPUT = ("runs", "trials", "tasks", "builds", "profiler", "journal", "shared-inputs")


@dataclass
class Selection:
    small: list[Path] = field(default_factory=list)  # files, and folders to be made
    large: list[Path] = field(default_factory=list)  # named or mentioned: files, or folders of many files
    large_neighbours: list[Path] = field(default_factory=list)
    left_out: list[Path] = field(default_factory=list)


def select_files(named: Sequence[Path], base: Path) -> Selection:
    """`base` is the study file's folder. The nearest neighbours come first."""
    chosen, done = Selection(), set(named)
    own_bytes = shared_bytes = 0
    for path in named:
        entries = [path, *walk([path])] if path.is_dir() else [path]
        if len(entries) > MAX_OWN_FILES:
            chosen.large.append(path)
            continue
        for entry in entries:
            fits = own_bytes + size_of(entry) <= MAX_OWN_BYTES or size_of(entry) <= _MAX_READ_BYTES
            own_bytes += size_of(entry) * fits
            (chosen.small if fits else chosen.large).append(entry)
    mentioned = _mentioned_names([path for path in named if size_of(path) <= _MAX_READ_BYTES])
    most_files, own_bytes = len(chosen.small) + MAX_OWN_FILES, 0
    neighbours = walk([*(path.parent for path in named), base], skip=done, hidden_folders=False)
    for _, path in zip(range(_MAX_VISITED), neighbours, strict=False):
        size, has_place = size_of(path), len(chosen.small) + len(chosen.large_neighbours) < most_files
        if (has_place or path.name in mentioned) and own_bytes + size <= MAX_OWN_BYTES:
            own_bytes += size
            chosen.small.append(path)
        elif path.name in mentioned:
            chosen.large.append(path)
        elif has_place and shared_bytes + size <= MAX_SHARED_NEIGHBOUR_BYTES:
            shared_bytes += size
            chosen.large_neighbours.append(path)
        else:
            chosen.left_out.append(path)
    return chosen


def walk(
    folders: Sequence[Path], skip: frozenset[Path] | set[Path] = frozenset(), *, hidden_folders: bool = True
) -> Iterator[Path]:
    """Readable files and folders, level by level. It follows links, but not in a circle or into a study."""
    waiting, visited = deque(folders), set(skip)
    while waiting:
        if (folder := waiting.popleft()) in visited or not os.access(folder, os.R_OK | os.X_OK):
            continue
        visited.add(folder)
        ours = _STUDY_OUTPUT if _is_study_output(folder) else ()
        for path in sorted(folder.iterdir()):
            if path in skip or path.name in ours or not os.access(path, os.R_OK):
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and (hidden_folders or path.name[0] != ".") and _is_worth_entering(path):
                yield path
                waiting.append(path)


def size_of(path: Path) -> int:
    """0 for a folder, and for a file that has just gone."""
    try:
        return path.stat().st_size if path.is_file() else 0
    except FileNotFoundError:
        return 0


def _is_worth_entering(folder: Path) -> bool:
    if folder.is_symlink() and any(up.resolve().is_relative_to(folder.resolve()) for up in folder.parents):
        return False
    return not _is_study_output(folder)


def _is_study_output(folder: Path) -> bool:
    return os.path.exists(StudyFolder(folder).lock_holder)  # noqa: PTH110  Path.exists raises if not allowed


def _mentioned_names(paths: Sequence[Path]) -> set[str]:
    texts = (path.read_bytes() for path in paths if path.is_file() and os.access(path, os.R_OK))
    return {os.fsdecode(word) for text in texts for word in re.findall(rb"[\w.+-]+", text)}
