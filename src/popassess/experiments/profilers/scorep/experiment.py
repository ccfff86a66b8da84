"""The two things that a launcher must know of a profile: its ranks and its counters."""

import re
import tarfile
from pathlib import Path

from popassess.core.errors import PopassessError

PROFILE = "profile.cubex"


def count_processes(profile: Path) -> int:
    return _anchor(profile).count("<type>process</type>")


def metric_names(profile: Path) -> set[str]:
    return set(re.findall(r"<(?:uniq|disp)_name>([^<]*)<", _anchor(profile)))


def _anchor(profile: Path) -> str:
    try:
        with tarfile.open(profile, "r:") as archive:
            member = archive.extractfile("anchor.xml")
            return member.read().decode(errors="replace") if member else ""
    except (tarfile.TarError, KeyError):
        raise PopassessError(
            f"{profile} is damaged or incomplete.",
            "Check the disk quota, and that the launcher matches the program's MPI (`mpi_plugin`).",
        ) from None
