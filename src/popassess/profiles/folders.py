"""Listing folders that may be unreadable or very large."""

import os
from itertools import islice
from pathlib import Path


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
