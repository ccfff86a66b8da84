"""Renders a stored assessment with its notes, as a draft or signed. Imports no Prefect."""

import shlex
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from popassess import reports
from popassess.core.approval import Approval
from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.errors import InputError, PopassessError
from popassess.core.record import Notice
from popassess.core.settings import Branding
from popassess.history import History
from popassess.history.folder import BASIS_FILE
from popassess.history.recording import identify
from popassess.history.reviews import ConflictError, Notes, Signature, StoredApproval, require_unchanged
from popassess.reports import mail
from popassess.reports.notes.parse import parse_notes
from popassess.service.comparison import folder_of, is_path

rendering = threading.Lock()  # Matplotlib's settings are global, and a PDF takes much memory


def save_notes(history: History, key: str, text: str, *, author: str, seen: int) -> None:
    text = text.replace("\r\n", "\n")  # a browser sends CRLF, whatever it was given
    parse_notes(text)  # refuses what could not be rendered
    history.reviews.save_notes(key, text, author=author, seen=seen)


def notes_warnings(history: History, key: str, assessment: Assessment, notes: Notes) -> tuple[Notice, ...]:
    """What of the notes is left out of the report, or was written about other numbers."""
    with _staged(history, key, notes) as folder:
        return reports.check_notes(assessment, folder)


def report_html(history: History, key: str) -> bytes:
    """The report with the current notes, signed if they are approved."""
    notes = history.reviews.notes(key)
    stored = history.reviews.approval(key, notes.revision)
    approval = Approval(who=stored.signer, when=stored.approved_at) if stored else None

    def render(branding: Branding) -> bytes:
        return reports.render_html(
            history.get(key), notes.text, branding=branding, approval=approval
        ).encode()

    return _rendered_once(history, key, notes, "report.signed.html" if stored else "report.html", render)


def report_pdf(history: History, key: str) -> bytes:
    """The approved PDF, or else the draft with the current notes."""
    notes = history.reviews.notes(key)
    stored = history.reviews.approval(key, notes.revision)
    if stored and (signed := history.reviews.approved_pdf(key, stored.id)):
        return signed

    def render(branding: Branding) -> bytes:
        with _staged(history, key, notes) as folder:
            return pdf_of(reports.write_report(history.get(key), folder, branding=branding))

    return _rendered_once(history, key, notes, "report.pdf", render)


def approve(
    history: History, key: str, *, seen: int, account: str, signer: str, recipients: Sequence[str] = ()
) -> StoredApproval:
    """Sign the revision of the notes that was `seen`, keep the PDF, and queue it for the recipients.

    The numbers cannot have changed meanwhile: other numbers have another id.
    """
    addresses, notes = mail.parse_recipients(recipients), history.reviews.notes(key)
    require_unchanged(notes, seen)
    if history.reviews.approval(key, seen):
        history.reviews.address(key, addresses, seen=seen)
    else:
        assessment, approval = history.get(key), Approval(who=signer, when=datetime.now(UTC))
        with rendering, history.branding(key) as branding, _staged(history, key, notes) as folder:
            pdf = pdf_of(reports.write_report(assessment, folder, branding=branding, approval=approval))
            subject, message = mail.cover_letter(assessment, notes.text, branding, approval)
        signed = {"account": account, "signer": signer, "approved_at": approval.when}
        signature = Signature(notes_revision=seen, subject=subject, message=message, **signed)
        history.reviews.approve(key, signature, pdf, addresses)
    return next(each for each in history.reviews.approvals(key) if each.notes_revision == seen)


def locate(history: History, name: str, *, to_approve: bool) -> tuple[str, Notes]:
    """The id and the notes for a folder or an id. A folder must hold no edits that the history lacks."""
    if not is_path(name):
        key = history.entry(name).id
        return key, history.reviews.notes(key)
    path = Path(name)
    key, folder = identify(Assessment.load(path)), folder_of(path)
    text, revisions = reports.read_notes(folder), history.reviews.revisions(key)
    if not history.file(key, FILE_NAME) or text not in {"", *(each.text for each in revisions)}:
        raise InputError(
            f"{folder} has changed since its report was rendered, or is not in this history.",
            f"Run `popassess report {shlex.quote(str(folder))}`, and read the report before you approve it.",
        )
    latest = revisions[-1] if revisions else Notes()
    if to_approve and text != latest.text:
        raise ConflictError(
            f"The history has other notes than {folder}, by {latest.author or latest.folder}.",
            f"Read that draft in the portal, and approve it there or by its id, {key}.",
        )
    return key, latest


def pdf_of(rendered: reports.Rendered) -> bytes:
    if rendered.pdf is None:
        raise PopassessError(rendered.notices[-1].message)
    return rendered.pdf.read_bytes()


@contextmanager
def _staged(history: History, key: str, notes: Notes) -> Iterator[Path]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / reports.NOTES_FILE).write_text(notes.text, encoding="utf-8")
        if basis := history.file(key, BASIS_FILE):
            (folder / BASIS_FILE).write_bytes(basis)
        yield folder


def _rendered_once(
    history: History, key: str, notes: Notes, name: str, render: Callable[[Branding], bytes]
) -> bytes:
    if stored := history.file(key, name):
        return stored
    with rendering, history.branding(key) as branding:
        content = history.file(key, name) or render(branding)  # the lock's last holder may have rendered it
        with suppress(PopassessError):  # a history that is full can still be read
            history.reviews.keep_report(key, notes.revision, name, content)
    return content
