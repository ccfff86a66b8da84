"""The `popassess` command: gathers the commands and turns errors into messages and exit statuses."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from popassess.app import commands
from popassess.app.terminal import err
from popassess.core.errors import MAKE_ROOM, NO_ROOM, PopassessError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"popassess {version('popassess')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Assess a parallel program with the POP efficiency metrics. Try `popassess demo`."""


for _module in pkgutil.iter_modules(commands.__path__):
    _source = import_module(f"{commands.__name__}.{_module.name}")
    _command, _context = _source.command, getattr(_source, "CONTEXT", None)
    _summary = _command.__doc__.partition("\n")[0]  # given in full, or the list of commands cuts it off
    app.command(_module.name.rstrip("_"), short_help=_summary, context_settings=_context)(_command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="popassess")
    except PopassessError as error:
        err.print(f"Error: {error}")
        sys.exit(error.exit_status)
    except MemoryError:
        err.print("Error: out of memory. Use a larger machine, or `analysis: job` in the study.")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        err.print(f"Error: {place}{error.strerror or error}.")
        if error.errno in NO_ROOM:
            err.print(MAKE_ROOM)
        sys.exit(1)
