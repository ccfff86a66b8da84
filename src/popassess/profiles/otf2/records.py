"""The global definitions of a trace, as the library reports them."""

from collections import defaultdict, namedtuple
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int64, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

from popassess.profiles.otf2.library import Archive, c_callback

# The leading fields of each record, in the order of its C callback. Later fields are not needed.
_FIELDS: dict[str, dict[str, Any]] = {
    "ClockProperties": {"resolution": c_uint64, "offset": c_uint64, "length": c_uint64},
    "String": {"id": c_uint32, "text": c_char_p},
    "SystemTreeNode": {"id": c_uint32, "name": c_uint32, "kind": c_uint32, "parent": c_uint32},
    "LocationGroup": {"id": c_uint32, "name": c_uint32, "kind": c_uint8, "node": c_uint32},
    "Location": {"id": c_uint64, "name": c_uint32, "kind": c_uint8, "events": c_uint64, "group": c_uint32},
    "Region": {
        **dict.fromkeys(("id", "name", "canonical_name", "description"), c_uint32),
        **dict.fromkeys(("role", "paradigm"), c_uint8),
        **dict.fromkeys(("flags", "file", "line"), c_uint32),
    },
    "Group": {
        **dict.fromkeys(("id", "name"), c_uint32),
        **dict.fromkeys(("kind", "paradigm"), c_uint8),
        **dict.fromkeys(("flags", "size"), c_uint32),
        "members": POINTER(c_uint64),
    },
    "Comm": {"id": c_uint32, "name": c_uint32, "group": c_uint32},
    "InterComm": {"id": c_uint32, "name": c_uint32, "group": c_uint32, "remote_group": c_uint32},
    "MetricMember": {
        **dict.fromkeys(("id", "name", "description"), c_uint32),
        **dict.fromkeys(("kind", "mode", "value_type", "base"), c_uint8),
        "exponent": c_int64,
    },
    "MetricClass": {"id": c_uint32, "size": c_uint8, "members": POINTER(c_uint32), "occurrence": c_uint8},
    "CallingContext": {"id": c_uint32},
}

Records = dict[str, list[Any]]


def read_records(archive: Archive) -> Records:
    """A list of named tuples for each kind of record."""
    records: Records = defaultdict(list)
    callbacks = {
        name: c_callback(_collector(name, records[name]), c_void_p, *fields.values())
        for name, fields in _FIELDS.items()
    }
    archive.read_definitions(callbacks)
    return records


def _collector(name: str, found: list[Any]) -> Callable[..., None]:
    shape: Any = namedtuple(name, _FIELDS[name])  # type: ignore[misc]

    def collect(_data: None, *fields: object) -> None:
        record: Any = shape(*fields)
        if "members" in shape._fields:  # the library frees the array after the call
            record = record._replace(members=record.members[: record.size] if record.members else [])
        found.append(record)

    return collect
