"""What a study needs from a profiler, and what it offers one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import Protocol


@dataclass(frozen=True)
class RunSpec:
    """One attempt at one run. Its folder is new, absolute and the job's working directory."""

    folder: Path
    command: tuple[str, ...]
    ranks: int
    threads: int


@dataclass(frozen=True)
class Launch:
    """How to make a run. All words are plain text; the job script quotes them."""

    command: tuple[str, ...]  # what `srun` or `mpiexec` starts as each rank, inside any container
    environment: Mapping[str, str] = field(default_factory=dict)  # exported before the launcher
    afterwards: tuple[tuple[str, ...], ...] = ()  # commands run once in the job after a good run, untimed


@dataclass(frozen=True)
class Trial:
    folder: Path
    succeeded: bool
    log_tail: str


class Launching(Protocol):
    def __call__(self, run: RunSpec, /) -> Launch: ...


class Toolchain(Protocol):
    """The study's means for preparing one variant."""

    @property
    def folder(self) -> Path:
        """The profiler's own folder, which outlasts this process."""

    @property
    def command(self) -> tuple[str, ...]:
        """The program and its arguments at the smallest point."""

    @property
    def mpicc(self) -> str: ...

    def shell(self, words: Sequence[str], cwd: Path | None = None) -> CompletedProcess[str]:
        """Run a command here, with the study's modules, environment and container; capture its output."""

    def trial(self, name: str, launch: Launching) -> Trial:
        """Run one job at the smallest point and wait. A finished trial of this name is not run again."""


class Profiler(Protocol):
    """Made for one variant, from the study's options and a Toolchain."""

    def check(self, *, has_program: bool) -> None:
        """Raise what can be told without a job: a missing tool and, if it is built, an unfit program."""

    def prepare(self) -> None:
        """Check and build what the runs need. Called by every process that picks the study up."""

    def launch(self, run: RunSpec) -> Launch: ...

    def result(self, run: RunSpec) -> Path:
        """The path for `profiles.read`. Raises PopassessError if it is missing or has the wrong ranks."""
