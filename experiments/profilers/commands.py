"""What the launchers share: asking about tools and programs, and wrapping a rank's command."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ...core.errors import InputError
from .base import Workbench

_LINKED = re.compile(r"^\s*(\S+) => (?:not found|(.+) \(0x[0-9a-f]+\))$", re.MULTILINE)

_PRELOAD = 'LD_PRELOAD="$0${LD_PRELOAD:+:$LD_PRELOAD}" exec "$@"'
# LD_PRELOAD cannot quote, so such a path goes through a file descriptor that the rank keeps open.
_PRELOAD_OPENED = 'exec {fd}<"$0" && LD_PRELOAD="/proc/$$/fd/$fd${LD_PRELOAD:+:$LD_PRELOAD}" exec "$@"'


def output_of(workbench: Workbench, words: Sequence[str], fix: str, cwd: Path | None = None) -> str:
    done = workbench.shell(words, cwd)
    if done.returncode:
        last_lines = "\n".join((done.stdout + done.stderr).strip().splitlines()[-12:])
        raise InputError(f"{words[0]} failed with exit status {done.returncode}:\n{last_lines}", fix)
    return done.stdout


def locate(workbench: Workbench, name: str) -> str | None:
    """A command's path, with the study's modules loaded and inside its container."""
    found = workbench.shell(["sh", "-c", 'command -v -- "$0"', name])
    return found.stdout.removesuffix("\n") if found.returncode == 0 else None


def require_tool(workbench: Workbench, *names: str) -> str:
    """The first of a tool's names that is a command."""
    for name in names:
        if locate(workbench, name):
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


def preloading(library: Path, command: Sequence[str]) -> tuple[str, ...]:
    shell = ("bash", "-c", _PRELOAD_OPENED) if re.search(r"[\s:$]", str(library)) else ("sh", "-c", _PRELOAD)
    return (*shell, str(library), *command)


class Program:
    """The file that a study's command starts. If it is not there yet, it has no libraries and no symbols."""

    def __init__(self, workbench: Workbench) -> None:
        self._workbench = workbench
        self.path = locate(workbench, workbench.command[0]) or workbench.command[0]

    @cached_property
    def libraries(self) -> dict[str, str]:
        """Paths by soname; empty for a library that is not found."""
        return dict(_LINKED.findall(self._workbench.shell(["ldd", self.path]).stdout))

    @property
    def is_static(self) -> bool:
        segments = self._workbench.shell(["readelf", "--program-headers", "--wide", self.path])
        return segments.returncode == 0 and "LOAD" in segments.stdout and "INTERP" not in segments.stdout

    def defines(self, pattern: str) -> bool:
        symbols = self._workbench.shell(["nm", "--defined-only", self.path]).stdout
        return re.search(rf" [TtWw] {pattern}$", symbols, re.MULTILINE) is not None
