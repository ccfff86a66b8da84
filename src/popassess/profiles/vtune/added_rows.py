"""Rows of sums and means that somebody added in a spreadsheet. They would count as one more worker."""

import math
import re

from popassess.profiles.vtune.table import CPU_TIME, CYCLES, GROUPINGS, INSTRUCTIONS, TASK_TIME, Table

_LABEL = re.compile(
    r"(grand )?total\w*|sum(me?a?)?|som(m[ae])?|gesamt\w*|all|Σ|average|avg|mean|mittelwert|moyenne|media",
    re.IGNORECASE,
)
_ROUNDING = 0.01


def drop_added_rows(table: Table) -> None:
    """Such a row names no code, and holds the sum or the mean of the rows that do."""
    columns = [index for index, name in enumerate(table.columns) if name in GROUPINGS]
    measure = next((each for each in (CPU_TIME, CYCLES, INSTRUCTIONS, TASK_TIME) if table.has(*each)), None)
    if not columns or not measure or table.has("cpu time:total"):  # a top-down tree has a total of its own
        return
    has_others = any(row.cells[index] for row in table.rows for index in columns[1:])

    def names_nothing(cells: list[str]) -> bool:
        label, *rest = cells
        if not label or _LABEL.fullmatch(label.rstrip(": ")):
            return not any(character.isalpha() for cell in rest for character in cell)  # ids get summed too
        return has_others and not any(rest)

    nameless = {
        place
        for place, row in enumerate(table.rows)
        if names_nothing([row.cells[index] for index in columns])
    }
    if not 0 < len(nameless) < len(table.rows):
        return
    values = table.numbers(*measure)
    named = [value for place, value in enumerate(values) if place not in nameless]
    derived = sum(named), sum(named) / len(named)
    added = {
        place
        for place in nameless
        if values[place] and any(math.isclose(values[place], each, rel_tol=_ROUNDING) for each in derived)
    }
    table.rows[:] = [row for place, row in enumerate(table.rows) if place not in added]
