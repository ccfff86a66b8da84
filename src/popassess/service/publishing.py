"""Leave an assessment's files in its folder and record it in the history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from popassess.core.assessment import Assessment
from popassess.core.errors import PopassessError
from popassess.core.record import Notice
from popassess.core.settings import Branding
from popassess.history import History
from popassess.history.recording import identify
from popassess.history.reviews import Notes
from popassess.reports import Rendered, read_notes, write_assessment, write_report
from popassess.reports.notes.parse import give_the_same_report
from popassess.service.superseding import set_signed_aside, superseding
from popassess.support.files import together


@dataclass(frozen=True)
class Published:
    assessment: Assessment
    rendered: Rendered
    id: str  # in the history


def publish(
    assessment: Assessment,
    folder: Path,
    branding: Branding,
    recipients: Sequence[str] = (),
    *,
    acknowledge: bool = False,
) -> Published:
    """`acknowledge` confirms that the folder's notes fit this assessment."""
    # The numbers and their report change as one, so the notes are still held against the old numbers.
    with superseding(folder, assessment, keep_notes=acknowledge) as moved, together():
        write_assessment(assessment, folder)
        rendered = write_report(assessment, folder, branding=branding, acknowledge=acknowledge)
    try:
        with History.open() as history:
            before = history.reviews.notes(identify(assessment))
            key = history.record(
                assessment,
                folder,
                branding=branding,
                recipients=recipients,
                images=rendered.images,
                same_report=give_the_same_report,
            )
            after = history.reviews.notes(key)
            is_signed = history.reviews.approval(key, after.revision) is not None
    except PopassessError as error:
        raise PopassessError(
            f"The report is in {folder}, but it was not recorded in the history. {error.cause}",
            error.fix,
        ) from error
    if before.revision and after != before and not is_signed:
        moved += set_signed_aside(folder, key)
    notices = (*moved, *rendered.notices, *_edits_elsewhere(before, after, read_notes(folder)))
    return Published(assessment, replace(rendered, notices=notices), key)


def _edits_elsewhere(before: Notes, after: Notes, in_folder: str) -> Iterator[Notice]:
    """The portal does not write to the folder, so the two can hold different notes."""
    if not before.author or before.text == in_folder:
        return
    if after == before:
        message = (
            f"This report lacks the notes that {before.author} wrote in the portal. "
            "Those remain the ones to approve; copy them into notes.md to work on them here."
        )
    else:
        message = (
            f"notes.md has replaced the notes that {before.author} wrote in the portal. "
            f"The portal keeps those as revision {before.revision}."
        )
    yield Notice(code="notes_in_portal", message=message)
