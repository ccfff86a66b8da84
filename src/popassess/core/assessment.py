"""The result of an assessment, as it is stored in `assessment.json`."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from popassess.core.correctness import Checked, CheckRun, Defect
from popassess.core.diagnosis import Excess, Finding, Forecast, LayoutResult, Recommendation
from popassess.core.errors import InputError
from popassess.core.node_level import LoopRemark
from popassess.core.point import Point
from popassess.core.record import Notice, Record, left_out_when_empty
from popassess.core.settings import Scaling, SiteFacts, Subject, Thresholds

SCHEMA = 1
FILE_NAME = "assessment.json"
MAX_BYTES = 500 * 10**6


class MetricRow(Record):
    """One row of the POP table, and its entry in the glossary."""

    key: str
    label: str
    depth: int
    parent: str | None
    formula: str
    meaning: str
    section: Literal["host", "beside", "device"] = "host"


class VariantResult(Record):
    """One build or parameter variant at one point."""

    name: str
    point: str
    repeats: int
    runtime_s: float
    runtime_low_s: float | None = None
    runtime_high_s: float | None = None
    parallel_efficiency: float | None = None
    doubts: tuple[str, ...] = ()  # those of its point
    # At the largest point that it shares with the fastest variant:
    is_diagnosed: bool = left_out_when_empty(False)
    excess: Excess | None = left_out_when_empty()
    findings: tuple[Finding, ...] = left_out_when_empty(())


class Assessment(Subject):
    schema_version: int = Field(SCHEMA, alias="schema")
    scaling: Scaling
    scaling_declared: bool = True  # False: nobody said, and the default was taken
    model: Literal["standard", "multiplicative", "additive", "openmp"] = "standard"
    focus: str | None = None  # None is the default focus
    thresholds: Thresholds = Thresholds()
    tree: tuple[MetricRow, ...] = ()
    points: tuple[Point, ...]
    findings: tuple[Finding, ...] = ()
    warnings: tuple[Notice, ...] = ()
    recommendation: Recommendation | None = None
    forecast: Forecast | None = None
    variant: str = ""  # the one that `points` describes: the fastest
    variants: tuple[VariantResult, ...] = ()  # by point, fastest first
    layouts: tuple[LayoutResult, ...] = left_out_when_empty(())  # by cores, fastest first
    cluster: SiteFacts | None = left_out_when_empty()
    correctness: tuple[Defect, ...] | None = left_out_when_empty()  # None: no check was asked for
    checks: tuple[CheckRun, ...] = left_out_when_empty(())
    loops: tuple[LoopRemark, ...] = ()
    provenance: dict[str, str] = {}  # profiler, command, modules, CPU model, binary hash, how to reproduce

    @property
    def reference(self) -> Point:
        return next((point for point in self.points if point.is_reference), self.points[0])

    @property
    def checked(self) -> Checked:
        return Checked(correctness=self.correctness or (), checks=self.checks)

    @property
    def missing_points(self) -> tuple[Notice, ...]:
        """The warnings that name points of the study without a result."""
        return tuple(warning for warning in self.warnings if warning.code == "missing_points")

    @classmethod
    def from_dict(cls, data: Any, origin: str = FILE_NAME) -> Self:
        schema = data.get("schema") if isinstance(data, dict) else None
        if not isinstance(schema, int):
            raise InputError(f"{origin} is not an assessment: it has no schema number.")
        if schema > SCHEMA:
            raise InputError(
                f"{origin} was written by a newer popassess (schema {schema}; this one reads {SCHEMA}).",
                "Upgrade popassess. The file was left untouched.",
            )
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"{origin} is damaged at {place}: {first['msg']}.", _REMAKE) from error

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read `assessment.json`, given the file or its folder."""
        file = path / FILE_NAME if path.is_dir() else path
        try:
            if file.stat().st_size > MAX_BYTES:
                raise InputError(f"{file} is larger than the limit of {MAX_BYTES // 10**6} MB.", _REMAKE)
            data = json.loads(file.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.", _REMAKE) from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not valid JSON: {error}.", _REMAKE) from error
        return cls.from_dict(data, str(file))

    def to_json(self) -> str:
        text = json.dumps(self.to_dict(), indent=1, ensure_ascii=False) + "\n"
        return text.encode(errors="backslashreplace").decode()  # a path need not be UTF-8


_REMAKE = "`popassess run` and `popassess analyse` write this file into their --out folder."
