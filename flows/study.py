"""The flow from a study file to its report."""

import os
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from prefect import State, flow
from prefect.runtime import deployment
from prefect.states import Cancelled, Completed

from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.experiments.runner import StudyObserver, run_study
from popassess.experiments.secrets import study_secrets
from popassess.experiments.state.journal import JobRecord
from popassess.experiments.state.lock import locked
from popassess.experiments.state.progress import OnProgress, Progress
from popassess.flows import open_runs, recovery, tasks
from popassess.flows.artifacts import show_result
from popassess.flows.client import STUDY_FLOW
from popassess.flows.job_tasks import JobTasks
from popassess.flows.parameters import TypedPath
from popassess.reports import check_folder
from popassess.service.study import StudyResult, analyse_outcome, analysis_request
from popassess.service.study_analysis import save_request
from popassess.support.error_masking import masked_errors

# A flow's parameters are its form in Prefect's UI, so a caller in this process passes its display here.
progress_display: ContextVar[OnProgress] = ContextVar("progress_display", default=lambda _: None)


@flow(
    name=STUDY_FLOW,
    persist_result=False,
    on_cancellation=[recovery.on_cancellation],
    on_crashed=[recovery.on_crashed],
)
def assess_study(
    study: TypedPath, site: TypedPath | None = None, out: TypedPath | None = None
) -> State[StudyResult]:
    """Run a scaling study and leave a draft report in the history.

    Args:
        study: The study file, on this cluster.
        site: The site file. Default: the cluster's own.
        out: The study folder. One that was used before is resumed. Default: a new one.
    """
    open_runs.mark_alive()
    try:
        with masked_errors():
            folder = StudyFolder(out or open_runs.default_folder())
            result = run_study_tasks(study, site or cluster_site(), folder)
    except StudyCancelledError as error:
        return Cancelled(message=str(error))
    if result.failed_runs:
        message = f"{result.failed_runs} of the runs failed. The report covers the others."
        return Completed(name="Incomplete", message=message, data=result)
    return Completed(data=result)


def cluster_site() -> Path | None:
    """The site file that the cluster's worker was given, if this run is one of its deployments."""
    named = os.environ.get("POPASSESS_SITE")
    return Path(named) if named and deployment.id else None


def run_study_tasks(study_file: Path, site_file: Path | None, folder: StudyFolder) -> StudyResult:
    """Build, measure, analyse and render one study, inside a flow run."""
    study, site, display = load_study(study_file), load_site(site_file), progress_display.get()
    check_folder(folder.path)
    with (
        masked_errors(study_secrets(study, site)),
        locked(folder),
        open_runs.driving(folder),
        JobTasks(folder, site.retries) as job_tasks,
    ):

        def on_progress(progress: Progress) -> None:
            display(progress)
            job_tasks.progress_changed(progress)

        observer = _StepsAsTasks(job_tasks)
        request = analysis_request(study, site, site_file, folder)
        save_request(request, folder)
        outcome = run_study(study, site, folder, on_progress, observer)
        display(Progress(message="Analysing the profiles"))
        assessment = tasks.analyse(partial(analyse_outcome, study, site, folder, request, outcome, observer))
        display(Progress(message="Writing the report"))
        published = tasks.render_report(
            tasks.opaque(assessment), folder.path, site.branding, study.recipients
        )
    show_result(published)
    return StudyResult.of(outcome, published)


class _StepsAsTasks(StudyObserver):
    def __init__(self, job_tasks: JobTasks) -> None:
        self._job_tasks = job_tasks

    def build(self, name: str, run_build: Callable[[], str]) -> None:
        tasks.build(name, run_build)

    def prepare_profiler(self, name: str, prepare: Callable[[], None]) -> None:
        tasks.prepare_profiler(name, prepare)

    def add_secrets(self, secrets: Iterable[str]) -> None:
        self._job_tasks.add_secrets(secrets)

    def job_changed(self, record: JobRecord) -> None:
        self._job_tasks.job_changed(record)
