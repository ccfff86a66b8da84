"""The batch job to submit."""

import math
import shlex
from dataclasses import dataclass

from popassess.core.assessment import Assessment
from popassess.core.point import Point

_MEMORY_MARGIN = 1.2
_TIME_MARGIN = 1.5
_START_S = 120  # for modules and the launcher


@dataclass(frozen=True)
class Job:
    point: Point
    assessment: Assessment

    @property
    def nodes(self) -> int | None:
        """As measured, unless those had too few cores. None leaves the number to Slurm."""
        point, cluster = self.point, self.assessment.cluster
        if cluster and cluster.scheduler == "slurm":
            per_node = max(1, cluster.cores_per_node // point.threads)
            return max(point.nodes or 1, math.ceil(point.ranks / per_node))
        crowded = any(
            f.symptom == "oversubscribed" and f.point == point.label for f in self.assessment.findings
        )
        return None if crowded else point.nodes

    @property
    def peak_memory_bytes(self) -> int | None:
        """Of the fullest node."""
        nodes = self.point.resources.nodes if self.point.resources else ()
        return max((node.peak_memory_bytes for node in nodes), default=0) or None

    @property
    def memory(self) -> str:
        """For `--mem`, where 0 is all that a node has."""
        if not self.peak_memory_bytes or not self.nodes:
            return ""
        if self.point.charged_cores:
            return "0"
        mebibytes = self.peak_memory_bytes * _MEMORY_MARGIN / 2**20
        return (
            f"{math.ceil(mebibytes / 1024)}G" if mebibytes > 4096 else f"{math.ceil(mebibytes / 256) * 256}M"
        )

    @property
    def time(self) -> str:
        """For the measured case. A focus, or a run that was stopped, tells too little."""
        runs, is_whole = self.point.runs, self.assessment.focus in (None, "whole")
        seconds = max([run.context.wall_s or 0 for run in runs] + [is_whole * (self.point.runtime_s or 0)])
        if not seconds or "partial" in self.point.doubts:
            return ""
        hours, minutes = divmod(math.ceil((seconds * _TIME_MARGIN + _START_S) / 60), 60)
        return f"{hours}:{minutes:02}:00"

    @property
    def size(self) -> list[str]:
        point, nodes = self.point, self.nodes
        return _options(
            nodes=nodes,
            ntasks=point.ranks,
            ntasks_per_node=point.ranks // nodes if nodes and nodes > 1 and not point.ranks % nodes else None,
            cpus_per_task=point.threads,
            gpus_per_node=math.ceil(point.gpus / nodes) if point.gpus and nodes else None,
            gpus=None if nodes else point.gpus,
        )

    @property
    def limits(self) -> list[str]:
        exclusive = ["--exclusive"] if self.point.charged_cores else []
        return [*_options(hint="nomultithread", mem=self.memory, time=self.time), *exclusive]

    @property
    def place(self) -> list[str]:
        cluster = self.assessment.cluster
        return _options(partition=cluster.partition, constraint=cluster.constraint) if cluster else []

    @property
    def launcher(self) -> str:
        cluster, threads = self.assessment.cluster, self.point.threads
        if cluster and cluster.scheduler == "slurm" and cluster.launcher == "mpiexec":
            return f"mpiexec -n {self.point.ranks}"
        plugin = cluster.mpi_plugin if cluster else ""
        return " ".join(["srun", *_options(mpi=plugin, cpus_per_task=threads, cpu_bind="cores")])

    @property
    def command(self) -> str:
        """Empty where it differs between the runs, or is not known."""
        command = self.assessment.provenance.get("command", "")
        is_of_a_study = "scheduler" in self.assessment.provenance
        return command if is_of_a_study and "{" not in command and not self.assessment.variants else ""

    @property
    def program(self) -> str:
        programs = {run.program for run in self.point.runs}
        return shlex.quote(programs.pop()) if len(programs) == 1 and all(programs) else ""


def _options(**values: object) -> list[str]:
    return [
        f"--{name.replace('_', '-')}={shlex.quote(str(value))}" for name, value in values.items() if value
    ]
