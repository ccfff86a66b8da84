"""Turning an assessment into rows."""

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.errors import InputError
from popassess.core.settings import Subject
from popassess.history.database import Database
from popassess.history.ordering import natural_key
from popassess.history.tables import assessments, files, now, points

# Of assessment.json's bytes. The id cannot serve: it depends on the fields that the writing release knew.
CHECKSUM_FILE = "assessment.sha256"


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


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
    }
    defaults = {"recorded_at": now(), "state": "draft", "folder": "", "recipients": [], "branding": {}}
    if not database.insert_new(connection, assessments, **row, **(defaults | columns)):
        return False
    copied = set(points.c.keys()) - {"assessment_id", "position", "metrics"}
    point_rows = [
        {
            "assessment_id": key,
            "position": position,
            "metrics": {name: held.value for name, held in point.metrics.items() if held.value is not None},
            **{name: getattr(point, name) for name in copied},
        }
        for position, point in enumerate(assessment.points)
    ]
    connection.execute(insert(points), point_rows)
    content = assessment.to_json().encode()
    put_files(connection, key, {FILE_NAME: content, CHECKSUM_FILE: checksum(content).encode()})
    return True


def read_assessment(database: Database, key: str) -> Assessment:
    with database.reading() as connection:
        stored = read_files(connection, key, "assessment.")
        content = stored.get(FILE_NAME)
        if not content or stored.get(CHECKSUM_FILE) not in (None, checksum(content).encode()):
            raise database.damaged(f"the measurements of {key} are not those that were recorded")
        data = json.loads(content)
    return Assessment.from_dict(data, f"Assessment {key} in {database.location}")


def read_files(connection: Connection, key: str, prefix: str = "") -> dict[str, bytes]:
    wanted = select(files.c.name, files.c.content).where(files.c.assessment_id == key)
    return dict(connection.execute(wanted.where(files.c.name.startswith(prefix))).all())


def put_files(connection: Connection, key: str, contents: Mapping[str, bytes]) -> None:
    if contents:
        rows = [{"assessment_id": key, "name": name, "content": held} for name, held in contents.items()]
        connection.execute(insert(files), rows)


def replace_files(connection: Connection, key: str, prefix: str, contents: Mapping[str, bytes]) -> None:
    """Make `contents` the only files whose names start with `prefix`."""
    if read_files(connection, key, prefix) != contents:
        connection.execute(delete(files).where(files.c.assessment_id == key, files.c.name.startswith(prefix)))
        put_files(connection, key, contents)
