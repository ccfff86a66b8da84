"""Findings in words: the templates' wording, with the consultant's changes on top."""

from dataclasses import dataclass, replace
from typing import Any

import jinja2
from markupsafe import Markup

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import OF_THE_JOB, Finding
from popassess.reports.formats import bare_name
from popassess.reports.notes import markdown
from popassess.reports.notes.ids import findings_meant
from popassess.reports.notes.parse import ILLUSTRATED, FindingNote, Notes
from popassess.reports.notes.place import moved
from popassess.reports.sizes import Sizes
from popassess.reports.templating import code, exported, one_line, spoken

_NOTHING = Markup()
_ABOUT_CALLERS = ("latency", "bandwidth", "transfer", "communication", "io", "io_metadata")
_PARTS = ("title", "evidence", "cause", "action")


@dataclass(frozen=True)
class WordedFinding:
    measured: Finding | None  # None: the consultant added it
    title: Markup
    evidence: Markup = _NOTHING
    cause: Markup = _NOTHING
    action: Markup = _NOTHING
    gain: Markup = _NOTHING  # the consultant's; otherwise the measured loss is shown
    comment: Markup = _NOTHING
    cause_is_consultants: bool = False
    where: Markup = _NOTHING  # the consultant's place, which `measured` then has too
    moved_from: Finding | None = None  # as it was measured, if that was in another region

    @property
    def is_about_the_job(self) -> bool:
        """Its action needs no change to the code, so the advice lists it."""
        return bool(self.measured and self.measured.symptom in OF_THE_JOB and not self.cause_is_consultants)

    @property
    def is_artefact(self) -> bool:
        """Its loss is the profiler's own cost, which the code's owner cannot gain."""
        return self.measured is not None and self.measured.symptom == "call_overhead"


def word_findings(
    assessment: Assessment,
    notes: Notes,
    environment: jinja2.Environment,
    images: markdown.ImageSource | None = None,
) -> list[WordedFinding]:
    """By loss and then the added ones, except where the notes give a position."""
    untouched = FindingNote({}, "")
    written = {finding.id: key for key, finding in findings_meant(notes, assessment.findings).items()}
    keyed = ((finding, written.get(finding.id, "")) for finding in assessment.findings)
    kept = [
        (finding, notes.reworded.get(key, untouched)) for finding, key in keyed if key not in notes.dropped
    ]
    noted = [
        (_word_at(finding, note.fields.get("where"), assessment, environment), note) for finding, note in kept
    ]
    noted += [(WordedFinding(None, markdown.inline(title)), note) for title, note in notes.added.items()]
    ordered = [_edit(worded, note, images) for worded, note in noted if note.position is None]
    for worded, note in sorted(noted, key=lambda pair: pair[1].position or 0):
        if note.position is not None:
            ordered.insert(note.position - 1, _edit(worded, note, images))
    return ordered


def word(finding: Finding, assessment: Assessment, environment: jinja2.Environment) -> WordedFinding:
    template = environment.select_template([f"findings/{finding.symptom}.html", "findings/general.html"])
    context = {
        "finding": finding,
        "seen": finding.evidence,
        "region": _region(finding),
        "metric": next((row.label for row in assessment.tree if row.key == finding.metric), finding.metric),
        "point": Sizes(assessment).of(finding),
        "reference": assessment.reference,
    }
    module = template.make_module(context)
    remarks = environment.get_template("findings/shared/remarks.html").make_module(context)
    title, evidence, cause, action = (exported(module, part) for part in _PARTS)
    title = one_line(title + " " + exported(remarks, "title"))
    action = one_line(action + " " + exported(remarks, "action"))
    return WordedFinding(finding, title, evidence, cause, action)


def _word_at(
    finding: Finding, where: str | None, assessment: Assessment, environment: jinja2.Environment
) -> WordedFinding:
    """The evidence keeps the measured region, of which alone its figures are true."""
    measured = word(finding, assessment, environment)
    if not where:
        return measured
    placed = moved(finding, where)
    if placed.region == finding.region:
        return word(placed, assessment, environment)
    seen = {name: value for name, value in placed.evidence.items() if not name.startswith("region_")}
    placed = placed.model_copy(update={"evidence": seen})
    return replace(word(placed, assessment, environment), evidence=measured.evidence, moved_from=finding)


def _region(finding: Finding) -> Markup | None:
    if not finding.region:
        return None
    return code(bare_name(finding.region)) if finding.symptom in _ABOUT_CALLERS else spoken(finding.region)


def _edit(worded: WordedFinding, note: FindingNote, images: markdown.ImageSource | None) -> WordedFinding:
    parts: dict[str, Any] = {
        name: markdown.inline(text, images if name in ILLUSTRATED else None)
        for name, text in note.fields.items()
    }
    return replace(
        worded, **parts, comment=markdown.blocks(note.comment, images), cause_is_consultants="cause" in parts
    )
