"""Start, list and cancel flow runs on a Prefect server, for callers that do not speak Prefect."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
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

from popassess.core.errors import InputError, PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.support.digests import short_digest
from popassess.support.masking import mask_secrets

STUDY_FLOW = "assess-study"
ANALYSIS_FLOW = "analyse-profiles"
COMPARISON_FLOW = "compare"
REGRESSION_FLOW = "check-regressions"
UPKEEP_FLOW = "tend"
FLOWS = [STUDY_FLOW, ANALYSIS_FLOW, COMPARISON_FLOW, REGRESSION_FLOW, UPKEEP_FLOW]
ASSESSMENT_LABEL = "popassess.assessment"
FOLDER_LABEL = "popassess.folder"

_STUDIES = FlowFilter(name=FlowFilterName(any_=[STUDY_FLOW]))
_BEFORE_OUR_ERRORS = re.compile(r"\AFlow run encountered an exception: (Popassess|Input|Profile)Error: ")


@dataclass(frozen=True)
class RunInfo:
    id: str
    name: str
    state: str  # Prefect's name for it, such as Running; `Incomplete` is a report on part of the study
    is_final: bool
    created: datetime | None
    folder: StudyFolder | None
    message: str
    assessment_id: str | None
    request: dict[str, str] = field(default_factory=dict)  # the study, site, out and cluster that resume it


def check_server() -> None:
    with _client() as client:
        client.read_flows(limit=1)


def clusters() -> list[str]:
    """Each cluster deploys the study flow under its own name."""
    with _client() as client:
        return sorted(deployment.name for deployment in client.read_deployments(flow_filter=_STUDIES))


def start_study(study: Path, site: Path | None, out: Path | None, *, cluster: str | None, key: str) -> str:
    """Queue a study and give the run's id. The same request with the same `key` joins a live run."""
    known = clusters()
    if cluster is None and len(known) == 1:
        cluster = known[0]
    if cluster not in known:
        raise InputError(
            f"Choose a cluster among: {', '.join(known)}." if known else "No cluster has deployed its flows.",
            "" if known else "Run `popassess serve`, or `prefect deploy` on the cluster.",
        )
    paths = {"study": study, "site": site, "out": out}
    parameters = {name: str(path) for name, path in paths.items() if path}
    # A browser's Back button brings a used key back, for another study or for a second try.
    key = short_digest(key, cluster, parameters)
    with _client() as client:
        deployment = client.read_deployment_by_name(f"{STUDY_FLOW}/{cluster}")
        while True:
            run = client.create_flow_run_from_deployment(
                deployment.id,
                parameters=parameters,
                name=f"{study.parent.name}/{study.name}",
                idempotency_key=key,
            )
            if not _describe(run).is_final:
                return str(run.id)
            key = f"after {run.id}"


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
    request = run.parameters | {"out": folder, "cluster": run.work_pool_name}
    return RunInfo(
        id=str(run.id),
        name=run.name,
        state=run.state_name or "",
        is_final=bool(run.state and run.state.is_final()),
        created=run.created,
        folder=StudyFolder(Path(str(folder))) if folder else None,
        message=mask_secrets(_BEFORE_OUR_ERRORS.sub("", (run.state and run.state.message) or "")),
        assessment_id=str(assessment) if assessment else None,
        request={name: str(value) for name, value in request.items() if value},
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
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise PopassessError(
            mask_secrets(f"The Prefect server at {url} cannot be used: {reason}"),
            "Check that it runs, and check PREFECT_API_URL and PREFECT_API_AUTH_STRING.",
        ) from error
