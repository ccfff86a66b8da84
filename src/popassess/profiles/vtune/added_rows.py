"""Rows of sums and means that somebody added in a spreadsheet. They would count as one more function.

The label may be in any language, so a row is known by its value. A function can take half of the time, or
the mean time, by chance, so there must also be a sign that VTune did not write the row.
"""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from popassess.core.record import Notice
from popassess.profiles.vtune.table import CPU_TIME, CYCLES, GROUPINGS, INSTRUCTIONS, TASK_TIME, Table

_USUAL_LABEL = re.compile(
    r"((grand|sub) ?)?tota\w{1,3}|sum(me?a?)?|som(m[ae])?|gesamt\w*|all|Σ|average|avg|mean|mittelwert|moyenne"
    r"|media|median|max(imum)?|min(imum)?",
    re.IGNORECASE,
)
_DESCRIPTIONS = GROUPINGS | {"function (full)", "start address"}
_WRITTEN_BY_VTUNE = re.compile(r"(?i)\[|\d+$|.*(\((tid:|rank |0x)|::|@0x)")
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.$@<>*&,()\[\]-]*", re.ASCII)
_LOOSE, _TIGHT = 0.01, 0.002  # a spreadsheet may save rounded values
_MAX_NESTED_SUMS = 3  # a sum over the whole column includes the sums in it
_SUMS_AND_MEANS = ((1, 1), (2, 0), (1, 0), (0, 1))  # how many of each may have been added


class _Row(NamedTuple):
    place: int
    label: str
    value: float
    is_described: bool  # another cell names its module, process or file
    is_blank: bool  # it lacks the label or the further cells that the other rows have


@dataclass
class _Verdict:
    added: list[_Row]
    doubtful: _Row | None = None


def drop_added_rows(table: Table, stated_cpu_s: float | None) -> list[Notice]:
    """Removes them from the table, and names each. `stated_cpu_s` is the summary's total, if it has one."""
    columns = [index for index, name in enumerate(table.columns) if name in _DESCRIPTIONS]
    measure = next((each for each in (CPU_TIME, CYCLES, INSTRUCTIONS, TASK_TIME) if table.has(*each)), None)
    if not columns or not measure or table.has("cpu time:total"):  # a top-down tree has a total of its own
        return []
    rows = _rows(table, columns, table.numbers(*measure))
    added = _by_label(rows)
    dropped = {row.place for row in added}
    rest = [row for row in rows if row.place not in dropped]
    is_flat = not table.has("function stack", "source function stack")
    verdict = _Verdict([])
    for _ in range(_MAX_NESTED_SUMS if is_flat else 0):
        verdict = _by_value(rest, stated_cpu_s if measure == CPU_TIME else None)
        if not verdict.added:
            break
        added += verdict.added
        rest = [row for row in rest if row not in verdict.added]
    notices = [
        _notice(table, row, "added_row", "holds a sum or a mean of other rows, so it was left out.")
        for row in added[:3]
    ]
    if verdict.doubtful:
        doubt = (
            "equals the sum of the other rows, and was taken for the program's own. If it is a row of sums,"
            " the times are twice too high: delete it."
        )
        notices.append(_notice(table, verdict.doubtful, "possible_sum_row", doubt))
    dropped = {row.place for row in added}
    table.rows[:] = [row for index, row in enumerate(table.rows) if index not in dropped]
    return notices


def _notice(table: Table, row: _Row, code: str, rest: str) -> Notice:
    place = f"{table.path}, line {table.rows[row.place].line}"
    return Notice(code=code, message=f"{place}: the row {row.label[:60]!r} {rest}")


def _rows(table: Table, columns: list[int], values: list[float]) -> list[_Row]:
    """Those with a value: VTune lists code without samples too."""
    has_further_cells = any(row.cells[index] for row in table.rows for index in columns[1:])
    rows = []
    for index, (row, value) in enumerate(zip(table.rows, values, strict=True)):
        if value:
            label, *further = (row.cells[column] for column in columns)
            words = (cell for cell in further if re.search(r"[^\W\d]", cell))  # ids get summed too
            is_described = any(not _is_usual_label(cell) and cell.lower() != "n/a" for cell in words)
            is_blank = not is_described and (not label or (has_further_cells and not any(further)))
            rows.append(_Row(index, label, value, is_described, is_blank))
    return rows


def _is_usual_label(text: str) -> bool:
    return _USUAL_LABEL.fullmatch(text.rstrip(": ")) is not None


def _by_label(rows: list[_Row]) -> list[_Row]:
    """Blank rows and those with a usual label, that hold a statistic of all rows or of the block above."""
    suspects = {
        row.place
        for row in rows
        if not row.label.startswith("[")
        and (row.is_blank or (_is_usual_label(row.label) and not row.is_described))
    }
    own = [row.value for row in rows if row.place not in suspects]
    if not own or not suspects:
        return []
    total = sum(row.value for row in rows)
    of_all = [sum(own), fmean(own), median(own), max(own), min(own)]
    added: list[_Row] = []
    block: list[float] = []
    for above, row in zip([None, *rows], rows, strict=False):
        if row.place not in suspects:
            if above and above.place in suspects:
                block = []
            block.append(row.value)
            continue
        statistics = of_all if _is_usual_label(row.label) or not row.label else of_all[:2]
        subtotals = [sum(block), fmean(block)] if block else []
        candidates = [*statistics, *subtotals, total - row.value]
        if any(math.isclose(row.value, each, rel_tol=_LOOSE) for each in candidates):
            added.append(row)
    return added


def _by_value(rows: list[_Row], stated_total: float | None) -> _Verdict:
    """Rows with any label. The table's total tells which value a sum or a mean among its rows must have."""
    total = sum(row.value for row in rows)
    suspects = [row for row in rows if not _WRITTEN_BY_VTUNE.match(row.label)]
    doubtful = None
    for sums, means in _SUMS_AND_MEANS:
        count = len(rows) - sums - means
        if count < 2:
            continue
        own_total = total / (1 + sums + means / count)
        found = _having(suspects, own_total, sums) + _having(suspects, own_total / count, means)
        if len(found) < sums + means:
            continue
        if sums and stated_total:
            if math.isclose(own_total, stated_total, rel_tol=_LOOSE):
                return _Verdict(found)
            if math.isclose(total, stated_total, rel_tol=_LOOSE):
                continue
        own = [row for row in rows if row not in found]
        if {row.label for row in own} & {row.label for row in found}:  # such as the processes of one program
            continue
        if all(_signs(row, own) > row.is_described for row in found):
            return _Verdict(found)
        if (sums, means) == (1, 0) and not found[0].is_described:
            doubtful = found[0]
    return _Verdict([], doubtful)


def _having(rows: list[_Row], value: float, count: int) -> list[_Row]:
    """The last ones, as rows are mostly added at the end."""
    return [row for row in reversed(rows) if math.isclose(row.value, value, rel_tol=_TIGHT)][:count]


def _signs(row: _Row, own: list[_Row]) -> int:
    """How many signs there are that a person wrote the row: its place, and its label."""
    in_order = [each.value for each in sorted([*own, row])]
    is_misplaced = _descends([each.value for each in own]) and not _descends(in_order)  # VTune sorts by time
    is_last_sum = row.place > own[-1].place and row.value > max(each.value for each in own)
    is_odd_word = _is_prose(row.label) and not any(_is_prose(each.label) for each in own)
    return (is_misplaced or is_last_sum) + (is_odd_word or _is_usual_label(row.label))


def _descends(values: list[float]) -> bool:
    return all(above >= below for above, below in pairwise(values))


def _is_prose(label: str) -> bool:
    """A capitalised word, or what no compiler accepts as a name."""
    if _WRITTEN_BY_VTUNE.match(label):
        return False
    return (label.isalpha() and (label.istitle() or label.isupper())) or not _IDENTIFIER.fullmatch(label)
