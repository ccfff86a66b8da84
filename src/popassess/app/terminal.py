"""The terminal's two streams. Neither reads markup or passes control codes on, so that names stay text."""

import re
import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from popassess.core.record import Notice

_PIPE_WIDTH = 250  # so that a table in a file or a pipe stays in one piece
_CONTROL_CODES = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")  # all but the tab and the line feed


class _Stream(Console):
    def __init__(self, **settings: Any) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, **settings)

    def render_str(self, text: str, **settings: Any) -> Text:
        return super().render_str(_CONTROL_CODES.sub(" ", text), **settings)


out = _Stream(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
err = _Stream(stderr=True, soft_wrap=True)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")
]


def one_line(text: str) -> str:
    return re.sub(r"[\t\n]", " ", _CONTROL_CODES.sub(" ", text))


def while_working(message: str) -> Live:
    """A line that goes away afterwards. A spinner would need a thread, beside which no work is forked."""
    return Live(Text(message), console=err, auto_refresh=False, transient=True)


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        err.print(f"Warning ({notice.code}): {notice.message}", style="yellow")
