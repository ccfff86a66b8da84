"""The demo's study and site files: the packaged heat solver, sized for this computer."""

import os
import re
import shutil
import sysconfig
from importlib import resources
from pathlib import Path

import yaml

from popassess.core.errors import InputError

_MAX_RANKS = 8


def write_demo_study(folder: Path) -> tuple[Path, Path]:
    """Give the paths of the study file and the site file."""
    mpicc = _find_mpicc()
    folder.mkdir(parents=True, exist_ok=True)
    example = resources.files("popassess.examples") / "heat"
    (folder / "heat.c").write_bytes((example / "heat.c").read_bytes())
    points = f"points: {demo_points(len(os.sched_getaffinity(0)))}"
    study, site = folder / "study.yaml", folder / "site.yaml"
    text = (example / "study.yaml").read_text(encoding="utf-8")
    study.write_text(re.sub(r"(?m)^points:.*$", points, text), encoding="utf-8")
    site.write_text(yaml.safe_dump({"scheduler": "local", "mpicc": mpicc}), encoding="utf-8")
    return study, site


def demo_points(cores: int) -> list[int]:
    most = min(cores, _MAX_RANKS)
    return sorted({most, *(ranks for ranks in (1, 2, 4) if ranks < most)})


def _find_mpicc() -> str:
    """The `demo` extra puts an MPI beside our own program, which need not be on PATH."""
    mpicc = shutil.which("mpicc", path=sysconfig.get_path("scripts")) or shutil.which("mpicc")
    if not mpicc:
        raise InputError(
            "The demo needs an MPI, and there is no `mpicc` on PATH.",
            "Load your MPI's module, or install one without root: `pip install mpich` (the `demo` extra).",
        )
    return mpicc
