"""Shows each job of a study as a task run in Prefect.

A task that waited for its job would need a thread and a poll of its own. So the dispatcher follows all jobs
with one poll, and one thread here passes what it records on to Prefect's API. A slow or absent server
never holds up the study.
"""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self
from uuid import UUID, uuid4

import httpx
from prefect import Task, get_client, task
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import LogCreate
from prefect.client.schemas.objects import State
from prefect.runtime import deployment, flow_run
from prefect.states import AwaitingRetry, Cancelled, Completed, Crashed, Failed, Pending, Retrying, Running

from popassess.core.study_folder import JobKind, StudyFolder
from popassess.experiments.attempt_folder import AttemptFolder
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.experiments.state.journal import Attempt, JobRecord, Journal, Stage
from popassess.experiments.state.masking import masked_failure
from popassess.experiments.state.progress import Progress
from popassess.flows.artifacts import ProgressArtifact
from popassess.flows.masking import known_secrets
from popassess.support.masking import mask_secrets

_BATCH_S = 2.0  # changes within this time are sent as one
_LOGS_PER_REQUEST = 100
_FINISH_AFTER_SIGNAL_S = 5


@task(name="measure")
def measure(attempt: Attempt, folder: AttemptFolder) -> State[Any]:
    """One measured run. Gives the state in which its job stands."""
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


_TASK_NAMES: dict[JobKind, str] = {"runs": "measure", "trials": "profiler-trial", "tasks": "analysis-job"}


@dataclass
class _TaskRun:
    first_attempt: int  # the earlier ones belong to earlier flow runs
    is_reused: bool  # its job had finished before this process started
    id: UUID | None = None
    name: str = ""
    is_open: bool = False
    shown: set[tuple[int, str]] = field(default_factory=set)  # attempt and step


class JobTasks:
    """Enter this in a flow run. `job_changed` and `progress_changed` return at once."""

    def __init__(self, folder: StudyFolder, retries: int) -> None:
        self._journal = Journal(folder)
        self._tasks: dict[JobKind, Task[Any, Any]] = {
            kind: measure.with_options(name=name, retries=retries) for kind, name in _TASK_NAMES.items()
        }
        self._flow_run_id, self._secrets = UUID(flow_run.id), known_secrets()
        self._artifact = ProgressArtifact()
        self._runs: dict[str, _TaskRun] = {}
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
        elif not (is_signal and deployment.id):  # the service resumes or cancels that same flow run
            message = "The study stopped, and the job goes on. Start the study again to take it over."
            self._state_of_open_runs = Crashed(name="Detached", message=message)
        self._finished.set()
        self._thread.join(_FINISH_AFTER_SIGNAL_S if is_signal else None)  # a failed request ends it

    def add_secrets(self, secrets: Iterable[str]) -> None:
        self._secrets = self._secrets.union(secrets)

    def job_changed(self, record: JobRecord) -> None:
        with self._guard:
            if record.key not in self._runs:
                self._runs[record.key] = _TaskRun(len(record.attempts) - 1, record.last.stage is Stage.DONE)
            self._unsent[record.key] = record

    def progress_changed(self, progress: Progress) -> None:
        self._progress = progress

    def _send_until_finished(self) -> None:
        with get_client(sync_client=True) as client:
            while not self._finished.wait(_BATCH_S):
                with suppress(httpx.HTTPError):  # what was not sent is tried again
                    self._send(client)
            with suppress(httpx.HTTPError):
                self._send(client)
                for run in self._runs.values():
                    if run.id and run.is_open and self._state_of_open_runs:
                        client.set_task_run_state(run.id, self._state_of_open_runs, force=True)

    def _send(self, client: SyncPrefectClient) -> None:
        with self._guard:
            records = list(self._unsent.values())
        for record in records:
            try:
                self._send_job(client, record, self._runs[record.key])
            except httpx.HTTPStatusError as error:
                if not error.response.is_client_error:  # such as a task run that someone deleted
                    raise
            with self._guard:
                if self._unsent[record.key] is record:
                    del self._unsent[record.key]
        while self._unsent_logs:
            client.create_logs(self._unsent_logs[:_LOGS_PER_REQUEST])
            del self._unsent_logs[:_LOGS_PER_REQUEST]
        self._artifact.show(self._progress)

    def _send_job(self, client: SyncPrefectClient, record: JobRecord, run: _TaskRun) -> None:
        for number, step, attempt in _steps(record, run):
            if (number, step) in run.shown:
                continue
            state = self._state(record, run, number, attempt)
            name = f"{record.title} (job {attempt.job_id})" if attempt.job_id else record.title
            if self._set_state(client, record, run, name, state) and not attempt.is_open:
                self._unsent_logs.append(self._log_entry(run, attempt, state))
            run.shown.add((number, step))

    def _state(self, record: JobRecord, run: _TaskRun, number: int, attempt: Attempt) -> State[Any]:
        state = measure.fn(attempt, self._journal.folder_of(attempt))
        message = mask_secrets(state.message or "", self._secrets)
        if attempt.failure and number < len(record.attempts) - 1:
            return AwaitingRetry(message=message)
        if state.is_running() and number > run.first_attempt:
            return Retrying(message=message)
        if state.is_completed() and run.is_reused and number == run.first_attempt:
            return Completed(name="Reused", message=message)
        return state.model_copy(update={"message": message})

    def _set_state(
        self, client: SyncPrefectClient, record: JobRecord, run: _TaskRun, name: str, state: State[Any]
    ) -> bool:
        """False if Prefect knew it already, from before this flow run was resumed."""
        run.is_open = not state.is_final()
        if run.id is None:
            new_id = uuid4()
            found = client.create_task_run(
                self._tasks[record.kind], self._flow_run_id, record.key, id=new_id, name=name, state=state
            )
            run.id, run.name = found.id, found.name
            if found.state_type == state.type:
                return found.id == new_id
        if name != run.name:
            client.set_task_run_name(run.id, name)
            run.name = name
        client.set_task_run_state(run.id, state, force=True)
        return True

    def _log_entry(self, run: _TaskRun, attempt: Attempt, state: State[Any]) -> LogCreate:
        folder = self._journal.folder_of(attempt)
        log, tail = folder.log, folder.log_tail(known=self._secrets)
        return LogCreate(
            name="prefect.task_runs",
            level=logging.ERROR if attempt.failure else logging.INFO,
            message=f"{state.message}\nThe end of {log}:\n{tail}" if tail else state.message or "",
            timestamp=datetime.now(UTC),
            flow_run_id=self._flow_run_id,
            task_run_id=run.id,
        )


def _steps(record: JobRecord, run: _TaskRun) -> Iterator[tuple[int, str, Attempt]]:
    """The job's way so far: each attempt's number, the name of a step, and the attempt as it was then."""
    for number, attempt in list(enumerate(record.attempts))[run.first_attempt :]:
        if attempt.stage is Stage.QUEUED:
            yield number, f"queued {attempt.detail}", attempt
        elif attempt.stage is Stage.RUNNING:
            yield number, "running", attempt
        elif not attempt.is_open:
            # Prefect counts tries by their Running states, and a short job ends between two polls.
            if attempt.job_id and not (run.is_reused and number == run.first_attempt):
                yield number, "running", attempt.model_copy(update={"stage": Stage.RUNNING, "failure": None})
            yield number, attempt.stage, attempt


def _job_name(attempt: Attempt) -> str:
    if not attempt.job_id:
        return "The job"
    return f"{'Slurm' if attempt.cluster.scheduler == 'slurm' else 'Local'} job {attempt.job_id}"
