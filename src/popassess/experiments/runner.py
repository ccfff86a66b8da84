"""Carries a study out, or carries on with it."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from popassess.core.correctness import FILE_NAME, Checked, error_list
from popassess.core.errors import InputError, PopassessError
from popassess.core.record import Notice
from popassess.core.study_folder import StudyFolder
from popassess.experiments.checking import (
    check_jobs,
    failed_checks,
    load_checks,
    require_checkers,
    sparing_timed_programs,
)
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.build import build
from popassess.experiments.jobs.check import CheckJob
from popassess.experiments.jobs.disk_space import naming_a_full_disk
from popassess.experiments.jobs.dispatcher import Dispatcher
from popassess.experiments.jobs.failures import describe
from popassess.experiments.jobs.identity import Identifier
from popassess.experiments.jobs.job import Job
from popassess.experiments.jobs.retries import allow_repeats
from popassess.experiments.jobs.run import Run
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.toolchain import StudyToolchain
from popassess.experiments.outcome import Outcome, load_outcome
from popassess.experiments.planning.plan import Plan, make_plan, task_recipe
from popassess.experiments.planning.recipe import BuildStep, slug
from popassess.experiments.profilers import make_profiler
from popassess.experiments.provenance import provenance
from popassess.experiments.state.journal import JobRecord, Journal, Manifest
from popassess.experiments.state.lock import locked
from popassess.experiments.state.masking import masked_failure
from popassess.experiments.state.progress import OnProgress, Progress
from popassess.support.digests import short_digest
from popassess.support.files import write_whole

_NO_BASELINE = Notice(
    code="no_baseline",
    message="The profiler's overhead was not measured, because the program is itself instrumented. "
    "Name an uninstrumented build as `baseline_command`, or let a `build` step make both.",
)


class StudyObserver:
    """Follows a study step by step. This one only lets each step run; the study flow makes it a task."""

    def build(self, name: str, run_build: Callable[[], str]) -> None:
        """`run_build` gives the end of its log, masked."""
        run_build()

    def prepare_profiler(self, name: str, prepare: Callable[[], None]) -> None:
        prepare()

    def runs_identified(self, keys: Sequence[str]) -> None:
        """Called before any is submitted. A key changes with all that decides the run's result."""

    def add_secrets(self, secrets: Iterable[str]) -> None:
        """Those that the jobs will be given, such as by a file that `setup` reads."""

    def job_changed(self, record: JobRecord) -> None:
        """Called after each change, and at the start for each job that is taken over. Must not block."""


_UNOBSERVED = StudyObserver()


def _silent(_: Progress) -> None:
    """Nobody is watching."""


def run_study(
    study: Study,
    site: Site,
    folder: StudyFolder,
    on_progress: OnProgress = _silent,
    observer: StudyObserver = _UNOBSERVED,
) -> Outcome:
    """Run what has not been run, and wait. An interrupt leaves the jobs running."""
    journal = Journal(folder, on_save=observer.job_changed)
    plan = make_plan(study, site, folder)
    with naming_a_full_disk(folder), locked(folder):
        subject = _subject(study, site)
        journal.save_manifest(journal.manifest().model_copy(update=subject))
        dispatcher = _start(plan, journal, site, on_progress)
        shell = Shell(study.name, folder.path)
        _build_all(study, plan, dispatcher, shell, observer)

        identifier = Identifier(study, site, journal, shell)
        identified = [Run(run, identifier.identify(run.recipe)) for run in plan.runs]
        runs = [run for run in identified if run.is_useful]
        checks = check_jobs(plan.checks, study, identifier, shell, folder.path)
        observer.add_secrets({secret for run in runs for secret in run.identity.secrets | run.recipe.secrets})
        observer.add_secrets({secret for job in checks for secret in job.secrets | job.recipe.secrets})
        pilots = _pilots(runs, folder)
        observer.runs_identified([run.key for run in runs])
        manifest = {
            "runs": tuple(run.entry for run in runs),
            "checks": tuple(job.entry for job in checks),
            "notices": (*plan.notices, *([_NO_BASELINE] if len(runs) < len(plan.runs) else [])),
            "provenance": provenance(study, site, pilots),
            "arguments": identifier.arguments,
        }
        journal.save_manifest(Manifest().model_copy(update=subject | manifest))
        dispatcher.cancel_others("runs", keep={run.key for run in runs})
        if errors := _run_checks(checks, dispatcher, observer).errors:
            dispatcher.say(f"The checks found {error_list(errors)}; see {folder.path / FILE_NAME}")

        profilers = {}
        for name, pilot in pilots.items():
            dispatcher.say(f"Preparing the {study.profiler} profiler {name}".rstrip())
            identity = pilot.identity
            toolchain = StudyToolchain(pilot.recipe, identity.digest, dispatcher, shell, identity.watched)
            profilers[name] = make_profiler(study, toolchain)
            observer.prepare_profiler(f"{study.profiler} {name}".rstrip(), profilers[name].prepare)
        dispatcher.cancel_others("trials", keep=())
        _announce_earlier_jobs(journal, [run.key for run in runs], observer)
        dispatcher.run([run.job(study, profilers[run.recipe.variant]) for run in runs])
        return load_outcome(folder)


def run_checks(
    study: Study, site: Site, folder: StudyFolder, on_progress: OnProgress = _silent
) -> tuple[Checked, list[Notice]]:
    """Only the checks, and which of them failed. A later study in the same folder does not repeat them."""
    if not study.checks:
        raise InputError(f"{study.name} names no checks.", "Add `checks: [mpi, races]`, or one of the two.")
    journal = Journal(folder)
    plan = replace(make_plan(study, site, folder, within_budget=False), runs=(), other_core_hours=0)
    plan.check_budget()
    with naming_a_full_disk(folder), locked(folder):
        # The runs that a folder holds keep the checks of their own program.
        own = not journal.manifest().runs
        if own:
            journal.save_manifest(journal.manifest().model_copy(update=_subject(study, site)))
        dispatcher, shell = _start(plan, journal, site, on_progress), Shell(study.name, folder.path)
        _build_all(study, plan, dispatcher, shell, _UNOBSERVED)
        identifier = Identifier(study, site, journal, shell)
        checks = check_jobs(plan.checks, study, identifier, shell, folder.path)
        entries = tuple(job.entry for job in checks)
        update = {"arguments": identifier.arguments} | ({"checks": entries} if own else {})
        journal.save_manifest(journal.manifest().model_copy(update=update))
        return _run_checks(checks, dispatcher, _UNOBSERVED), list(failed_checks(journal, entries))


def run_as_job(
    study: Study,
    site: Site,
    folder: StudyFolder,
    name: str,
    words: Sequence[str],
    on_progress: OnProgress = _silent,
    observer: StudyObserver = _UNOBSERVED,
) -> None:
    """Run one command as a job of one task, and wait. One left by an interrupted process is adopted."""
    journal = Journal(folder, on_save=observer.job_changed)
    with naming_a_full_disk(folder), locked(folder):
        results = [run.path for run in load_outcome(folder).runs] if folder.has_study else []
        key = f"{slug(name)}-{short_digest(list(words), results, study.model_dump(mode='json'))}"
        job = Job(key, "tasks", f"The {name} job", task_recipe(study, site, [str(word) for word in words]))
        dispatcher = Dispatcher(journal, site, on_progress)
        dispatcher.cancel_others("tasks", keep={key})
        (record,) = dispatcher.run([job])
        if record.last.failure:
            attempt_folder = journal.folder_of(record.last)
            failure = masked_failure(record.last.failure, attempt_folder)
            fix = failure.fix.replace("`time_limit`", "`analysis_time_limit`")
            raise PopassessError(describe(job.title, failure, attempt_folder), fix)


def _subject(study: Study, site: Site) -> dict[str, str]:
    return {"code": study.code, "version": study.version, "case": study.case, "machine": site.machine}


def _start(plan: Plan, journal: Journal, site: Site, on_progress: OnProgress) -> Dispatcher:
    if journal.folder.cancel_request.exists():
        allow_repeats(journal.folder)
    journal.folder.cancel_request.unlink(missing_ok=True)
    if plan.checks or journal.manifest().checks:  # an earlier result must not vouch for a changed program
        (journal.folder.path / FILE_NAME).unlink(missing_ok=True)
    budget = math.inf if plan.budget_core_hours is None else plan.budget_core_hours
    return Dispatcher(journal, site, on_progress, budget - plan.core_hours)


def _run_checks(checks: Sequence[CheckJob], dispatcher: Dispatcher, observer: StudyObserver) -> Checked:
    keys = [job.key for job in checks]
    dispatcher.cancel_others("checks", keep=keys)
    if not checks:
        return Checked()
    _announce_earlier_jobs(dispatcher.journal, keys, observer)
    dispatcher.run(checks)
    checked = load_checks(dispatcher.journal, [job.entry for job in checks])
    write_whole(dispatcher.journal.folder.path / FILE_NAME, checked.model_dump_json(indent=1) + "\n")
    return checked


def _announce_earlier_jobs(journal: Journal, keys: Sequence[str], observer: StudyObserver) -> None:
    """Those that an earlier process finished or left in the queue. A failed one shows once it changes."""
    records = journal.jobs()
    for key in keys:
        if key in records and not records[key].last.failure:
            observer.job_changed(records[key])


def _build_all(
    study: Study, plan: Plan, dispatcher: Dispatcher, shell: Shell, observer: StudyObserver
) -> None:
    def run_build(step: BuildStep, program: Path) -> str:
        build(step, shell, program, [study.path])
        return step.log_tail(shell.secrets(step.surroundings))

    folder, checked = dispatcher.journal.folder, [check.recipe for check in plan.checks]
    require_checkers(plan.checks, shell, folder.path)
    recipes = {job.recipe.build.folder: job.recipe for job in plan.jobs if job.recipe.build}
    for recipe in recipes.values():
        if recipe.build:
            dispatcher.say(f"Building {recipe.variant or study.code}")
            name = f"{recipe.variant or study.code} ({recipe.build.folder.name})"
            with sparing_timed_programs(recipe, shell, folder) if recipe in checked else nullcontext():
                observer.build(name, partial(run_build, recipe.build, Path(recipe.command[0])))


def _pilots(runs: Sequence[Run], folder: StudyFolder) -> dict[str, Run]:
    """The run to tune each variant's profiler on: the same as before, or else the smallest."""

    def order(run: Run) -> tuple[bool, int]:
        return not folder.profiler(run.identity.digest).exists(), run.recipe.layout.cores

    pilots: dict[str, Run] = {}
    for run in sorted((run for run in runs if run.recipe.profiled), key=order):
        pilots.setdefault(run.recipe.variant, run)
    return pilots
