"""Which assessments to list, in what order, and the rows that come back."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, false, select

from popassess.core.settings import Subject
from popassess.history.checksums import verify
from popassess.history.tables import assessments, points

State = Literal["draft", "approved", "sent"]
Order = Literal["newest", "oldest", "version", "machine"]

_columns = assessments.c
_ORDERS: dict[Order, tuple[ColumnElement[Any], ...]] = {
    "newest": (_columns.recorded_at.desc(),),
    "oldest": (_columns.recorded_at,),
    "version": (_columns.code_key, _columns.version_key, _columns.machine_key, _columns.recorded_at),
    "machine": (_columns.code_key, _columns.machine_key, _columns.version_key, _columns.recorded_at),
}


@dataclass(frozen=True)
class Filter:
    """Names match exactly, and None matches all. Each word of `search` may be part of any name or the id."""

    code: str | None = None
    version: str | None = None
    machine: str | None = None
    case: str | None = None
    state: State | None = None
    search: str = ""
    since: datetime | None = None
    before: datetime | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        exact = {name: getattr(self, name) for name in (*Subject.model_fields, "state")}
        if any("\0" in text for text in (*exact.values(), self.search) if text):
            return [false()]  # PostgreSQL's text can neither hold this character nor look for it
        found: list[ColumnElement[bool]] = [
            _columns[name].in_(_spellings(text)) for name, text in exact.items() if text is not None
        ]
        words = self.search.casefold().split()[:20]
        found += [_columns.search_text.contains(word, autoescape=True) for word in words]
        if self.since:
            found.append(_columns.recorded_at >= self.since)
        if self.before:
            found.append(_columns.recorded_at < self.before)
        return found


def _spellings(name: str) -> set[str]:
    """An accent is one character with its letter or, in macOS's file names, one of its own."""
    return {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}


class Identified(Subject):
    id: str
    recorded_at: datetime


class Entry(Identified):
    """One assessment in a listing. Runtime, efficiency and doubts are those of its largest point."""

    scaling: str
    points: int
    largest_point: str
    runtime_s: float | None
    parallel_efficiency: float | None
    state: State
    folder: str
    recipients: tuple[str, ...]
    doubts: tuple[str, ...]
    incomplete: bool  # it lacks points whose runs all failed


class TrendPoint(Identified):
    """One point of one assessment."""

    ranks: int
    threads: int
    cores: int
    nodes: int | None
    repeats: int
    runtime_s: float | None
    runtime_low_s: float | None
    runtime_high_s: float | None
    doubts: tuple[str, ...]  # codes of the warnings that say not to draw conclusions from it
    metrics: dict[str, float]  # the available ones


def select_entries(where: Filter, order: Order) -> Select[Any]:
    return select(assessments).where(*where.conditions()).order_by(*_ORDERS[order], _columns.id)


def read_trend(connection: Connection, where: Filter, order: Order) -> list[TrendPoint]:
    listed = {}
    for row in connection.execute(select_entries(where, order)).mappings().all():
        verify(assessments, row)
        listed[row["id"]] = {name: row[name] for name in Identified.model_fields}
    wanted = select(points).join_from(assessments, points).where(*where.conditions())
    rows = (
        connection.execute(wanted.order_by(*_ORDERS[order], _columns.id, points.c.position)).mappings().all()
    )
    for row in rows:
        verify(points, row)
    # On PostgreSQL, the second query may see an assessment that was recorded after the first.
    return [TrendPoint(**listed[key], **row) for row in rows if (key := row["assessment_id"]) in listed]
