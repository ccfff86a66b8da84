"""Which of the user's files a run gets a copy of: those that its command names, and their neighbours.

The neighbours matter because a program may look beside its input file for others, or write there.
"""

import itertools
import os
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.study_folder import StudyFolder
from popassess.support.digests import short_digest

MAX_OWN_FILES = 1000  # copied for each run
MAX_OWN_BYTES = 64 * 2**20
MAX_SHARED_NEIGHBOUR_BYTES = 10**9  # copied once; the files that an input mentions are not counted
_MAX_VISITED = 20_000
_MAX_READ_BYTES = 10**6
_STUDY_OUTPUT = ("runs", "trials", "tasks", "checks", "builds", "profiler", "journal", "shared-inputs")


@dataclass
class Selection:
    small: list[Path] = field(default_factory=list)  # named: files, and folders to be made
    large: list[Path] = field(default_factory=list)  # named or mentioned: files, or folders of many files
    small_neighbours: list[Path] = field(default_factory=list)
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
    mentioned = {word for path in named for word in re.findall(r"[\w.+-]+", read_text(path))}
    neighbours = walk([*(path.parent for path in named), base], skip=done, hidden=False, mentioned=mentioned)
    own_bytes = 0
    for path in itertools.islice(neighbours, _MAX_VISITED):
        size = size_of(path)
        has_place = len(chosen.small_neighbours) + len(chosen.large_neighbours) < MAX_OWN_FILES
        if (has_place or path.name in mentioned) and own_bytes + size <= MAX_OWN_BYTES:
            own_bytes += size
            chosen.small_neighbours.append(path)
        elif path.name in mentioned:
            chosen.large.append(path)
        elif has_place and shared_bytes + size <= MAX_SHARED_NEIGHBOUR_BYTES:
            shared_bytes += size
            chosen.large_neighbours.append(path)
        else:
            chosen.left_out.append(path)
    return chosen


def walk(
    folders: Sequence[Path],
    skip: Collection[Path] = (),
    *,
    hidden: bool = True,
    mentioned: Collection[str] = (),
) -> Iterator[Path]:
    """Readable files and folders, level by level. It follows links, but not in a circle or into a study.

    Without `hidden`, names such as `.netrc` are left out unless they are `mentioned`.
    """
    waiting, visited = deque(folders), set(skip)
    while waiting:
        if (folder := waiting.popleft()) in visited or not os.access(folder, os.R_OK | os.X_OK):
            continue
        visited.add(folder)
        ours = _STUDY_OUTPUT if _is_study_output(folder) else ()
        for path in sorted(folder.iterdir()):
            is_shown = hidden or path.name[0] != "." or path.name in mentioned
            if not is_shown or path in skip or path.name in ours or not os.access(path, os.R_OK):
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and _is_worth_entering(path):
                yield path
                waiting.append(path)


def size_of(path: Path) -> int:
    """0 for a folder, and for a file that has just gone."""
    return _size_and_time(path)[0] if path.is_file() else 0


def version_of(path: Path) -> str:
    """A digest of the sizes and times of a file, or of the files in a folder."""
    files = [file for file in (walk([path]) if path.is_dir() else [path]) if file.is_file()]
    return short_digest([(file.relative_to(path), *_size_and_time(file)) for file in files])


def read_text(path: Path) -> str:
    """Empty for all but a small text file that can be read."""
    try:
        content = path.read_bytes() if 0 < size_of(path) <= _MAX_READ_BYTES else b""
    except OSError:
        return ""
    return "" if b"\0" in content else os.fsdecode(content)


def _size_and_time(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def _is_worth_entering(folder: Path) -> bool:
    if folder.is_symlink() and any(up.resolve().is_relative_to(folder.resolve()) for up in folder.parents):
        return False
    return not _is_study_output(folder)


def _is_study_output(folder: Path) -> bool:
    return os.path.exists(StudyFolder(folder).lock_holder)  # noqa: PTH110  Path.exists raises if not allowed
