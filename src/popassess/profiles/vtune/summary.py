"""A summary report: named values in a hierarchy, with small tables between them."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from popassess.core.errors import ProfileError
from popassess.profiles.report_text import Numbers
from popassess.profiles.vtune.table import EXPORT_AGAIN, Table

_PLATFORM = "collection and platform info"


class Entry(NamedTuple):
    depth: int
    name: str
    value: str


@dataclass
class Summary:
    path: Path
    entries: list[Entry] = field(default_factory=list)
    tables: list[tuple[str, Table]] = field(default_factory=list)  # each with its title in lower case
    version: str = ""

    def add_table(self, table: Table) -> None:
        """A table's title is the entry before it."""
        self.tables.append((self.entries[-1].name.lower() if self.entries else "", table))

    @cached_property
    def measurements(self) -> list[Entry]:
        """The entries before those that describe the platform."""
        names = [entry.name.lower() for entry in self.entries]
        return self.entries[: names.index(_PLATFORM)] if _PLATFORM in names else self.entries

    @cached_property
    def notation(self) -> Numbers:
        return Numbers(entry.value for entry in self.measurements)

    def text(self, *names: str) -> str:
        """The value of the first entry that has one of these names, which are in lower case."""
        return next((each.value for each in self.entries if each.name.lower() in names and each.value), "")

    def number(self, *names: str) -> float | None:
        text = self.text(*names)
        if not text or text.lower().startswith("n/a"):
            return None
        parsed = self.notation.with_unit(text)
        if parsed is None or not re.fullmatch(r"(?is)(s|%)?(\s*\(.*|\s+of .*)?", parsed[1]):
            raise ProfileError(f"{self.path}: {names[0]} is {text[:40]!r}, not a number.", EXPORT_AGAIN)
        if doubt := self.notation.doubt(text, is_time="time" in names[0]):
            raise ProfileError(f"{self.path}, {names[0]}: {doubt}.", EXPORT_AGAIN)
        return parsed[0]

    def table(self, title: str) -> Table | None:
        return next((table for name, table in self.tables if name == title), None)

    def tables_with(self, column: str) -> list[Table]:
        return [table for _, table in self.tables if table.has(column)]

    @property
    def elapsed_s(self) -> float:
        elapsed = self.number("elapsed time")
        if elapsed is None:
            raise ProfileError(f"{self.path} is a VTune summary without an elapsed time.", EXPORT_AGAIN)
        return elapsed

    @property
    def paused_s(self) -> float:
        paused = self.number("paused time")
        if paused is None and self.text("paused time"):
            raise ProfileError(f"{self.path} does not say for how long the collection paused.", EXPORT_AGAIN)
        return paused or 0.0

    @property
    def is_whole(self) -> bool:
        """Whether it reaches past the place where a pause would be stated."""
        has_last_table = self.table("event summary") is not None
        return self.measurements is not self.entries or bool(self.text("paused time")) or has_last_table

    @property
    def host(self) -> str:
        return self.text("computer name")

    @property
    def period(self) -> tuple[float, float] | None:
        """When the collection started and stopped, in seconds since 1970."""
        try:
            start, stop = (
                datetime.strptime(self.text(f"collection {edge} time")[:19], "%H:%M:%S %d/%m/%Y")
                .replace(tzinfo=UTC)
                .timestamp()
                for edge in ("start", "stop")
            )
        except ValueError:
            return None
        return start, stop
