"""The study file: what to measure."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from popassess.core.correctness import CheckName
from popassess.core.settings import HybridModel, Scaling
from popassess.experiments.config.job_settings import JobSettings
from popassess.experiments.config.points import StudyPoint
from popassess.experiments.fields import (
    AnyCase,
    Duration,
    ExistingPath,
    Label,
    Names,
    Section,
    ShellText,
    Variables,
    Words,
    one_or_many,
    unquoted,
)
from popassess.experiments.profilers.options import ProfilerOptions
from popassess.support.email_address import has_whole_domain, is_email_address
from popassess.support.yaml_file import parse_yaml, read_yaml_text
from popassess.support.yaml_text import grouped_number

MAX_POINTS = 500
MAX_VARIANTS = 100
MAX_REPEATS = 1000

_OPERATOR = re.compile(r"(?:^|\s)(\d?[<>]+|\|\|?|&&?(?=\s|$))|(;)(?:\s|$)")


def _no_shell_operators(value: Any) -> Any:
    if isinstance(value, str) and (operator := _OPERATOR.search(unquoted(value))):
        raise ValueError(
            f"no shell reads the command, so `{operator[1] or operator[2]}` has no effect; "
            "use `stdin` for input, or name a script"
        )
    return value


def _no_launcher(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words or not words[0]:
        raise ValueError("it names no program")
    if Path(words[0]).name.partition(".")[0] in ("srun", "mpirun", "mpiexec"):
        raise ValueError(f"popassess adds the launcher itself; leave out `{words[0]}` and its options")
    return words


Command = Annotated[Words, BeforeValidator(_no_shell_operators), AfterValidator(_no_launcher)]


class Build(Section):
    command: ShellText = Field(min_length=1)
    source: ExistingPath = Field(Path(), validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _from_command(cls, value: Any) -> Any:
        return {"command": value} if isinstance(value, str | list) else value


class Variant(Section):
    variables: Variables = {}
    environment: Variables = {}
    modules: Names = ()
    command: Command | None = None
    build: Build | None = None
    container: Words | None = None
    mpicc: str = ""

    @model_validator(mode="before")
    @classmethod
    def _may_be_empty(cls, value: Any) -> Any:
        return {} if value is None else value


class Study(JobSettings, ProfilerOptions):
    code: Label = Field(min_length=1)
    version: Label = ""
    case: Label = ""
    command: Command
    baseline_command: Command | None = None
    scaling: Annotated[Scaling, AnyCase] = "strong"
    points: tuple[StudyPoint, ...] = Field(min_length=1, max_length=MAX_POINTS)
    repeats: int = Field(3, ge=1, le=MAX_REPEATS)
    baselines: int | None = Field(None, ge=0, le=MAX_REPEATS)  # as many as repeats
    time_limit: Duration = 3600
    variables: Variables = {}
    inputs: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()
    stdin: str = ""
    success_pattern: str = ""
    success_file: str = ""
    build: Build | None = None
    variants: dict[Annotated[str, Field(min_length=1)], Variant] = Field({}, max_length=MAX_VARIANTS)
    sweep: dict[str, Annotated[tuple[str, ...], BeforeValidator(one_or_many), Field(min_length=1)]] = {}
    checks: tuple[CheckName, ...] = ()
    check_time_limit: Duration | None = None  # by default, that of the point

    focus: str | None = None
    model: Annotated[HybridModel, AnyCase] = "multiplicative"
    reference: str | None = None
    optimisation_reports: Annotated[tuple[ExistingPath, ...], BeforeValidator(one_or_many)] = ()
    quote_source: ExistingPath | None = None  # the folder from which findings may quote lines
    recipients: Names = ()
    question: str = ""
    analysis: Annotated[Literal["here", "job"], AnyCase] = "here"
    analysis_time_limit: Duration = 1800

    _path: Path | None = PrivateAttr(None)

    @field_validator("points", mode="before")
    @classmethod
    def _from_one_line(cls, value: Any) -> Any:
        if isinstance(value, str):
            if number := grouped_number(value):
                raise ValueError(f"{number} could be one point or two: leave out a thousands separator")
            value = re.split(r"\s*[,;]\s*|(?<=\d)\s+(?=\d)", value.strip(" ,;"))
        for pair in itertools.pairwise(value if isinstance(value, list) else ()):
            if split := re.match(r"[1-9]\d{0,2},0\d\d(?!\d)", ",".join(map(str, pair))):
                raise ValueError(f"{split[0]} would be two points: leave out the thousands separator")
        return value

    @field_validator("checks", mode="before")
    @classmethod
    def _each_once_in_any_case(cls, value: Any) -> Any:
        names = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(name, str) for name in names):
            return value
        return list(dict.fromkeys(re.findall(r"[^\s,;]+", " ".join(names).lower())))

    @field_validator("focus")
    @classmethod
    def _whole_in_any_case(cls, focus: str | None) -> str | None:
        return "whole" if focus and focus.lower() == "whole" else focus

    @field_validator("success_pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"this is not a regular expression ({error}); put \\ before a bracket") from None
        return pattern

    @field_validator("recipients")
    @classmethod
    def _are_addresses(cls, addresses: tuple[str, ...]) -> tuple[str, ...]:
        for address in addresses:
            if not (is_email_address(address) and has_whole_domain(address)):
                raise ValueError(f"{address[:80]!r} is not an address such as name@example.org")
        return addresses

    @model_validator(mode="after")
    def _work_is_consistent(self) -> Self:
        declared = [point.work is not None for point in self.points]
        if any(declared) and not all(declared):
            raise ValueError("give `work` for every point or for none")
        if self.scaling == "strong" and len({point.work for point in self.points}) > 1:
            raise ValueError("`work` differs between points, which needs `scaling: weak`")
        if self.success_file and not self.success_pattern:
            raise ValueError("`success_file` needs a `success_pattern` to look for")
        return self

    @property
    def path(self) -> Path | None:
        """The file that it was read from."""
        return self._path

    @property
    def folder(self) -> Path:
        """What its relative paths start from."""
        return self._path.parent if self._path else Path.cwd()

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self._path or "The study")


def load_study(path: Path, read: Callable[[Path], str] = read_yaml_text) -> Study:
    study = parse_yaml(read(path), Study, str(path), {"folder": path.absolute().parent.resolve()})
    study._path = path.absolute().parent.resolve() / path.name
    return study


def check_study_text(text: str) -> None:
    """For a study that is meant for another machine, so that the files which it names are not looked for."""
    parse_yaml(text, Study, "The study", {"elsewhere": True})
