"""The steps of a study after its jobs have ended, and what they need to know beforehand."""

import os
import shlex
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.settings import Subject
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.job_settings import combined
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.outcome import Outcome
from popassess.experiments.runner import StudyObserver, run_as_job
from popassess.service import study_analysis
from popassess.service.profile_analysis import Analysis
from popassess.service.publishing import Published
from popassess.service.source_lines import check_source_folder, with_source_lines
from popassess.service.study_analysis import UNREADABLE, Request, analyse_study
from popassess.support.digests import short_digest
from popassess.support.process_group import process_group

OWN_PROCESS_FROM_BYTES = 20_000_000  # less is read in the time that a new process needs to start


@dataclass(frozen=True)
class StudyResult:
    published: Published
    failed_runs: int

    @classmethod
    def of(cls, outcome: Outcome, published: Published) -> "StudyResult":
        unreadable = sum(warning.code == UNREADABLE for warning in published.assessment.warnings)
        return cls(published, len(outcome.failures) + unreadable)


def analysis_request(study: Study, site: Site, site_file: Path | None, folder: StudyFolder) -> Request:
    check_source_folder(study.quote_source, site)
    given = study.model_fields_set
    site_option = ["--site", str(site_file.resolve())] if site_file else []
    command = ["popassess", "run", str(study.path), *site_option, "--out", str(folder)]
    cluster = site.cluster(combined(site, study))
    if any(point.partition for point in study.points):  # which one depends on the size
        cluster = cluster.model_copy(update={"partition": ""})
    return Request(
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
        cluster=cluster,
    )


def analyse_outcome(
    study: Study, site: Site, folder: StudyFolder, request: Request, outcome: Outcome, observer: StudyObserver
) -> Assessment:
    """On this node or in a job, as the study asks."""
    if study.analysis == "here" or not outcome.runs:
        return with_source_lines(_analyse_here(folder, request, outcome), study.quote_source)
    # A finished job is not run again, so its result is named after all that went into it.
    result = folder.analysis_result(short_digest(request.to_dict(), repr(outcome)))
    run_as_job(study, site, folder, "analysis", _analysis_command(folder, result), observer=observer)
    return with_source_lines(Assessment.load(result), study.quote_source)


def _analyse_here(folder: StudyFolder, request: Request, outcome: Outcome) -> Assessment:
    """Large profiles go to a new process, since one with Prefect's threads cannot fork for more cores."""
    files = (file for run in outcome.runs for file in (run.path, *run.path.rglob("*")) if file.is_file())
    if any(total > OWN_PROCESS_FROM_BYTES for total in accumulate(file.stat().st_size for file in files)):
        with suppress(OSError, InputError):  # then it is repeated here, which shows the error
            return _analyse_in_new_process(folder)
    return analyse_study(folder, request)


def _analyse_in_new_process(folder: StudyFolder) -> Assessment:
    """An interrupt leaves none of its readers running, and none of their temporary files."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, process_group() as group:
        result = Path(scratch, "assessment.json")
        settings = {"TMPDIR": scratch, "OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": str(sys.flags.utf8_mode)}
        subprocess.run(
            _analysis_command(folder, result),
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            process_group=group,
        )
        return Assessment.load(result)


def _analysis_command(folder: StudyFolder, result: Path) -> list[str]:
    return [sys.executable, "-P", "-m", study_analysis.__name__, str(folder), str(result)]
