"""The options that choose assessments from the history."""

from typing import Annotated

import typer

Code = Annotated[str | None, typer.Option("--code", metavar="NAME", help="Only this code.")]
Version = Annotated[str | None, typer.Option("--code-version", metavar="NAME", help="Only this version.")]
Machine = Annotated[str | None, typer.Option("--machine", metavar="NAME", help="Only this machine.")]
Case = Annotated[str | None, typer.Option("--case", metavar="NAME", help="Only this input case.")]
