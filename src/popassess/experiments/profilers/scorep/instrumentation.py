"""The three ways of getting Score-P into a program: a build, preloading, and Python's bindings."""

import re
from collections.abc import Sequence
from pathlib import Path

from popassess.collector.tools import output_of
from popassess.core.errors import InputError
from popassess.experiments.profilers.base import Instrumentation, Toolchain
from popassess.experiments.profilers.commands import Program, linked_libraries, mpi_among

_WRAPPERS = {
    "scorep-mpicc": ("CC", "MPICC"),
    "scorep-mpicxx": ("CXX", "MPICXX"),
    "scorep-mpif90": ("FC", "F90", "MPIFC", "MPIF90"),
    "scorep-mpif77": ("F77", "MPIF77"),
}
# An installation has wrappers only for the compilers that it was built with, which scorep-config names.
# Failing that, the usual names are tried: Open MPI's and MPICH's, Intel's, Fujitsu's and Cray's.
_FIND_WRAPPERS = """
popassess_wrapper() {
    local configured name
    read -r configured _ <<<"$(scorep-config "$1" 2>/dev/null)"
    for name in "${configured##*/}" "${@:2}"; do
        if command -v "scorep-$name" >/dev/null; then echo "scorep-$name"; return; fi
    done
    echo "scorep-$2"
}
CC=$(popassess_wrapper --mpicc mpicc mpiicx mpiicc mpifcc mpifccpx cc)
CXX=$(popassess_wrapper --mpicxx mpicxx mpic++ mpiCC mpiicpx mpiicpc mpiFCC mpiFCCpx CC)
FC=$(popassess_wrapper --mpifc mpif90 mpifort mpiifx mpiifort mpifrt mpifrtpx ftn)
[[ $FC == scorep-mpif90 ]] && command -v "$F77" >/dev/null || F77=$FC
MPICC=$CC MPICXX=$CXX F90=$FC MPIFC=$FC MPIF90=$FC MPIF77=$F77
"""
# scorep-preload-init cannot take a path with a space, so it works in a temporary folder.
_BUILD_PRELOAD = """
scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT &&
scorep-preload-init --mpp=mpi --value-only program "$scratch" &&
cp "$scratch/.scorep_preload/program.so" "$0.new" && mv "$0.new" "$0"
"""


def compiler_wrappers(flags: Sequence[str], *, baseline: bool) -> Instrumentation:
    variables = {
        **{name: wrapper for wrapper, names in _WRAPPERS.items() for name in names},
        "CMAKE_TOOLCHAIN_FILE": str(Path(__file__).with_name("cmake-toolchain.txt")),
        "SCOREP_WRAPPER": "off" if baseline else "on",
        "SCOREP_WRAPPER_INSTRUMENTER_FLAGS": " ".join(flags),
    }
    return Instrumentation(variables, _FIND_WRAPPERS)


def require_instrumented(program: Program) -> None:
    """A script, or a command that starts another, passes: the trial run shows whether it is."""
    if mpi_among(program.libraries) and not program.has_scorep:
        raise InputError(
            f"{program.path} is not instrumented with Score-P, so it would leave no profile.",
            "Compile it with $CC, $CXX or $FC in the study's build step. Without a rebuild, set "
            "`mode: preload` under `scorep:`, or `profiler: builtin`.",
        )


def require_uninstrumented(program: Program) -> None:
    if program.has_scorep:
        raise InputError(f"{program.path} is already instrumented.", "Remove `mode: preload`.")


class Preload:
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self.library = toolchain.folder / "scorep-preload.so"
        self.adapters: tuple[str, ...] = ()

    def build(self) -> None:
        toolchain = self._toolchain
        program = Program(toolchain)
        fix = "Preloading needs a Score-P with shared libraries; `profiler: builtin` does not."
        value = output_of(toolchain, ["sh", "-c", _BUILD_PRELOAD, str(self.library)], fix)
        self.adapters = tuple(value.splitlines()[-1].split(":")[1:])
        ours = mpi_among(linked_libraries(toolchain, str(self.library)))
        theirs = mpi_among(program.libraries)
        if ours and theirs and ours != theirs:
            raise InputError(
                f"{program.path} is linked to {theirs}, but this Score-P to another MPI, {ours}.",
                "Load a Score-P that was built for the program's MPI, or use `profiler: builtin`.",
            )


def interpreter_position(command: Sequence[str]) -> int | None:
    """Where Python stands in the command, if it is the program or the word before a script."""
    for position, word in enumerate(command):
        starts_script = any(later.endswith(".py") for later in command[position + 1 :])
        if re.fullmatch(r"python[\d.]*", Path(word).name) and (position == 0 or starts_script):
            return position
    return None


def through_bindings(command: Sequence[str]) -> tuple[str, ...]:
    interpreter = interpreter_position(command)
    script = len(command) if interpreter is None else interpreter + 1
    while script < len(command) and re.fullmatch(r"-[^mc].*", command[script]):
        script += 2 if command[script] in ("-W", "-X") else 1
    if script >= len(command) or command[script].startswith("-"):
        raise InputError(
            "Score-P's Python bindings need a command of the form `python SCRIPT.py ARGUMENTS`.",
            "Name the interpreter and the script's file; `-m` and `-c` work only with `profiler: builtin`.",
        )
    return (*command[:script], "-m", "scorep", "--mpp=mpi", *command[script:])
