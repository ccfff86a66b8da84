"""Listing folders that may be unreadable or very large, and remembering what their files are."""

import os
from collections.abc import Callable
from functools import lru_cache, wraps
from itertools import islice
from pathlib import Path
from typing import TypeVar

_Answer = TypeVar("_Answer")


def cached_by_file(ask: Callable[[Path], _Answer]) -> Callable[[Path], _Answer | None]:
    """Remembers the answer until the file changes, as a search asks many times. None for what is no file."""

    @lru_cache(maxsize=1 << 16)
    def remembered(path: Path, *_version: int) -> _Answer:
        return ask(path)

    @wraps(ask)
    def answer(path: Path) -> _Answer | None:
        if not path.is_file():
            return None
        status = path.stat()
        return remembered(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    return answer


def children(folder: Path) -> list[Path]:
    """A folder's entries by name, without hidden ones; none for a file or an unreadable folder."""
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError:
        return []


def has_more_entries(folder: Path, most: int) -> bool:
    """It never lists a large folder to its end. False for a file or an unreadable folder."""
    try:
        with os.scandir(folder) as entries:
            return next(islice(entries, most, None), None) is not None
    except OSError:
        return False
