"""What the launchers share: asking about tools and programs, and wrapping a rank's command."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from popassess.core.errors import InputError
from popassess.experiments.profilers.base import Toolchain

_LINKED = re.compile(r"^\s*(\S+) => (?:not found|(.+) \(0x[0-9a-f]+\))$", re.MULTILINE)
_MPI_LIBRARY = re.compile(r"libmpi(ch|_abi|_ibm|_mt|_cray|_(gnu|intel|nvidia|amd|aocc)\w*)?(-\w+)?\.so.*")

_PRELOAD = 'export LD_PRELOAD="$library$1${LD_PRELOAD:+:$LD_PRELOAD}"; shift; exec "$@"'
# LD_PRELOAD cannot quote, so an awkward path goes through a file descriptor that the rank keeps open.
_OPEN_LIBRARY = 'exec {fd}<"$0" || exit; library=/proc/$$/fd/$fd'


def locate(toolchain: Toolchain, name: str) -> str | None:
    """A command's path, with the study's modules loaded and inside its container."""
    found = toolchain.shell(["sh", "-c", 'command -v -- "$0"', name])
    return found.stdout.removesuffix("\n") if found.returncode == 0 else None


def require_tool(toolchain: Toolchain, *names: str) -> str:
    """The first of a tool's names that is a command."""
    for name in names:
        if locate(toolchain, name):
            return name
    raise InputError(
        f"The command {names[0]} was not found.",
        "Add its module to `modules`, or its folder to PATH; `profiler: builtin` needs no tool.",
    )


def with_variables(variables: Mapping[str, str], command: Sequence[str]) -> tuple[str, ...]:
    """Set variables in the rank itself, since launchers and containers may not pass them on."""
    assignments = (f"{name}={value}" for name, value in variables.items())
    # `env` would take a program whose path holds `=` for one more variable.
    shield = ("sh", "-c", 'exec "$@"', "sh") if "=" in command[0] else ()
    return ("env", *assignments, *shield, *command)


def preloading(library: Path, command: Sequence[str], others: Sequence[str] = ()) -> tuple[str, ...]:
    """Preload into the rank only, ahead of whatever the site preloads."""
    shell, naming = ("bash", _OPEN_LIBRARY) if re.search(r"[\s:$]", str(library)) else ("sh", "library=$0")
    return (
        shell,
        "-c",
        f"{naming}; {_PRELOAD}",
        str(library),
        "".join(f":{path}" for path in others),
        *command,
    )


def in_new_folder(name: str, command: Sequence[str]) -> tuple[str, ...]:
    """Make a folder for the command's output first."""
    return ("sh", "-c", 'mkdir -p "$0" && exec "$@"', name, *command)


def unless_given(defaults: Sequence[str], flags: Sequence[str]) -> tuple[str, ...]:
    """The user's flags, after those of ours that they do not replace."""
    given = {flag.lstrip("-").partition("=")[0] for flag in flags}
    return (*(flag for flag in defaults if flag.lstrip("-").partition("=")[0] not in given), *flags)


def linked_libraries(toolchain: Toolchain, binary: str) -> dict[str, str]:
    """Paths by soname; empty for a library that is not found."""
    return dict(_LINKED.findall(toolchain.shell(["ldd", binary]).stdout))


def mpi_among(sonames: Iterable[str]) -> str | None:
    return next(filter(_MPI_LIBRARY.fullmatch, sonames), None)


class Program:
    """The file that a study's command starts. If it is not there yet, it has no libraries and no symbols."""

    def __init__(self, toolchain: Toolchain, name: str = "") -> None:
        self._toolchain = toolchain
        name = name or toolchain.command[0]
        self.path = locate(toolchain, name) or name

    @cached_property
    def libraries(self) -> dict[str, str]:
        return linked_libraries(self._toolchain, self.path)

    @property
    def has_scorep(self) -> bool:
        return any(name.startswith("libscorep") for name in self.libraries) or self.defines(r"SCOREP_\w+")

    @property
    def is_static(self) -> bool:
        segments = self._toolchain.shell(["readelf", "--program-headers", "--wide", self.path])
        return segments.returncode == 0 and "LOAD" in segments.stdout and "INTERP" not in segments.stdout

    def defines(self, pattern: str) -> bool:
        symbols = self._toolchain.shell(["nm", "--defined-only", self.path]).stdout
        return re.search(rf" [TtWw] {pattern}$", symbols, re.MULTILINE) is not None
