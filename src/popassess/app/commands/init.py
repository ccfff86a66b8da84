"""`popassess init`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from popassess.app.terminal import err
from popassess.core.errors import InputError


def command(
    path: Annotated[Path, typer.Argument(metavar="[STUDY]", help="Where to write it.")] = Path("study.yaml"),
) -> None:
    """Write a commented study file to start from."""
    from popassess.support.files import write_whole
    from popassess.support.permissions import make_folder

    if path.is_dir():
        path /= "study.yaml"
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists.", "Edit it, or name another file.")
    make_folder(path.parent)
    write_whole(path, files("popassess.experiments.config").joinpath("starter.yaml").read_bytes())
    err.print(f"Wrote {path}. Set its `command` and `points`, then check it with `popassess plan`.")
