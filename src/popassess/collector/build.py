"""Compiling the preload library. It needs a C compiler only, and fits every MPI."""

import hashlib
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from popassess.collector.tools import Tools, output_of
from popassess.core.errors import InputError
from popassess.support.files import write_whole
from popassess.support.home import make_home
from popassess.support.permissions import make_folder

SOURCES = Path(__file__).parent / "c"
LIBRARY_NAME = "libpopassess.so"
COMPILE_FLAGS = (
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-fvisibility=hidden",
    "-fasynchronous-unwind-tables",
    "-pthread",
)
# Binding at once keeps the loader out of signal handlers; weak_references.c reads the older hash table.
LINK_FLAGS = ("-shared", "-pthread", "-Wl,-z,now,--hash-style=both,--as-needed", "-ldl", "-lrt")
_PARALLEL_JOBS = 3
_TRAMPOLINES = "mpi_functions.c"  # optimising these would double the time, and gain nothing
_DESCRIBE_COMPILER = """for compiler; do
    command -v -- "$compiler" >/dev/null || continue
    echo "$compiler"; "$compiler" --version; uname -m; getconf GNU_LIBC_VERSION; exit 0
done"""
_FIX = "Load a module with GCC or Clang, or set `mpicc` in the site file to a C compiler that works."
_compiling = threading.Lock()  # a thread may have begun ahead of the need


def find_compiler(tools: Tools, mpicc: str) -> tuple[str, str]:
    """A compiler, and a text that changes with it. Vendors' compilers come last, as they add libraries."""
    description = tools.shell(["sh", "-c", _DESCRIBE_COMPILER, "sh", "gcc", "clang", "cc", mpicc]).stdout
    if not description:
        raise InputError(f"The built-in profiler needs a C compiler: gcc, clang, cc or {mpicc}.", _FIX)
    return description.partition("\n")[0], description


def cached_library(tools: Tools, mpicc: str, scratch: Path) -> Path:
    """It is compiled inside `scratch`, once for each compiler, C library and architecture."""
    compiler, description = find_compiler(tools, mpicc)
    sources = {path.name: path.read_bytes() for path in sorted(SOURCES.glob("*.[ch]"))}
    digest = hashlib.sha256(repr((sources, description, COMPILE_FLAGS, LINK_FLAGS)).encode()).hexdigest()
    library = make_home() / "cache" / f"collector-{digest[:24]}" / LIBRARY_NAME
    with _compiling:
        if not library.exists():
            with tempfile.TemporaryDirectory(prefix=".build-", dir=scratch) as folder:
                content = compile_library(tools, [compiler], Path(folder)).read_bytes()
            make_folder(library.parent)
            write_whole(library, content)
    return library


def compile_library(tools: Tools, compiler: Sequence[str], folder: Path) -> Path:
    """The sources are copied into `folder`, where a container sees them too."""
    for path in SOURCES.glob("*.[ch]"):
        (folder / path.name).write_bytes(path.read_bytes())
    names = sorted(path.name for path in folder.glob("*.c") if path.name != _TRAMPOLINES)
    parts = [["-O0", _TRAMPOLINES], *(names[part::_PARALLEL_JOBS] for part in range(_PARALLEL_JOBS))]

    def compile_part(part: list[str]) -> None:
        output_of(tools, [compiler[0], *COMPILE_FLAGS, *compiler[1:], "-c", *part], _FIX, folder)

    with ThreadPoolExecutor(len(parts)) as pool:
        list(pool.map(compile_part, parts))
    objects = sorted(path.name for path in folder.glob("*.o"))
    output_of(tools, [*compiler, *objects, *LINK_FLAGS, "-o", LIBRARY_NAME], _FIX, folder)
    return folder / LIBRARY_NAME
