"""Writing a study from a template, and starting it once its plan has been seen."""

from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from fastapi import APIRouter, Form, Request, Response

from popassess.app.portal.flow_client import flow_client
from popassess.app.portal.pages import go_to, page, status_of
from popassess.app.portal.security import Staff
from popassess.core.errors import InputError, PopassessError
from popassess.experiments.config.study import check_study_text
from popassess.experiments.fields import clock

if TYPE_CHECKING:
    from popassess.flows.run_info import RunInfo

router = APIRouter(prefix="/studies")
Text = Annotated[str, Form()]
Template = Literal["strong-scaling", "weak-scaling", "ranks-and-threads", "compiler-flags"]
TEMPLATES = get_args(Template)


@router.get("/new")
def write(request: Request, template: Template = "strong-scaling") -> Response:
    text = (files(str(__package__)) / "study_templates" / f"{template}.yaml").read_text(encoding="utf-8")
    return _editor(request, text, "")


@router.post("/new")
def plan(request: Request, staff: Staff, text: Text = "", cluster: Text = "") -> Response:
    """The portal only reads the text. Its paths and commands are for the cluster's worker alone."""
    text = text.replace("\r\n", "\n")  # as browsers send it
    try:
        check_study_text(text)
        plan_id = flow_client().plan_study(text, cluster=cluster or None, started_by=staff.signer)
    except PopassessError as error:
        return _editor(request, text, cluster, status=status_of(error), problem=error)
    return go_to(request, f"/studies/plans/{plan_id}")


@router.get("/plans/{plan_id}")
def show_plan(request: Request, plan_id: str) -> Response:
    planning = _planning(plan_id)
    text = flow_client().read_draft(planning.request["draft"])
    rows = flow_client().planned_costs(plan_id) if planning.is_final else []
    return page(request, "plan", planning=planning, text=text, rows=rows, clock=clock)


@router.get("/plans/{plan_id}/edit")
def edit(request: Request, plan_id: str) -> Response:
    planning = _planning(plan_id)
    problem = InputError(planning.message) if planning.state == "Failed" else None
    return _editor(
        request, flow_client().read_draft(planning.request["draft"]), planning.cluster, problem=problem
    )


@router.post("/plans/{plan_id}/start")
def start(request: Request, staff: Staff, plan_id: str) -> Response:
    planning = _planning(plan_id)
    if planning.state != "Completed":
        raise InputError("This study has no plan that can start.", "Go back, and see what its page says.")
    file = Path(planning.request["study"])
    run_id = flow_client().start_study(
        file, None, None, cluster=planning.cluster, key=plan_id, started_by=staff.signer
    )
    return go_to(request, f"/runs/{run_id}")


def _planning(plan_id: str) -> "RunInfo":
    planning: RunInfo = flow_client().run_info(plan_id)
    if "draft" not in planning.request:
        raise InputError(f"There is no plan {plan_id!r}.")
    return planning


def _editor(request: Request, text: str, cluster: str, **context: Any) -> Response:
    try:
        clusters = flow_client().clusters()
    except PopassessError as error:
        clusters, context = [], {"status": 503, "problem": error} | context
    return page(request, "new_study", text=text, cluster=cluster, clusters=clusters, **context)
