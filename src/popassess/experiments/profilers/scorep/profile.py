"""What the launcher checks in a profile: its ranks and its counters."""

import re
from collections.abc import Iterable
from pathlib import Path

from popassess.core.errors import PopassessError
from popassess.profiles.cube.file import CubeFile
from popassess.profiles.cube.limits import DamageError, LimitError

PROFILE = "profile.cubex"


def count_ranks(profile: Path) -> int:
    return len(set(_definitions(profile).system.rank.tolist()))


def has_counters(profile: Path, names: Iterable[str]) -> bool:
    """Cube stores `task-clock` as `task_clock`."""
    stored = {re.sub(r"[^A-Za-z0-9:=]", "_", name) for name in names}
    return stored <= _definitions(profile).anchor.metrics.keys()


def _definitions(profile: Path) -> CubeFile:
    try:
        with profile.open("rb") as file:
            return CubeFile(profile, file)
    except LimitError as limit:
        raise limit.error(profile) from None
    except DamageError as damage:
        raise PopassessError(
            f"{profile} is damaged: {damage}.",
            "Check the disk quota, and that the launcher matches the program's MPI (`mpi_plugin`).",
        ) from None
