"""VTune's CSV, with any delimiter and with other lines around it."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.vtune.table import EXPORT_AGAIN, GROUPINGS, MEASURES, Row, Table, column_name

_USUAL_DELIMITERS = ("\t", ";", ",", "|")
_FIRST_COLUMNS = "|".join(sorted({*GROUPINGS, "hierarchy level"}, key=len, reverse=True))
_OWN_DELIMITER = re.compile(rf'\s*"?(?:{_FIRST_COLUMNS})"? ?([^\w\s"]{{1,8}})', re.IGNORECASE)
_MAY_BE_HEADER = re.compile(
    "cpu time|hardware event count|clockticks|instructions retired|total time|metric name"
)
_TOOL_MESSAGE = re.compile(r"(vtune|amplxe|war):\s?[A-Za-z]")
_NUMBER = re.compile(r"\d[\d.,]*")
SUMMARY_COLUMNS = ("hierarchy level", "metric name", "metric value")


def split(line: str, delimiter: str) -> list[str]:
    """Top-down rows are indented before their opening quote, so the indentation goes first."""
    line = line.lstrip(" ")
    if '"' not in line:
        return line.split(delimiter)
    try:
        cells = next(csv.reader([line.replace(delimiter, "\x1f")], delimiter="\x1f", skipinitialspace=True))
    except csv.Error:  # a cell past the csv module's limit: no row of VTune's
        return [line]
    return [cell.replace("\x1f", delimiter) for cell in cells]


def header(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the column names, if the line heads a table or a summary."""
    if not _MAY_BE_HEADER.search(line.lower()):
        return None
    own = _OWN_DELIMITER.match(line)
    for delimiter in (*_USUAL_DELIMITERS, *(own.groups() if own else ())):
        names = [column_name(cell) for cell in split(line, delimiter)]
        while names and not names[-1]:
            names.pop()
        if delimiter == ":":
            names = _rejoined(names)
        if set(SUMMARY_COLUMNS) <= set(names) or Table(Path(), names).is_report:
            return delimiter, names
    return None


def _rejoined(pieces: list[str]) -> list[str]:
    """Column names hold colons too. A sub-column follows its parent, so a name seen before continues."""
    names: dict[str, None] = {}
    name = ""
    for piece in pieces:
        name = f"{name}:{piece}" if name else piece
        if name not in names and name != "hardware event count":
            names[name] = None
            name = ""
    return list(names)


def sections(lines: Sequence[str]) -> Iterator[tuple[str, list[str], range]]:
    """Each header's delimiter and columns, and the indices of the lines up to the next header."""
    found = [(index, head) for index, line in enumerate(lines) if (head := header(line))]
    ends = [index for index, _ in found[1:]] + [len(lines)]
    for (index, (delimiter, columns)), end in zip(found, ends, strict=False):
        yield delimiter, columns, range(index + 1, end)


def read_table(path: Path, lines: Sequence[str], delimiter: str, columns: list[str], body: range) -> Table:
    table = Table(path, columns)
    width = len(columns)
    measured = next((index for index, name in enumerate(columns) if name in MEASURES), width - 1)
    # Lines like part of a row: a log's own text, unless they touch the rows.
    stray: list[tuple[int, int]] = []
    for index in body:
        line = lines[index]
        raw = split(line, delimiter)
        cells = [cell.strip() for cell in raw]
        filled = sum(map(bool, cells))
        if not filled or _TOOL_MESSAGE.match(line):
            continue
        if len(cells) >= width and not any(cells[width:]):
            if filled > 1:  # a lone cell is a note that a spreadsheet padded
                indent = _indent(line) + _indent(raw[0])
                table.rows.append(Row(index + 1, indent, cells))
        elif any(cell[:1].isdigit() for cell in cells[measured:]) or (line.count('"') % 2 and line[0] == '"'):
            raise _misfit(table, index + 1, len(cells))
        elif any(map(_NUMBER.fullmatch, cells[1:])) or (filled > 1 and line.count('"') % 2):
            stray.append((index + 1, len(cells)))
    if stray and stray[0][0] <= 1 + (table.rows[-1].line if table.rows else body.start):
        raise _misfit(table, *stray[0])
    return table


def _misfit(table: Table, line: int, cells: int) -> ProfileError:
    return ProfileError(
        f"{table.path}, line {line}: the row has {cells} cells and the header has {len(table.columns)},"
        " so the table is damaged or cut short, or a name holds the delimiter.",
        EXPORT_AGAIN,
    )


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip(" "))
