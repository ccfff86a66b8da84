"""From profiles on disk to an Assessment. Imports no Prefect, so that `popassess metrics` starts quickly."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import Field

from popassess import profiles
from popassess.core.assessment import Assessment
from popassess.core.context import Shape
from popassess.core.errors import InputError
from popassess.core.node_level import LoopRemark
from popassess.core.profile import Profile
from popassess.core.record import Record
from popassess.core.settings import HybridModel, Scaling, Subject, Thresholds
from popassess.core.study_folder import StudyFolder, is_study_folder
from popassess.metrics import assess


class Analysis(Record):
    """How to analyse profiles."""

    scaling: Scaling | None = Field(
        None, description="Whether the problem grows with the job. Default: strong."
    )
    focus: str | None = Field(
        None, description="`whole` or a region. Default: all but MPI_Init and Finalize."
    )
    model: HybridModel | None = Field(None, description="The POP model for runs with threads.")
    reference: str | None = Field(None, description="The point to scale against, such as 4 or 4x2.")
    ranks: int | None = Field(None, ge=1, description="For a sampled result that does not record them.")
    threads: int | None = Field(None, ge=1, description="Per rank, for a result that does not record them.")
    optimisation_reports: list[Path] = Field([], description="Reports of Intel's compilers.")

    def flags(self) -> list[str]:
        """The same choices on the command line."""
        chosen = self.model_dump(exclude={"optimisation_reports"}, exclude_none=True)
        reports = [f"--opt-report={path}" for path in self.optimisation_reports]
        return [*(f"--{name}={value}" for name, value in chosen.items()), *reports]


def assess_paths(
    paths: Sequence[Path], analysis: Analysis, subject: Subject, thresholds: Thresholds
) -> Assessment:
    """`paths` are runs and folders of runs, or else one study folder."""
    command = ["popassess", "metrics", *(str(path.absolute()) for path in paths), *analysis.flags()]
    provenance = {"reproduce": shlex.join(command)}
    if studies := list(filter(is_study_folder, paths)):
        from popassess.service.study_analysis import analyse_again  # only now load the study code

        if len(paths) > 1:
            raise InputError(
                f"{studies[0]} is a study folder.", "Analyse it alone, or use `popassess compare`."
            )
        return analyse_again(StudyFolder(studies[0]), analysis, subject, thresholds, provenance)
    shape = Shape(ranks=analysis.ranks, threads=analysis.threads)
    runs = (profiles.read(run, shape) for run in profiles.find_runs(paths))
    return assess_profiles(runs, analysis, subject, thresholds, provenance)


def assess_profiles(
    runs: Iterable[Profile],
    analysis: Analysis,
    subject: Subject,
    thresholds: Thresholds,
    provenance: Mapping[str, str],
) -> Assessment:
    return assess(
        runs,
        scaling=analysis.scaling,
        focus=analysis.focus,
        model=analysis.model,
        reference=analysis.reference,
        subject=subject,
        thresholds=thresholds,
        loops=_read_loops(analysis.optimisation_reports),
        provenance=provenance,
    )


def _read_loops(reports: Sequence[Path]) -> list[LoopRemark]:
    if not reports:
        return []
    from popassess.profiles import optreport

    return [loop for report in reports for loop in optreport.read_loops(report)]
