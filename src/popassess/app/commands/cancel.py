"""`popassess cancel`."""

from pathlib import Path
from typing import Annotated

import typer

from popassess.core.study_folder import StudyFolder


def command(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")]) -> None:
    """Cancel a study's queued and running jobs. Finished runs are kept."""
    from popassess.experiments.jobs.cancel import cancel_study

    count = cancel_study(StudyFolder(folder))
    print(
        f"Cancelled {count} {'job' if count == 1 else 'jobs'}. "
        "The same `popassess run` command resumes the study."
    )
