"""A checksum in each row of content, since SQLite has none and PostgreSQL has none by default."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import Table

# For each table: how an error names a row, and the columns that are left out.
# Those are states that change all the time, keys that the database gives, and what only serves a listing.
_TABLES = {
    "assessments": (
        "the listing of {id}",
        {"state", "code_key", "version_key", "machine_key", "search_text", "incomplete"},
    ),
    "points": ("a point of {assessment_id}", set()),
    "files": ("{name} of {assessment_id}", set()),
    "notes": ("revision {revision} of the notes on {assessment_id}", set()),
    "approvals": ("an approval of {assessment_id}", {"id", "pdf"}),  # `pdf_sha256` stands for the PDF
    "deliveries": (
        "the recipient of delivery {id}",
        {"id", "state", "attempts", "due_at", "sent_at", "error"},
    ),
}


class DamagedRowError(Exception):
    """A row is not as it was written. The transaction turns this into an error that names the history."""


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def checksum_of(row: Mapping[Any, Any], columns: Iterable[str]) -> str:
    """This is part of the stored format: a change needs a migration."""
    return sha256(json.dumps({name: _as_stored(row[name]) for name in columns}, sort_keys=True).encode())


def with_checksum(table: Table, row: Mapping[Any, Any]) -> dict[str, Any]:
    return {**row, "checksum": checksum_of(row, _covered(table))}


def verify(table: Table, row: Mapping[Any, Any]) -> None:
    if row["checksum"] != checksum_of(row, _covered(table)):
        raise DamagedRowError(f"{_TABLES[table.name][0].format_map(row)} is not as it was recorded")


@cache
def _covered(table: Table) -> set[str]:
    return set(table.c.keys()) - _TABLES[table.name][1] - {"checksum"}


def _as_stored(value: object) -> object:
    """A form that is the same before a value is stored and after either database gives it back."""
    if isinstance(value, bytes):
        return {"sha256": sha256(value)}
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat()
    if isinstance(value, int | float):  # PostgreSQL before 12 gives 15 digits, and SQLite has no -0.0
        return f"{value + 0.0:.15g}"
    return value
