"""The jobs of a study's `checks`: one for each tool and variant, at the smallest parallel point."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from popassess.core.correctness import CheckName, CheckRun
from popassess.core.errors import InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.checkers import CHECKERS
from popassess.experiments.checkers.base import Checker
from popassess.experiments.config.points import Layout, StudyPoint
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.planning.recipe import Recipe


@dataclass(frozen=True)
class PlannedCheck:
    name: CheckName
    recipe: Recipe  # its layout is the job's, with the tool's own process
    core_hours: float  # if it runs to its time limit

    @property
    def checker(self) -> Checker:
        return CHECKERS[self.name]

    @property
    def run(self) -> CheckRun:
        return CheckRun(
            check=self.name,
            tool=self.checker.tool,
            variant=self.recipe.variant,
            ranks=self.recipe.layout.ranks - self.checker.extra_ranks,
            threads=self.recipe.layout.threads,
        )

    @property
    def title(self) -> str:
        return f"{self.recipe.variant} {self.run.ranks}x{self.run.threads} {self.name} check".lstrip()


def point_for(
    name: CheckName, points: Sequence[tuple[StudyPoint, Layout]], site: Site
) -> tuple[StudyPoint, Layout]:
    """`points` are sorted by cores. If none has threads, Archer gets the smallest with two."""
    needs_threads = CHECKERS[name].needs_threads
    parallel = (pair for pair in points if (pair[1].threads if needs_threads else pair[1].ranks) > 1)
    point, layout = next(parallel, points[0])
    if needs_threads and layout.threads == 1:
        layout = _fitted(layout.model_copy(update={"threads": 2}), site)
    return point, layout


def as_job(name: CheckName, recipe: Recipe, study: Study, site: Site, folder: StudyFolder) -> Recipe:
    """The program's recipe, with the time and the processes that the tool needs."""
    layout = recipe.layout
    if extra := CHECKERS[name].extra_ranks:
        layout = _fitted(layout.model_copy(update={"ranks": layout.ranks + extra}), site)
    if name == "mpi" and recipe.surroundings.container:
        raise InputError(
            f"{study.name}: MUST cannot check a program in a `container`, since mustrun starts the launcher.",
            "Remove `mpi` from `checks`, or check a build outside the container.",
        )
    # On one node, the job lets MUST work in a temporary folder.
    if name == "mpi" and layout.nodes > 1 and (odd := re.search(r"[^\w./+=,-]", str(folder), re.ASCII)):
        raise InputError(
            f"{folder}: on several nodes, MUST cannot work in a folder whose path holds {odd[0]!r}.",
            "Choose another --out.",
        )
    settings = recipe.settings.model_copy(update={"pinning": "none"})  # nothing is timed
    return replace(
        recipe, layout=layout, settings=settings, time_limit_s=study.check_time_limit or recipe.time_limit_s
    )


def _fitted(layout: Layout, site: Site) -> Layout:
    if site.scheduler == "local":
        return layout
    per_node = max(1, site.cores_per_node // layout.threads)
    return layout.model_copy(update={"nodes": max(layout.nodes, -(-layout.ranks // per_node))})
