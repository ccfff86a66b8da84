"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from popassess.service.analysis import Analysis


class ScalingChoice(StrEnum):
    STRONG = "strong"
    WEAK = "weak"


class ModelChoice(StrEnum):
    MULTIPLICATIVE = "multiplicative"
    ADDITIVE = "additive"


Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="One run's file or folder, or a folder of runs.")
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
SiteFile = Annotated[
    Path | None, typer.Option("--site", metavar="SITE", help="The site file. Default: this computer.")
]
Scaling = Annotated[
    ScalingChoice | None,
    typer.Option(case_sensitive=False, help="Whether the problem grows with the job. Default: strong."),
]
Focus = Annotated[
    str | None,
    typer.Option(
        metavar="whole|NAME",
        help="One region and all below it, or the whole run. Default: all but MPI_Init and MPI_Finalize.",
    ),
]
Model = Annotated[
    ModelChoice | None, typer.Option(case_sensitive=False, help="The POP model for runs with threads.")
]
Reference = Annotated[
    str | None,
    typer.Option(
        metavar="POINT", help="The point to scale against, such as 4 or 4x2. Default: the smallest."
    ),
]
Ranks = Annotated[int | None, typer.Option(min=1, help="Ranks, for a result that does not record them.")]
Threads = Annotated[
    int | None, typer.Option(min=1, help="Threads per rank, for a result that does not record them.")
]
OptReports = Annotated[
    list[Path] | None,
    typer.Option("--opt-report", metavar="PATH", help="An Intel compiler's optimisation report. Repeatable."),
]


def analysis(
    scaling: Scaling,
    focus: Focus,
    model: Model,
    reference: Reference,
    ranks: Ranks,
    threads: Threads,
    opt_reports: OptReports,
) -> "Analysis":
    from popassess.service.analysis import Analysis

    return Analysis(
        scaling=scaling.value if scaling else None,
        focus=focus,
        model=model.value if model else None,
        reference=reference,
        ranks=ranks,
        threads=threads,
        optimisation_reports=opt_reports or [],
    )
