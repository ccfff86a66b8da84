"""The compiler and the binary tools, run where the program's own modules and container apply."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Protocol

from popassess.core.errors import InputError


class Tools(Protocol):
    def shell(self, words: Sequence[str], cwd: Path | None = None) -> CompletedProcess[str]:
        """Run a command and capture its output."""


class LocalTools:
    """The tools on this process's PATH."""

    def __init__(self, process_group: int | None = None) -> None:
        self._process_group = process_group

    def shell(self, words: Sequence[str], cwd: Path | None = None) -> CompletedProcess[str]:
        try:
            return subprocess.run(
                words,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                cwd=cwd,
                process_group=self._process_group,
            )
        except OSError as error:
            return CompletedProcess(words, 127, "", f"{words[0]}: {error.strerror}")


def output_of(tools: Tools, words: Sequence[str], fix: str, cwd: Path | None = None) -> str:
    done = tools.shell(words, cwd)
    if done.returncode:
        last_lines = "\n".join((done.stdout + done.stderr).strip().splitlines()[-12:])
        raise InputError(f"{words[0]} failed with exit status {done.returncode}:\n{last_lines}", fix)
    return done.stdout
