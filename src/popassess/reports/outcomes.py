"""What became of each finding, as the reports on the two assessments present the findings."""

from dataclasses import dataclass

import jinja2
from markupsafe import Markup

from popassess.core.comparison import Comparison
from popassess.reports.findings import word_findings
from popassess.reports.notes import markdown
from popassess.reports.notes.parse import Notes

_UNMEASURED = "the consultant added it, so no measured loss shows what became of it"


@dataclass(frozen=True)
class WordedOutcome:
    id: str
    title: Markup
    status: str
    old_loss_s: float | None = None
    new_loss_s: float | None = None
    reason: str | None = None


def word_outcomes(
    comparison: Comparison, old_notes: Notes, new_notes: Notes, environment: jinja2.Environment
) -> list[WordedOutcome]:
    """A finding that neither report shows is left out. It keeps the title that its owner read first."""
    titles = {
        worded.measured.id: worded.title
        for assessment, notes in ((comparison.new, new_notes), (comparison.old, old_notes))
        for worded in word_findings(assessment, notes, environment)
        if worded.measured
    }
    for outcome in comparison.findings:  # its successor may have another id, as when a line number moved
        for successor in comparison.new.findings:
            if successor.loss_s == outcome.new_loss_s and successor.id in titles:
                titles.setdefault(outcome.id, titles[successor.id])
    measured = [
        WordedOutcome(each.id, titles[each.id], each.status, each.old_loss_s, each.new_loss_s, each.reason)
        for each in comparison.findings
        if each.id in titles
    ]
    added = [
        WordedOutcome(title, markdown.inline(note.fields.get("title", title)), "unknown", reason=_UNMEASURED)
        for title, note in (new_notes.added | old_notes.added).items()
    ]
    return measured + added
