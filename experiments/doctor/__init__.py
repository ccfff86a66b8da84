"""Tries what a study will need, with short jobs on a compute node, before it spends core-hours."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...core.errors import PopassessError
from ..cancel import cancel_open_attempts
from ..dispatcher import Dispatcher
from ..journal import Journal
from ..plan import make_plan
from ..points import Layout
from ..profilers import make_profiler
from ..profilers.base import RunSpec
from ..profilers.commands import Program, locate
from ..profilers.pmpi.build import find_mpi
from ..profilers.pmpi.linkage import require_same_mpi
from ..progress import OnProgress
from ..recipe import Recipe
from ..shell import Shell
from ..site import Site
from ..study import Study
from ..workbench import StudyWorkbench
from . import node
from .check import Check, Verdict, failed, from_error, ok
from .slurm import check_slurm

_TIME_LIMIT_S = 180
_PATIENCE_S = 60  # someone is waiting at a terminal


def examine(study: Study | None, site: Site, folder: Path, on_progress: OnProgress) -> Iterator[Check]:
    """`folder` is new, and compute nodes must see it. No job outlives the examination."""
    subject = study or Study.model_validate({"code": "doctor", "command": "true", "points": [1]})
    journal = Journal(folder)
    plan = make_plan(subject, site, journal.folder, within_budget=False)
    recipes = list(plan.smallest().values())
    if site.scheduler == "slurm":
        checks = list(check_slurm(site, recipes[0].settings.partition))
        yield from checks
        if any(check.verdict is Verdict.FAILED for check in checks):
            return
    else:
        yield ok("Scheduler", f"Runs use this computer's {site.cores_per_node} cores, one at a time.")

    nodes = min(node.RANKS, max(run.recipe.layout.nodes for run in plan.runs))
    dispatcher = Dispatcher(journal, site.model_copy(update={"patience": _PATIENCE_S}), on_progress)
    shell = Shell(study.name if study else "The site file")
    # Variants that differ only in their build or their arguments share one examination.
    distinct = {(r.surroundings, r.mpicc, None if r.build else r.command[0]): r for r in recipes}
    try:
        for number, recipe in enumerate(distinct.values()):
            workbench = StudyWorkbench(_small(recipe, nodes), str(number), dispatcher, shell)
            for check in _examine_variant(subject, workbench, has_program=study is not None):
                yield (
                    replace(check, subject=f"{check.subject} ({recipe.variant})") if recipe.variant else check
                )
    finally:
        cancel_open_attempts(journal)


def _small(recipe: Recipe, nodes: int) -> Recipe:
    layout = Layout(ranks=node.RANKS, nodes=nodes, gpus_per_node=recipe.layout.gpus_per_node)
    return replace(recipe, layout=layout, time_limit_s=_TIME_LIMIT_S, inputs=(), stdin="")


def _examine_variant(study: Study, workbench: StudyWorkbench, *, has_program: bool) -> Iterator[Check]:
    recipe, site = workbench.recipe, workbench.dispatcher.site
    try:
        workbench.host.environment(recipe.surroundings)
    except PopassessError as error:
        yield from_error("Modules", error)
        return
    if has_program:
        yield _check_program(workbench)

    hello = None
    try:
        mpi = find_mpi(workbench)
        # Launching a program of another MPI would blame the launcher, or vouch for it, wrongly.
        require_same_mpi(workbench, Program(workbench), mpi.library)
    except PopassessError as error:  # the other profilers do without a compiler
        yield from_error("MPI", error, Verdict.FAILED if study.profiler == "builtin" else Verdict.NOTE)
    else:
        hello = mpi.hello
        yield ok("MPI", f"{workbench.mpicc} builds for {mpi.library}.")

    trial = node.visit(workbench, hello)
    facts = node.facts_of(trial)
    if not facts:
        yield failed(
            "Job",
            f"No rank started:\n{trial.log_tail}",
            "Check `account`, `qos`, `modules` and `mpi_plugin`, and that compute nodes can write here.",
        )
        return
    if recipe.surroundings.modules:
        yield ok("Modules", f"{', '.join(recipe.surroundings.modules)}: loaded here and on {facts['host']}.")
    if hello:
        world = node.check_world(trial, site.launcher if site.scheduler == "slurm" else "mpiexec")
        yield world
        hello = hello if world.verdict is Verdict.OK else None
    yield from node.check_node(facts, study)
    if hello or study.profiler != "builtin":
        yield _check_profiler(study, workbench, hello)


def _check_program(workbench: StudyWorkbench) -> Check:
    name = workbench.command[0]
    if workbench.recipe.build and Path(name).is_relative_to(workbench.recipe.build.folder):
        return ok("Program", f"{Path(name).name} comes from the build step, which is not tried here.")
    if not locate(workbench, name):
        return failed(
            "Program", f"{name} was not found.", "Correct `command`, or add its module to `modules`."
        )
    program = Program(workbench)
    if missing := [soname for soname, path in program.libraries.items() if not path]:
        fix = "Add the modules that it was built with to `modules`."
        return failed("Program", f"{program.path} cannot find {', '.join(missing)}.", fix)
    return ok("Program", program.path)


def _check_profiler(study: Study, workbench: StudyWorkbench, hello: Path | None) -> Check:
    # Score-P's trial run would be the whole program.
    scorep = study.scorep.model_copy(update={"filter": "none", "trace": False})
    profiler = make_profiler(study.model_copy(update={"scorep": scorep}), workbench)
    try:
        profiler.prepare()
        if not hello or study.profiler == "scorep":
            return ok("Profiler", f"{study.profiler} is ready.")
        command = (str(hello),)
        trial = workbench.trial("profiler", lambda run: profiler.launch(replace(run, command=command)))
        if not trial.succeeded:
            finding = f"A small MPI program fails under {study.profiler}:\n{trial.log_tail}"
            return failed("Profiler", finding, "Mend what the log names, or choose another `profiler`.")
        profiler.result(RunSpec(trial.folder, command, node.RANKS, 1))
    except PopassessError as error:
        return from_error("Profiler", error)
    return ok("Profiler", f"{study.profiler} measured a small MPI program.")
