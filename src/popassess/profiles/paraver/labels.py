"""The names in a trace's `.pcf` and `.row` files. The efficiencies need neither."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.paraver.files import opened, sibling

MAX_BYTES = 256 << 20
_NO_NAMES = ("End", "Unresolved", "_NOT_Found", "??", "Unknown")
_TYPE = re.compile(r"\d+\s+(\d{1,18})(?:\s+(.*))?", re.ASCII)
_VALUE = re.compile(r"(\d{1,18})\s+(.*)", re.ASCII)
_PLACE = re.compile(r"(\d{1,9}) \(([^,]*)(?:, (.*))?\)")  # `71 (balance.F90, epoch2d)`
_MODULE_PROCEDURE = re.compile(r"__\w+?_MOD_(.+)")  # as gfortran names it
_LEVEL = re.compile(r"LEVEL (\w+) SIZE \d+")


@dataclass
class Labels:
    states: dict[int, str] = field(default_factory=dict)
    types: dict[int, str] = field(default_factory=dict)
    values: dict[int, dict[int, str]] = field(default_factory=dict)  # by type
    rows: dict[str, list[str]] = field(default_factory=dict)  # by level, such as NODE

    def name(self, event_type: int, value: int) -> str:
        """Empty if it is not known."""
        label = self.values.get(event_type, {}).get(value, "")
        short, _, full = label.partition(" [")  # a long one reads `abc..xyz [the full name]`
        if ".." in short and full.endswith("]"):
            label = full[:-1]
        return "" if label in _NO_NAMES else label

    def function(self, event_type: int, value: int) -> str:
        name = self.name(event_type, value)
        return procedure[1] if (procedure := _MODULE_PROCEDURE.fullmatch(name)) else name

    def place(self, event_type: int, value: int) -> tuple[str, int | None]:
        """A source file and a line in it."""
        found = _PLACE.fullmatch(self.name(event_type, value))
        return (found[2], int(found[1])) if found and int(found[1]) else ("", None)

    def program(self, line_types: list[int]) -> str:
        """The executable that holds most of the source lines."""
        places = (
            _PLACE.fullmatch(self.name(of, each)) for of in line_types for each in self.values.get(of, ())
        )
        binaries = Counter(found[3] for found in places if found and found[3] and ".so" not in found[3])
        return max(binaries, key=binaries.__getitem__, default="")


def read_labels(trace: Path) -> Labels:
    labels = Labels()
    _read_pcf(_lines(sibling(trace, ".pcf")), labels)
    names: list[str] = []
    for line in _lines(sibling(trace, ".row")):
        if level := _LEVEL.fullmatch(line):
            names = labels.rows[level[1]] = []
        elif line:
            names.append(line)
    return labels


def _read_pcf(lines: list[str], labels: Labels) -> None:
    section = ""
    shared: dict[int, str] = {}  # the types of one block have the same values
    for line in filter(None, lines):
        if not line[0].isdigit():
            section = line if line.isupper() else section
            shared = {} if line == "EVENT_TYPE" else shared
        elif section == "EVENT_TYPE" and (found := _TYPE.fullmatch(line)):
            labels.types[int(found[1])], labels.values[int(found[1])] = found[2] or "", shared
        elif section in ("VALUES", "STATES") and (found := _VALUE.fullmatch(line)):
            (shared if section == "VALUES" else labels.states)[int(found[1])] = found[2]


def _lines(path: Path | None) -> list[str]:
    if path is None:
        return []
    with opened(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ProfileError(
            f"{path} is past the limit of {MAX_BYTES >> 20} MiB.",
            "Move it away to read the trace without names.",
        )
    return [line.strip() for line in data.decode("utf-8-sig", "replace").splitlines()]
