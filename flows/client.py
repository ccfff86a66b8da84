"""Plan, start, list and cancel flow runs on a Prefect server, for callers that do not speak Prefect."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import httpx
from prefect import get_client
from prefect.blocks.system import Secret
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import ArtifactFilter, FlowFilter, FlowFilterName
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import ArtifactSort, FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Cancelling

from popassess.core.errors import InputError, PopassessError
from popassess.experiments.planning.costs import CostRow
from popassess.experiments.status import JobRow
from popassess.flows import names
from popassess.flows.open_runs import OpenRun, is_our_cluster
from popassess.flows.run_info import RunInfo
from popassess.support.digests import short_digest
from popassess.support.masking import mask_secrets

_STUDIES = FlowFilter(name=FlowFilterName(any_=[names.STUDY_FLOW]))


def check_server() -> None:
    with _client() as client:
        client.read_flows(limit=1)


def clusters() -> list[str]:
    """Each cluster deploys the study flow under its own name."""
    with _client() as client:
        return sorted(deployment.name for deployment in client.read_deployments(flow_filter=_STUDIES))


def start_study(
    study: Path, site: Path | None, out: Path | None, *, cluster: str | None, key: str, started_by: str
) -> str:
    """Queue a study and give the run's id. The same request with the same `key` joins a live run."""
    cluster = _choose(cluster)
    paths = {"study": study, "site": site, "out": out}
    parameters = {name: str(path) for name, path in paths.items() if path}
    # A browser's Back button brings a used key back, for another study or for a second try.
    key = short_digest(key, cluster, parameters)
    with _client() as client:
        deployment = _deployment(client, names.STUDY_FLOW, cluster)
        while True:
            run = client.create_flow_run_from_deployment(
                deployment,
                parameters=parameters,
                name=f"{study.parent.name}/{study.name}",
                idempotency_key=key,
                labels={names.STARTED_BY: started_by},
            )
            if not RunInfo.of(run).is_final:
                break
            key = f"after {run.id}"
    if is_our_cluster(cluster):  # any other cluster's worker makes the copies when it begins
        for file in filter(None, (study, site)):
            with suppress(PopassessError, OSError):  # the worker says what is wrong with it
                OpenRun(run.id).as_started(file)
    return str(run.id)


def plan_study(text: str, *, cluster: str | None, started_by: str) -> str:
    """Have a cluster's worker keep and plan a study that is in no file yet, and give the run's id."""
    cluster, draft = _choose(cluster), f"popassess-study-{uuid4().hex}"
    with _client() as client:
        deployment = _deployment(client, names.PLAN_FLOW, cluster)
        Secret(value=text).save(draft)  # a study may hold tokens, which a parameter would show in the UI
        run = client.create_flow_run_from_deployment(
            deployment, parameters={"draft": draft}, labels={names.STARTED_BY: started_by}
        )
    return str(run.id)


def read_draft(name: str) -> str:
    with _client():
        try:
            block: Any = Secret.load(name)
        except ValueError:
            raise InputError("Prefect no longer has the text of this study.", "Write it again.") from None
    return str(block.value.get_secret_value())


def planned_costs(run_id: str) -> list[CostRow]:
    return [CostRow.model_validate(row) for row in _table(run_id, names.PLAN_TABLE) or ()]


def final_jobs(run_id: str) -> list[JobRow] | None:
    """As they stood when the run ended, if it has."""
    rows = _table(run_id, names.JOBS_TABLE)
    return None if rows is None else [JobRow.model_validate(row) for row in rows]


def count_runs() -> int:
    with _client() as client:
        return client.count_flow_runs(flow_filter=_STUDIES)


def list_runs(limit: int, offset: int) -> list[RunInfo]:
    """The latest studies first."""
    newest = FlowRunSort.EXPECTED_START_TIME_DESC
    with _client() as client:
        runs = client.read_flow_runs(flow_filter=_STUDIES, sort=newest, limit=limit, offset=offset)
    return [RunInfo.of(run) for run in runs]


def run_info(run_id: str) -> RunInfo:
    with _client() as client:
        return RunInfo.of(_read_run(client, run_id))


def cancel_run(run_id: str) -> None:
    """The cluster's worker then stops the flow and cancels its Slurm jobs. A second call tries again."""
    with _client() as client:
        run = _read_run(client, run_id)
        state, info = run.state, RunInfo.of(run)
        if not info.cluster:
            raise InputError(
                "This study was started from a shell, so no worker can stop it.",
                f"Run `popassess cancel {info.folder or 'DIR'}` there.",
            )
        if state and state.is_crashed():  # it would be resumed
            client.set_flow_run_state(run.id, Cancelled(), force=True)
        elif info.is_final:
            if info.state != "Cancelled":
                raise InputError(
                    f"The study has already ended ({info.state.lower()}), so it was not cancelled."
                )
            return
        elif state and not (state.is_cancelling() or state.is_cancelled()):
            client.set_flow_run_state(run.id, Cancelling())
            if state.is_running() or not (run.labels or {}).get(names.HAS_JOBS):
                return  # its own process does the rest, or there is nothing more to do
        client.update_flow_run_labels(run.id, {names.CANCEL_PROBLEM: ""})
        client.create_flow_run_from_deployment(_deployment(client, names.UPKEEP_FLOW, info.cluster))


def _choose(cluster: str | None) -> str:
    known = clusters()
    if cluster is None and len(known) == 1:
        return known[0]
    if cluster is None or cluster not in known:
        raise InputError(
            f"Choose a cluster among: {', '.join(known)}." if known else "No cluster has deployed its flows.",
            "" if known else "Run `popassess serve`, or `prefect deploy` on the cluster.",
        )
    return cluster


def _deployment(client: SyncPrefectClient, flow: str, cluster: str) -> UUID:
    try:
        return client.read_deployment_by_name(f"{flow}/{cluster}").id
    except ObjectNotFound:
        raise PopassessError(
            f"The cluster {cluster} has not deployed the flow {flow}.", "Run `prefect deploy` there again."
        ) from None


def _read_run(client: SyncPrefectClient, run_id: str) -> FlowRun:
    try:
        return client.read_flow_run(UUID(run_id))
    except (ValueError, ObjectNotFound):
        raise InputError(f"There is no run {run_id!r}.") from None


def _table(run_id: str, key: str) -> list[object] | None:
    wanted = ArtifactFilter.model_validate({"key": {"any_": [key]}, "flow_run_id": {"any_": [run_id]}})
    with _client() as client:
        found = client.read_artifacts(artifact_filter=wanted, sort=ArtifactSort.CREATED_DESC, limit=1)
    return json.loads(str(found[0].data)) if found else None


@contextmanager
def _client() -> Iterator[SyncPrefectClient]:
    url = os.environ.get("PREFECT_API_URL")
    if not url:
        raise PopassessError("No Prefect server is set.", "Set PREFECT_API_URL, or use `popassess serve`.")
    try:
        with get_client(sync_client=True) as client:
            yield client
    except (httpx.HTTPError, RuntimeError) as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise PopassessError(
            mask_secrets(f"The Prefect server at {url} cannot be used: {reason}"),
            "Check that it runs, and check PREFECT_API_URL and PREFECT_API_AUTH_STRING.",
        ) from error
