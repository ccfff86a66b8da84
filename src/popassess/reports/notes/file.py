"""The notes file in a report's folder, and a record of the numbers against which its text was written."""

import hashlib
import math
from pathlib import Path

from pydantic import ValidationError

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.record import Notice, Record
from popassess.reports.formats import number
from popassess.reports.notes.parse import MAX_CHARACTERS, NOTES_FILE, Notes, parse_notes
from popassess.support.files import write_whole

BASIS_FILE = ".notes-basis.json"
_SAME_WITHIN = 0.005
_SHOWN_CHANGES = 3
Numbers = dict[str, float | str]


class _Passage(Record):
    digest: str
    numbers: Numbers


class Basis(Record):
    starter: str = ""  # its digest: a file that still has it holds nothing of the consultant's
    rendered: dict[str, Numbers] = {}  # what the last report showed, and so what new text refers to
    passages: dict[str, _Passage] = {}


def read_notes(folder: Path) -> str:
    """The text of the folder's notes file; empty when there is none."""
    file = folder / NOTES_FILE
    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(MAX_CHARACTERS + 1)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text.", "Save it again with the encoding UTF-8.") from error
    return text


def check_notes(assessment: Assessment, folder: Path) -> tuple[Notice, ...]:
    """What is left out of the folder's notes, or may be out of date. Nothing is written."""
    return review(assessment, parse_notes(read_notes(folder)), folder, acknowledge=False)[0]


def review(
    assessment: Assessment, notes: Notes, folder: Path, *, acknowledge: bool
) -> tuple[tuple[Notice, ...], Basis]:
    earlier, current = _load_basis(folder), _numbers(assessment)
    notices = [*notes.notices, *_orphans(assessment, notes)]
    passages = {}
    for heading, (about, text) in _passages(notes).items():
        passage = earlier.passages.get(heading)
        if acknowledge or passage is None or passage.digest != _digest(text):
            seen = current if acknowledge or about not in earlier.rendered else earlier.rendered
            passage = _Passage(digest=_digest(text), numbers=seen.get(about, {}))
        passages[heading] = passage
        if about in current and passage.numbers and (changes := _changes(passage.numbers, current[about])):
            notices.append(_changed(heading, changes))
    return tuple(notices), Basis(starter=earlier.starter, rendered=current, passages=passages)


def remember(basis: Basis, starter: str, folder: Path) -> None:
    """Store the basis, and the starter unless the consultant has written anything."""
    file = folder / NOTES_FILE
    if not file.exists() or _digest(read_notes(folder)) == basis.starter:
        write_whole(file, starter)
        basis = basis.model_copy(update={"starter": _digest(starter)})
    write_whole(folder / BASIS_FILE, basis.model_dump_json())


def _load_basis(folder: Path) -> Basis:
    try:
        return Basis.model_validate_json((folder / BASIS_FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return Basis()
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{folder / BASIS_FILE} is damaged or cannot be read.",
            f"Delete it, and check the numbers in {NOTES_FILE} against the new report yourself.",
        ) from error


def _passages(notes: Notes) -> dict[str, tuple[str, str]]:
    """By heading: the finding that the text is about ("" is the whole assessment), and the text."""
    return {
        **{name.capitalize(): ("", text) for name, text in notes.prose.items() if name != "background"},
        **{f"Add {title}": ("", repr(note)) for title, note in notes.added.items()},
        **{f"Finding {key}": (key, repr(note)) for key, note in notes.reworded.items()},
        **{f"Drop {key}": (key, "") for key in notes.dropped},
    }


def _numbers(assessment: Assessment) -> dict[str, Numbers]:
    whole: Numbers = {"the job sizes": ", ".join(point.label for point in assessment.points)}
    if assessment.recommendation:
        whole["the recommended size"] = assessment.recommendation.point
    for point in reversed(assessment.points):
        values = {"runtime": point.runtime_s} | {
            row.label.lower(): point.value(row.key) for row in assessment.tree
        }
        whole |= {f"{name} at {point.label}": value for name, value in values.items() if value is not None}
    whole["the findings"] = ", ".join(finding.id for finding in assessment.findings) or "none"
    size = assessment.points[-1].label
    return {"": whole} | {
        finding.id: {"the job size": size, "the loss in seconds": finding.loss_s, "its share": finding.share}
        for finding in assessment.findings
    }


def _changes(old: Numbers, new: Numbers) -> list[str]:
    changes = []
    for name in new | old:
        before, after = old.get(name, "not measured"), new.get(name, "not measured")
        if isinstance(before, str) or isinstance(after, str):
            same = before == after
        else:
            same = math.isclose(before, after, rel_tol=_SAME_WITHIN)
        if not same:
            was, now = (value if isinstance(value, str) else number(value) for value in (before, after))
            changes.append(f"{name} from {was} to {now}")
    return changes


def _changed(heading: str, changes: list[str]) -> Notice:
    more = f"; and {len(changes) - _SHOWN_CHANGES} more" if len(changes) > _SHOWN_CHANGES else ""
    return Notice(
        code="notes_outdated",
        message=f"{NOTES_FILE}: the numbers changed since `{heading}` was written "
        f"({'; '.join(changes[:_SHOWN_CHANGES])}{more}). "
        "Edit the text, or confirm it with `popassess report DIR --acknowledge`.",
    )


def _orphans(assessment: Assessment, notes: Notes) -> list[Notice]:
    ids = [finding.id for finding in assessment.findings]
    return [
        Notice(
            code="notes_unknown_finding",
            message=f"{NOTES_FILE}: there is no finding `{key}`, so the note about it has no effect. "
            f"The findings are now: {', '.join(ids) or 'none'}.",
        )
        for key in (*notes.reworded, *notes.dropped)
        if key not in ids
    ]


def _digest(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()
