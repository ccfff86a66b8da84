"""What lies beside a vendor's report, which decides whether its folder is one run."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from popassess.profiles.readers import reader_of, readers
from popassess.profiles.report_text import children, has_more_entries

_MAX_ENTRIES = 64  # a run's own folder has fewer, and a larger one is slow to look through
_LEVELS = 3
_MAX_FILES = 256


def holds_other_tools(folder: Path, reader: str) -> bool:
    """Whether runs of other tools would be lost if the reader of this module name took the whole folder."""
    own = [each for each in readers() if getattr(each, "__name__", "") == reader]
    owners = map(reader_of, islice(_files_below(folder), _MAX_FILES))
    return any(owner and owner not in own for owner in owners)


def _files_below(folder: Path) -> Iterator[Path]:
    level = [folder]
    for _ in range(_LEVELS):
        level = [entry for each in level[:_MAX_ENTRIES] for entry in children(each)]
        yield from filter(Path.is_file, level)
        level = [entry for entry in level if entry.is_dir()]


def may_be_one_run(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and not has_more_entries(folder, _MAX_ENTRIES)
