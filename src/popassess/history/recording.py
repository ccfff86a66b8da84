"""Turning an assessment into rows."""

import base64
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, RowMapping, delete, insert, select, update

from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.errors import InputError
from popassess.core.settings import Subject
from popassess.history.checksums import DamagedRowError, verify, with_checksum
from popassess.history.database import Database
from popassess.history.ordering import natural_key
from popassess.history.tables import assessments, files, now, points


def identify(assessment: Assessment) -> str:
    """An id that depends on the content alone, so that it is the same at every site.

    Defaults are left out, so that a field which a later release adds does not change it.
    """
    content = assessment.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()
    return base64.b32encode(digest).decode()[:12].lower()


def add_assessment(
    database: Database, connection: Connection, key: str, assessment: Assessment, **columns: Any
) -> bool:
    """Insert the measurements unless they are there already, and say whether they were new."""
    names = {name: getattr(assessment, name) for name in Subject.model_fields}
    if not assessment.points or any("\0" in name for name in names.values()):
        raise InputError("An assessment without points, or with a NUL in its names, cannot be recorded.")
    largest = max(assessment.points, key=lambda point: point.cores)
    row = {
        "id": key,
        **names,
        **{f"{name}_key": natural_key(names[name]) for name in ("code", "version", "machine")},
        "search_text": " ".join([key, *names.values()]).casefold(),
        "scaling": assessment.scaling,
        "points": len(assessment.points),
        "largest_point": largest.label,
        "runtime_s": largest.runtime_s,
        "parallel_efficiency": largest.value("parallel_efficiency"),
        "doubts": largest.doubts,
        "incomplete": bool(assessment.missing_points),
    }
    defaults = {"recorded_at": now(), "state": "draft", "folder": "", "recipients": [], "branding": {}}
    if not database.insert_new(
        connection, assessments, **with_checksum(assessments, row | defaults | columns)
    ):
        return False
    copied = set(points.c.keys()) - {"assessment_id", "position", "metrics", "checksum"}
    point_rows = [
        {
            "assessment_id": key,
            "position": position,
            "metrics": {name: held.value for name, held in point.metrics.items() if held.value is not None},
            **{name: getattr(point, name) for name in copied},
        }
        for position, point in enumerate(assessment.points)
    ]
    connection.execute(insert(points), [with_checksum(points, each) for each in point_rows])
    put_files(connection, key, {FILE_NAME: assessment.to_json().encode()})
    return True


def read_assessment(database: Database, key: str) -> Assessment:
    with database.reading() as connection:
        if not (content := read_files(connection, key, FILE_NAME).get(FILE_NAME)):
            raise DamagedRowError(f"the measurements of {key} are missing")
        data = json.loads(content)
    return Assessment.from_dict(data, f"Assessment {key} in {database.location}")


def read_listing(connection: Connection, key: str) -> RowMapping | None:
    """The assessment's own row."""
    row = connection.execute(select(assessments).where(assessments.c.id == key)).mappings().one_or_none()
    if row:
        verify(assessments, row)
    return row


def update_listing(connection: Connection, key: str, changes: Mapping[str, Any]) -> None:
    held = dict(read_listing(connection, key) or {})
    if (checksum := with_checksum(assessments, {**held, **changes})["checksum"]) != held["checksum"]:
        connection.execute(
            update(assessments).where(assessments.c.id == key).values(checksum=checksum, **changes)
        )


def read_files(connection: Connection, key: str, prefix: str = "") -> dict[str, bytes]:
    wanted = select(files).where(files.c.assessment_id == key, files.c.name.startswith(prefix))
    rows = connection.execute(wanted).mappings().all()
    for row in rows:
        verify(files, row)
    return {row["name"]: row["content"] for row in rows}


def put_files(connection: Connection, key: str, contents: Mapping[str, bytes]) -> None:
    if contents:
        rows = ({"assessment_id": key, "name": name, "content": held} for name, held in contents.items())
        connection.execute(insert(files), [with_checksum(files, row) for row in rows])


def replace_files(connection: Connection, key: str, prefix: str, contents: Mapping[str, bytes]) -> None:
    """Make `contents` the only files whose names start with `prefix`. This also replaces damaged ones."""
    with suppress(DamagedRowError):
        if read_files(connection, key, prefix) == contents:
            return
    connection.execute(delete(files).where(files.c.assessment_id == key, files.c.name.startswith(prefix)))
    put_files(connection, key, contents)
