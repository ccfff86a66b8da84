"""Tries what a study will need, with short jobs on a compute node, before it spends core-hours."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.points import Layout
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.doctor import node
from popassess.experiments.doctor.check import Check, Verdict, failed, from_error, ok
from popassess.experiments.doctor.checkers import check_checkers
from popassess.experiments.doctor.slurm import check_slurm
from popassess.experiments.jobs.cancel import cancel_open_attempts
from popassess.experiments.jobs.dispatcher import Dispatcher
from popassess.experiments.jobs.mpi_library import find_mpi, needs_mpicc, require_same_mpi
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.toolchain import StudyToolchain
from popassess.experiments.planning.plan import make_plan
from popassess.experiments.planning.recipe import Recipe
from popassess.experiments.profilers.base import RunSpec
from popassess.experiments.profilers.commands import Program, locate
from popassess.experiments.state.journal import Journal
from popassess.experiments.state.progress import OnProgress

_TIME_LIMIT_S = 180
_PATIENCE_S = 60  # someone is waiting at a terminal


def examine(study: Study | None, site: Site, folder: Path, on_progress: OnProgress) -> Iterator[Check]:
    """`folder` is new, and compute nodes must see it. No job outlives the examination."""
    subject = study or Study.model_validate({"code": "doctor", "command": "true", "points": [1]})
    journal = Journal(StudyFolder(folder))
    plan = make_plan(subject, site, journal.folder, within_budget=False)
    recipes = list(plan.smallest().values())
    if site.scheduler == "slurm":
        checks = list(check_slurm(site, recipes[0]))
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
            toolchain = StudyToolchain(_small(recipe, nodes), str(number), dispatcher, shell)
            for check in _examine_variant(subject, toolchain, has_program=study is not None):
                yield (
                    replace(check, subject=f"{check.subject} ({recipe.variant})") if recipe.variant else check
                )
    finally:
        cancel_open_attempts(journal)


def _small(recipe: Recipe, nodes: int) -> Recipe:
    layout = Layout(ranks=node.RANKS, nodes=nodes, gpus_per_node=recipe.layout.gpus_per_node)
    return replace(recipe, layout=layout, time_limit_s=_TIME_LIMIT_S, inputs=(), stdin="")


def _examine_variant(study: Study, toolchain: StudyToolchain, *, has_program: bool) -> Iterator[Check]:
    recipe, site = toolchain.recipe, toolchain.dispatcher.site
    try:
        toolchain.host.environment(recipe.surroundings)
    except PopassessError as error:
        yield from_error("Modules", error)
        return
    if has_program:
        yield _check_program(toolchain)

    hello = None
    try:
        mpi = find_mpi(toolchain)
        # Launching a program of another MPI would blame the launcher, or vouch for it, wrongly.
        require_same_mpi(toolchain, Program(toolchain), mpi.library)
    except PopassessError as error:
        yield from_error("MPI", error, Verdict.FAILED if needs_mpicc(toolchain, site) else Verdict.NOTE)
    else:
        hello = mpi.hello
        yield ok("MPI", f"{toolchain.mpicc} builds for {mpi.library}.")

    trial = node.probe_node(toolchain, hello)
    facts = node.facts_of(trial)
    if not facts:
        yield failed(
            "Job",
            f"No rank started:\n{trial.log_tail}",
            trial.fix
            or "Check `account`, `qos`, `modules` and `mpi_plugin`, and that compute nodes can write here.",
        )
        return
    if recipe.surroundings.modules:
        yield ok("Modules", f"{', '.join(recipe.surroundings.modules)}: loaded here and on {facts['host']}.")
    if hello:
        world = node.check_world(trial, site.launcher if site.scheduler == "slurm" else "mpiexec")
        yield world
        hello = hello if world.verdict is Verdict.OK else None
    yield from node.check_node(facts, study)
    yield _check_profiler(study, toolchain, hello)
    yield from check_checkers(study, toolchain)


def _check_program(toolchain: StudyToolchain) -> Check:
    name = toolchain.command[0]
    if toolchain.recipe.build and Path(name).is_relative_to(toolchain.recipe.build.folder):
        return ok("Program", f"{Path(name).name} comes from the build step, which is not tried here.")
    if not locate(toolchain, name):
        return failed(
            "Program", f"{name} was not found.", "Correct `command`, or add its module to `modules`."
        )
    program = Program(toolchain)
    if missing := [soname for soname, path in program.libraries.items() if not path]:
        fix = "Add the modules that it was built with to `modules`."
        return failed("Program", f"{program.path} cannot find {', '.join(missing)}.", fix)
    return ok("Program", program.path)


def _check_profiler(study: Study, toolchain: StudyToolchain, hello: Path | None) -> Check:
    kind = study.profiler_type
    profiler = kind(toolchain, kind.without_running_program(study.options_of(study.profiler)))
    try:
        profiler.prepare()
        if not hello or not profiler.measures_plain_programs:
            return ok("Profiler", f"{study.profiler} is ready.")
        command = (str(hello),)
        trial = toolchain.trial("profiler", lambda run: profiler.launch(replace(run, command=command)))
        if not trial.succeeded:
            finding = f"A small MPI program fails under {study.profiler}:\n{trial.log_tail}"
            fix = trial.fix or "Correct what the log names, or choose another `profiler`."
            return failed("Profiler", finding, fix)
        profiler.result(RunSpec(trial.folder, command, node.RANKS, 1))
    except PopassessError as error:
        return from_error("Profiler", error)
    return ok("Profiler", f"{study.profiler} measured a small MPI program.")
