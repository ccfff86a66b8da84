"""Which finding an id in the notes means. Notes outlive the ids that they were written against."""

import re
from collections.abc import Sequence

from popassess.core.diagnosis import Finding
from popassess.reports.notes.parse import Notes

_STRETCH = re.compile(r"-work-before\b.*")  # the first built-in profiler named a function with its next call


def findings_meant(notes: Notes, findings: Sequence[Finding]) -> dict[str, Finding]:
    """By the id as it was written. A finding takes one passage: its own id's, else text before a drop."""
    written = [*notes.reworded, *notes.dropped]
    meant = {finding.id: finding for finding in findings if finding.id in written}
    for key in written:
        spellings = {key, _STRETCH.sub("", key)}
        known = [each for each in findings if spellings & {each.id, *each.former_ids}]
        unplaced = [
            each for each in findings if each.id == key.partition(":")[0]
        ]  # it names no code any more
        match = next(iter(known + unplaced), None)
        if match and key not in meant and match not in meant.values():
            meant[key] = match
    return meant
