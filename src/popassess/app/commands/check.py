"""`popassess check`."""

from pathlib import Path
from typing import Annotated

import typer

from popassess.app import options
from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder

ERROR_FOUND = 3


def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    out: options.Out,
    site: options.SiteFile = None,
) -> None:
    """Run only a study's `checks`: MUST for errors in its use of MPI, and Archer for data races.

    The exit status is 3 if they find an error, and 1 if a check did not finish.
    """
    from popassess.app.correctness_list import print_checked
    from popassess.app.studying import following
    from popassess.app.terminal import warn
    from popassess.core.correctness import FILE_NAME
    from popassess.experiments.config.site import load_site
    from popassess.experiments.config.study import load_study
    from popassess.experiments.runner import run_checks
    from popassess.experiments.secrets import study_secrets
    from popassess.support.error_masking import masked_errors

    what, where, folder = load_study(study), load_site(site), StudyFolder(out)
    with masked_errors(study_secrets(what, where)), following(folder, "Checking the study") as show:
        checked, failures = run_checks(what, where, folder, show)
    print_checked(checked)
    print(f"Result: {folder.path / FILE_NAME}", flush=True)
    warn(failures)
    if checked.errors:
        raise typer.Exit(ERROR_FOUND)
    if checked.incomplete:
        raise PopassessError(
            "The program was not fully checked.", "The same command repeats the checks that failed."
        )
