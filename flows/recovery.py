"""Keep Prefect's runs and Slurm's jobs in step when a run is cancelled or its process dies.

Prefect calls its hooks in a new process, and none at all when the machine goes down, so all of this works
from what is on disk. As a program, it recovers the runs of POPASSESS_CLUSTER before its worker starts.
"""

import os
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.logging import get_logger
from prefect.states import Cancelled, Crashed, Failed, Scheduled

from popassess.core.errors import PopassessError
from popassess.flows import names, open_runs
from popassess.flows.job_tasks import measure
from popassess.flows.open_runs import OpenRun
from popassess.flows.study_jobs import cancel_jobs, schedule_upkeep

MAX_RESUMES = 10
_GRACE = timedelta(seconds=10)  # in which a live worker or flow acts on a new state by itself
_STARTING_GRACES = 60  # a busy login node can take minutes to start a flow's process
_CRASHES_COUNT_FOR = timedelta(days=3)  # after which somebody will have started the study again
_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}


def on_cancellation(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    with get_client(sync_client=True) as client:
        _cancel_jobs(client, flow_run)


def on_crashed(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """The worker reports the crash again after this hook, which would undo a resume. So upkeep does it."""
    if flow_run.deployment_id:
        with get_client(sync_client=True) as client:
            schedule_upkeep(client, flow_run, datetime.now(UTC) + 1.5 * _GRACE)


def on_end(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A retry from Prefect's UI is the same run, and is meant to read the corrected files."""
    OpenRun(flow_run.id).forget_copies()


def recover_runs(cluster: str, grace: timedelta = _GRACE) -> None:
    """Resume each run of this cluster whose process is gone, or finish cancelling it."""
    with get_client(sync_client=True) as client:
        deployments = client.read_deployments(
            flow_filter=FlowFilter.model_validate({"name": {"any_": names.FLOWS}}),
            deployment_filter=DeploymentFilter.model_validate({"name": {"any_": [cluster]}}),
        )
        ours = {each.id for each in deployments}
        runs = (run for each in deployments for run in _under_way(client, each) + _crashed(client, each))
        for files in {OpenRun(run.id) for run in runs} | open_runs.in_this_home():
            try:
                is_alive = files.lock.is_held()  # before the state, which a process reports before it ends
                if (run := client.read_flow_run(files.id)).deployment_id in ours:
                    _recover(client, run, is_alive, grace)
            except ObjectNotFound:
                continue
            except (PopassessError, OSError) as error:  # it must not hold up other runs, mail or a start
                get_logger("popassess").warning("Run %s is left for the next try: %s", files.id, error)
        for each in deployments:
            _free_lost_slots(client, each)


def _under_way(client: SyncPrefectClient, deployment: DeploymentResponse) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate(_UNDER_WAY | {"deployment_id": {"any_": [deployment.id]}})
    return client.read_flow_runs(flow_run_filter=wanted)


def _crashed(client: SyncPrefectClient, deployment: DeploymentResponse) -> list[FlowRun]:
    """A run that was ended while the worker submitted it has left nothing on disk."""
    wanted = {
        "deployment_id": {"any_": [deployment.id]},
        "state": {"type": {"any_": ["CRASHED"]}},
        "expected_start_time": {"after_": datetime.now(UTC) - _CRASHES_COUNT_FOR},
    }
    return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted))


def _recover(client: SyncPrefectClient, run: FlowRun, is_alive: bool, grace: timedelta) -> None:
    files, state = OpenRun(run.id), run.state
    if not state or state.is_scheduled():
        return
    if datetime.now(UTC) - state.timestamp < grace and not state.is_cancelled():
        return
    if state.is_cancelling() or state.is_cancelled():
        _cancel_jobs(client, run)
        if state.is_cancelling():
            client.set_flow_run_state(run.id, Cancelled(), force=True)
        elif not is_alive:
            files.forget()
    elif is_alive:
        return
    elif state.is_pending() or state.is_running():
        has_started = state.is_running() and files.lock.lock_file.exists()
        if has_started or datetime.now(UTC) - state.timestamp >= _STARTING_GRACES * grace:
            _resume(client, run, files)
    elif state.is_crashed() and not _is_upkeep(client, run):
        _resume(client, run, files)
    elif state.is_final():
        files.forget()


def _cancel_jobs(client: SyncPrefectClient, run: FlowRun) -> None:
    cancel_jobs(client, run)
    OpenRun(run.id).forget_copies()
    _end_open_tasks(client, run, Cancelled(message="The study was cancelled."), jobs_too=True)


def _is_upkeep(client: SyncPrefectClient, run: FlowRun) -> bool:
    """It is not resumed, since the next one does the same work."""
    return client.read_flow(run.flow_id).name == names.UPKEEP_FLOW


def _resume(client: SyncPrefectClient, run: FlowRun, files: OpenRun) -> None:
    resumes = int((run.labels or {}).get(names.RESUMES, 0))
    is_upkeep = _is_upkeep(client, run)
    goes_on = resumes < MAX_RESUMES and not is_upkeep
    _end_open_tasks(client, run, Crashed(message="Its process ended."), jobs_too=not goes_on)
    files.lock.lock_file.unlink(missing_ok=True)  # it has not started again yet
    if goes_on:
        client.update_flow_run_labels(run.id, {names.RESUMES: resumes + 1})
        client.set_flow_run_state(run.id, Scheduled(name="Resuming"), force=True)
        return
    message = f"Crashed {resumes + 1} times. Its jobs were left running; start the study again to resume."
    state: State[Any] = Crashed(message="Its process ended.") if is_upkeep else Failed(message=message)
    client.set_flow_run_state(run.id, state, force=True)
    files.forget()


def _end_open_tasks(client: SyncPrefectClient, run: FlowRun, state: State[Any], *, jobs_too: bool) -> None:
    unfinished = {"state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}}}
    wanted = TaskRunFilter.model_validate(unfinished | {"flow_run_id": {"any_": [run.id]}})
    found: list[Any] = []
    while page := client.read_task_runs(task_run_filter=wanted, offset=len(found)):
        found += page
    for task_run in found:
        if jobs_too or task_run.task_key != measure.task_key:
            client.set_task_run_state(task_run.id, state, force=True)


def _free_lost_slots(client: SyncPrefectClient, deployment: DeploymentResponse) -> None:
    """A server that forgot a slot's lease in a restart would refuse the deployment's runs for ever."""
    limit = deployment.global_concurrency_limit
    if limit and limit.active_slots and not _under_way(client, deployment):
        client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


if __name__ == "__main__":
    recover_runs(os.environ["POPASSESS_CLUSTER"], grace=timedelta(0))  # there is no worker yet to wait for
