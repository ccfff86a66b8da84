"""Choices that shape an assessment: the analyst's and the site's."""

from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from popassess.core.record import Record

Scaling = Literal["strong", "weak"]
HybridModel = Literal["multiplicative", "additive"]


class Thresholds(Record):
    model_config = ConfigDict(extra="forbid")

    good: float = Field(0.8, gt=0, le=1)  # the efficiency that a recommended job size must keep
    poor: float = Field(0.6, gt=0, le=1)
    finding: float = Field(0.02, ge=0, lt=1)  # a smaller share of the runtime is no finding
    overhead: float = Field(0.05, ge=0)


class SiteFacts(Record):
    """What the advice needs to know of the site."""

    scheduler: Literal["local", "slurm"]
    cores_per_node: int
    whole_nodes: bool = False  # a job pays for every core of its nodes
    launcher: Literal["srun", "mpiexec"] = "srun"
    mpi_plugin: str = ""
    partition: str = ""
    constraint: str = ""


class Branding(Record):
    model_config = ConfigDict(extra="forbid")

    organisation: str = ""
    contact: str = ""
    colour: str = Field("#1f4e79", pattern=r"^#[0-9a-fA-F]{6}$")
    logo: Path | None = None
    templates: Path | None = None  # a folder whose templates replace those of the same name


class Subject(Record):
    """What was assessed."""

    code: str = ""
    version: str = ""
    machine: str = ""
    case: str = ""
