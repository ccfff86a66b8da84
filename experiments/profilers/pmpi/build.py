"""Building the preload library with the site's `mpicc`."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ....core.errors import InputError
from ....core.files import home, write_whole
from ..base import Workbench
from ..commands import output_of
from .wrappers import generate

SOURCES = Path(__file__).parent
_PARTS = ("lookup.c", "measure.c", "payload.c", "python.c", "record.c", "sites.c")
_FLAGS = ("-std=gnu11", "-O1", "-fPIC", "-shared", "-fvisibility=hidden", "-Wl,--as-needed")
_FIX = "Set `mpicc` in the site file to the C compiler wrapper of the program's MPI, or load its module."


@dataclass(frozen=True)
class Mpi:
    """The MPI behind `mpicc`."""

    library: Path
    hello: Path  # a program that starts it and prints `rank R of N`


def _compile(workbench: Workbench, folder: Path, *words: str) -> str:
    return output_of(workbench, [workbench.mpicc, *words], _FIX, folder)


def find_mpi(workbench: Workbench) -> Mpi:
    folder = workbench.folder
    write_whole(folder / "hello.c", (SOURCES / "hello.c").read_bytes())
    _compile(workbench, folder, "hello.c", "-o", "hello", "-ldl")
    library = output_of(workbench, [str(folder / "hello"), "--library"], _FIX).rstrip("\n")
    if not library:
        raise InputError(
            f"{workbench.mpicc} links MPI statically, so the built-in profiler cannot be preloaded.",
            "Use an MPI with shared libraries, or `profiler: scorep`.",
        )
    return Mpi(Path(library), folder / "hello")


def build_library(workbench: Workbench, mpi: Mpi, target: Path) -> None:
    """Put the library at `target`. It is compiled once for each content of its sources and of `mpi.h`."""
    header = _compile(workbench, workbench.folder, "-E", "-P", "hello.c")
    sources = {name: (SOURCES / name).read_text(encoding="utf-8") for name in ("profiler.h", *_PARTS)}
    sources["wrappers.c"] = generate(header)
    # The small program's bytes stand for the compiler, the architecture and the C library.
    identity = repr((sources, header, _FLAGS, mpi.library.name)).encode() + mpi.hello.read_bytes()
    cached = home() / "cache" / f"pmpi-{hashlib.sha256(identity).hexdigest()[:24]}.so"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        write_whole(cached, _compiled(workbench, mpi, sources))
    library = cached.read_bytes()
    if not target.exists() or target.read_bytes() != library:  # running jobs have it mapped
        write_whole(target, library)


def _compiled(workbench: Workbench, mpi: Mpi, sources: dict[str, str]) -> bytes:
    with tempfile.TemporaryDirectory(dir=workbench.folder) as scratch:  # where a container sees it too
        folder = Path(scratch)
        for name, text in sources.items():
            (folder / name).write_text(text, encoding="utf-8")
        soname = f'-DMPI_SONAME="{mpi.library.name}"'
        _compile(workbench, folder, *_FLAGS, soname, *_PARTS, "wrappers.c", "-o", "library.so", "-ldl")
        return (folder / "library.so").read_bytes()
