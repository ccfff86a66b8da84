"""The terminal's two streams. Neither reads markup, so that names stay text."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

import typer
from rich.console import Console

from ..core.record import Notice

out = Console(markup=False, highlight=False, emoji=False)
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
