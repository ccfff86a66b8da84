"""A study's means for preparing one variant, as a profiler sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from popassess.experiments.config.site import Site
from popassess.experiments.jobs.dispatcher import Dispatcher
from popassess.experiments.jobs.job import Job
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.watched import Watched
from popassess.experiments.planning.recipe import Recipe, Surroundings, slug
from popassess.experiments.profilers.base import Launching, Trial
from popassess.support.permissions import make_folder


class SiteTools:
    """The tools of a site's own modules and container, outside any study."""

    def __init__(self, site: Site) -> None:
        self._host = Shell("The site file")
        self._surroundings = Surroundings(
            site_setup=site.setup,
            modules=site.modules,
            environment=tuple(site.environment.items()),
            container=site.container,
        )

    def shell(self, words: Sequence[str], cwd: Path | None = None) -> CompletedProcess[str]:
        return self._host.run(self._surroundings, words, cwd)


@dataclass
class HostToolchain:
    """For checking a profiler, or showing its command line, before there is a study to hold its jobs."""

    recipe: Recipe  # at the smallest point
    folder: Path
    host: Shell

    @property
    def command(self) -> tuple[str, ...]:
        return self.recipe.command

    @property
    def mpicc(self) -> str:
        return self.recipe.mpicc

    def shell(self, words: Sequence[str], cwd: Path | None = None) -> CompletedProcess[str]:
        return self.host.run(self.recipe.surroundings, words, cwd)

    def trial(self, name: str, launch: Launching) -> Trial:
        raise RuntimeError("Only a study runs jobs.")


class StudyToolchain(HostToolchain):
    """`digest` is that of the recipe and its program, so that a changed program is prepared afresh."""

    def __init__(
        self, recipe: Recipe, digest: str, dispatcher: Dispatcher, host: Shell, watched: Watched | None = None
    ) -> None:
        super().__init__(recipe, dispatcher.journal.folder.profiler(digest), host)
        make_folder(self.folder)
        self.digest, self.dispatcher, self.watched = digest, dispatcher, watched or Watched()

    def trial(self, name: str, launch: Launching) -> Trial:
        title = f"{self.recipe.variant} {self.recipe.layout.label} trial ({name})".lstrip()
        key, secrets = f"{slug(name)}-{self.digest}", self.host.secrets(self.recipe.surroundings)
        job = Job(key, "trials", title, self.recipe, launch, watched=self.watched, secrets=secrets)
        (record,) = self.dispatcher.run([job])
        folder, failure = self.dispatcher.journal.folder_of(record.last), record.last.failure
        tail = folder.log_tail(40, secrets | self.recipe.secrets)
        if failure is None:
            return Trial(folder.path, True, tail)
        fix = "" if failure.code == "exit_status" else failure.fix
        return Trial(folder.path, False, f"{tail}\n({failure.cause})".lstrip(), fix)
