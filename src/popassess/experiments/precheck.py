"""What would stop a study, as far as can be told at once: with no build, no job and nothing left on disk."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from popassess.core.study_folder import StudyFolder
from popassess.experiments.checking import check_jobs, require_checkers
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.disk_space import naming_a_full_disk
from popassess.experiments.jobs.identity import Identifier
from popassess.experiments.jobs.mpi_library import find_mpi, needs_mpicc, require_same_mpi
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.toolchain import HostToolchain
from popassess.experiments.outcome import load_outcome
from popassess.experiments.planning.plan import make_plan
from popassess.experiments.profilers import make_profiler
from popassess.experiments.profilers.commands import Program
from popassess.experiments.schedulers import Cluster
from popassess.experiments.state.journal import Journal
from popassess.experiments.state.lock import explaining_unusable_folder
from popassess.support.permissions import make_folder


def check_study(study: Study, site: Site, folder: StudyFolder) -> None:
    """Raise what `run_study` would raise later. A program that is yet to be built is not looked at."""
    plan = make_plan(study, site, folder)
    if not _is_complete(folder):
        Cluster.current(site.scheduler).connect().check()
    has_build = any(run.recipe.build for run in plan.runs)
    if has_build and _surroundings_need_the_build(study, site):
        return
    recipes = {(r.surroundings, r.mpicc, has_build or r.command[0]): r for r in plan.smallest().values()}
    with naming_a_full_disk(folder), _scratch_in(folder) as scratch:
        shell = Shell(study.name, scratch)
        identifier = Identifier(study, site, Journal(folder), shell)
        if not has_build:
            for run in plan.runs:
                identifier.check_inputs(run.recipe)
        require_checkers(plan.checks, shell, scratch)
        for recipe in recipes.values():
            toolchain = HostToolchain(recipe, scratch, shell)
            make_profiler(study, toolchain).check(has_program=not has_build)
            if study.profiler == "builtin" and needs_mpicc(toolchain, site):
                mpi = find_mpi(toolchain)
                if not has_build:
                    require_same_mpi(toolchain, Program(toolchain), mpi.library)
        if has_build:
            for surroundings in dict.fromkeys(run.recipe.surroundings for run in plan.runs):
                identifier.check_launcher(surroundings)
        else:
            for run in plan.runs:
                identifier.identify(run.recipe)
            check_jobs(plan.checks, study, identifier, shell, scratch)


def _surroundings_need_the_build(study: Study, site: Site) -> bool:
    keys = {"setup", "modules", "environment", "container", "variables", "variants"}
    if study.setup or site.setup:
        keys.add("inputs")
    return any("{build}" in each.model_dump_json(include=keys) for each in (study, site))


def _is_complete(folder: StudyFolder) -> bool:
    """Its report can be written again where there is no scheduler."""
    return folder.has_study and bool((done := load_outcome(folder)).runs) and not done.failures


@contextlib.contextmanager
def _scratch_in(folder: StudyFolder) -> Iterator[Path]:
    """In the study folder, since a container may not see /tmp, and a login node may forbid programs there."""
    with contextlib.ExitStack() as stack:
        with explaining_unusable_folder(folder):
            for new in reversed([path for path in (folder.path, *folder.path.parents) if not path.exists()]):
                make_folder(new)
                stack.callback(_remove_if_empty, new)
            scratch = tempfile.TemporaryDirectory(
                prefix=".check-", dir=folder.path, ignore_cleanup_errors=True
            )
        yield Path(stack.enter_context(scratch))


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
