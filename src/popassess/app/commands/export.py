"""`popassess export`."""

from pathlib import Path
from typing import Annotated

import typer

from popassess.app import selection
from popassess.app.terminal import warn
from popassess.core.errors import InputError


def command(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The zip archive to write.")],
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[ID...]", help="Default: all that match the options.")
    ] = None,
    code: selection.Code = None,
    version: selection.Version = None,
    machine: selection.Machine = None,
    case: selection.Case = None,
) -> None:
    """Write assessments to an archive for another site, with their reports, notes and approvals."""
    from popassess.history import Filter, History
    from popassess.history.exchange import export_archive

    where = Filter(code, version, machine, case)
    if keys and where != Filter():
        raise InputError("Give ids or choose by name, but not both.")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Cannot write the archive to {out}.", "Name a file in a folder that exists.")
    with History.open() as history:
        entries = map(history.entry, keys) if keys else history.entries(where, order="oldest")
        keys = list(dict.fromkeys(entry.id for entry in entries))
        if not keys:
            raise InputError("No assessment matches.", "`popassess history` lists them.")
        warn(export_archive(history, keys, out))
    print(f"Exported {len(keys)} to {out}, with the internal remarks in their notes.")
