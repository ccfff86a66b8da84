"""`popassess doctor`."""

import tempfile
import textwrap
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from popassess.app import options


def command(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY]", help="Also check this study's modules and program.")
    ] = None,
    site: options.SiteFile = None,
) -> None:
    """Check Slurm, MPI, modules, profilers, checkers, counters and kernel settings, with short jobs.

    The jobs work in a temporary folder here, so start it in a folder that compute nodes can write to.
    """
    from popassess.app.terminal import err
    from popassess.core.errors import PopassessError
    from popassess.experiments.config.site import load_site
    from popassess.experiments.config.study import load_study
    from popassess.experiments.doctor import examine
    from popassess.experiments.doctor.check import Verdict

    described = load_study(study) if study else None, load_site(site)
    failures = 0
    with (
        tempfile.TemporaryDirectory(
            prefix=".popassess-doctor-", dir=".", ignore_cleanup_errors=True
        ) as folder,
        err.status("Checking") as status,
    ):
        for check in examine(*described, Path(folder), lambda now: status.update(Text(now.message))):
            failures += check.verdict is Verdict.FAILED
            first, _, rest = check.finding.partition("\n")
            details = "\n".join(filter(None, [rest, check.fix and f"Fix: {check.fix}"]))
            status.stop()  # or the line would go to the spinner's stream
            lines = f"{check.verdict:<8}{check.subject}: {first}\n{textwrap.indent(details, ' ' * 8)}"
            print(lines.rstrip(), flush=True)
            status.start()
    if failures:
        raise PopassessError(f"{failures} of the checks failed.", "Apply the fixes above, and check again.")
