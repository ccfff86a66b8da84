"""Whether MUST and Archer are there, and whether those that a study names find a known error."""

from collections.abc import Iterator
from dataclasses import replace

from popassess.core.correctness import TOOL_NAMES, CheckName
from popassess.core.errors import PopassessError
from popassess.experiments.checkers import CHECKERS
from popassess.experiments.checkers.base import packaged
from popassess.experiments.checking import load_checks
from popassess.experiments.config.study import Study
from popassess.experiments.doctor.check import Check, Verdict, failed, from_error, ok
from popassess.experiments.jobs.build import build
from popassess.experiments.jobs.check import CheckJob
from popassess.experiments.jobs.toolchain import StudyToolchain
from popassess.experiments.planning.arguments import NamedFiles
from popassess.experiments.planning.checks import PlannedCheck, as_job
from popassess.experiments.planning.recipe import BuildStep, Recipe, compiler_exports
from popassess.support.files import write_whole
from popassess.support.permissions import make_folder

_TIME_LIMIT_S = 600  # MUST compiles a part of itself when it first runs


def check_checkers(study: Study, toolchain: StudyToolchain) -> Iterator[Check]:
    for name, checker in CHECKERS.items():
        subject = TOOL_NAMES[checker.tool]
        try:
            checker.require(toolchain, has_build=True)
            yield (
                _try(name, study, toolchain)
                if name in study.checks
                else ok(subject, f"`checks: [{name}]` can use it.")
            )
        except PopassessError as error:
            yield from_error(subject, error, Verdict.FAILED if name in study.checks else Verdict.NOTE)


def _try(name: CheckName, study: Study, toolchain: StudyToolchain) -> Check:
    dispatcher, subject = toolchain.dispatcher, TOOL_NAMES[CHECKERS[name].tool]
    recipe = as_job(name, _built_trial(name, toolchain), study, dispatcher.site, dispatcher.journal.folder)
    planned = PlannedCheck(name, replace(recipe, time_limit_s=_TIME_LIMIT_S), 0)
    job = CheckJob(
        key=f"{name}-{toolchain.digest}",
        kind="checks",
        title=planned.title,
        recipe=planned.recipe,
        launch=planned.checker.launch,
        secrets=toolchain.host.secrets(recipe.surroundings),
        run=planned.run,
        study_folder=study.folder,
    )
    (record,) = dispatcher.run([job])
    if failure := record.last.failure:
        return failed(
            subject, f"A small program fails under it: {failure.cause}.\n{failure.log_tail}", failure.fix
        )
    errors = load_checks(dispatcher.journal, [job.entry]).errors
    if not errors:
        return failed(subject, "It missed a known error in a small program.", "Check how it was installed.")
    if not errors[0].line:
        fix = "Build MUST with stack traces; for Archer, put llvm-symbolizer on PATH."
        return Check(subject, Verdict.NOTE, "It found a known error, but cannot give its line.", fix)
    return ok(subject, "It found the known error in a small program.")


def _built_trial(name: CheckName, toolchain: StudyToolchain) -> Recipe:
    """Built as a study's program would be."""
    checker, recipe = CHECKERS[name], toolchain.recipe
    source = make_folder(toolchain.folder / f"{name}-source")
    write_whole(source / "trial.c", packaged(checker.trial_program))
    step = BuildStep(
        exports=compiler_exports({"MPICC": recipe.mpicc}),
        lookup=checker.build_lines,
        command=f'"$MPICC" {"-fopenmp " * checker.needs_threads}trial.c -o trial',
        source=source,
        folder=toolchain.folder / name,
        surroundings=recipe.surroundings,
    )
    build(step, toolchain.host, step.folder / "trial", ())
    layout = recipe.layout
    if checker.needs_threads:
        layout = layout.model_copy(update={"ranks": 1, "threads": 2, "nodes": 1})
    return replace(
        recipe, command=(str(step.folder / "trial"),), build=step, layout=layout, named_files=NamedFiles()
    )
