"""What a study needs from a profiler, and what it offers one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, ClassVar, Protocol

from popassess.core.explanation import Explanation
from popassess.experiments.fields import Section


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
    beforehand: tuple[str, ...] = ()  # started as each rank first, untimed; if it fails, the job ends
    afterwards: tuple[tuple[str, ...], ...] = ()  # commands run once in the job after a good run, untimed
    around_launcher: tuple[str, ...] = ()  # a command that is given the launcher's whole line to run


@dataclass(frozen=True)
class Trial:
    folder: Path
    succeeded: bool
    log_tail: str
    fix: str = ""  # for a failure whose cause is known, such as a time limit or the launcher


@dataclass(frozen=True)
class Instrumentation:
    """What a profiler adds to a study's build step. With no variables, it needs no build of its own."""

    variables: Mapping[str, str] = field(default_factory=dict)
    lookup: str = ""  # bash lines that follow the variables, and may correct them to what is installed


@dataclass(frozen=True)
class KernelLimit:
    """A kernel setting that hinders a profiler when it is too high."""

    setting: str  # as sysctl names it, without `kernel.`
    highest: int
    effect: str
    fatal: bool = False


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


class Profiler(ABC):
    """Made for one variant. A subclass needs `check`, `launch` and `result`; the rest has defaults."""

    options_type: ClassVar[type[Section]] = Section  # its section of the study file
    commands: ClassVar[tuple[str, ...]] = ()  # the names that its tool goes by
    wraps_program: ClassVar[bool] = False  # the tool starts each rank, so compute nodes need it on PATH
    measures_plain_programs: ClassVar[bool] = True  # those that were not built for it
    max_trials: ClassVar[int] = 0  # the jobs that `prepare` may run, for the budget

    def __init__(self, toolchain: Toolchain, options: Section | None = None) -> None:
        self.toolchain = toolchain
        self.options = options or self.options_type()

    @classmethod
    def instrumentation(cls, options: Any, *, baseline: bool) -> Instrumentation:
        return Instrumentation()

    @classmethod
    def kernel_limits(cls, options: Any) -> Sequence[KernelLimit]:
        return ()

    @classmethod
    def without_running_program(cls, options: Any) -> Any:
        """Options with which `prepare` does not start the study's program, for `popassess doctor`."""
        return options

    @classmethod
    def failure_in_log(cls, log: str) -> tuple[str, str] | None:
        """The cause and the fix, if the log of a failed run shows that this profiler ended it."""
        return None

    @abstractmethod
    def check(self, *, has_program: bool) -> None:
        """Raise what can be told without a job: a missing tool and, if it is built, an unfit program."""

    def prepare(self) -> None:
        """Check and build what the runs need. Called by every process that picks the study up."""
        self.check(has_program=True)

    @abstractmethod
    def launch(self, run: RunSpec) -> Launch: ...

    @abstractmethod
    def result(self, run: RunSpec) -> Path:
        """The path for `profiles.read`. Raises PopassessError if it is missing or has the wrong ranks."""

    def explain(self, run: RunSpec) -> Explanation | None:
        """Where the ranks of a run that failed stood, if the profiler can tell."""
        return None
