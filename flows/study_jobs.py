"""Keeps Prefect told whether a flow run has jobs, and ends them when the run is cancelled."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound, TerminationSignal
from prefect.runtime import flow_run
from prefect.states import Scheduled

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.jobs.cancel import cancel_study
from popassess.experiments.status import JobRow, study_status
from popassess.flows import names
from popassess.flows.artifacts import attach_table, label_run
from popassess.flows.open_runs import OpenRun, is_deployed
from popassess.support.files import write_whole
from popassess.support.masking import mask_secrets

_MAX_LOG_TAILS = 100


@contextmanager
def driving(folder: StudyFolder) -> Iterator[None]:
    """Enter this in a flow run, with the folder locked."""
    run_id = UUID(flow_run.id)
    if is_deployed():  # a run from the command line is resumed or cancelled by its user
        write_whole(OpenRun(run_id).folder_note, str(folder))
    label_run({names.FOLDER: str(folder), names.HAS_JOBS: is_deployed()})
    with get_client(sync_client=True) as client:
        try:
            yield
        except TerminationSignal:
            # Unless it is a cancel, the run will be resumed. The hook that follows a cancel is slow to start.
            with suppress(httpx.HTTPError, ObjectNotFound, PopassessError, OSError):
                run = client.read_flow_run(run_id)
                if run.state and run.state.is_cancelling():
                    cancel_jobs(client, run)
            raise
        except Exception:
            _let_go(client, run_id, folder)
            raise
        _let_go(client, run_id, folder)


def cancel_jobs(client: SyncPrefectClient, run: FlowRun) -> None:
    """If that fails, the run is labelled with the reason, and upkeep tries again."""
    files = OpenRun(run.id)
    if not files.folder_note.exists():
        return
    folder = files.study_folder()
    try:
        if folder.has_study and not files.was_taken_over():
            cancel_study(folder)
    except (PopassessError, OSError) as error:
        problem = error.cause if isinstance(error, PopassessError) else str(error)
        client.update_flow_run_labels(run.id, {names.CANCEL_PROBLEM: mask_secrets(problem)})
        next_minute = (datetime.now(UTC) + timedelta(minutes=1)).replace(second=0, microsecond=0)
        schedule_upkeep(client, run, next_minute)
        raise
    _let_go(client, run.id, None if files.was_taken_over() else folder)


def schedule_upkeep(client: SyncPrefectClient, run: FlowRun, when: datetime) -> None:
    """On the run's cluster. Calls that ask for the same time share one run."""
    if not run.deployment_id:
        return
    cluster = client.read_deployment(run.deployment_id).name  # a hook is not told the run's work pool
    client.create_flow_run_from_deployment(
        client.read_deployment_by_name(f"{names.UPKEEP_FLOW}/{cluster}").id,
        state=Scheduled(scheduled_time=when),
        idempotency_key=f"{cluster} {when}",
    )


def _let_go(client: SyncPrefectClient, run_id: UUID, folder: StudyFolder | None) -> None:
    """The run keeps its own list of jobs, since the next one in the same folder rewrites the journal."""
    with suppress(httpx.HTTPError):  # upkeep finds the note
        with suppress(PopassessError, OSError):
            if folder:
                attach_table(client, run_id, names.JOBS_TABLE, _final_jobs(folder), "The jobs at the end")
        client.update_flow_run_labels(run_id, {names.HAS_JOBS: False})
        OpenRun(run_id).folder_note.unlink(missing_ok=True)


def _final_jobs(folder: StudyFolder) -> list[JobRow]:
    jobs = list(study_status(folder).jobs)
    for place in [place for place, job in enumerate(jobs) if job.log_tail][_MAX_LOG_TAILS:]:
        jobs[place] = jobs[place].model_copy(update={"log_tail": ""})
    return jobs
