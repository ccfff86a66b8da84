"""Approving and sending from a shell, where a folder or an id names the report. Imports no Prefect."""

import getpass
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from popassess import reports
from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.history import History
from popassess.history.recording import identify
from popassess.history.reviews import ConflictError, Notes, StoredApproval
from popassess.reports import mail
from popassess.reports.notes.images import read_images
from popassess.reports.notes.parse import parse_notes
from popassess.service import approval
from popassess.service.comparison import folder_of, is_path
from popassess.service.superseding import SIGNED_FILE
from popassess.support.files import write_whole


@dataclass(frozen=True)
class Report:
    """An assessment in the history with its latest notes, as the user named it."""

    name: str
    id: str
    notes: Notes

    @property
    def signed_file(self) -> Path | None:
        return Path(self.name, SIGNED_FILE).absolute() if Path(self.name).is_dir() else None


def find_report(history: History, name: str, *, to_approve: bool) -> Report:
    """`name` is a folder or an id. A folder must hold no edits that the history lacks."""
    if not is_path(name):
        key = history.entry(name).id
        return Report(name, key, history.reviews.notes(key))
    path = Path(name)
    key, folder = identify(Assessment.load(path)), folder_of(path)
    text, revisions = reports.read_notes(folder), history.reviews.revisions(key)
    is_stored = read_images(parse_notes(text), folder)[0].items() <= history.reviews.images(key).items()
    if not (history.file(key, FILE_NAME) and is_stored and text in {"", *(each.text for each in revisions)}):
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
    return Report(name, key, latest)


def warnings_on(history: History, report: Report) -> tuple[Notice, ...]:
    return approval.notes_warnings(history, report.id, history.get(report.id), report.notes)


def approve_as_user(
    history: History, report: Report, signer: str | None, *, acknowledge: bool
) -> StoredApproval:
    """Approve in the name of whoever runs the command, and leave the signed PDF in the report's folder."""
    if report.signed_file:
        _require_replaceable(history, report.signed_file)
    login = getpass.getuser()
    account = history.staff.find(login)
    name = " ".join((signer or "").split()) or (account.signer if account else login)
    signed = approval.approve(
        history, report.id, seen=report.notes.revision, account=login, signer=name, acknowledge=acknowledge
    )
    if report.signed_file and (pdf := history.reviews.approved_pdf(report.id, signed.id)):
        write_whole(report.signed_file, pdf)
    return signed


def choose_recipients(
    history: History, report: Report, named: Sequence[str], *, to_approve: bool
) -> list[str]:
    """Those named, else the approval's, else the study's. A report that may not be sent is refused."""
    signed = history.reviews.approval(report.id, report.notes.revision)
    if not to_approve:
        problem = approval.objection(history, report.id, signed) if signed else f"{report.name} is a draft."
        if problem:
            raise InputError(problem, "Read the report, then repeat this with --approve.")
    queued = history.deliveries.of(report.id, signed.id) if signed else []
    earlier = [delivery.recipient for delivery in queued if delivery.state != "withdrawn"]
    if recipients := mail.parse_recipients(named or earlier or history.entry(report.id).recipients):
        return recipients
    raise InputError(f"{report.name} has no recipients.", "Give --to ADDRESS.")


def _require_replaceable(history: History, file: Path) -> None:
    """Only a PDF that the history also holds can be replaced without a loss."""
    if os.path.lexists(file) and (
        file.is_symlink() or not file.is_file() or not history.reviews.is_approved_pdf(file.read_bytes())
    ):
        raise InputError(
            f"{file} would be overwritten, and it is not a report that was signed in this history.",
            "Rename or move it. Nothing was approved.",
        )
