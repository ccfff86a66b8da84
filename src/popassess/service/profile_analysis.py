"""The choices for an analysis, and the step from profiles to an Assessment."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import Field

from popassess.core.assessment import Assessment
from popassess.core.node_level import LoopRemark
from popassess.core.record import Record
from popassess.core.settings import HybridModel, Scaling, SiteFacts, Subject, Thresholds
from popassess.metrics import ReducedRun, assess
from popassess.support.masking import mask_assessment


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


def assess_profiles(
    runs: Iterable[ReducedRun],
    analysis: Analysis,
    subject: Subject,
    thresholds: Thresholds,
    provenance: Mapping[str, str],
    cluster: SiteFacts | None = None,
) -> Assessment:
    assessment = assess(
        runs,
        scaling=analysis.scaling,
        focus=analysis.focus,
        model=analysis.model,
        reference=analysis.reference,
        subject=subject,
        thresholds=thresholds,
        loops=_read_loops(analysis.optimisation_reports),
        provenance=provenance,
        cluster=cluster,
    )
    return mask_assessment(assessment)


def _read_loops(reports: Sequence[Path]) -> list[LoopRemark]:
    if not reports:
        return []
    from popassess.profiles import optreport

    return [loop for report in reports for loop in optreport.read_loops(report)]
