"""`popassess viewers`."""

from pathlib import Path
from typing import Annotated

import typer

from popassess.app import options
from popassess.app.terminal import warn


def command(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A run, a folder of runs or a study folder.")],
    out: options.Out,
) -> None:
    """Export the call tree for speedscope and the timeline for Perfetto."""
    from popassess.service.viewers import write_for_viewers

    for result in write_for_viewers(path, out):
        if isinstance(result, Path):
            print(result)
        else:
            warn([result])
