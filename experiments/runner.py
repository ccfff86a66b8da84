"""Carries a study out, or carries on with it."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.errors import InputError, PopassessError
from ..core.record import Notice
from .build import build
from .cancel import cancel_study
from .digests import short_digest
from .dispatcher import Dispatcher, Progress, StudyCancelledError
from .identity import Identifier, Identity
from .job import Job, unprofiled
from .journal import Journal, Manifest, RunEntry, is_study_folder
from .lock import FolderInUseError, hold, is_held
from .outcome import FinishedRun, Outcome, load_outcome
from .plan import Plan, PlannedRun, make_plan, task_recipe
from .profilers import make_profiler
from .profilers.base import Profiler
from .provenance import provenance
from .recipe import slug
from .shell import Shell
from .site import Site
from .status import Status, study_status
from .study import Study
from .verdict import describe
from .workbench import StudyWorkbench

__all__ = [
    "FinishedRun",
    "FolderInUseError",
    "Outcome",
    "Progress",
    "Status",
    "StudyCancelledError",
    "cancel_study",
    "hold",
    "is_held",
    "is_study_folder",
    "load_outcome",
    "run_as_job",
    "run_study",
    "study_status",
]

OnProgress = Callable[[Progress], None]

_NO_BASELINE = Notice(
    code="no_baseline",
    message="The profiler's overhead was not measured, because the program is itself instrumented. "
    "Name an uninstrumented build as `baseline_command`, or let a `build` step make both.",
)


def _silent(_: Progress) -> None:
    """Nobody is watching."""


def run_study(study: Study, site: Site, folder: Path, on_progress: OnProgress = _silent) -> Outcome:
    """Run what has not been run, and wait. An interrupt leaves the jobs running."""
    journal = Journal(folder)
    plan = make_plan(study, site, journal.folder)
    if site.scheduler == "slurm" and "\\" in str(journal.folder):
        raise InputError(f"{folder}: Slurm cannot write a log below a backslash.", "Choose another --out.")
    with hold(folder):
        subject = {"code": study.code, "version": study.version, "case": study.case, "machine": site.machine}
        journal.save_manifest(journal.manifest().model_copy(update=subject))
        journal.cancel_request.unlink(missing_ok=True)
        budget = math.inf if plan.budget_core_hours is None else plan.budget_core_hours
        dispatcher = Dispatcher(journal, site, on_progress, budget - plan.core_hours)
        shell = Shell(study.name)
        _build_all(study, plan, dispatcher, shell)

        identifier = Identifier(study, site, journal, shell)
        recipes = {id(run.recipe): run.recipe for run in plan.runs}  # repeats share one
        identities = {key: identifier.identify(recipe) for key, recipe in recipes.items()}
        smallest = {name: (recipe, identities[id(recipe)]) for name, recipe in plan.smallest().items()}
        runs = [
            (run, identities[id(run.recipe)])
            for run in plan.runs
            if run.recipe.profiled or not identities[id(run.recipe)].program.instrumented
        ]
        journal.save_manifest(
            Manifest.model_validate(
                {
                    **subject,
                    "runs": [_entry(run, identity) for run, identity in runs],
                    "notices": (*plan.notices, *([_NO_BASELINE] if len(runs) < len(plan.runs) else [])),
                    "provenance": provenance(
                        study, site, {n: (r, i.program) for n, (r, i) in smallest.items()}
                    ),
                    "arguments": identifier.arguments,
                }
            )
        )

        profilers = {}
        for name, (recipe, identity) in smallest.items():
            dispatcher.say(f"Preparing the {study.profiler} profiler {name}".rstrip())
            workbench = StudyWorkbench(recipe, identity.digest, dispatcher, shell, identity.watched)
            profilers[name] = make_profiler(study, workbench)
            profilers[name].prepare()
        jobs = [_job(study, run, identity, profilers[run.recipe.variant]) for run, identity in runs]
        dispatcher.run(jobs, replaces=("runs", "trials"))
        return load_outcome(folder)


def run_as_job(
    study: Study, site: Site, folder: Path, name: str, words: Sequence[str], on_progress: OnProgress = _silent
) -> None:
    """Run one command as a job of one task, and wait. One left by an interrupted process is adopted."""
    journal = Journal(folder)
    with hold(folder):
        results = [run.path for run in load_outcome(folder).runs] if is_study_folder(folder) else []
        key = f"{slug(name)}-{short_digest(list(words), results, study.model_dump(mode='json'))}"
        job = Job(key, "tasks", f"The {name} job", task_recipe(study, site, [str(word) for word in words]))
        (record,) = Dispatcher(journal, site, on_progress).run([job], replaces=("tasks",))
        if failure := record.last.failure:
            fix = failure.fix.replace("`time_limit`", "`analysis_time_limit`")
            raise PopassessError(describe(job.title, failure, journal.folder_of(record.last)), fix)


def _build_all(study: Study, plan: Plan, dispatcher: Dispatcher, shell: Shell) -> None:
    recipes = {run.recipe.build.folder: run.recipe for run in plan.runs if run.recipe.build}
    for recipe in recipes.values():
        if recipe.build:
            dispatcher.say(f"Building {recipe.variant or study.code}")
            build(recipe.build, shell, Path(recipe.command[0]), [study.path])


def _key(run: PlannedRun, identity: Identity) -> str:
    parts = (slug(run.recipe.variant), run.recipe.layout.label, run.kind, str(run.repeat), identity.digest)
    return "-".join(filter(None, parts))


def _entry(run: PlannedRun, identity: Identity) -> RunEntry:
    recipe = run.recipe
    return RunEntry(
        key=_key(run, identity),
        title=run.title,
        variant=recipe.variant,
        profiled=recipe.profiled,
        layout=recipe.layout,
        work=recipe.work,
    )


def _job(study: Study, run: PlannedRun, identity: Identity, profiler: Profiler) -> Job:
    return Job(
        key=_key(run, identity),
        kind="runs",
        title=run.title,
        recipe=run.recipe,
        launch=profiler.launch if run.recipe.profiled else unprofiled,
        result=profiler.result if run.recipe.profiled else None,
        watched=identity.watched,
        success_pattern=study.success_pattern,
        success_file=study.success_file,
    )
