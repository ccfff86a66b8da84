"""Summaries as VTune writes them in text and CSV."""

import re
from collections.abc import Sequence
from pathlib import Path

from popassess.profiles.vtune import aligned, delimited
from popassess.profiles.vtune.summary import Entry, Summary
from popassess.profiles.vtune.table import Row, Table, column_name

_START = re.compile(r"(?:^|\s)(elapsed time: *\d[\d.,]*s?)\s*$", re.IGNORECASE)  # may follow progress text
_END = re.compile(r"recommendations:|if you want to skip descriptions", re.IGNORECASE)
_ENTRY = re.compile(r"(.*):\s+(\d.*|n/a.*)", re.IGNORECASE)
# An application may print an elapsed time of its own; only VTune follows it with one of these.
_SECOND_ENTRIES = frozenset(
    {
        *("cpu time", "paused time", "total thread count", "clockticks", "cpi rate", "ipc", "gpu time"),
        *("gpu time, % of elapsed time", "gpu utilization", "sp gflops", "dp gflops", "collector type"),
    }
)


def from_text(path: Path, lines: Sequence[str]) -> tuple[list[Summary], list[Table]]:
    """The summaries in a log, and the text tables that belong to none of them."""
    summaries: list[Summary] = []
    tables: list[Table] = []
    current: Summary | None = None
    indents: list[int] = []
    index = 0
    while index < len(lines):
        line, found = lines[index], aligned.table_at(path, lines, index)
        index = found[1] if found else index + 1
        if found and current and (_has_title(current) or not found[0].is_report):
            current.add_table(found[0])
        elif found:
            tables.append(found[0])
        elif start := _START.search(line):
            current, indents = Summary(path), []
            summaries.append(current)
            _add_entry(current, indents, start[1])
        elif _END.match(line.lstrip()):
            current = None
        elif current and line.strip(" \t-") and not line.lstrip().startswith("|"):
            _add_entry(current, indents, line)
    genuine = [summary for summary in summaries if summary.text(*_SECOND_ENTRIES)]
    tables += [table for each in summaries if not each.text(*_SECOND_ENTRIES) for _, table in each.tables]
    return genuine, [table for table in tables if table.is_report]


def _has_title(summary: Summary) -> bool:
    return summary.entries[-1].name.lower().startswith(("top ", "hottest ", "this section"))


def _add_entry(summary: Summary, indents: list[int], line: str) -> None:
    line = line.expandtabs(4)
    text = line.strip()
    indent = len(line) - len(line.lstrip())
    while indents and indents[-1] >= indent:
        indents.pop()
    name, _, value = text.partition(":")
    if name.lower() == "numa" and (entry := _ENTRY.fullmatch(text)):  # the one name that holds a colon
        name, value = entry.groups()
    summary.entries.append(Entry(len(indents), name.strip(), value.strip()))
    indents.append(indent)


def from_csv(path: Path, lines: Sequence[str], delimiter: str, columns: list[str], body: range) -> Summary:
    """A table inside it is a run of wider rows after a title, which has no value."""
    places = [columns.index(name) for name in delimited.SUMMARY_COLUMNS]
    summary = Summary(path)
    table: Table | None = None
    for index in body:
        row = [cell.strip() for cell in delimited.split(lines[index], delimiter)] + [""] * len(columns)
        depth, *cells = [row[place] for place in places] + row[len(columns) :]
        while cells and not cells[-1]:
            cells.pop()
        level = re.fullmatch(r"([0-9]{1,2})([.,]0+)?([eE]\+0+)?", depth)
        if not cells or not level:
            continue
        if len(cells) > 2 and table:
            table.rows.append(Row(index + 1, 0, cells + [""] * (len(table.columns) - len(cells))))
        elif len(cells) > 2 and summary.entries and not summary.entries[-1].value and cells[1][:1].isalpha():
            table = Table(path, [column_name(cell) for cell in cells])
            summary.add_table(table)
        else:
            table = None
            summary.entries.append(Entry(int(level[1]), cells[0], delimiter.join(cells[1:])))
    return summary
