"""`popassess import`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    archive: Annotated[
        Path, typer.Argument(metavar="FILE", help="An archive that `popassess export` wrote.")
    ],
) -> None:
    """Add another site's assessments to the history. Nothing is overwritten and no mail is sent."""
    from popassess.history import History
    from popassess.history.exchange import import_archive

    with History.open() as history:
        result = import_archive(history, archive)
    print(f"Imported {len(result.added)}; {len(result.known)} were already in the history.")
