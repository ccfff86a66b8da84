"""From a study's finished runs to its Assessment. As a program, this is the analysis job."""

import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from popassess import profiles
from popassess.core.assessment import Assessment
from popassess.core.errors import InputError, PopassessError, ProfileError
from popassess.core.record import Notice, Record
from popassess.core.settings import SiteFacts, Subject, Thresholds
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.points import label_of
from popassess.experiments.outcome import FinishedRun, Outcome, load_outcome
from popassess.experiments.state.journal import Journal
from popassess.metrics import ReducedRun, recompute, reduce_run
from popassess.service.profile_analysis import Analysis, assess_profiles
from popassess.support.files import write_whole
from popassess.support.masking import mask_assessment
from popassess.support.side_by_side import side_by_side

UNREADABLE = "unreadable_profile"


class Request(Record):
    """The choices for the analysis. The study folder keeps them, for the analysis job and for `metrics`."""

    analysis: Analysis
    subject: Subject
    thresholds: Thresholds
    provenance: dict[str, str]
    cluster: SiteFacts | None = None


def save_request(request: Request, folder: StudyFolder) -> None:
    write_whole(folder.analysis_request, request.model_dump_json(indent=1))


def confine(folder: StudyFolder) -> None:
    """Keep the analysis of a stranger's study, whose folder holds no links, from reading outside it."""
    for record in Journal(folder).jobs().values():
        for path in (Path(text) for attempt in record.attempts for text in (attempt.folder, attempt.result)):
            if path.is_absolute() or ".." in path.parts:
                raise InputError(f"The study's journal names {str(path)[:120]!r}, outside its folder.")
    request = _load_request(folder)
    analysis = request.analysis.model_copy(update={"optimisation_reports": []})
    save_request(request.model_copy(update={"analysis": analysis}), folder)


def analyse_again(
    folder: StudyFolder,
    analysis: Analysis,
    subject: Subject,
    thresholds: Thresholds,
    provenance: dict[str, str],
    cluster: SiteFacts | None = None,
) -> Assessment:
    """Assess a study folder with the study's own choices, except for those that are given."""
    saved = _load_request(folder)
    request = Request(
        analysis=saved.analysis.model_copy(update=analysis.model_dump(exclude_defaults=True)),
        subject=saved.subject.model_copy(update=subject.model_dump(exclude_defaults=True)),
        thresholds=saved.thresholds.model_copy(update=thresholds.model_dump(exclude_unset=True)),
        provenance=saved.provenance | provenance,
        cluster=saved.cluster or cluster,
    )
    return analyse_study(folder, request)


def analyse_study(folder: StudyFolder, request: Request) -> Assessment:
    """Assess the runs that can be read, and say which could not."""
    outcome = load_outcome(folder)
    if not outcome.runs:
        first = outcome.failures[0].message if outcome.failures else ""
        if errors := outcome.checked.errors:
            first += f"\nThe checks found an error that may be the cause. {errors[0].message}"
        raise PopassessError(
            f"No profiled run has succeeded, so there is nothing to assess. {first}".strip(),
            f"`popassess status {shlex.quote(str(folder))}` lists every job.",
        )
    unreadable: list[Notice] = []
    assessment = assess_profiles(
        _readable_runs(outcome, request, unreadable),
        request.analysis.model_copy(update={"reference": None}),
        request.subject,
        request.thresholds,
        {**outcome.provenance, **request.provenance},
        request.cluster,
    )
    if request.analysis.reference:
        assessment = _against_reference(assessment, request.analysis.reference, folder)
    if outcome.checked.checks:
        assessment = assessment.model_copy(update=dict(outcome.checked))
    warnings = (*outcome.failures, *unreadable, *outcome.notices, *assessment.warnings)
    return mask_assessment(assessment.model_copy(update={"warnings": warnings}))


def _against_reference(assessment: Assessment, wanted: str, folder: StudyFolder) -> Assessment:
    """A reference whose runs all failed must not cost the report on the other points."""
    label = label_of(wanted)
    if label not in {run.layout.label for run in Journal(folder).manifest().runs}:
        return recompute(assessment, reference=wanted)
    if label in {f"{point.ranks}x{point.threads}" for point in assessment.points}:
        return recompute(assessment, reference=label)
    instead = next(point.label for point in assessment.points if point.is_reference)
    message = f"The reference {label} has no result, so the scaling is measured against {instead}."
    notice = Notice(code="missing_reference", message=message)
    return assessment.model_copy(update={"warnings": (notice, *assessment.warnings)})


def _load_request(folder: StudyFolder) -> Request:
    file = folder.analysis_request
    try:
        return Request.model_validate_json(file.read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(f"{file} is missing or damaged.", "`popassess run` writes it again.") from error


def _reduced(run: FinishedRun, request: Request) -> ReducedRun | Notice:
    """A notice if its profile cannot be read."""
    try:
        profile = profiles.read(run.path, run.context.shape)
    except ProfileError as error:
        again = f"To measure it again, delete {run.path} and repeat the `popassess run` command."
        return Notice(code=UNREADABLE, message=f"{error}\n{again}")
    profile = replace(profile, context=run.context, notices=(*profile.notices, *run.notices))
    return reduce_run(profile, request.analysis.focus, request.thresholds)


def _readable_runs(outcome: Outcome, request: Request, unreadable: list[Notice]) -> Iterator[ReducedRun]:
    lost = dict.fromkeys(map(_point_of, outcome.runs), True)
    results = side_by_side(lambda run: _reduced(run, request), outcome.runs)
    for run, result in zip(outcome.runs, results, strict=True):
        if isinstance(result, Notice):
            unreadable.append(result)
        else:
            lost[_point_of(run)] = False
            yield result
    if len(unreadable) == len(outcome.runs):
        raise PopassessError(f"No profile of the study can be read. {unreadable[0].message}")
    if points := ", ".join(point for point, is_lost in lost.items() if is_lost):
        message = f"No profile can be read at {points}, so the results leave that out."
        unreadable.append(Notice(code="missing_points", message=message))


def _point_of(run: FinishedRun) -> str:
    return f"{run.context.variant} {run.context.shape.ranks}x{run.context.shape.threads}".lstrip()


if __name__ == "__main__":
    try:
        study_folder, result = StudyFolder(Path(sys.argv[1])), Path(sys.argv[2])
        write_whole(result, analyse_study(study_folder, _load_request(study_folder)).to_json())
    except (PopassessError, OSError) as failure:
        sys.exit(str(failure))
