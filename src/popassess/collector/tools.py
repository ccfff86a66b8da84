"""The compiler and the binary tools, run where the program's own modules and container apply."""

from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Protocol

from popassess.core.errors import InputError


class Tools(Protocol):
    @property
    def folder(self) -> Path:
        """A folder of our own that the tools can see."""

    @property
    def mpicc(self) -> str: ...

    def shell(self, words: Sequence[str], cwd: Path | None = None) -> CompletedProcess[str]:
        """Run a command and capture its output."""


def output_of(tools: Tools, words: Sequence[str], fix: str, cwd: Path | None = None) -> str:
    done = tools.shell(words, cwd)
    if done.returncode:
        last_lines = "\n".join((done.stdout + done.stderr).strip().splitlines()[-12:])
        raise InputError(f"{words[0]} failed with exit status {done.returncode}:\n{last_lines}", fix)
    return done.stdout
