"""A job under a correctness tool. What the tool found is kept however the job ended."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from popassess.core.correctness import FILE_NAME, Checked, CheckRun
from popassess.experiments.attempt_folder import PRIVATE, AttemptFolder
from popassess.experiments.checkers import CHECKERS
from popassess.experiments.checkers.base import Reading, Redactor
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.identity import Identity
from popassess.experiments.jobs.job import Job
from popassess.experiments.planning.checks import PlannedCheck
from popassess.experiments.planning.recipe import slug
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import CheckEntry, Failure, Stage
from popassess.support.files import write_whole

RESULT = f"{PRIVATE}/{FILE_NAME}"
_OWN_ENDS = ("exit_status", "success_pattern")  # as against a cancellation, or a fault of the machine
_MORE_TIME = "A checked run is many times slower. Raise `check_time_limit`, or use a smaller case."


@dataclass(frozen=True, kw_only=True)
class CheckJob(Job):
    run: CheckRun
    study_folder: Path  # the study file's

    @classmethod
    def of(cls, planned: PlannedCheck, identity: Identity, study: Study) -> Self:
        name = f"{slug(planned.recipe.variant)}-{planned.name}-{identity.digest}"
        return cls(
            key=name.lstrip("-"),
            kind="checks",
            title=planned.title,
            recipe=planned.recipe,
            launch=planned.checker.launch,
            watched=identity.watched,
            success_pattern=study.success_pattern,
            success_file=study.success_file,
            secrets=identity.secrets,
            run=planned.run,
            study_folder=study.folder,
        )

    @property
    def entry(self) -> CheckEntry:
        return CheckEntry(key=self.key, title=self.title, run=self.run)

    def judge(self, folder: AttemptFolder, state: State | None) -> dict[str, Any]:
        failure: Failure | None = super().judge(folder, state)["failure"]
        redactor = self._redactor(folder)
        reading = CHECKERS[self.run.check].read(self._spec(folder.path), redactor)
        if failure and failure.code == "changed":  # what was found is about another program
            reading = Reading()
        if reading.is_final:
            failure = None
        elif failure and failure.code == State.TIMEOUT:
            failure = failure.model_copy(update={"fix": _MORE_TIME})
        elif reading.problem and (not failure or (reading.explains_failure and failure.code in _OWN_ENDS)):
            tail = folder.log_tail(known=redactor.secrets)
            failure = Failure(code="profile", cause=reading.problem, fix=reading.fix, log_tail=tail)
        problem = failure.cause if failure else reading.problem
        run = self.run.model_copy(
            update={"complete": not problem, "remark": redactor.text(problem or reading.remark).rstrip(".")}
        )
        variants = (self.run.variant,) if self.run.variant else ()
        defects = tuple(defect.model_copy(update={"variants": variants}) for defect in reading.defects)
        write_whole(folder.path / RESULT, Checked(correctness=defects, checks=(run,)).model_dump_json())
        if failure:
            return {"stage": Stage.FAILED, "failure": failure, "result": ""}
        return {"stage": Stage.DONE, "failure": None, "result": RESULT}

    def _redactor(self, folder: AttemptFolder) -> Redactor:
        build = self.recipe.build
        sources = (build.folder, build.source.resolve()) if build else (self.study_folder,)
        others = (folder.path, self.study_folder)
        return Redactor(sources, others, self.secrets | self.recipe.secrets)
