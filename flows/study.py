"""The flow from a study file to its report."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from prefect import State, flow
from prefect.states import Cancelled, Completed

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.jobs.cancel import cancel_open_attempts
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.experiments.jobs.retries import allow_repeats
from popassess.experiments.runner import StudyObserver, run_study
from popassess.experiments.secrets import study_secrets
from popassess.experiments.state.journal import JobRecord, Journal
from popassess.experiments.state.lock import locked
from popassess.experiments.state.progress import OnProgress, Progress
from popassess.flows import names, open_runs, recovery, tasks
from popassess.flows.artifacts import label_run, label_subject, show_result
from popassess.flows.job_tasks import JobTasks
from popassess.flows.parameters import TypedPath
from popassess.flows.study_jobs import driving
from popassess.reports import check_folder
from popassess.service.study import StudyResult, analyse_outcome, analysis_request
from popassess.service.study_analysis import save_request
from popassess.support.error_masking import masked_errors
from popassess.support.yaml_file import read_yaml_text

# A flow's parameters are its form in Prefect's UI, so a caller in this process passes its display here.
progress_display: ContextVar[OnProgress] = ContextVar("progress_display", default=lambda _: None)


@flow(
    name=names.STUDY_FLOW,
    persist_result=False,
    on_cancellation=[recovery.on_cancellation],
    on_crashed=[recovery.on_crashed],
    on_completion=[recovery.on_end],
    on_failure=[recovery.on_end],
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
            result = run_study_tasks(study, site or open_runs.cluster_site(), folder)
    except StudyCancelledError as error:
        return Cancelled(message=str(error))
    if result.failed_runs:
        message = f"{result.failed_runs} of the runs failed. The report covers the others."
        return Completed(name="Incomplete", message=message, data=result)
    return Completed(data=result)


def run_study_tasks(study_file: Path, site_file: Path | None, folder: StudyFolder) -> StudyResult:
    """Build, measure, analyse and render one study, inside a flow run."""
    run, display = open_runs.current(), progress_display.get()
    if not run:
        label_run({names.STARTED_BY: os.environ.get("USER", "")})
    read = run.as_started if run else read_yaml_text
    study, site = load_study(study_file, read), load_site(site_file, read)
    label_subject(study)
    check_folder(folder.path)
    with (
        masked_errors(study_secrets(study, site)),
        locked(folder),
        driving(folder),
        JobTasks(folder, site.retries) as job_tasks,
    ):

        def on_progress(progress: Progress) -> None:
            display(progress)
            job_tasks.progress_changed(progress)

        if run and not run.remembers(str(folder)):  # somebody has started it, and has seen earlier failures
            allow_repeats(folder)
        observer = _StepsAsTasks(job_tasks, folder)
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
    def __init__(self, job_tasks: JobTasks, folder: StudyFolder) -> None:
        self._job_tasks, self._folder = job_tasks, folder

    def runs_identified(self, keys: Sequence[str]) -> None:
        """A resumed run has the labels that it began with, and so must measure the same program."""
        run, now = open_runs.current(), " ".join(sorted(keys))
        if run and run.remember(str(self._folder), lambda: now) != now:
            cancel_open_attempts(Journal(self._folder))
            raise PopassessError(
                "The program or an input changed while the study was interrupted.",
                "Start it again to measure the new one. To keep finished runs, put the old one back first.",
            )

    def build(self, name: str, run_build: Callable[[], str]) -> None:
        tasks.build(name, run_build)

    def prepare_profiler(self, name: str, prepare: Callable[[], None]) -> None:
        tasks.prepare_profiler(name, prepare)

    def add_secrets(self, secrets: Iterable[str]) -> None:
        self._job_tasks.add_secrets(secrets)

    def job_changed(self, record: JobRecord) -> None:
        self._job_tasks.job_changed(record)
