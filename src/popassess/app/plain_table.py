"""A table of text for the terminal."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from popassess.app.terminal import one_line, out


def say(line: str = "", style: str | None = None) -> None:
    out.print(one_line(line), style=style, soft_wrap=True)


def print_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with `>` has its column on the right. Rich's tables are slow on long lists."""
    lines = [[heading.removeprefix(">") for heading in header], *([*map(one_line, row)] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, width: int, heading: str) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if heading.startswith(">") else cell + gap

    # Flushed, or in a log of both streams the warnings would land inside the table.
    print(*("  ".join(map(padded, line, widths, header)).rstrip() for line in lines), sep="\n", flush=True)


def dagger(doubts: Sequence[str]) -> str:
    return "†" if doubts else ""


def shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
