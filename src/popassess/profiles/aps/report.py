"""What the reports of one run say together."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from popassess.core.errors import ProfileError
from popassess.profiles.report_text import Numbers

EXPORT = 'Save the text of `aps --report DIR` and of `aps --report --metrics="MPI Time" DIR` into one folder.'
LEAST_MPI_TIME = "least mpi time"  # of any rank: an entry that only the HTML page gives


class Entry(NamedTuple):
    """One line of the summary."""

    name: str
    value: str


@dataclass
class Rank:
    mpi_s: float | None = None
    lifetime_s: float | None = None
    mpi_percent: float | None = None
    host: str = ""


@dataclass
class RankTable:
    """The ranks that are listed. APS leaves rows out of a long table, and its last lines cover them too."""

    listed: dict[int, Rank] = field(default_factory=dict)
    count: int = 0  # with those left out; 0 where the table does not tell
    total: Rank = field(default_factory=Rank)
    lists_least_mpi: bool = False  # though rows were left out


@dataclass
class Report:
    path: Path
    entries: list[Entry] = field(default_factory=list)
    table: RankTable = field(default_factory=RankTable)

    @cached_property
    def notation(self) -> Numbers:
        return Numbers(value for name, value in self.entries if name.lower().endswith("time"))

    def text(self, name: str) -> str:
        return next((value for each, value in self.entries if each.lower().startswith(name)), "")

    def number(self, name: str) -> float | None:
        text = self.text(name)
        return None if not text or text.lower().startswith("n/a") else number(self.notation, text, self.path)


def number(notation: Numbers, text: str, path: Path) -> float:
    parsed = notation.with_unit(text)
    if parsed is None or not re.match(r"(?i)$|(s|sec|%)(\s|$)", parsed[1]):
        raise ProfileError(f"{path}: {text[:40]!r} stands where a number belongs.", EXPORT)
    return parsed[0]
