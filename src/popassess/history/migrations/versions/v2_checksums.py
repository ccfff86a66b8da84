"""Checksums for all content, the doubts of each point, and whether an approval was checked."""

import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from popassess.history.checksums import checksum_of, sha256

revision = "2"
down_revision = "1"

_NOT_COVERED = {
    "assessments": {"state", "code_key", "version_key", "machine_key", "search_text"},
    "points": set(),
    "files": set(),
    "notes": set(),
    "approvals": {"id", "pdf"},
    "deliveries": {"id", "state", "attempts", "due_at", "sent_at", "error"},
}
_MEASUREMENTS, _THEIR_CHECKSUM = "assessment.json", "assessment.sha256"


def upgrade() -> None:
    for name in _NOT_COVERED:
        op.add_column(name, sa.Column("checksum", sa.Text, nullable=False, server_default=""))
    for name in ("assessments", "points"):
        op.add_column(name, sa.Column("doubts", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("approvals", sa.Column("checked", sa.Boolean, nullable=False, server_default=sa.false()))

    connection, metadata = op.get_bind(), sa.MetaData()
    metadata.reflect(connection, only=list(_NOT_COVERED))
    tables = metadata.tables
    files = tables["files"]
    keys = connection.scalars(sa.select(tables["assessments"].c.id)).all()
    damaged = [key for key in keys if not _copy_doubts(connection, metadata, key)]
    connection.execute(files.delete().where(files.c.name == _THEIR_CHECKSUM))
    for name in _NOT_COVERED:
        _fill_checksums(connection, tables[name])
    for key in damaged:  # a new checksum must not vouch for what the old one refused
        measurements = files.c.assessment_id == key, files.c.name == _MEASUREMENTS
        connection.execute(files.update().where(*measurements).values(checksum=""))


def _copy_doubts(connection: sa.Connection, metadata: sa.MetaData, key: str) -> bool:
    """From the measurements into the listing. False if the measurements are damaged."""
    files, points, assessments = (metadata.tables[name] for name in ("files", "points", "assessments"))
    wanted = files.c.assessment_id == key, files.c.name.in_([_MEASUREMENTS, _THEIR_CHECKSUM])
    try:
        stored = dict(connection.execute(sa.select(files.c.name, files.c.content).where(*wanted)).all())
        if stored.get(_THEIR_CHECKSUM) not in (None, sha256(stored[_MEASUREMENTS]).encode()):
            return False
        measured = json.loads(stored[_MEASUREMENTS])["points"]
        largest = max(measured, key=lambda point: point["cores"])
    except (KeyError, TypeError, ValueError):
        return False
    for position, point in enumerate(measured):
        if point.get("doubts"):
            this = points.c.assessment_id == key, points.c.position == position
            connection.execute(points.update().where(*this).values(doubts=point["doubts"]))
    if largest.get("doubts"):
        connection.execute(
            assessments.update().where(assessments.c.id == key).values(doubts=largest["doubts"])
        )
    return True


def _fill_checksums(connection: sa.Connection, table: sa.Table) -> None:
    """Row by row: files are large, and one that cannot be read must not keep the others closed."""
    covered = [column for column in table.c if column.name not in {"checksum", *_NOT_COVERED[table.name]}]
    this = [column == sa.bindparam(f"key_{column.name}") for column in table.primary_key]
    read, changes = sa.select(*covered).where(*this), list[dict[str, Any]]()
    keys = sa.select(*(column.label(f"key_{column.name}") for column in table.primary_key))
    for key in connection.execute(keys).mappings().all():
        with suppress(TypeError, ValueError, sa.exc.OperationalError):  # it stays without, and so damaged
            row = connection.execute(read, dict(key)).mappings().one()
            changes.append({**key, "checksum": checksum_of(row, row.keys())})
    if changes:
        connection.execute(table.update().where(*this), changes)
