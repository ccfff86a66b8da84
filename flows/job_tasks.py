"""Shows each job of a study as a task run in Prefect.

A task that waited for its job would need a thread and a poll of its own. So the dispatcher follows all jobs
with one poll, and one thread here reports what it records, with the events that Prefect's own task engine
uses. These are queued and stored in bulk, so a slow or absent server never holds up the jobs.
"""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from uuid import UUID, uuid5

import httpx
from prefect import get_client, task
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import LogCreate
from prefect.client.schemas.objects import State, TaskRun, TaskRunPolicy
from prefect.runtime import flow_run
from prefect.states import AwaitingRetry, Cancelled, Completed, Crashed, Failed, Pending, Retrying, Running
from prefect.utilities.engine import emit_task_run_state_change_event

from popassess.core.study_folder import StudyFolder
from popassess.experiments.attempt_folder import AttemptFolder
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.experiments.state.journal import Attempt, JobRecord, Journal, Stage
from popassess.experiments.state.masking import masked_failure
from popassess.experiments.state.progress import Progress
from popassess.flows.artifacts import ProgressArtifact
from popassess.flows.open_runs import is_deployed
from popassess.support.error_masking import known_secrets
from popassess.support.masking import mask_secrets

_BATCH_S = 2.0  # changes within this time are sent as one
_LOGS_PER_REQUEST = 100
_FINISH_AFTER_SIGNAL_S = 5


@task(name="measure")
def measure(attempt: Attempt, folder: AttemptFolder) -> State[Any]:
    """A measured run, or a trial or analysis job. Gives the state in which the job stands."""
    job = _job_name(attempt)
    if attempt.failure:
        failure = masked_failure(attempt.failure, folder)
        message = f"{job} failed: {failure.cause.rstrip('.')}. {failure.fix}"
        return Cancelled(message=message) if failure.code == "cancelled" else Failed(message=message)
    if attempt.stage is Stage.DONE:
        wall = "" if attempt.wall_s is None else f" in {attempt.wall_s:,.1f} s"
        return Completed(message=f"{job} ran{wall} on {', '.join(attempt.hosts) or 'an unnamed node'}.")
    if attempt.stage is Stage.RUNNING:
        return Running(message=f"{job} is running. Its log is {folder.log}")
    reason = f" ({attempt.detail})" if attempt.detail else ""
    return Pending(name="Queued", message=f"{job} is queued{reason}.")


@dataclass
class _Job:
    first_attempt: int  # the earlier ones belong to earlier flow runs
    is_reused: bool  # it had finished before this process started
    task_run: TaskRun
    shown: dict[int, object] = field(default_factory=dict)  # how each attempt stood when it was last sent
    logged: set[int] = field(default_factory=set)

    def emit(self, state: State[Any], **fields: object) -> None:
        previous = self.task_run.state
        self.task_run = self.task_run.model_copy(update={"state": state, **fields})
        emit_task_run_state_change_event(self.task_run, previous, state)


class JobTasks:
    """Enter this in a flow run. `job_changed` and `progress_changed` return at once."""

    def __init__(self, folder: StudyFolder, retries: int) -> None:
        self._journal, self._retries = Journal(folder), retries
        self._flow_run_id, self._secrets = UUID(flow_run.id), known_secrets()
        self._artifact = ProgressArtifact()
        self._jobs: dict[str, _Job] = {}
        self._unsent: dict[str, JobRecord] = {}
        self._unsent_logs: list[LogCreate] = []
        self._progress = Progress()
        self._state_of_open_runs: State[Any] | None = None
        self._guard, self._finished = threading.Lock(), threading.Event()
        self._thread = threading.Thread(
            target=copy_context().run, args=(self._send_until_finished,), name="job tasks", daemon=True
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        is_signal = error is not None and not isinstance(error, Exception)
        if isinstance(error, StudyCancelledError):
            self._state_of_open_runs = Cancelled(message="The study was cancelled.")
        elif not (is_signal and is_deployed()):  # the service resumes or cancels that same flow run
            message = "The study stopped, and the job goes on. Start the study again to take it over."
            self._state_of_open_runs = Crashed(name="Detached", message=message)
        self._finished.set()
        self._thread.join(_FINISH_AFTER_SIGNAL_S if is_signal else None)  # a failed request ends it

    def add_secrets(self, secrets: Iterable[str]) -> None:
        self._secrets = self._secrets.union(secrets)

    def job_changed(self, record: JobRecord) -> None:
        with self._guard:
            if record.key not in self._jobs:
                is_reused = record.last.stage is Stage.DONE
                self._jobs[record.key] = _Job(len(record.attempts) - 1, is_reused, self._task_run(record))
            self._unsent[record.key] = record

    def progress_changed(self, progress: Progress) -> None:
        self._progress = progress

    def _task_run(self, record: JobRecord) -> TaskRun:
        return TaskRun(
            id=uuid5(self._flow_run_id, record.key),  # the same when this flow run is resumed
            flow_run_id=self._flow_run_id,
            task_key=measure.task_key,
            dynamic_key=record.key,
            expected_start_time=datetime.fromtimestamp(record.last.created, UTC),
            empirical_policy=TaskRunPolicy(retries=self._retries),
        )

    def _send_until_finished(self) -> None:
        with get_client(sync_client=True) as client:
            is_last = False
            while not is_last:
                is_last = self._finished.wait(_BATCH_S)
                self._emit_changes()
                if is_last and self._state_of_open_runs:
                    self._end_open_runs(self._state_of_open_runs)
                with suppress(httpx.HTTPError):  # what was not sent is tried again
                    self._send_logs(client)
                    self._artifact.show(self._progress)

    def _emit_changes(self) -> None:
        with self._guard:
            records, self._unsent = self._unsent, {}
        for key, record in records.items():
            job = self._jobs[key]
            for number, attempt in list(enumerate(record.attempts))[job.first_attempt :]:
                step = attempt.stage, attempt.detail, attempt is record.last
                if attempt.stage is not Stage.SUBMITTING and job.shown.get(number) != step:
                    job.shown[number] = step
                    self._emit_attempt(record, job, number)

    def _emit_attempt(self, record: JobRecord, job: _Job, number: int) -> None:
        attempt = record.attempts[number]
        folder = self._journal.folder_of(attempt)
        state = measure.fn(attempt, folder)
        message = state.message = mask_secrets(state.message or "", self._secrets)
        if attempt.failure and number < len(record.attempts) - 1:
            state = AwaitingRetry(message=message)
        elif state.is_running() and number:
            state = Retrying(message=message)
        elif state.is_completed() and job.is_reused and number == job.first_attempt:
            state = Completed(name="Reused", message=message)
        name = f"{record.title} (job {attempt.job_id})" if attempt.job_id else record.title
        if attempt.stage is Stage.QUEUED:
            job.emit(state, name=name, run_count=number)
        else:
            job.emit(state, name=name, run_count=number + 1, **_times(folder, state))
        if not attempt.is_open and number not in job.logged:
            job.logged.add(number)
            self._unsent_logs.append(self._log_entry(job.task_run, attempt, message))

    def _end_open_runs(self, state: State[Any]) -> None:
        for job in self._jobs.values():
            if job.task_run.state and not job.task_run.state.is_final():
                job.emit(state.fresh_copy(), end_time=datetime.now(UTC))

    def _log_entry(self, run: TaskRun, attempt: Attempt, message: str) -> LogCreate:
        folder = self._journal.folder_of(attempt)
        tail = folder.log_tail(known=self._secrets)
        return LogCreate(
            name="prefect.task_runs",
            level=logging.ERROR if attempt.failure else logging.INFO,
            message=f"{message}\nThe end of {folder.log}:\n{tail}" if tail else message,
            timestamp=datetime.now(UTC),
            flow_run_id=self._flow_run_id,
            task_run_id=run.id,
        )

    def _send_logs(self, client: SyncPrefectClient) -> None:
        while self._unsent_logs:
            client.create_logs(self._unsent_logs[:_LOGS_PER_REQUEST])
            del self._unsent_logs[:_LOGS_PER_REQUEST]


def _times(folder: AttemptFolder, state: State[Any]) -> dict[str, object]:
    """From the job's own record, since a poll sees its start and its end late."""
    facts = folder.facts()

    def moment(name: str) -> datetime:
        try:
            return datetime.fromtimestamp(float(facts[name]), UTC)
        except (KeyError, ValueError):
            return state.timestamp

    began, ended = moment("began"), state.timestamp if state.is_running() else moment("ended")
    return {
        "start_time": began,
        "end_time": ended if state.is_final() else None,
        "total_run_time": max(ended - began, timedelta(0)),
    }


def _job_name(attempt: Attempt) -> str:
    if not attempt.job_id:
        return "The job"
    return f"{'Slurm' if attempt.cluster.scheduler == 'slurm' else 'Local'} job {attempt.job_id}"
