"""A job: what to run, how to lay out an attempt at it, and how to judge one that has ended."""

import os
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from popassess.core.errors import PopassessError
from popassess.core.explanation import Explanation
from popassess.core.study_folder import JobKind, StudyFolder
from popassess.experiments.attempt_folder import CHANGED, FACTS, PRIVATE, AttemptFolder, end_of
from popassess.experiments.config.site import Site
from popassess.experiments.jobs.failures import job_failure, pattern_failure, suspension
from popassess.experiments.jobs.file_copies import FileCopies
from popassess.experiments.jobs.hangs import EXPLAINED, explained
from popassess.experiments.jobs.job_script import job_script
from popassess.experiments.jobs.watched import Watched
from popassess.experiments.planning.plan import charged_cores
from popassess.experiments.planning.recipe import Recipe
from popassess.experiments.profilers.base import Launch, Launching, RunSpec
from popassess.experiments.schedulers import Cluster
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import Attempt, Failure, Stage
from popassess.support.files import write_whole
from popassess.support.permissions import make_file, make_folder

_SHARED_INPUT_WRITTEN = Failure(
    code="shared_input_written",
    cause="a run wrote to the copy of a large input that several runs shared",
    fix="Run the same command again. Each run now gets a copy of its own.",
)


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
    explain: Callable[[RunSpec], Explanation | None] | None = None
    watched: Watched = field(default_factory=Watched)
    success_pattern: str = ""
    success_file: str = ""
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # in the environment that it inherits

    def script(self, site: Site, folder: Path) -> str:
        launch = self.launch(self._spec(folder))
        return job_script(self.recipe, site, folder, launch, self.watched, mpi=self.kind != "tasks")

    def new_attempt(self, site: Site, study_folder: StudyFolder, number: int) -> Attempt:
        """Make a fresh folder with the script and the copies of the named files in it."""
        while (folder := study_folder.attempt(self.kind, self.key, number)).exists():
            number += 1
        make_folder(folder / PRIVATE, exist_ok=False)
        make_file(folder / FACTS)
        if changed := self.watched.changed_on_this_host():
            write_whole(folder / CHANGED, os.fsencode(changed))
        else:
            FileCopies(self.recipe.named_files, folder).make(study_folder.shared_inputs)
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
        copies = FileCopies(self.recipe.named_files, folder.path)
        copies.link_outputs()
        failure = job_failure(folder, state, self.recipe.time_limit_s, self.watched)
        if folder.facts().get("gave_up") == _SHARED_INPUT_WRITTEN.code and not folder.is_cancelled:
            failure = _SHARED_INPUT_WRITTEN
        if not failure or folder.facts().get("gave_up") == "changed":
            failure = self._change(folder) or failure
        if not failure and self.kind == "runs":  # only they are timed
            failure = suspension(folder)
        if not failure and self.success_pattern:
            failure = pattern_failure(folder, self.success_pattern, self.success_file)
        result = ""
        if not failure and self.result:
            try:
                result = os.path.relpath(self.result(self._spec(folder.path)), folder.path)
            except PopassessError as error:
                failure = Failure(
                    code="profile", cause=error.cause, fix=error.fix, log_tail=folder.log_tail()
                )
        if failure and failure.code in EXPLAINED and self.explain:
            failure = explained(failure, self.explain(self._spec(folder.path)))
        copies.remove_unchanged()
        if failure:
            return {"stage": Stage.FAILED, "failure": self._to_show(failure, folder, copies), "result": ""}
        return {"stage": Stage.DONE, "failure": None, "result": result}

    def _change(self, folder: AttemptFolder) -> Failure | None:
        if not (path := end_of(folder.path / CHANGED) or self.watched.changed_on_this_host()):
            return None
        fix = "Run the same command again to measure the new one at every point, or put the old one back."
        return Failure(code="changed", cause=f"{path} changed while the study was running", fix=fix)

    def _to_show(self, failure: Failure, folder: AttemptFolder, copies: FileCopies) -> Failure:
        """The failure without secrets, and with a hint if the program may have missed a file."""
        known = self.secrets | self.recipe.secrets
        tail, fix = failure.log_tail and folder.log_tail(known=known), failure.fix
        if failure.code in ("exit_status", "success_pattern") and (left_out := copies.left_out()):
            example = next((path for path in left_out if path.name in tail), left_out[0])
            fix += (
                f" The run had copies of the files that the command names, but not of all files near them, "
                f"such as {example}. If it needs those, give full paths in the command: {{study}}/NAME."
            )
        cause, fix = folder.mask(failure.cause, known), folder.mask(fix, known)
        return failure.model_copy(update={"cause": cause, "fix": fix, "log_tail": tail})

    def _spec(self, folder: Path) -> RunSpec:
        command = FileCopies(self.recipe.named_files, folder).command(self.recipe.command)
        return RunSpec(folder, command, self.recipe.layout.ranks, self.recipe.layout.threads)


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
