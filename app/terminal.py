"""The terminal's two streams. Neither reads markup, so that names stay text."""

import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

import typer
from rich.console import Console

from ..core.record import Notice

_PIPE_WIDTH = 250  # so that a table in a file or a pipe stays in one piece

out = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")
]


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        err.print(f"Warning ({notice.code}): {notice.message}", style="yellow")
