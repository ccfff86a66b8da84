"""From paths on disk to an Assessment. Imports no Prefect, so that `popassess metrics` starts quickly."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from popassess import profiles
from popassess.core.assessment import Assessment
from popassess.core.context import Shape
from popassess.core.errors import InputError
from popassess.core.settings import SiteFacts, Subject, Thresholds
from popassess.core.study_folder import StudyFolder, is_study_folder
from popassess.metrics import reduce_run
from popassess.service.profile_analysis import Analysis, assess_profiles
from popassess.support.side_by_side import side_by_side

__all__ = ["Analysis", "assess_paths"]


def assess_paths(
    paths: Sequence[Path],
    analysis: Analysis,
    subject: Subject,
    thresholds: Thresholds,
    cluster: SiteFacts | None = None,
    question: str = "",
) -> Assessment:
    """`paths` are runs and folders of runs, or else one study folder."""
    command = ["popassess", "metrics", *(str(path.absolute()) for path in paths), *analysis.flags()]
    provenance = {"reproduce": shlex.join(command)} | ({"question": question} if question else {})
    if studies := list(filter(is_study_folder, paths)):
        from popassess.service.study_analysis import analyse_again  # only now load the study code

        if len(paths) > 1:
            raise InputError(
                f"{studies[0]} is a study folder.", "Analyse it alone, or use `popassess compare`."
            )
        return analyse_again(StudyFolder(studies[0]), analysis, subject, thresholds, provenance, cluster)
    shape = Shape(ranks=analysis.ranks, threads=analysis.threads)
    found = profiles.find_runs(paths)
    left_out = profiles.left_out(paths, found)
    runs = side_by_side(
        lambda run: reduce_run(profiles.read(run, shape, left_out), analysis.focus, thresholds), found
    )
    return assess_profiles(runs, analysis, subject, thresholds, provenance, cluster)
