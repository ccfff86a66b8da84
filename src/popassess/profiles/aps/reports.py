"""The text reports of `aps --report`: the summary, the metric table and MPI time per rank."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.report_text import Numbers, read_text

EXPORT = 'Save the text of `aps --report DIR` and of `aps --report --metrics="MPI Time" DIR` into one folder.'
_GAP = re.compile(r"\s{2,}|\t")
_ENTRY = re.compile(r"( *)([A-Za-z0-9][^:]{0,80}):\s*(.*)")


@dataclass
class Rank:
    mpi_s: float | None = None
    lifetime_s: float | None = None
    mpi_percent: float | None = None
    host: str = ""


@dataclass
class Report:
    """What the files of one run say together."""

    path: Path
    entries: list[tuple[int, str, str]] = field(default_factory=list)  # the summary's: indent, name, value
    ranks: dict[int, Rank] = field(default_factory=dict)
    notation: Numbers = field(default_factory=lambda: Numbers([]))

    def text(self, name: str) -> str:
        return next((value for _, each, value in self.entries if each.lower().startswith(name)), "")

    def number(self, name: str) -> float | None:
        text = self.text(name)
        return None if not text or text.lower().startswith("n/a") else _number(self.notation, text, self.path)


def _number(notation: Numbers, text: str, path: Path) -> float:
    parsed = notation.with_unit(text)
    if parsed is None or not re.match(r"(?i)$|(s|sec|%)(\s|$)", parsed[1]):
        raise ProfileError(f"{path}: {text[:40]!r} stands where a number belongs.", EXPORT)
    return parsed[0]


def parse(path: Path, files: list[Path]) -> Report:
    report = Report(path)
    for file in files:
        lines = read_text(file).split("\n")
        starts = [at for at, line in enumerate(lines) if re.match(r"(?i)\s*\| *summary information", line)]
        if len(starts) + bool(report.entries) > 1:
            raise ProfileError(f"{file} holds the APS summaries of several runs.", "Save one in each file.")
        if starts:
            report.entries = list(_entries(lines[starts[0] + 1 :]))
        _read_ranks(file, lines, report.ranks)
    report.notation = Numbers(value for _, name, value in report.entries if name.lower().endswith("time"))
    return report


def _entries(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    for line in lines[:-1]:  # the last is empty, or was cut
        if line.lower().startswith("graphical representation"):
            return
        if entry := _ENTRY.fullmatch(line.expandtabs(2)):
            yield len(entry[1]), entry[2].strip(), entry[3].strip()


def _read_ranks(path: Path, lines: list[str], ranks: dict[int, Rank]) -> None:
    rows = list(_rows(path, lines))
    notation = Numbers(cell for row in rows for name, cell in row.items() if "value" in name or "(" in name)
    for row in rows:
        if not re.fullmatch("[0-9]{1,7}", row["rank"]):
            continue
        metric = row.get("metric name", "").lower()
        columns = {
            "mpi_s": "metric value" if metric == "mpi time, s" else "mpi time(sec)",
            "mpi_percent": "metric value" if metric.startswith("mpi time, %") else "",
            "lifetime_s": "lifetime(sec)",
        }
        for attribute, column in columns.items():
            if column in row:
                rank = ranks.setdefault(int(row["rank"]), Rank())
                setattr(rank, attribute, _number(notation, row[column], path))
                rank.host = row.get("node name", rank.host)


def _rows(path: Path, lines: list[str]) -> Iterator[dict[str, str]]:
    """The rows of every table that has a rank and an MPI time or a metric."""
    columns: list[str] = []
    for number, line in enumerate(lines, start=1):
        text = line.strip(" \t|")
        names = _GAP.split(re.sub(r"(?<=\)) (?=\S)", "  ", text.lower()))  # a wide name leaves one blank
        if "rank" in names:
            columns = names if {"metric value", "mpi time(sec)"} & set(names) else []
        elif columns and text and not line.lstrip().startswith("|"):
            cells = _GAP.split(text) if "metric name" in columns else text.split()
            if len(cells) == len(columns):
                yield dict(zip(columns, cells, strict=True))
            elif text[0].isdigit() or text.lower().startswith("mpi time,"):
                raise ProfileError(f"{path}, line {number}: the row is damaged or cut short.", EXPORT)
        elif text.startswith("="):
            columns = []
