"""`popassess report`."""

from pathlib import Path
from typing import Annotated

import typer

from popassess.app.terminal import err, warn


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `run` or `analyse` wrote.")],
    site: Annotated[
        Path | None, typer.Option(metavar="SITE", help="Take the branding from this site file.")
    ] = None,
    acknowledge: Annotated[
        bool,
        typer.Option("--acknowledge", help="Confirm that your text still fits the numbers that changed."),
    ] = False,
) -> None:
    """Render the report again, after edits to notes.md."""
    from popassess.service.rendering import render_again

    with err.status("Writing the report…"):
        rendered = render_again(folder, site, acknowledge=acknowledge).rendered
    warn(rendered.notices)
    print(f"Report: {(rendered.pdf or rendered.html).absolute()}")
