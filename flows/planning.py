"""The flow that plans a study which was written in the portal. Only a worker knows its site and its files."""

from pathlib import Path
from uuid import UUID

from prefect import State, flow, get_client
from prefect.runtime import flow_run
from prefect.states import Completed

from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.planning.costs import cost_rows
from popassess.experiments.planning.plan import make_plan
from popassess.experiments.precheck import check_study
from popassess.experiments.secrets import study_secrets
from popassess.flows import names, open_runs
from popassess.flows.artifacts import attach_table, label_run, label_subject
from popassess.flows.client import read_draft
from popassess.support.error_masking import masked_errors
from popassess.support.files import write_whole
from popassess.support.home import home
from popassess.support.permissions import make_folder


@flow(name=names.PLAN_FLOW, persist_result=False)
def plan_study(draft: str) -> State[None]:
    """Save a study as a file on this cluster, and work out its jobs and their cost. Nothing is submitted.

    Args:
        draft: The name of the Secret block that holds the study's text.
    """
    open_runs.mark_alive()
    with masked_errors():
        file = _save(read_draft(draft))
        study, site = load_study(file), load_site(open_runs.cluster_site())
    label_subject(study)
    with masked_errors(study_secrets(study, site)):
        folder = StudyFolder(open_runs.default_folder())
        plan = make_plan(study, site, folder, within_budget=False)
        with get_client(sync_client=True) as client:
            attach_table(client, UUID(flow_run.id), names.PLAN_TABLE, cost_rows(plan), "The most it can cost")
        check_study(study, site, folder)
    label_run({names.STUDY_FILE: str(file)})
    return Completed(message="\n".join(notice.message for notice in plan.notices))


def _save(text: str) -> Path:
    """Each plan has a file of its own, so that what starts is what was planned."""
    file = make_folder(home() / "written" / str(flow_run.id)) / "study.yaml"
    write_whole(file, text)
    return file
