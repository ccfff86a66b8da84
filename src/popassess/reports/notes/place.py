"""The place that a consultant gives a finding: `Where: NAME in FILE:LINE`, or a part of that."""

import re

from popassess.core.diagnosis import Finding
from popassess.core.source_files import is_source_file
from popassess.reports import formats

_PLACE = re.compile(
    r"(?:(?P<name>.+?)(?:,? in |,? at |, | \(| (?=\S+:\d)))??(?P<file>[^\s(),]+\.\w+)"
    r"(?:(?::|,? line )(?P<line>\d{1,9}))?\)?"
)


def moved(finding: Finding, where: str) -> Finding:
    """The finding at that place, without what was known only of the old one."""
    text = where.replace("`", "").strip().removesuffix(".")
    found = _PLACE.fullmatch(text)
    if found and (found["line"] or is_source_file(found["file"])):  # `solver.step` is a function
        name, file, line = found["name"], found["file"], int(found["line"] or 0) or None
    else:
        name, file, line = text, "", None
    in_same_file = formats.place(file, None) == formats.place(finding.file, None)
    if finding.region and (
        name in (finding.region, formats.bare_name(finding.region)) or (not name and in_same_file)
    ):
        return finding.model_copy(update={"file": file, "line": line}) if file else finding
    region = name or formats.place(file, line)
    return finding.model_copy(
        update={"region": region, "file": file, "line": line, "path": (), "source": None}
    )
