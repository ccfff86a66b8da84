"""A planned run whose program and inputs are known, which gives it its name in the study folder."""

from dataclasses import dataclass

from popassess.experiments.config.study import Study
from popassess.experiments.jobs.identity import Identity
from popassess.experiments.jobs.job import Job, unprofiled
from popassess.experiments.planning.plan import PlannedRun
from popassess.experiments.planning.recipe import Recipe, slug
from popassess.experiments.profilers.base import Profiler
from popassess.experiments.state.journal import RunEntry


@dataclass(frozen=True)
class Run:
    planned: PlannedRun
    identity: Identity

    @property
    def recipe(self) -> Recipe:
        return self.planned.recipe

    @property
    def is_useful(self) -> bool:
        """An instrumented program is no baseline."""
        return self.recipe.profiled or not self.identity.program.instrumented

    @property
    def key(self) -> str:
        name = f"{self.recipe.layout.label}-{self.planned.kind}-{self.planned.repeat}-{self.identity.digest}"
        return f"{slug(self.recipe.variant)}-{name}".lstrip("-")

    @property
    def entry(self) -> RunEntry:
        recipe = self.recipe
        return RunEntry(
            key=self.key,
            title=self.planned.title,
            variant=recipe.variant,
            profiled=recipe.profiled,
            layout=recipe.layout,
            work=recipe.work,
        )

    def job(self, study: Study, profiler: Profiler) -> Job:
        return Job(
            key=self.key,
            kind="runs",
            title=self.planned.title,
            recipe=self.recipe,
            launch=profiler.launch if self.recipe.profiled else unprofiled,
            result=profiler.result if self.recipe.profiled else None,
            explain=profiler.explain if self.recipe.profiled else None,
            watched=self.identity.watched,
            success_pattern=study.success_pattern,
            success_file=study.success_file,
            secrets=self.identity.secrets,
        )
