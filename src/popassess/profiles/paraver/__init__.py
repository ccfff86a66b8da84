"""Paraver traces, as Extrae writes them: records in a `.prv` file, and names in the `.pcf` and `.row`."""

import re
from pathlib import Path

from popassess.core.context import Shape
from popassess.core.profile import Profile
from popassess.profiles.paraver.files import holds_records, sibling
from popassess.profiles.paraver.run import read_run

# What Dimemas predicts for a trace. BasicAnalysis and PyPOP leave these beside the measured ones.
_SIMULATED = re.compile(r".+\.sim\.prv(\.gz|\.bz2|\.xz)?")


def recognises(path: Path) -> bool:
    records = sibling(path, ".prv")
    return records is not None and path.is_file() and not _SIMULATED.fullmatch(records.name)


def whole_run(path: Path) -> Path:
    return sibling(path, ".prv") or path


def read(path: Path, shape: Shape) -> Profile:
    return read_run(path if holds_records(path) else whole_run(path))
