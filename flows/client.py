"""Start, list and cancel flow runs on a Prefect server, for callers that do not speak Prefect."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowFilterName
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelling

from ..core.errors import InputError, PopassessError

STUDY_FLOW = "assess-study"
ASSESSMENT_LABEL = "popassess.assessment"
FOLDER_LABEL = "popassess.folder"

_STUDIES = FlowFilter(name=FlowFilterName(any_=[STUDY_FLOW]))


@dataclass(frozen=True)
class RunInfo:
    id: str
    name: str
    state: str  # Prefect's name for it, such as Running; `Incomplete` is a report on part of the study
    is_final: bool
    created: datetime | None
    folder: Path | None
    message: str
    assessment_id: str | None


def check_server() -> None:
    with _client() as client:
        client.read_flows(limit=1)


def clusters() -> list[str]:
    """Each cluster deploys the study flow under its own name."""
    with _client() as client:
        return sorted(deployment.name for deployment in client.read_deployments(flow_filter=_STUDIES))


def start_study(study: Path, site: Path | None, out: Path | None, *, cluster: str | None, key: str) -> str:
    """Queue a study and give the run's id. The same `key` again gives the same run."""
    known = clusters()
    if cluster is None and len(known) == 1:
        cluster = known[0]
    if cluster not in known:
        raise InputError(
            f"Choose a cluster among: {', '.join(known)}." if known else "No cluster has deployed its flows.",
            "" if known else "Run `popassess serve`, or `prefect deploy` on the cluster.",
        )
    paths = {"study": study, "site": site, "out": out}
    with _client() as client:
        run = client.create_flow_run_from_deployment(
            client.read_deployment_by_name(f"{STUDY_FLOW}/{cluster}").id,
            parameters={name: str(path) for name, path in paths.items() if path},
            name=f"{study.parent.name}/{study.name}",
            idempotency_key=key,
        )
    return str(run.id)


def list_runs(limit: int = 50) -> list[RunInfo]:
    """The latest studies first."""
    newest = FlowRunSort.EXPECTED_START_TIME_DESC
    with _client() as client:
        return [
            _describe(run) for run in client.read_flow_runs(flow_filter=_STUDIES, sort=newest, limit=limit)
        ]


def run_info(run_id: str) -> RunInfo:
    with _client() as client:
        return _describe(_read_run(client, run_id))


def cancel_run(run_id: str) -> None:
    """The cluster's worker then stops the flow and cancels its Slurm jobs."""
    with _client() as client:
        run = _read_run(client, run_id)
        if not _describe(run).is_final:
            client.set_flow_run_state(run.id, Cancelling())


def _read_run(client: SyncPrefectClient, run_id: str) -> FlowRun:
    try:
        return client.read_flow_run(UUID(run_id))
    except (ValueError, ObjectNotFound):
        raise InputError(f"There is no run {run_id!r}.") from None


def _describe(run: FlowRun) -> RunInfo:
    labels = run.labels or {}
    folder = labels.get(FOLDER_LABEL) or run.parameters.get("out")
    assessment = labels.get(ASSESSMENT_LABEL)
    return RunInfo(
        id=str(run.id),
        name=run.name,
        state=run.state_name or "",
        is_final=bool(run.state and run.state.is_final()),
        created=run.created,
        folder=Path(str(folder)) if folder else None,
        message=(run.state and run.state.message) or "",
        assessment_id=str(assessment) if assessment else None,
    )


@contextmanager
def _client() -> Iterator[SyncPrefectClient]:
    url = os.environ.get("PREFECT_API_URL")
    if not url:
        raise PopassessError("No Prefect server is set.", "Set PREFECT_API_URL, or use `popassess serve`.")
    try:
        with get_client(sync_client=True) as client:
            yield client
    except (httpx.HTTPError, RuntimeError) as error:
        raise PopassessError(
            f"The Prefect server at {url} cannot be used: {str(error).splitlines()[0]}",
            "Check that it runs, and check PREFECT_API_URL and PREFECT_API_AUTH_STRING.",
        ) from error
