"""Starting studies, following their jobs and cancelling them."""

import math
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from popassess.app.portal.flow_client import flow_client
from popassess.app.portal.new_studies import TEMPLATES
from popassess.app.portal.pages import go_to, page, status_of
from popassess.app.portal.security import Staff
from popassess.core.errors import InputError, PopassessError
from popassess.experiments.status import JobRow, study_status

if TYPE_CHECKING:
    from popassess.flows.run_info import RunInfo

router = APIRouter(prefix="/runs")
Text = Annotated[str, Form()]
PAGE_SIZE = 50


@router.get("")
def overview(
    request: Request, again: str = "", number: Annotated[int, Query(alias="page", ge=1)] = 1
) -> Response:
    """`again` is a run's id, and fills the form so as to resume that study."""
    blank = {"study": "", "site": "", "out": "", "cluster": "", "key": secrets.token_hex()}
    return _overview(request, blank | (flow_client().run_info(again).request if again else {}), number)


@router.post("")
def start(
    request: Request,
    staff: Staff,
    key: Text,
    study: Text = "",
    site: Text = "",
    out: Text = "",
    cluster: Text = "",
) -> Response:
    """`key` is new on each form, so a double click starts one study."""
    try:
        if not (file := _path(study)):
            raise InputError("Give the path of the study file.")
        paths = file, _path(site), _path(out)
        run_id = flow_client().start_study(*paths, cluster=cluster or None, key=key, started_by=staff.signer)
    except PopassessError as error:
        typed = {"study": study, "site": site, "out": out, "cluster": cluster, "key": key}
        return _overview(request, typed, status=status_of(error), problem=error)
    return go_to(request, f"/runs/{run_id}")


@router.get("/{run_id}")
def follow(request: Request, run_id: str) -> Response:
    run = flow_client().run_info(run_id)
    jobs = _jobs_of(run)
    return page(request, "run", run=run, jobs=jobs, failures=_failures(jobs))


@router.get("/{run_id}/cancel")
def confirm_cancel(request: Request, run_id: str) -> Response:
    run = flow_client().run_info(run_id)
    if run.is_final and run.state != "Crashed":
        return go_to(request, f"/runs/{run_id}")
    return page(request, "cancel", run=run, jobs=_jobs_of(run))


@router.post("/{run_id}/cancel")
def cancel(request: Request, run_id: str) -> Response:
    flow_client().cancel_run(run_id)
    return go_to(request, f"/runs/{run_id}")


def _jobs_of(run: "RunInfo") -> Sequence[JobRow]:
    """The folder shows only the latest run that used it."""
    kept: Sequence[JobRow] | None = flow_client().final_jobs(run.id) if run.is_final else None
    if kept is None:
        return _jobs_in_folder(run, only_own=run.is_final)
    if not any(job.state == "cancelled" for job in kept):
        return kept
    # A cancelled job says where its ranks stood a little after the run has ended. Its log names the attempt.
    stopped = {job.log: job for job in _jobs_in_folder(run, only_own=False) if job.state == "cancelled"}
    return [stopped.get(job.log, job) for job in kept]


def _jobs_in_folder(run: "RunInfo", *, only_own: bool) -> Sequence[JobRow]:
    with suppress(PopassessError, OSError):  # it is not made yet, or this machine does not see it
        if run.folder and not (only_own and _was_used_after(run.folder.manifest, run)):
            return study_status(run.folder).jobs
    return ()


def _was_used_after(manifest: Path, run: "RunInfo") -> bool:
    return bool(run.ended and manifest.stat().st_mtime > run.ended.timestamp())


def _failures(jobs: Sequence[JobRow]) -> list[list[JobRow]]:
    """Jobs that failed in the same words belong together. One that was stopped may say where it stood."""
    groups = defaultdict(list)
    for job in jobs:
        if job.state == "failed" or "\n" in job.detail:
            groups[job.detail, job.log_tail].append(job)
    return list(groups.values())


def _path(typed: str) -> Path | None:
    text = typed.strip().strip("\"'")
    if text and (not text.startswith("/") or not text.isprintable()):
        raise InputError(f"{text!r} is not a full path.", "Start it with /, as the cluster's worker sees it.")
    return Path(text) if text else None


def _overview(request: Request, typed: dict[str, str], number: int = 1, **context: Any) -> Response:
    try:
        last = max(1, math.ceil(flow_client().count_runs() / PAGE_SIZE))
        number = min(number, last)
        runs = flow_client().list_runs(PAGE_SIZE, (number - 1) * PAGE_SIZE)
        found = {"clusters": flow_client().clusters(), "runs": runs, "last": last}
    except PopassessError as error:
        found, context = {"clusters": [], "runs": []}, {"status": 503, "problem": error} | context
    return page(request, "runs", typed=typed, number=number, templates=TEMPLATES, **found, **context)
