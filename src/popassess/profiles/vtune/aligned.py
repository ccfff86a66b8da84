"""VTune's text tables: a header, a ruler of dashes, and rows aligned under it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.vtune.table import EXPORT_AGAIN, Row, Table, column_name

_RULER = re.compile(r" *-+(?:  -+)+ *")
_GAP = re.compile(r"\s{2,}")
_NUMBER = re.compile(r"\d[\d.,]*(s|ms|usec|%)?", re.IGNORECASE)


def table_at(path: Path, lines: Sequence[str], index: int) -> tuple[Table, int] | None:
    """The table whose header is this line, and the index of the line after it."""
    ruler = _ruler_below(lines, index)
    if ruler is None:
        return None
    starts = [dashes.start() for dashes in re.finditer("-+", lines[ruler])]
    names = _GAP.split(lines[index].strip())
    if len(names) != len(starts):
        return None
    table = Table(path, [column_name(name) for name in names])
    end = ruler + 1
    for at in range(end, len(lines)):
        if not lines[at].strip():
            continue
        row = _row(lines, at, starts)
        if row is None:
            if table.is_report and _is_broken_row(lines, at, starts):
                raise ProfileError(
                    f"{path}, line {at + 1}: the row has no number or does not fit the table's columns,"
                    " so the table is damaged, wrapped or cut short.",
                    EXPORT_AGAIN,
                )
            break
        table.rows.append(row)
        end = at + 1
    return table, end


def _ruler_below(lines: Sequence[str], index: int) -> int | None:
    """Text that passed through mail or Windows may have an empty line after each of its own."""
    below = index + 1
    if below < len(lines) and not lines[below].strip():
        below += 1
    return below if below < len(lines) and _RULER.fullmatch(lines[below]) else None


def _row(lines: Sequence[str], index: int, starts: list[int]) -> Row | None:
    line = lines[index]
    if _ruler_below(lines, index):
        return None
    if all(not line[start - 2 : start].strip() for start in starts[1:]):
        cells = [line[start:end].strip() for start, end in pairwise([0, *starts[1:], len(line)])]
    else:  # shifted by an editor, or by a name that is longer in bytes than in characters
        cells = _GAP.split(line.strip())
    if len(cells) != len(starts):
        return None
    is_padded = len(line) > starts[-1] and not cells[-1]  # as VTune pads a row without samples
    if not is_padded and not any(_NUMBER.match(cell) for cell in cells[1:]):
        return None
    if index == len(lines) - 1 and len(line) <= starts[-1]:  # the file stops inside this row
        return None
    return Row(index + 1, len(line) - len(line.lstrip()), cells)


def _is_broken_row(lines: Sequence[str], index: int, starts: list[int]) -> bool:
    """Whether a line that is no row is damage, rather than the text after the table."""
    if _ruler_below(lines, index):
        return False
    cells = _GAP.split(lines[index].strip())
    has_every_cell = len(cells) == len(starts) and bool(lines[index - 1].strip())  # such as `n/a` for a time
    is_like_a_row = has_every_cell or any(_NUMBER.fullmatch(cell) for cell in cells[1:])
    is_last = index + 1 == len(lines)
    return (is_like_a_row and ": " not in lines[index]) or (
        not is_last and _row(lines, index + 1, starts) is not None
    )
