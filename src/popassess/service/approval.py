"""The notes and the approval of an assessment in the history. Imports no Prefect."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from popassess.core.approval import Approval
from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.history import History
from popassess.history.folder import BASIS_FILE
from popassess.history.recording import identify
from popassess.history.reviews import ConflictError, Notes, Signature, StoredApproval, require_unchanged
from popassess.reports import mail
from popassess.reports.notes.basis import OUTDATED, Basis, check_against
from popassess.reports.notes.images import missing_images, read_images
from popassess.reports.notes.parse import give_the_same_report, parse_notes
from popassess.service.stored_reports import holds_secrets, render_pdf, rendering


def save_notes(history: History, key: str, text: str, *, author: str, seen: int) -> Notes:
    text = text.replace("\r\n", "\n")  # a browser sends CRLF, whatever it was given
    notes = parse_notes(text)  # refuses what could not be rendered
    folder = _own_folder(history, key) if notes.image_addresses else None
    images = read_images(notes, folder)[0] if folder else {}
    return history.reviews.save_notes(
        key, text, author=author, seen=seen, images=images, same_report=give_the_same_report
    )


def _own_folder(history: History, key: str) -> Path | None:
    """The folder that it was recorded from, while that is on this machine and still holds this assessment."""
    entry = history.entry(key)
    with suppress(InputError):
        if entry.folder and identify(Assessment.load(Path(entry.folder))) == entry.id:
            return Path(entry.folder)
    return None


def notes_warnings(history: History, key: str, assessment: Assessment, notes: Notes) -> tuple[Notice, ...]:
    """What of the notes is left out of the report, or was written about something else.

    Signing confirms the text, so the second kind ends with the approval.
    """
    try:
        basis = Basis.model_validate_json(history.file(key, BASIS_FILE) or "{}")
    except ValidationError as error:
        raise history.database.damaged(f"{BASIS_FILE} of {key} cannot be read") from error
    signed = history.reviews.approval(key, notes.revision)
    is_confirmed = bool(signed and signed.checked)
    parsed = parse_notes(notes.text)
    stale = check_against(basis, assessment, parsed, acknowledge=is_confirmed)[0]
    return (*stale, *missing_images(parsed, history.reviews.images(key)))


def outdated(warnings: Sequence[Notice]) -> list[str]:
    return [warning.message for warning in warnings if warning.code == OUTDATED]


def objection(history: History, key: str, signed: StoredApproval) -> str:
    """Why an approval must not be sent; empty if it may. The first release signed without these checks."""
    if signed.checked:
        return ""
    assessment = history.get(key)
    if holds_secrets(assessment):
        return "The signed report shows a password or a token. Approve it again, which masks them."
    if outdated(notes_warnings(history, key, assessment, history.reviews.notes(key))):
        return "The signed report has text that was written for other results. Approve it again."
    return ""


def approve(
    history: History,
    key: str,
    *,
    seen: int,
    account: str,
    signer: str,
    recipients: Sequence[str] = (),
    acknowledge: bool = False,
) -> StoredApproval:
    """Sign the revision of the notes that was `seen`, keep the PDF, and queue it for the recipients.

    `acknowledge` confirms text that was written for another version or other numbers.
    The numbers cannot have changed meanwhile: other numbers have another id.
    """
    notes = history.reviews.notes(key)
    require_unchanged(notes, seen)
    addresses = mail.parse_recipients(recipients)
    signed = history.reviews.approval(key, seen)
    if signed and not objection(history, key, signed):
        history.reviews.address(key, addresses, seen=seen)
        return signed
    assessment = history.get(key)
    if outdated(notes_warnings(history, key, assessment, notes)) and not acknowledge:
        raise ConflictError(
            "The notes have text that was written for other results, so nothing was signed.",
            "Edit it, or confirm that it still fits: tick the box in the portal, or add --acknowledge.",
        )
    approval = Approval(who=signer, when=datetime.now(UTC))
    with rendering, history.branding(key) as branding:
        pdf = render_pdf(assessment, notes.text, history.reviews.images(key), branding, approval)
        subject, message = mail.cover_letter(assessment, notes.text, branding, approval)
    revision = history.reviews.reopen(key, seen=seen).revision if signed else seen
    signature = Signature(
        notes_revision=revision,
        account=account,
        signer=signer,
        approved_at=approval.when,
        subject=subject,
        message=message,
        checked=True,
    )
    history.reviews.approve(key, signature, pdf, addresses)
    return next(each for each in history.reviews.approvals(key) if each.notes_revision >= revision)
