"""What each passage of the notes was written about, and whether that has changed since."""

import hashlib
import math
from typing import Self

from popassess.core.assessment import Assessment
from popassess.core.record import Notice, Record
from popassess.reports.formats import number
from popassess.reports.notes.ids import findings_meant
from popassess.reports.notes.parse import NOTES_FILE, Notes
from popassess.reports.notes.size import sizes_in

OUTDATED = "notes_outdated"
_SAME_WITHIN = 0.005
_SHOWN_CHANGES = 3
_WHOLE = ""  # in place of a finding's id
_NAMES = {"the code": "code", "the version": "version", "the machine": "machine", "the case": "case"}
Values = dict[str, float | str]


class Passage(Record):
    digest: str
    numbers: Values
    subject: Values | None = None  # None: the first release did not store it


class Basis(Record):
    starter: str = ""  # its digest: a file that still has it holds nothing of the consultant's
    # What the last report showed, and so what new text refers to.
    rendered: dict[str, Values] = {}
    subject: Values | None = None
    passages: dict[str, Passage] = {}

    def completed_from(self, shown: Assessment) -> Self:
        """With what is missing taken from the assessment that the last report showed."""
        subject = {"subject": _subject(shown)}
        passages = {heading: each.model_copy(update=subject) for heading, each in self.passages.items()}
        return self.model_copy(
            update={"rendered": self.rendered or _numbers(shown), "passages": passages, **subject}
        )

    @property
    def code(self) -> str:
        return str((self.subject or {}).get("the code", ""))

    def is_for_another_code(self, assessment: Assessment) -> bool:
        """The same numbers under a new name are the same code, renamed."""
        names = {name.strip().casefold() for name in (self.code, assessment.code)}
        return len(names) == 2 and "" not in names and self.rendered != _numbers(assessment)

    def is_for_other_results(self, assessment: Assessment) -> bool:
        shown = self.subject, self.rendered
        return self.subject is not None and shown != (_subject(assessment), _numbers(assessment))


def check_against(
    earlier: Basis, assessment: Assessment, notes: Notes, *, acknowledge: bool = False
) -> tuple[tuple[Notice, ...], Basis]:
    """The warnings on these notes, and the basis once they are rendered with this assessment."""
    numbers, subject = _numbers(assessment), _subject(assessment)
    notices = [*notes.notices, *_unknown_findings(assessment, notes), *_other_size(assessment, notes)]
    by_written_id = numbers | {
        key: numbers[each.id] for key, each in findings_meant(notes, assessment.findings).items()
    }
    passages = dict(earlier.passages)  # text that is taken out and put back is still old
    for heading, (topic, text) in passages_of(notes).items():
        # A code without a name may be another one, so its background is tied to the numbers too.
        about = _WHOLE if topic is None and not assessment.code else topic
        passage = passages.get(heading)
        if acknowledge or passage is None or passage.digest != digest(text):
            seen = by_written_id if acknowledge else by_written_id | earlier.rendered
            passage = passages[heading] = Passage(
                digest=digest(text),
                numbers={} if about is None else seen.get(about, {}),
                subject=subject if acknowledge else earlier.subject or subject,
            )
        if changes := _changes_since(passage, about, subject, by_written_id):
            notices.append(_outdated(heading, changes))
    return tuple(notices), Basis(
        starter=earlier.starter, rendered=numbers, subject=subject, passages=passages
    )


def digest(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()


def passages_of(notes: Notes) -> dict[str, tuple[str | None, str]]:
    """By heading: whose numbers the text is about (a finding's, all, or none), and the text."""
    return {
        **{
            name.capitalize(): (None if name == "background" else _WHOLE, text)
            for name, text in notes.prose.items()
        },
        **({"Size": (_WHOLE, notes.size.text)} if notes.size else {}),
        **{f"Add {title}": (_WHOLE, repr(note)) for title, note in notes.added.items()},
        **{f"Finding {key}": (key, repr(note)) for key, note in notes.reworded.items()},
        **{f"Drop {key}": (key, "") for key in notes.dropped},
    }


def _subject(assessment: Assessment) -> Values:
    """The names, and the variants that were compared."""
    names: Values = {label: getattr(assessment, field) for label, field in _NAMES.items()}
    return names | {f"runtime of {each.name} at {each.point}": each.runtime_s for each in assessment.variants}


def _numbers(assessment: Assessment) -> dict[str, Values]:
    whole: Values = {"the job sizes": ", ".join(point.label for point in assessment.points)}
    if assessment.recommendation:
        whole["the recommended size"] = assessment.recommendation.point
    for point in reversed(assessment.points):
        values = {"runtime": point.runtime_s} | {
            row.label.lower(): point.value(row.key) for row in assessment.tree
        }
        whole |= {f"{name} at {point.label}": value for name, value in values.items() if value is not None}
    whole["the findings"] = ", ".join(finding.id for finding in assessment.findings) or "none"
    size = assessment.points[-1].label
    return {_WHOLE: whole} | {
        finding.id: {"the job size": size, "the loss in seconds": finding.loss_s, "its share": finding.share}
        for finding in assessment.findings
    }


def _changes_since(
    passage: Passage, about: str | None, subject: Values, numbers: dict[str, Values]
) -> list[str]:
    if about is not None and about not in numbers:
        return []  # its finding is gone, so the text is not printed
    old, new = passage.subject or subject, subject
    if about != _WHOLE:
        old, new = ({label: each.get(label, "") for label in _NAMES} for each in (old, new))
    return _changes(old | passage.numbers, new | ({} if about is None else numbers[about]))


def _changes(old: Values, new: Values) -> list[str]:
    changes = []
    for name in new | old:
        before, after = old.get(name, "not measured"), new.get(name, "not measured")
        if isinstance(before, str) or isinstance(after, str):
            same = before == after
        else:
            same = math.isclose(before, after, rel_tol=_SAME_WITHIN)
        if not same:
            changes.append(f"{name} from {_spelt(before)} to {_spelt(after)}")
    return changes


def _spelt(value: float | str) -> str:
    return (value or "unnamed") if isinstance(value, str) else number(value)


def _outdated(heading: str, changes: list[str]) -> Notice:
    more = f"; and {len(changes) - _SHOWN_CHANGES} more" if len(changes) > _SHOWN_CHANGES else ""
    return Notice(
        code=OUTDATED,
        message=f"{NOTES_FILE}: the assessment changed since `{heading}` was written "
        f"({'; '.join(changes[:_SHOWN_CHANGES])}{more}). Before it can be signed, edit the text, "
        "or confirm it with --acknowledge or in the portal.",
    )


def _other_size(assessment: Assessment, notes: Notes) -> list[Notice]:
    """The consultant's text names job sizes, and the recommended one is not among them."""
    advice = assessment.recommendation
    named = [size for name in ("summary", "answer") for size in sizes_in(notes.prose.get(name, ""))]
    if notes.size or not named or not advice or len(advice.options) < 2:
        return []
    if any(size.fits(point) for size in named for point in assessment.points if point.label == advice.point):
        return []
    message = (
        f"{NOTES_FILE} names {named[0].text}, but page one's tile and job script recommend {advice.point}. "
        "To change those, write the size under `# Size`."
    )
    return [Notice(code="notes_other_size", message=message)]


def _unknown_findings(assessment: Assessment, notes: Notes) -> list[Notice]:
    ids, meant = [finding.id for finding in assessment.findings], findings_meant(notes, assessment.findings)
    return [
        Notice(
            code="notes_unknown_finding",
            message=f"{NOTES_FILE}: there is no finding `{key}`, so the note about it has no effect. "
            f"The findings are now: {', '.join(ids) or 'none'}.",
        )
        for key in (*notes.reworded, *notes.dropped)
        if key not in meant
    ]
