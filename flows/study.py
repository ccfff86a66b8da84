"""The flow from a study file to its report."""

import os
import shlex
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from prefect import State, flow
from prefect.runtime import deployment
from prefect.states import Cancelled, Completed

from popassess.core.assessment import Assessment
from popassess.core.settings import Subject
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import Site, load_site
from popassess.experiments.config.study import Study, load_study
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.experiments.outcome import Outcome
from popassess.experiments.runner import run_as_job, run_study
from popassess.experiments.state.lock import locked
from popassess.experiments.state.progress import Progress
from popassess.flows import recovery
from popassess.flows.client import STUDY_FLOW
from popassess.flows.steps import ProgressArtifact, TypedPath, show_result, step
from popassess.service import study_analysis
from popassess.service.analysis import Analysis
from popassess.service.publishing import Published, publish
from popassess.support.digests import short_digest

# A flow's parameters are its form in Prefect's UI, so a caller in this process passes its display here.
watcher: ContextVar[Callable[[Progress], None]] = ContextVar("watcher", default=lambda _: None)


@dataclass(frozen=True)
class StudyResult:
    published: Published
    failed_runs: int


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
    try:
        result = carry_out(study, site or cluster_site(), StudyFolder(out or recovery.default_folder()))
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


def carry_out(study_file: Path, site_file: Path | None, folder: StudyFolder) -> StudyResult:
    """The steps of one study, inside a flow run."""
    study, site = load_study(study_file), load_site(site_file)
    artifact = ProgressArtifact()

    def show(progress: Progress) -> None:
        watcher.get()(progress)
        artifact.show(progress)

    with locked(folder), recovery.recoverable(folder):
        request = _request(study, site, folder, site_file)
        study_analysis.save_request(request, folder)
        outcome = step("measure", lambda: run_study(study, site, folder, show))
        watcher.get()(Progress(message="Analysing the profiles"))
        assessment = step("analyse", lambda: _analyse(request, study, site, folder, outcome))
        watcher.get()(Progress(message="Writing the report"))
        published = step("report", lambda: publish(assessment, folder.path, site.branding, study.recipients))
    show_result(published)
    unreadable = sum(warning.code == study_analysis.UNREADABLE for warning in assessment.warnings)
    return StudyResult(published, len(outcome.failures) + unreadable)


def _request(study: Study, site: Site, folder: StudyFolder, site_file: Path | None) -> study_analysis.Request:
    given = study.model_fields_set
    site_option = ["--site", str(site_file.resolve())] if site_file else []
    command = ["popassess", "run", str(study.path), *site_option, "--out", str(folder)]
    return study_analysis.Request(
        analysis=Analysis(
            scaling=study.scaling if "scaling" in given else None,
            focus=study.focus,
            model=study.model if "model" in given else None,
            reference=study.reference,
            optimisation_reports=list(study.optimisation_reports),
        ),
        subject=Subject(code=study.code, version=study.version, machine=site.machine, case=study.case),
        thresholds=site.thresholds,
        provenance={"reproduce": shlex.join(command)}
        | ({"question": study.question} if study.question else {}),
    )


def _analyse(
    request: study_analysis.Request, study: Study, site: Site, folder: StudyFolder, outcome: Outcome
) -> Assessment:
    if study.analysis == "here" or not outcome.runs:
        return study_analysis.analyse_study(folder, request)
    # A finished job is not run again, so its result is named after all that went into it.
    result = folder.analysis_result(short_digest(request.to_dict(), repr(outcome)))
    words = [sys.executable, "-m", study_analysis.__name__, str(folder), str(result)]
    run_as_job(study, site, folder, "analysis", words)
    return Assessment.load(result)
