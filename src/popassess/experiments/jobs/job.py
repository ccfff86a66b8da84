"""A job: what to run, how to lay out an attempt at it, and how to judge one that has ended."""

import os
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from popassess.core.errors import PopassessError
from popassess.core.study_folder import JobKind, StudyFolder
from popassess.experiments.attempt_folder import PRIVATE, AttemptFolder, end_of, last_lines
from popassess.experiments.config.site import Site
from popassess.experiments.jobs.failures import job_failure, pattern_failure
from popassess.experiments.jobs.job_script import Watched, job_script
from popassess.experiments.planning.plan import charged_cores
from popassess.experiments.planning.recipe import Recipe
from popassess.experiments.profilers.base import Launch, Launching, RunSpec
from popassess.experiments.schedulers import Cluster
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import Attempt, Failure, Stage
from popassess.support.files import write_whole


def unprofiled(run: RunSpec) -> Launch:
    return Launch(run.command)


@dataclass(frozen=True)
class Job:
    key: str  # holds a digest of all that decides the result
    kind: JobKind
    title: str
    recipe: Recipe
    launch: Launching = unprofiled
    result: Callable[[RunSpec], Path] | None = None
    watched: Watched = field(default_factory=Watched)
    success_pattern: str = ""
    success_file: str = ""

    def script(self, site: Site, folder: Path) -> str:
        launch = self.launch(self._spec(folder))
        return job_script(self.recipe, site, folder, launch, self.watched, mpi=self.kind != "tasks")

    def new_attempt(self, site: Site, study_folder: StudyFolder, number: int) -> Attempt:
        """Make a fresh folder with the script in it."""
        while (folder := study_folder.attempt(self.kind, self.key, number)).exists():
            number += 1
        (folder / PRIVATE).mkdir(parents=True)
        write_whole(AttemptFolder(folder).script, os.fsencode(self.script(site, folder)))
        return Attempt(
            name=f"pop-{self.recipe.layout.label}-{uuid.uuid4().hex[:12]}",
            folder=str(folder.relative_to(study_folder.path)),
            cluster=Cluster.current(site.scheduler),
            created=time.time(),
            cores=charged_cores(self.recipe, site),
        )

    def judge(self, folder: AttemptFolder, state: State | None) -> dict[str, Any]:
        """The fields of the attempt, now that its job has ended."""
        failure = job_failure(folder, state, self.recipe.time_limit_s, self.watched)
        if not failure and self.success_pattern:
            failure = pattern_failure(folder, self.success_pattern, self.success_file)
        result = ""
        if not failure and self.result:
            try:
                result = os.path.relpath(self.result(self._spec(folder.path)), folder.path)
            except PopassessError as error:
                tail = last_lines(end_of(folder.log))
                failure = Failure(code="profile", cause=error.cause, fix=error.fix, log_tail=tail)
        return {"stage": Stage.FAILED if failure else Stage.DONE, "failure": failure, "result": result}

    def _spec(self, folder: Path) -> RunSpec:
        return RunSpec(folder, self.recipe.command, self.recipe.layout.ranks, self.recipe.layout.threads)


def measured(attempt: Attempt, folder: AttemptFolder) -> dict[str, Any]:
    """The fields of an attempt that its job recorded."""
    facts = folder.facts()
    held_s = _between(facts, "began", "ended")
    return {
        "job_id": attempt.job_id or facts.get("job_id", ""),
        "wall_s": _between(facts, "launched", "returned"),
        "core_hours": held_s and attempt.cores * held_s / 3600,
        "hosts": tuple(facts.get("hosts", "").split()),
        "cpu_model": facts.get("cpu_model", ""),
        "cpus": int(facts["cpus"]) if facts.get("cpus", "").isdecimal() else None,
        "modules": facts.get("modules", "").replace(":", " "),
    }


def _between(facts: Mapping[str, str], first: str, last: str) -> float | None:
    try:
        return round(float(facts[last]) - float(facts[first]), 6)
    except (KeyError, ValueError):
        return None
