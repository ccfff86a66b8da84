"""`popassess run`."""

from pathlib import Path
from typing import Annotated

import typer

from popassess.app import options
from popassess.core.study_folder import StudyFolder


def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    out: options.Out,
    site: options.SiteFile = None,
) -> None:
    """Run a study and write its report. The same command again resumes it."""
    from popassess.app.studying import run_and_show

    run_and_show(study, site, StudyFolder(out))
