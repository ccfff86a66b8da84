"""Whether the preload library fits a program, as far as can be told without running it."""

from pathlib import Path

from popassess.core.errors import InputError
from popassess.experiments.profilers.base import Toolchain
from popassess.experiments.profilers.commands import Program, mpi_among

_DEBIAN_WRAPPERS = {"libmpi.so.40": "mpicc.openmpi", "libmpich.so.12": "mpicc.mpich"}


def require_preloadable(toolchain: Toolchain, program: Program, ours: Path) -> None:
    """Scripts and interpreters pass; the library checks what they start, at its first MPI call."""
    if program.has_scorep:
        raise InputError(
            f"{program.path} is instrumented with Score-P, whose cost would count as the program's work.",
            "Set `profiler: scorep`, or use a build without Score-P.",
        )
    require_same_mpi(toolchain, program, ours)
    if ours.name not in program.libraries and (program.defines(r"P?MPI_Init(_thread)?") or program.is_static):
        raise InputError(
            f"{program.path} is linked statically, so the built-in profiler cannot see its MPI calls.",
            "Link it to MPI's shared library, or rebuild it for `profiler: scorep`.",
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
