"""The switches of well-known codes, from `codes/*.yaml` among the templates."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Self

import jinja2
from pydantic import ConfigDict, Field, model_validator

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding
from popassess.core.errors import InputError
from popassess.core.file_io import Operation
from popassess.core.point import Point
from popassess.core.record import Record
from popassess.support.yaml_file import parse_yaml


class Switch(Record):
    """It is advised when all the conditions that it states hold."""

    model_config = ConfigDict(extra="forbid")

    advice: str = Field(min_length=1)
    reference: str = Field(min_length=1)
    symptoms: tuple[str, ...] = ()
    operation: Operation | None = None  # of a finding about files
    files: re.Pattern[str] | None = None  # of such a finding, where it names one
    calls: re.Pattern[str] | None = None  # in which the finding's loss shows
    functions: re.Pattern[str] | None = None  # one of which ran
    share: float = Field(0, ge=0, le=1)  # of the measured time, that those functions take
    min_ranks: int = Field(1, ge=1)

    @model_validator(mode="after")
    def _has_a_reason(self) -> Self:
        if not self.symptoms and not (self.functions and self.share):
            raise ValueError("a switch needs `symptoms`, or `functions` and their `share`")
        return self

    def share_at(self, point: Point) -> float:
        return sum(
            each.share for each in point.regions if self.functions and self.functions.search(each.name)
        )

    def fits(self, point: Point) -> bool:
        has_run = self.functions is None or any(map(self.functions.search, _functions(point)))
        return has_run and point.ranks >= self.min_ranks and self.share_at(point) >= self.share

    def treats(self, finding: Finding) -> bool:
        seen = finding.evidence
        call, file = str(seen.get("call", "".join(finding.waits_in[-1:]))), str(seen.get("file", ""))
        return bool(
            finding.symptom in self.symptoms
            and self.operation in (None, seen.get("operation"))
            and (not self.calls or self.calls.search(call))
            and (not (self.files and file) or self.files.search(file))
        )


class Code(Record):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1)
    programs: re.Pattern[str] | None = None  # the whole name of an executable
    functions: re.Pattern[str] | None = None
    job: str = ""  # what its input must say to match the job script
    switches: tuple[Switch, ...] = ()

    def ran_in(self, assessment: Assessment) -> bool:
        points = assessment.points
        programs = {run.program for point in points for run in point.runs}
        programs.add(PurePosixPath(assessment.provenance.get("binary", "")).name)
        return bool(
            self.name.casefold() == assessment.code.casefold()
            or (self.programs and any(map(self.programs.fullmatch, filter(None, programs))))
            or (self.functions and any(map(self.functions.search, _functions(points[-1]))))
        )


def recognise(assessment: Assessment, environment: jinja2.Environment) -> list[Code]:
    """Files that share a `name` add to each other."""
    codes = list(_read(environment))
    names = {code.name.casefold() for code in codes if code.ran_in(assessment)}
    return [code for code in codes if code.name.casefold() in names]


def _read(environment: jinja2.Environment) -> Iterator[Code]:
    assert environment.loader
    names = environment.list_templates()
    symptoms = tuple(PurePosixPath(name).stem for name in names if re.fullmatch(r"findings/\w+\.html", name))
    files = [name for name in names if re.fullmatch(r"codes/[^./][^/]*\.ya?ml", name)]
    for name in sorted(files, key=lambda name: f"default/{name}" in names):  # the site's own come first
        text, file, _ = environment.loader.get_source(environment, name)
        yield _parse(text, file or name, symptoms)


@functools.lru_cache(maxsize=64)
def _parse(text: str, file: str, symptoms: Sequence[str]) -> Code:
    code = parse_yaml(text, Code, file)
    if unknown := {name for switch in code.switches for name in switch.symptoms} - set(symptoms):
        raise InputError(
            f"{file}: `{min(unknown)}` is not a symptom.", f"Choose from: {', '.join(symptoms)}."
        )
    return code


def _functions(point: Point) -> list[str]:
    return [region.name for region in point.regions] + [path.name for path in point.call_tree]
