"""Building the preload library with the site's `mpicc`."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from popassess.collector.pmpi.wrappers import generate
from popassess.collector.tools import Tools, output_of
from popassess.core.errors import InputError
from popassess.support.files import write_whole
from popassess.support.home import home

SOURCES = Path(__file__).parent
_PARTS = ("lookup.c", "measure.c", "payload.c", "python.c", "record.c", "sites.c")
_FLAGS = ("-std=gnu11", "-O1", "-fPIC", "-shared", "-fvisibility=hidden", "-Wl,--as-needed")
_FIX = "Set `mpicc` in the site file to the C compiler wrapper of the program's MPI, or load its module."


@dataclass(frozen=True)
class Mpi:
    """The MPI behind `mpicc`."""

    library: Path
    hello: Path  # a program that starts it and prints `rank R of N`


def _compile(tools: Tools, folder: Path, *words: str) -> str:
    return output_of(tools, [tools.mpicc, *words], _FIX, folder)


def find_mpi(tools: Tools) -> Mpi:
    folder = tools.folder
    write_whole(folder / "hello.c", (SOURCES / "hello.c").read_bytes())
    _compile(tools, folder, "hello.c", "-o", "hello", "-ldl")
    library = output_of(tools, [str(folder / "hello"), "--library"], _FIX).rstrip("\n")
    if not library:
        raise InputError(
            f"{tools.mpicc} links MPI statically, so the built-in profiler cannot be preloaded.",
            "Use an MPI with shared libraries, or `profiler: scorep`.",
        )
    return Mpi(Path(library), folder / "hello")


def build_library(tools: Tools, mpi: Mpi, target: Path) -> None:
    """Put the library at `target`. It is compiled once for each content of its sources and of `mpi.h`."""
    header = _compile(tools, tools.folder, "-E", "-P", "hello.c")
    sources = {name: (SOURCES / name).read_text(encoding="utf-8") for name in ("profiler.h", *_PARTS)}
    sources["wrappers.c"] = generate(header)
    # The small program's bytes stand for the compiler, the architecture and the C library.
    identity = repr((sources, header, _FLAGS, mpi.library.name)).encode() + mpi.hello.read_bytes()
    cached = home() / "cache" / f"pmpi-{hashlib.sha256(identity).hexdigest()[:24]}.so"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        write_whole(cached, _compiled(tools, mpi, sources))
    library = cached.read_bytes()
    if not target.exists() or target.read_bytes() != library:  # running jobs have it mapped
        write_whole(target, library)


def _compiled(tools: Tools, mpi: Mpi, sources: dict[str, str]) -> bytes:
    with tempfile.TemporaryDirectory(dir=tools.folder) as scratch:  # where a container sees it too
        folder = Path(scratch)
        for name, text in sources.items():
            (folder / name).write_text(text, encoding="utf-8")
        soname = f'-DMPI_SONAME="{mpi.library.name}"'
        _compile(tools, folder, *_FLAGS, soname, *_PARTS, "wrappers.c", "-o", "library.so", "-ldl")
        return (folder / "library.so").read_bytes()
