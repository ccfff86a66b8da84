"""What a study needs from a correctness tool."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import ClassVar

from popassess.core.correctness import Defect, Tool
from popassess.experiments.profilers.base import Launch, RunSpec, Toolchain
from popassess.support.masking import mask_secrets

_FOLDERS = re.compile(r"""(?<![\w./-])(?:/[^\s/"'`<>()]+)+/(?=[^\s/])""")


@dataclass(frozen=True)
class Reading:
    """What a tool left in a run's folder."""

    defects: tuple[Defect, ...] = ()
    problem: str = ""  # why this is not a check of the whole run, even if the job ended well
    fix: str = ""
    remark: str = ""  # what limits a check that is complete
    explains_failure: bool = False  # `problem` says more than the job's exit status
    is_final: bool = False  # we ended the run at an error, and another attempt would end there too


@dataclass(frozen=True)
class Redactor:
    """A report goes to the code's owner, so it holds neither the site's folders nor its secrets."""

    sources: tuple[Path, ...] = ()  # files below these keep their relative paths; the innermost comes first
    others: tuple[Path, ...] = ()  # more folders of ours, whose names may hold spaces
    secrets: Iterable[str] = field(default=(), repr=False)

    def file(self, path: str) -> str:
        file = PurePosixPath(os.path.normpath(path)) if path else PurePosixPath()
        inside = (file.relative_to(source) for source in self.sources if file.is_relative_to(source))
        shown = next(inside, file.name if file.is_absolute() or ".." in file.parts else file)
        return mask_secrets(str(shown), self.secrets) if path else ""

    def text(self, text: str) -> str:
        text = mask_secrets(text, self.secrets)
        for folder in sorted((*self.sources, *self.others), key=lambda each: -len(each.parts)):
            text = text.replace(f"{folder}/", "")
        return " ".join(_FOLDERS.sub("", text).split())


class Checker(ABC):
    tool: ClassVar[Tool]
    extra_ranks: ClassVar[int] = 0  # the tool's own processes
    needs_threads: ClassVar[bool] = False  # its point is the smallest with threads, not with several ranks
    trial_program: ClassVar[str]  # a source file here with one known error, for `popassess doctor`

    @property
    def build_lines(self) -> str:
        """Bash that sets up the compilers for the study's build step."""
        return f"{packaged('compilers.sh')}popassess_compilers_for_{self.tool}\n"

    @abstractmethod
    def require(self, toolchain: Toolchain, *, has_build: bool) -> None:
        """Raise InputError if the tool is missing or cannot work here."""

    def require_program(self, toolchain: Toolchain, build: Path | None) -> None:  # noqa: B027
        """Raise InputError if the program, which exists by now, is unfit. `build` is its build's folder."""

    @abstractmethod
    def launch(self, run: RunSpec) -> Launch:
        """`run.ranks` includes the tool's own processes."""

    @abstractmethod
    def read(self, run: RunSpec, redactor: Redactor) -> Reading:
        """Also for a run that crashed or was stopped."""


def packaged(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


PLAIN_BUILD_LINES = f"{packaged('compilers.sh')}popassess_default_compilers\n"
