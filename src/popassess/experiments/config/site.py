"""The site file: where a study runs."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from popassess.core.errors import InputError
from popassess.core.settings import Branding, SiteFacts, Thresholds
from popassess.experiments.config.job_settings import JobSettings
from popassess.experiments.fields import AnyCase, Duration, Label, Words, existing, relative_to_file
from popassess.experiments.schedulers.local import count_cores
from popassess.support.yaml_file import parse_yaml, read_yaml_text


class Site(JobSettings):
    machine: Label = Field(default_factory=lambda: socket.gethostname().partition(".")[0])
    scheduler: Annotated[Literal["local", "slurm"], AnyCase] = "local"
    cores_per_node: int = Field(default_factory=count_cores, ge=1)
    whole_nodes: bool | None = None  # whether users pay for them; by default, as `exclusive` on Slurm
    oversubscribe: bool = True  # such points are always warned of; false refuses them
    launcher: Annotated[Literal["srun", "mpiexec"], AnyCase] = "srun"  # inside a Slurm job
    mpi_plugin: Annotated[str, AnyCase] = ""
    mpicc: str = Field("mpicc", min_length=1)
    mpiexec: Words = Field(("mpiexec",), min_length=1)
    max_queued: int = Field(50, ge=1, le=1000)
    retries: int = Field(2, ge=0, le=20)
    poll_interval: Duration = 60  # the longest pause between two polls
    file_delay: Duration = 30  # how long a job's traces may take to show on this host
    patience: Duration = 12 * 3600  # with a controller that is down, or a submit limit
    source_lines: bool = True  # whether a study or `analyse` may ask for them in its report
    thresholds: Thresholds = Thresholds()
    branding: Branding = Branding()

    @field_validator("mpicc")
    @classmethod
    def _find_mpicc(cls, program: str, info: ValidationInfo) -> str:
        return str(relative_to_file(Path(program), info)) if "/" in program else program

    @field_validator("mpiexec")
    @classmethod
    def _find_mpiexec(cls, words: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return (cls._find_mpicc(words[0], info), *words[1:])

    @field_validator("branding")
    @classmethod
    def _find_branding(cls, branding: Branding, info: ValidationInfo) -> Branding:
        paths = {"logo": branding.logo, "templates": branding.templates}
        return branding.model_copy(
            update={key: existing(relative_to_file(path, info), info) for key, path in paths.items() if path}
        )

    @field_validator("thresholds")
    @classmethod
    def _in_order(cls, thresholds: Thresholds) -> Thresholds:
        if "poor" in thresholds.model_fields_set and thresholds.poor > thresholds.good:
            raise ValueError(f"`poor` ({thresholds.poor:g}) is above `good` ({thresholds.good:g})")
        return thresholds

    @model_validator(mode="after")
    def _describes_its_nodes(self) -> Self:
        if self.scheduler == "slurm" and "cores_per_node" not in self.model_fields_set:
            raise ValueError(
                "a Slurm site needs `cores_per_node`: "
                "sockets times cores, which `sinfo -e -o '%P %X %Y'` shows"
            )
        if "scheduler" not in self.model_fields_set and (self.partition or self.mpi_plugin):
            raise ValueError("the file has Slurm's keys but no `scheduler`; add `scheduler: slurm`")
        return self

    def cluster(self, settings: JobSettings) -> SiteFacts:
        is_exclusive = self.scheduler == "slurm" and settings.exclusive
        return SiteFacts(
            scheduler=self.scheduler,
            cores_per_node=self.cores_per_node,
            whole_nodes=is_exclusive if self.whole_nodes is None else self.whole_nodes,
            launcher=self.launcher if self.scheduler == "slurm" else "mpiexec",
            mpi_plugin=self.mpi_plugin,
            partition=settings.partition,
            constraint=settings.constraint,
        )

    @property
    def mpiexec_words(self) -> tuple[str, ...]:
        """Unless the site names one, the launcher that belongs to its `mpicc`."""
        compiler = Path(self.mpicc)
        sibling = compiler.parent / compiler.name.replace("mpicc", "mpiexec")
        if "mpiexec" in self.model_fields_set or sibling == compiler:
            return self.mpiexec
        return (str(sibling),) if "/" not in self.mpicc or sibling.exists() else self.mpiexec


def load_site(path: Path | None, read: Callable[[Path], str] = read_yaml_text) -> Site:
    """None is this computer."""
    if path is None:
        return Site()
    site = parse_yaml(read(path), Site, str(path), {"folder": path.absolute().parent})
    if not site.model_fields_set:  # or a cluster's study would start on the login node
        raise InputError(f"{path}: the site file is empty.", "Describe the machine, or leave --site out.")
    return site
