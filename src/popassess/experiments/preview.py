"""The scripts of a plan, before anything is built, tried or written."""

from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.check import CheckJob
from popassess.experiments.jobs.identity import Identifier, Identity, Program
from popassess.experiments.jobs.job import Job
from popassess.experiments.jobs.run import Run
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.toolchain import HostToolchain
from popassess.experiments.jobs.watched import Watched
from popassess.experiments.planning.plan import Plan
from popassess.experiments.profilers import make_profiler
from popassess.experiments.state.journal import Journal

_UNKNOWN = Identity("DIGEST", Program("", "", instrumented=False, libraries=()), Watched())


class Preview:
    """What would stop a run here is a notice, since a plan may be read on another computer."""

    def __init__(self, study: Study, site: Site, plan: Plan, folder: StudyFolder) -> None:
        self._study, self._site, self._folder = study, site, folder
        self._shell = Shell(study.name)
        identifier = Identifier(study, site, Journal(folder), self._shell)
        problems: dict[str, InputError] = {}
        self.runs: list[Run] = []
        for planned in plan.runs:
            identity = _UNKNOWN
            if not planned.recipe.build and planned.recipe.variant not in problems:
                try:
                    identity = identifier.identify(planned.recipe)
                except InputError as error:
                    problems[planned.recipe.variant] = error
            self.runs.append(Run(planned, identity))
        self.checks = [CheckJob.of(planned, _UNKNOWN, study) for planned in plan.checks]
        messages = dict.fromkeys(f"{error.cause} {error.fix}" for error in problems.values())
        self.notices = (*plan.notices, *(Notice(code="cannot_run_here", message=text) for text in messages))
        self._pilots = {
            run.recipe.variant: run
            for run in reversed(self.runs)
            if run.recipe.profiled and run.planned.repeat == 1
        }

    def script(self, run: Run) -> str:
        pilot = self._pilots[run.recipe.variant]
        folder = self._folder.profiler(pilot.identity.digest)
        profiler = make_profiler(self._study, HostToolchain(pilot.recipe, folder, self._shell))
        return self.script_of(run.job(self._study, profiler))

    def script_of(self, job: Job) -> str:
        return job.script(self._site, self._folder.attempt(job.kind, job.key, 1))
