"""The text reports of `aps --report`: the summary, the metric table and MPI time per rank."""

import re
from collections.abc import Iterator
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.aps.report import EXPORT, Entry, Rank, RankTable, number
from popassess.profiles.report_text import Numbers

_SUMMARY = re.compile(r"(?i)\s*\| *summary information")
_ENTRY = re.compile(r" *([A-Za-z0-9][^:]{0,80}):\s*(.*)")
_GAP = re.compile(r"\s{2,}|\t")
_FILTERED = re.compile(r"(?i)\[filtered out ([0-9]{1,7}) lines?\]")
_FOOTERS = ("total", "avg", "min", "max")
_ROUNDING_S = 0.005
_LEFT_OUT = "left out"

_Row = dict[str, str]


def summary_entries(path: Path, lines: list[str]) -> list[Entry]:
    starts = [index for index, line in enumerate(lines) if _SUMMARY.match(line)]
    if len(starts) > 1:
        raise ProfileError(f"{path} holds the APS summaries of several runs.", "Save one in each file.")
    entries = []
    for line in lines[starts[0] + 1 : -1] if starts else ():  # the last is empty, or was cut
        if line.lower().startswith("graphical representation"):
            break
        if entry := _ENTRY.fullmatch(line.expandtabs(2)):
            entries.append(Entry(entry[1].strip(), entry[2].strip()))
    return entries


def add_ranks(path: Path, lines: list[str], table: RankTable) -> None:
    rows = list(_rows(path, lines))
    notation = Numbers(cell for row in rows for name, cell in row.items() if "value" in name or "(" in name)
    in_order: list[float | None] = []  # the MPI times of the table per rank; None for rows left out
    left_out, average = 0, Rank()
    for row in rows:
        label = row.get("rank", "").lower()
        if _LEFT_OUT in row:
            left_out += int(row[_LEFT_OUT])
            in_order.append(None)
        elif label in ("total", "avg"):
            _fill(table.total if label == "total" else average, row, notation, path)
        elif re.fullmatch("[0-9]{1,7}", label) and _columns_of(row):
            rank = table.listed.setdefault(int(label), Rank())
            _fill(rank, row, notation, path)
            in_order += [rank.mpi_s] if "mpi time(sec)" in row else []
    if left_out:
        table.count = left_out + sum(each is not None for each in in_order)
        table.lists_least_mpi = _lists_least(in_order)
    elif table.total.lifetime_s and average.lifetime_s:  # somebody may have deleted rows
        count = table.total.lifetime_s / average.lifetime_s
        is_exact = count * _ROUNDING_S / average.lifetime_s < 0.5
        table.count = round(count) if is_exact else 0


def _lists_least(in_order: list[float | None]) -> bool:
    """APS sorts by MPI time, so the rank with least is there if that end of the table is."""
    times = [each for each in in_order if each is not None]
    if len(times) < 2 or times[0] == times[-1]:
        return False
    if times == sorted(times, reverse=True):
        return in_order[-1] is not None
    return times == sorted(times) and in_order[0] is not None


def _columns_of(row: _Row) -> dict[str, str]:
    """The column for each field of a Rank that this row gives."""
    metric = row.get("metric name", "").lower()
    columns = {
        "mpi_s": "metric value" if metric == "mpi time, s" else "mpi time(sec)",
        "mpi_percent": "metric value" if metric.startswith("mpi time, %") else "",
        "lifetime_s": "lifetime(sec)" if "lifetime(sec)" in row else "elapsed time(sec)",  # in APS 2020
    }
    return {attribute: column for attribute, column in columns.items() if column in row}


def _fill(rank: Rank, row: _Row, notation: Numbers, path: Path) -> None:
    for attribute, column in _columns_of(row).items():
        setattr(rank, attribute, number(notation, row[column], path))
    rank.host = row.get("node name", rank.host)


def _rows(path: Path, lines: list[str]) -> Iterator[_Row]:
    """The rows of every table that has a rank and an MPI time or a metric."""
    columns: list[str] = []
    is_below_rows = False
    for line_number, line in enumerate(lines, start=1):
        text = line.replace(";", "  ").strip(" \t|")  # the CSV format has semicolons
        names = _GAP.split(re.sub(r"(?<=\)) (?=\S)", "  ", text.lower()))  # a wide name leaves one blank
        cells = _GAP.split(text) if "metric name" in columns else text.split()
        if "rank" in names:
            columns = names if {"metric value", "mpi time(sec)"} & set(names) else []
            is_below_rows = False
        elif not columns or not text.strip("-"):
            continue
        elif text.startswith("="):
            is_below_rows = True
        elif cells[0].lower() in _FOOTERS:
            yield dict(zip(columns, cells, strict=True)) if len(cells) == len(columns) else {}
        elif is_below_rows:
            columns = []
        elif (filtered := _FILTERED.match(text)) and "mpi time(sec)" in columns:
            yield {_LEFT_OUT: filtered[1]}
        elif not line.lstrip().startswith("|"):
            yield from _row(path, line_number, columns, cells)


def _row(path: Path, line_number: int, columns: list[str], cells: list[str]) -> Iterator[_Row]:
    if len(cells) == len(columns):
        yield dict(zip(columns, cells, strict=True))
    elif cells[0][0].isdigit() or cells[0].lower().startswith("mpi time,"):
        raise ProfileError(f"{path}, line {line_number}: the row is damaged or cut short.", EXPORT)
