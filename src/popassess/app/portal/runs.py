"""Starting studies and following their jobs."""

import secrets
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from popassess.app.portal.pages import go_to, page, status_of
from popassess.core.errors import InputError, PopassessError
from popassess.experiments.status import study_status
from popassess.flows.environment import configure_prefect

router = APIRouter(prefix="/runs")
Text = Annotated[str, Form()]


@cache
def _client() -> ModuleType:
    """Prefect reads its settings when it is imported, and the other pages do without it."""
    configure_prefect()
    from popassess.flows import client

    return client


@router.get("")
def overview(request: Request, again: str = "") -> Response:
    """`again` is a run's id, and fills the form so as to resume that study."""
    blank = {"study": "", "site": "", "out": "", "cluster": "", "key": secrets.token_hex()}
    return _overview(request, blank | (_client().run_info(again).request if again else {}))


@router.post("")
def start(
    request: Request, key: Text, study: Text = "", site: Text = "", out: Text = "", cluster: Text = ""
) -> Response:
    """`key` is new on each form, so a double click starts one study."""
    try:
        if not (file := _path(study)):
            raise InputError("Give the path of the study file.")
        run_id = _client().start_study(file, _path(site), _path(out), cluster=cluster or None, key=key)
    except PopassessError as error:
        typed = {"study": study, "site": site, "out": out, "cluster": cluster, "key": key}
        return _overview(request, typed, status=status_of(error), problem=error)
    return go_to(request, f"/runs/{run_id}")


@router.get("/{run_id}")
def follow(request: Request, run_id: str) -> Response:
    run = _client().run_info(run_id)
    try:
        study = study_status(run.folder) if run.folder else None
    except (PopassessError, OSError):  # not made yet, or on a file system that this machine does not see
        study = None
    return page(request, "run", run=run, study=study)


@router.post("/{run_id}/cancel")
def cancel(request: Request, run_id: str) -> Response:
    _client().cancel_run(run_id)
    return go_to(request, f"/runs/{run_id}")


def _path(typed: str) -> Path | None:
    text = typed.strip().strip("\"'")
    if text and (not text.startswith("/") or not text.isprintable()):
        raise InputError(f"{text!r} is not a full path.", "Start it with /, as the cluster's worker sees it.")
    return Path(text) if text else None


def _overview(request: Request, typed: dict[str, str], **context: Any) -> Response:
    try:
        found = {"clusters": _client().clusters(), "runs": _client().list_runs()}
    except PopassessError as error:
        found, context = {"clusters": [], "runs": []}, {"status": 503, "problem": error} | context
    return page(request, "runs", typed=typed, **found, **context)
