"""Every run of a study, in the order of submission, and the most that they can cost."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from popassess.core.correctness import CheckName
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.core.study_folder import StudyFolder
from popassess.experiments.attempt_folder import RESERVED_NAMES
from popassess.experiments.config.job_settings import combined
from popassess.experiments.config.placeholders import PlaceholderError
from popassess.experiments.config.points import Layout, StudyPoint, label_of
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.planning.checks import PlannedCheck, as_job, point_for
from popassess.experiments.planning.recipe import Recipe, Surroundings, VariantPlanner, variants

MAX_RUNS = 10_000
_ANY_FOLDER = StudyFolder(Path("/OUT"))


@dataclass(frozen=True)
class PlannedRun:
    recipe: Recipe
    repeat: int
    core_hours: float  # if it runs to its time limit

    @property
    def kind(self) -> str:
        return "profiled" if self.recipe.profiled else "baseline"

    @property
    def title(self) -> str:
        return f"{self.recipe.variant} {self.recipe.layout.label} {self.kind} run {self.repeat}".lstrip()


@dataclass(frozen=True)
class Plan:
    runs: tuple[PlannedRun, ...]
    other_core_hours: float  # the profiler's trials and the analysis job
    budget_core_hours: float | None
    notices: tuple[Notice, ...]
    checks: tuple[PlannedCheck, ...] = ()

    @property
    def core_hours(self) -> float:
        return sum(job.core_hours for job in self.jobs) + self.other_core_hours

    @property
    def jobs(self) -> tuple[PlannedCheck | PlannedRun, ...]:
        return (*self.checks, *self.runs)

    def smallest(self) -> dict[str, Recipe]:
        """Each variant's profiled recipe with the fewest cores."""
        return _smallest(self.runs)

    def check_budget(self) -> None:
        if self.budget_core_hours is not None and self.core_hours > self.budget_core_hours + 1e-9:
            raise InputError(
                f"The plan can cost {self.core_hours:,.2f} core-hours, "
                f"more than the budget of {self.budget_core_hours:,g}.",
                "Lower `time_limit`, `repeats` or `baselines`, drop points, or raise `budget_core_hours`.",
            )


def make_plan(
    study: Study, site: Site, folder: StudyFolder | Path = _ANY_FOLDER, *, within_budget: bool = True
) -> Plan:
    """The paths of builds start from `folder`."""
    folder = StudyFolder(folder) if isinstance(folder, Path) else folder
    if site.scheduler == "slurm" and "\\" in str(folder):
        raise InputError(f"{folder}: Slurm cannot write a log below a backslash.", "Choose another --out.")
    points = _placed(study, site)
    planners = [
        VariantPlanner(study, site, folder, name, variant) for name, variant in variants(study).items()
    ]
    counts = {True: study.repeats, False: study.repeats if study.baselines is None else study.baselines}
    total = len(points) * len(planners) * sum(counts.values())
    if total > MAX_RUNS:
        raise InputError(f"{study.name}: {total:,} runs pass the limit of {MAX_RUNS:,}.", "Split the study.")
    pairs = [
        [_recipe(study, planner, point, layout, profiled) for profiled in counts if counts[profiled]]
        for point, layout in points
        for planner in planners
    ]
    # Round by round, so that a slow hour on the machine does not fall on one point;
    # and the baseline goes first in every other round, so that neither always finds the caches warm.
    runs = tuple(
        PlannedRun(recipe, repeat, max_core_hours(recipe, site))
        for repeat in range(1, max(counts.values()) + 1)
        for pair in pairs
        for recipe in (pair if repeat % 2 else reversed(pair))
        if repeat <= counts[recipe.profiled]
    )
    trials = study.profiler_type.max_trials
    other = trials * sum(max_core_hours(recipe, site) for recipe in _smallest(runs).values())
    if study.analysis == "job":
        other += max_core_hours(task_recipe(study, site, ()), site)
    notices = tuple(_oversubscription([layout for _, layout in points], study, site))
    checks = []
    for name, planner in itertools.product(study.checks, planners):
        program = _recipe(study, planner, *point_for(name, points, site), profiled=False, check=name)
        job = as_job(name, program, study, site, folder)
        checks.append(PlannedCheck(name, job, max_core_hours(job, site)))
    plan = Plan(runs, other, combined(site, study).budget_core_hours, notices, tuple(checks))
    if within_budget:
        plan.check_budget()
    return plan


def task_recipe(study: Study, site: Site, words: Sequence[str]) -> Recipe:
    """One of our own commands on one core, without the application's modules."""
    return Recipe(
        variant="",
        profiled=False,
        layout=Layout(),
        work=None,
        time_limit_s=study.analysis_time_limit,
        command=tuple(words),
        settings=combined(site, study),
        surroundings=Surroundings(),
    )


def charged_cores(recipe: Recipe, site: Site) -> int:
    whole_nodes = site.scheduler == "slurm" and recipe.settings.exclusive
    return recipe.layout.nodes * site.cores_per_node if whole_nodes else recipe.layout.cores


def max_core_hours(recipe: Recipe, site: Site) -> float:
    minutes = -(-recipe.time_limit_s // 60)  # Slurm rounds a limit up to whole minutes
    return charged_cores(recipe, site) * (
        minutes / 60 if site.scheduler == "slurm" else recipe.time_limit_s / 3600
    )


def _smallest(runs: Sequence[PlannedRun]) -> dict[str, Recipe]:
    found: dict[str, Recipe] = {}
    for run in sorted(runs, key=lambda run: run.recipe.layout.cores):
        if run.recipe.profiled:
            found.setdefault(run.recipe.variant, run.recipe)
    return found


def _placed(study: Study, site: Site) -> list[tuple[StudyPoint, Layout]]:
    points = [(point, point.layout(site.cores_per_node)) for point in study.points]
    if site.scheduler == "local":
        if any((point.nodes or 1) > 1 for point in study.points):
            raise InputError(
                f"{study.name}: a point asks for several nodes, but the study would run on this computer.",
                "Give a Slurm site with --site, or write the points as ranks.",
            )
        points = [(point, layout.model_copy(update={"nodes": 1})) for point, layout in points]
    labels = Counter(layout.label for _, layout in points)
    if twice := [label for label, count in labels.items() if count > 1]:
        raise InputError(
            f"{study.name}: two points have the same ranks and threads ({twice[0]}), "
            "so their runs would be averaged as repeats.",
            "Keep one, and use `repeats` or `variants`, or a second study.",
        )
    if study.reference and label_of(study.reference) not in labels:
        raise InputError(
            f"{study.name}: the reference {study.reference!r} is not one of the points.",
            f"Name one of {', '.join(labels)}.",
        )
    return sorted(points, key=lambda pair: pair[1].cores)


def _recipe(
    study: Study,
    planner: VariantPlanner,
    point: StudyPoint,
    layout: Layout,
    profiled: bool,
    check: CheckName | None = None,
) -> Recipe:
    try:
        recipe = planner.recipe(point, layout, profiled, check)
        os.fsencode(repr((recipe.command, recipe.inputs, recipe.stdin, recipe.surroundings, recipe.build)))
    except UnicodeEncodeError as error:
        raise InputError(
            f"{study.name}: this locale ({error.encoding}) cannot pass {error.object[error.start]!a} on.",
            "Set LC_ALL=C.UTF-8.",
        ) from None
    except PlaceholderError as error:
        raise InputError(
            f"{study.name}: at the point {layout.label}, {error}.",
            "Set it under `variables`, or double the braces to keep them. A build has no point's values.",
        ) from None
    names = Counter([*RESERVED_NAMES, *(path.name for path in recipe.inputs)])
    if clash := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{study.name}: a run's folder would hold `{clash[0]}` twice.", "Rename the input.")
    return recipe


def _oversubscription(layouts: Sequence[Layout], study: Study, site: Site) -> Iterator[Notice]:
    crowded = [layout.label for layout in layouts if layout.cores_per_node > site.cores_per_node]
    if crowded and not site.oversubscribe:
        raise InputError(
            f"{study.name}: {', '.join(crowded)} would oversubscribe a node's {site.cores_per_node} cores.",
            "Use smaller points, or set `oversubscribe: true` in the site file.",
        )
    if crowded:
        yield oversubscribed(crowded, site.cores_per_node)


def oversubscribed(labels: Sequence[str], cores: int) -> Notice:
    return Notice(
        code="oversubscribed",
        message=f"Oversubscribed at {', '.join(labels)}: more threads than a node's {cores} cores. "
        "Their times show threads waiting for a core, not how the code scales.",
    )
