"""A table of text for the terminal."""

import re
from collections.abc import Iterable, Sequence

from rich.table import Table

from .terminal import out


def say(line: str = "", style: str | None = None) -> None:
    out.print(_printable(line), style=style, soft_wrap=True)


def print_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with `>` has its column on the right. A pipe gets whole lines."""
    table = Table(box=None, pad_edge=False)
    for heading in header:
        on_right = heading.startswith(">")
        table.add_column(heading.removeprefix(">"), justify="right" if on_right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    if not out.is_terminal:
        table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(table, crop=False)


def shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _printable(text: str) -> str:
    """A name must not be able to steer the terminal."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", " ", text)
