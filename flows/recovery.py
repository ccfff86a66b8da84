"""Keep Prefect's runs and Slurm's jobs in step when a run is cancelled or its process dies.

Prefect calls its hooks in a new process, and none at all when the machine goes down,
so all of this works from what is on disk.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import FileLock, Timeout
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import ObjectNotFound
from prefect.logging import get_logger
from prefect.runtime import deployment
from prefect.runtime import flow_run as this_run
from prefect.states import Cancelled, Failed, Scheduled

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.jobs.cancel import cancel_study
from popassess.flows.client import FOLDER_LABEL
from popassess.flows.steps import label_run
from popassess.support.files import home, write_whole

TEND_FLOW = "tend"
MAX_RESUMES = 10
_RESUMES_LABEL = "popassess.resumes"
_SETTLING = timedelta(seconds=10)  # in which a live worker or flow acts on a new state by itself


def default_folder() -> Path:
    """A folder that belongs to this run, and that it finds again when it resumes."""
    return home() / "studies" / str(this_run.id)


@contextmanager
def recoverable(folder: StudyFolder) -> Iterator[None]:
    """While jobs may be in the queue, keep a note of their folder, and a lock that ends with the process."""
    label_run(FOLDER_LABEL, str(folder))
    if not deployment.id:  # a run from the command line is resumed or cancelled by its user
        yield
        return
    note = _note(this_run.id)
    note.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(note.with_suffix(".lock")):
        write_whole(note, str(folder))
        try:
            yield
        except Exception:  # a signal is no Exception, and leaves the note
            note.unlink(missing_ok=True)
            raise
        note.unlink(missing_ok=True)


def on_cancellation(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    _cancel_jobs(flow_run)


def on_crashed(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """The worker reports the crash again after this hook, which would undo a resume. So `tend` does it."""
    if flow_run.deployment_id:
        with get_client(sync_client=True) as client:
            cluster = client.read_deployment(flow_run.deployment_id).name
            client.create_flow_run_from_deployment(
                client.read_deployment_by_name(f"{TEND_FLOW}/{cluster}").id,
                state=Scheduled(scheduled_time=datetime.now(UTC) + 1.5 * _SETTLING),
            )


def recover_runs(settling: timedelta = _SETTLING) -> None:
    """Resume, or finish cancelling, each run that left a note on this cluster."""
    with get_client(sync_client=True) as client:
        for note in _notes().glob("*.folder"):
            try:
                _recover(client, client.read_flow_run(UUID(note.stem)), settling)
            except ObjectNotFound:
                continue
            except (PopassessError, OSError) as error:  # it must not hold up other runs, mail or a start
                get_logger("popassess").warning("Run %s is left for the next try: %s", note.stem, error)


def _recover(client: SyncPrefectClient, run: FlowRun, settling: timedelta) -> None:
    state = run.state
    if not state or datetime.now(UTC) - state.timestamp < settling:
        return
    if state.is_cancelling() or state.is_cancelled():
        _cancel_jobs(run)
        if state.is_cancelling():
            client.set_flow_run_state(run.id, Cancelled(), force=True)
    elif (state.is_running() or state.is_crashed()) and not _is_alive(run):
        _resume(client, run)


def _cancel_jobs(run: FlowRun) -> None:
    note = _note(run.id)
    if note.exists():
        cancel_study(StudyFolder(Path(note.read_text(encoding="utf-8"))))
        note.unlink(missing_ok=True)


def _resume(client: SyncPrefectClient, run: FlowRun) -> None:
    resumes = int((run.labels or {}).get(_RESUMES_LABEL, 0))
    if resumes < MAX_RESUMES:
        client.update_flow_run_labels(run.id, {_RESUMES_LABEL: resumes + 1})
        client.set_flow_run_state(run.id, Scheduled(name="Resuming"), force=True)
    else:
        message = f"Crashed {resumes + 1} times. Its jobs were left running; start the study again to resume."
        client.set_flow_run_state(run.id, Failed(message=message), force=True)
        _note(run.id).unlink(missing_ok=True)


def _is_alive(run: FlowRun) -> bool:
    try:
        with FileLock(_note(run.id).with_suffix(".lock"), blocking=False):
            return False
    except Timeout:
        return True


def _note(run_id: object) -> Path:
    return _notes() / f"{run_id}.folder"


def _notes() -> Path:
    return home() / "open-runs"
