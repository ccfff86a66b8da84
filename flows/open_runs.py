"""What a deployment's flow run keeps on the cluster's disk, so that it can be resumed or cancelled."""

import functools
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from prefect.runtime import deployment, flow_run

from popassess.core.study_folder import StudyFolder
from popassess.experiments.state.lock import is_locked
from popassess.experiments.state.process_lock import ProcessLock
from popassess.support.digests import short_digest
from popassess.support.files import write_whole
from popassess.support.home import home
from popassess.support.permissions import make_folder
from popassess.support.yaml_file import read_yaml_text

_held_until_exit = ExitStack()


@dataclass(frozen=True)
class OpenRun:
    id: UUID

    @property
    def lock(self) -> ProcessLock:
        """Held by the run's process."""
        return ProcessLock.named(_folder() / str(self.id))

    @property
    def folder_note(self) -> Path:
        """Names the study folder while the run may have jobs in the queue."""
        return _folder() / f"{self.id}.folder"

    def study_folder(self) -> StudyFolder:
        return StudyFolder(Path(self.folder_note.read_text(encoding="utf-8")))

    def was_taken_over(self) -> bool:
        """Whether another process now drives its study, and so owns the jobs."""
        return is_locked(self.study_folder()) and not self.lock.is_held()

    def as_started(self, file: Path) -> str:
        """The text that a study or site file had when this run first read it."""
        return self.remember(str(file), lambda: read_yaml_text(file))

    def remember(self, name: str, find: Callable[[], str]) -> str:
        """What `find` gave the first time, also in a later process of this run."""
        if not self.remembers(name):
            write_whole(self._copy(name), find())
        return self._copy(name).read_text(encoding="utf-8")

    def remembers(self, name: str) -> bool:
        return self._copy(name).exists()

    def forget_copies(self) -> None:
        for file in _folder().glob(f"{self.id}.copy-*"):
            file.unlink(missing_ok=True)

    def forget(self) -> None:
        self.forget_copies()
        for file in (self.folder_note, self.lock.holder_file, self.lock.lock_file):
            file.unlink(missing_ok=True)

    def _copy(self, name: str) -> Path:
        return _folder() / f"{self.id}.copy-{short_digest(name)}"


def is_deployed() -> bool:
    """False in a run from the command line."""
    return _has_deployment(flow_run.id)


def current() -> OpenRun | None:
    """None in a run from the command line, which its user resumes or cancels."""
    return OpenRun(UUID(flow_run.id)) if is_deployed() else None


def in_this_home() -> set[OpenRun]:
    """Clusters may share a home. This also makes the folder by which `is_our_cluster` knows a worker's."""
    found = set()
    for file in make_folder(_folder()).glob("*.*"):
        with suppress(ValueError):
            found.add(OpenRun(UUID(file.stem)))
    return found


def is_our_cluster(cluster: str) -> bool:
    """Whether this process has the settings and the home of that cluster's worker."""
    return cluster == os.environ.get("POPASSESS_CLUSTER") and _folder().is_dir()


def mark_alive() -> None:
    """Call this first in each flow. The lock outlasts the flow, until its last state has been reported."""
    if run := current():
        make_folder(_folder())
        _held_until_exit.enter_context(run.lock.held())


def cluster_site() -> Path | None:
    """The site file that the cluster's worker was given, if this run is one of its deployments."""
    named = os.environ.get("POPASSESS_SITE")
    return Path(named) if named and is_deployed() else None


def default_folder() -> Path:
    """A folder that belongs to this run, and that it finds again when it resumes."""
    return home() / "studies" / str(flow_run.id)


@functools.cache
def _has_deployment(_run_id: str | None) -> bool:
    """Prefect asks its server each time for a run that has none."""
    return bool(deployment.id)


def _folder() -> Path:
    return home() / "open-runs"
