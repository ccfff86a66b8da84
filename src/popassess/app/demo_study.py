"""The demo's study and site files: the packaged heat solver, sized for this computer."""

import os
import re
import shutil
import sysconfig
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

import yaml

from popassess.app.terminal import err
from popassess.collector.build import cached_library
from popassess.collector.tools import LocalTools
from popassess.core.errors import InputError
from popassess.reports.own_files import OwnFiles
from popassess.support.permissions import make_folder
from popassess.support.process_group import process_group

_MAX_RANKS = 8
_NO_NETWORK = {"OMPI_MCA_pml": "ob1"}  # else Open MPI spends 0.2 s of each run looking for one


def write_demo_study(folder: Path) -> tuple[Path, Path]:
    """Give the paths of the study file and the site file. A file that the user has edited stays."""
    mpicc = _find_mpicc()
    example = resources.files("popassess.examples") / "heat"
    points = f"points: {demo_points(len(os.sched_getaffinity(0)))}"
    contents = {
        "heat.c": (example / "heat.c").read_text(encoding="utf-8"),
        "study.yaml": re.sub(
            r"(?m)^points:.*$", points, (example / "study.yaml").read_text(encoding="utf-8")
        ),
        "site.yaml": yaml.safe_dump({"scheduler": "local", "mpicc": mpicc, "environment": _NO_NETWORK}),
    }
    for name in OwnFiles(make_folder(folder), "demo").replace(contents):
        if (folder / name).read_bytes() != contents[name].encode():
            err.print(f"Using your {folder / name}. Delete it to get the demo's own again.")
    return folder / "study.yaml", folder / "site.yaml"


@contextmanager
def compiling_ahead(scratch: Path) -> Iterator[None]:
    """The first demo compiles the profiler while Prefect starts. The study meets any error again."""
    pool = ThreadPoolExecutor(1, initializer=os.nice, initargs=(10,))  # so that Prefect keeps a whole core
    with pool, process_group() as group:  # an interrupt need not wait for the compilers
        pool.submit(cached_library, LocalTools(group), _find_mpicc(), scratch)
        yield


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
