"""The MPI behind the site's `mpicc`, and whether a program uses the same one."""

from dataclasses import dataclass
from pathlib import Path

from popassess.collector.tools import output_of
from popassess.core.errors import InputError
from popassess.experiments.config.site import Site
from popassess.experiments.profilers.base import Toolchain
from popassess.experiments.profilers.commands import Program, locate, mpi_among
from popassess.support.files import write_whole

_DEBIAN_WRAPPERS = {"libmpi.so.40": "mpicc.openmpi", "libmpich.so.12": "mpicc.mpich"}
_FIX = "Set `mpicc` in the site file to the C compiler wrapper of the program's MPI, or load its module."


@dataclass(frozen=True)
class Mpi:
    library: Path
    hello: Path  # a program that starts it and prints `rank R of N`


def find_mpi(toolchain: Toolchain) -> Mpi:
    folder = toolchain.folder
    write_whole(folder / "hello.c", Path(__file__).with_name("hello.c").read_bytes())
    output_of(toolchain, [toolchain.mpicc, "hello.c", "-o", "hello", "-ldl"], _FIX, folder)
    library = output_of(toolchain, [str(folder / "hello"), "--library"], _FIX).rstrip("\n")
    if not library:
        raise InputError(
            f"{toolchain.mpicc} links MPI statically, so the built-in profiler cannot be preloaded.",
            "Use an MPI with shared libraries, or `profiler: scorep`.",
        )
    return Mpi(Path(library), folder / "hello")


def needs_mpicc(toolchain: Toolchain, site: Site) -> bool:
    """The collector needs none. But one that a file names must work, and it may choose the launcher."""
    chooses_launcher = site.launcher == "mpiexec" or site.scheduler == "local"
    if toolchain.mpicc != Site.model_fields["mpicc"].default:
        return True
    return (
        chooses_launcher
        and "mpiexec" not in site.model_fields_set
        and bool(locate(toolchain, toolchain.mpicc))
    )


def require_same_mpi(toolchain: Toolchain, program: Program, ours: Path) -> None:
    if ours.name not in program.libraries and (name := mpi_among(program.libraries)):
        path = program.libraries[name]
        raise InputError(
            f"{program.path} is linked to {path or name}, "
            f"but {toolchain.mpicc} builds for another MPI, {ours}.",
            f"Set `mpicc` in the site file to {_wrapper_for(name, path)}.",
        )


def _wrapper_for(name: str, path: str) -> str:
    if name in _DEBIAN_WRAPPERS and path.startswith(("/lib/", "/usr/lib/")):
        return _DEBIAN_WRAPPERS[name]
    for prefix in Path(path).parents[1:3]:  # above lib/, or above Intel MPI's lib/release/
        if (prefix / "bin/mpicc").exists() and prefix not in (Path("/"), Path("/usr")):
            return str(prefix / "bin/mpicc")
    return f"the mpicc that came with {path or name}"
