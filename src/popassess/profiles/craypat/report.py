"""The runs in a file of pat_report's text, and what each one's report states."""

import re
from dataclasses import dataclass
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.craypat.tables import (
    DamagedTableError,
    Table,
    group_table,
    longest_process_s,
    sections,
)
from popassess.profiles.flat import MAX_THREADS
from popassess.profiles.report_text import read_text

FIX = "Write it again with `pat_report -o report.txt DIR`."
_START = re.compile(r"(?m)^(?=[ \t]*CrayPat/X: +Version)")
_RANKS = "Number of PEs (MPI ranks)"
_DETAILS = re.compile(r"=+ +Additional details")
_TRACED = re.compile(r"Experiment: +trace")


@dataclass(frozen=True)
class Report:
    """All that a file holds about one run."""

    path: Path
    text: str

    def fact(self, label: str) -> str:
        """A long value is on the line below its label."""
        found = re.search(rf"(?m)^[ \t]*{re.escape(label)}:\s*(.*)", self.text)
        return " ".join(found[1].split()) if found else ""

    def number(self, label: str) -> float | None:
        found = re.match(r"\d[\d,]{0,14}(\.\d+)?", self.fact(label))
        return float(found[0].replace(",", "")) if found else None

    @property
    def identity(self) -> tuple[str, ...]:
        """The same in every report of one run."""
        started = self.fact("Execution start time") or self.text
        return started, self.fact("System name and speed"), self.fact(_RANKS)

    @property
    def ranks(self) -> int:
        if not 1 <= (count := self.number(_RANKS) or 0) <= MAX_THREADS:
            raise ProfileError(f"{self.path} is damaged: `{_RANKS}` has no usable number.", FIX)
        return int(count)

    def tables(self) -> tuple[list[Table], float | None]:
        """The tables by function group, and the longest rank's wall-clock time."""
        if not all(_is_whole(each) for each in _START.split(self.text) if each):
            last = max((int(number) for number, _ in sections(self.text)), default=0)
            where = f"in or after table {last}" if last else "before its first table"
            raise ProfileError(f"{self.path} is cut: the CrayPat report stops {where}.", FIX)
        tables, times, ranks = [], [self.number("Avg Process Time")], self.ranks
        for number, body in sections(self.text):
            try:
                tables.append(group_table(body, ranks))
                times.append(longest_process_s(body))
            except DamagedTableError as error:
                raise ProfileError(f"{self.path} is damaged in table {number}: {error}.", FIX) from error
        if not any(tables):
            raise ProfileError(f"{self.path} has no table of time by function group.", FIX)
        return [each for each in tables if each], max((each for each in times if each), default=None)


def _is_whole(text: str) -> bool:
    """The details after the tables hold the sampling interval and, last of all, the cost of tracing."""
    _, *details = _DETAILS.split(text, maxsplit=1)
    if not details:
        return "End of CrayPat-lite" in text or "Program invocation:" in text
    return ("Number of traced functions" if _TRACED.search(details[0]) else "Operating system:") in details[0]


def reports_in(path: Path) -> list[Report]:
    """A job's log may hold several runs, and a file several reports of one run."""
    texts: dict[tuple[str, ...], str] = {}
    for piece in _START.split(read_text(path))[1:]:
        if _RANKS in piece:  # otherwise it is the banner that the program prints
            identity = Report(path, piece).identity
            texts[identity] = texts.get(identity, "") + piece
    if not texts:
        raise ProfileError(f"{path} is a CrayPat report without its first lines.", FIX)
    return [Report(path, text) for text in texts.values()]
