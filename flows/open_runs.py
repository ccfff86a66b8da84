"""What a deployment's flow run leaves on the cluster's disk, for `recovery` to act on when it has died."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from prefect.runtime import deployment, flow_run

from popassess.core.study_folder import StudyFolder
from popassess.experiments.state.process_lock import ProcessLock
from popassess.flows.artifacts import label_run
from popassess.flows.client import FOLDER_LABEL
from popassess.support.files import write_whole
from popassess.support.home import home
from popassess.support.permissions import make_folder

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

    def forget(self) -> None:
        for file in (self.folder_note, self.lock.holder_file, self.lock.lock_file):
            file.unlink(missing_ok=True)


def on_this_cluster() -> set[OpenRun]:
    found = set()
    for file in _folder().glob("*.*"):
        with suppress(ValueError):
            found.add(OpenRun(UUID(file.stem)))
    return found


def mark_alive() -> None:
    """Call this first in each flow. The lock outlasts the flow, until its last state has been reported."""
    if deployment.id:  # a run from the command line is resumed or cancelled by its user
        make_folder(_folder())
        _held_until_exit.enter_context(OpenRun(UUID(flow_run.id)).lock.held())


@contextmanager
def driving(folder: StudyFolder) -> Iterator[None]:
    label_run(FOLDER_LABEL, str(folder))
    if not deployment.id:
        yield
        return
    note = OpenRun(UUID(flow_run.id)).folder_note
    write_whole(note, str(folder))
    try:
        yield
    except Exception:  # a signal is no Exception, and leaves the note
        note.unlink(missing_ok=True)
        raise
    note.unlink(missing_ok=True)


def default_folder() -> Path:
    """A folder that belongs to this run, and that it finds again when it resumes."""
    return home() / "studies" / str(flow_run.id)


def _folder() -> Path:
    return home() / "open-runs"
