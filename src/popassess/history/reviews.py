"""The consultant's notes, every revision of them, and the approvals of those revisions."""

import operator
from collections.abc import Callable, Mapping
from datetime import datetime

from sqlalchemy import Connection, Executable, insert, select, update

from popassess.core.errors import InputError
from popassess.core.record import Record
from popassess.history import deliveries
from popassess.history.checksums import sha256, verify, with_checksum
from popassess.history.database import Database
from popassess.history.folder import BASIS_FILE, IMAGES, Folder
from popassess.history.recording import read_files, replace_files
from popassess.history.tables import approvals, assessments, notes, now

REPORT_PREFIX = "report."
SameReport = Callable[[str, str], bool]  # whether two texts of the notes give one report


class ConflictError(InputError):
    """The notes are no longer the ones that the consultant saw."""


class Notes(Record):
    revision: int = 0  # 0: there are none
    text: str = ""
    author: str | None = None  # who wrote it in the portal, or else
    folder: str | None = None  # where it was taken from
    saved_at: datetime | None = None


class Signature(Record):
    """One revision of the notes, signed. The mail's subject and text are fixed with it."""

    notes_revision: int
    account: str
    signer: str
    approved_at: datetime
    subject: str
    message: str
    checked: bool = False  # for outdated text and for secrets, which the first release did not do


class StoredApproval(Signature):
    id: int
    pdf_sha256: str


class Reviews:
    def __init__(self, database: Database) -> None:
        self._database = database

    def notes(self, key: str) -> Notes:
        with self._database.reading() as connection:
            return _latest(connection, key)

    def revisions(self, key: str) -> list[Notes]:
        """Oldest first."""
        with self._database.reading() as connection:
            return _revisions(connection, key)

    def images(self, key: str) -> dict[str, bytes]:
        """Those that the notes show, and any that an earlier revision showed."""
        with self._database.reading() as connection:
            return _images(connection, key)

    def save_notes(
        self,
        key: str,
        text: str,
        *,
        author: str,
        seen: int,
        images: Mapping[str, bytes] | None = None,
        same_report: SameReport = operator.eq,
    ) -> Notes:
        """Add a revision after the one `seen`. One that changes the report makes it a draft again."""
        with self._database.writing() as connection:
            latest = _lock(connection, key)
            has_new_images = _store_images(connection, key, images or {})
            if not has_new_images and text == latest.text:
                return latest
            require_unchanged(latest, seen)
            is_same = not has_new_images and same_report(latest.text, text)
            return _add_revision(connection, key, latest, text, is_same, author=author)

    def reopen(self, key: str, *, seen: int) -> Notes:
        """Repeat the latest notes as a new revision, which can be approved anew."""
        with self._database.writing() as connection:
            latest = _lock(connection, key)
            require_unchanged(latest, seen)
            return _add_revision(
                connection, key, latest, latest.text, False, author=latest.author, folder=latest.folder
            )

    def keep_report(self, key: str, revision: int, name: str, content: bytes) -> None:
        """Keep the report that was rendered from a revision, unless the notes have moved on meanwhile."""
        with self._database.writing() as connection:
            if _lock(connection, key).revision == revision:
                replace_files(connection, key, name, {name: content})

    def approvals(self, key: str) -> list[StoredApproval]:
        """Oldest first."""
        columns = (column for column in approvals.c if column is not approvals.c.pdf)
        wanted = select(*columns).where(approvals.c.assessment_id == key).order_by(approvals.c.notes_revision)
        return self._database.records(StoredApproval, wanted, approvals)

    def approval(self, key: str, revision: int) -> StoredApproval | None:
        return next((found for found in self.approvals(key) if found.notes_revision == revision), None)

    def approved_pdf(self, key: str, approval_id: int) -> bytes | None:
        wanted = select(approvals).where(approvals.c.assessment_id == key, approvals.c.id == approval_id)
        with self._database.reading() as connection:
            if not (held := connection.execute(wanted).first()):
                return None
            if sha256(held.pdf) != held.pdf_sha256:
                raise self._database.damaged(f"a signed PDF of {key} is not the one that was approved")
            return bytes(held.pdf)

    def is_approved_pdf(self, content: bytes) -> bool:
        wanted = select(approvals.c.id).where(approvals.c.pdf_sha256 == sha256(content)).limit(1)
        with self._database.reading() as connection:
            return connection.scalar(wanted) is not None

    def approve(self, key: str, approval: Signature, pdf: bytes, recipients: list[str]) -> None:
        """Store the signed PDF and queue it for the recipients. A revision's first approval stands."""
        with self._database.writing() as connection:
            require_unchanged(_lock(connection, key), approval.notes_revision)
            approval_id = add_approval(self._database, connection, key, approval, pdf)
            deliveries.queue(self._database, connection, approval_id, recipients)
            deliveries.update_state(connection, key)

    def address(self, key: str, recipients: list[str], *, seen: int) -> int:
        """Queue the approved PDF for the recipients who do not have it yet, and give the approval's id."""
        with self._database.writing() as connection:
            require_unchanged(_lock(connection, key), seen)
            approval_id = _approval_id(connection, key, seen)
            if approval_id is None:
                raise ConflictError(f"Assessment {key} is a draft.", "Approve it before sending it.")
            deliveries.queue(self._database, connection, approval_id, recipients)
            deliveries.update_state(connection, key)
        return approval_id


def add_approval(
    database: Database, connection: Connection, key: str, approval: Signature, pdf: bytes
) -> int:
    row = approval.model_dump(include=set(Signature.model_fields))
    row |= {"assessment_id": key, "pdf": pdf, "pdf_sha256": sha256(pdf)}
    database.insert_new(connection, approvals, **with_checksum(approvals, row))
    approval_id = _approval_id(connection, key, approval.notes_revision)
    assert approval_id is not None
    return approval_id


def add_notes(connection: Connection, key: str, revision: Notes) -> None:
    connection.execute(
        insert(notes).values(with_checksum(notes, {"assessment_id": key, **revision.model_dump()}))
    )


def take_from_folder(connection: Connection, key: str, folder: Folder, same_report: SameReport) -> None:
    """Adopt a folder's notes if they were edited since it was last recorded, and the report that fits them.

    A folder that did not change, or a fresh copy, must not undo what was written elsewhere since.
    """
    latest = _lock(connection, key)
    earlier = _revisions(connection, key)
    known = [row.text for row in earlier if row.folder == folder.path][-1:] or [row.text for row in earlier]
    is_edited = bool(folder.notes) and folder.notes not in {*known, latest.text}
    has_new_images = (is_edited or folder.notes == latest.text) and _store_images(
        connection, key, folder.images
    )
    if is_edited or has_new_images:  # a signature covers the images too
        is_same = not has_new_images and same_report(latest.text, folder.notes)
        latest = _add_revision(connection, key, latest, folder.notes, is_same, folder=folder.path)
    if folder.report and folder.notes == latest.text:
        replace_files(connection, key, REPORT_PREFIX, folder.report)
    if folder.basis and folder.notes == latest.text:
        replace_files(connection, key, BASIS_FILE, folder.basis)


def _images(connection: Connection, key: str) -> dict[str, bytes]:
    return {name.removeprefix(IMAGES): held for name, held in read_files(connection, key, IMAGES).items()}


def _store_images(connection: Connection, key: str, images: Mapping[str, bytes]) -> bool:
    """Say whether any is new or has changed."""
    stored = _images(connection, key) if images else {}
    changed = {IMAGES + name: content for name, content in images.items() if stored.get(name) != content}
    for name, content in changed.items():
        replace_files(connection, key, name, {name: content})
    return bool(changed)


def _latest(connection: Connection, key: str) -> Notes:
    wanted = select(notes).where(notes.c.assessment_id == key).order_by(notes.c.revision.desc()).limit(1)
    return next(iter(_read_notes(connection, wanted)), Notes())


def _revisions(connection: Connection, key: str) -> list[Notes]:
    return _read_notes(
        connection, select(notes).where(notes.c.assessment_id == key).order_by(notes.c.revision)
    )


def _read_notes(connection: Connection, wanted: Executable) -> list[Notes]:
    rows = connection.execute(wanted).mappings().all()
    for row in rows:
        verify(notes, row)
    return [Notes.model_validate(row) for row in rows]


def _lock(connection: Connection, key: str) -> Notes:
    deliveries.lock_assessment(connection, key)
    return _latest(connection, key)


def require_unchanged(latest: Notes, seen: int) -> None:
    if latest.revision != seen:
        editor = latest.author or "someone working in the assessment's folder"
        raise ConflictError(
            f"The notes were changed by {editor} after you opened them.", "Read them again, then repeat this."
        )


def _approval_id(connection: Connection, key: str, revision: int) -> int | None:
    of_revision = approvals.c.assessment_id == key, approvals.c.notes_revision == revision
    return connection.execute(select(approvals.c.id).where(*of_revision)).scalar()


def _add_revision(
    connection: Connection, key: str, latest: Notes, text: str, is_same_report: bool, **origin: str | None
) -> Notes:
    if "\0" in text:
        raise InputError("The notes hold a NUL character.", "Save them as plain UTF-8 text.")
    added = Notes(revision=latest.revision + 1, text=text, saved_at=now(), **origin)
    add_notes(connection, key, added)
    if is_same_report:
        _carry_approval(connection, key, latest.revision, added.revision)
        return added
    connection.execute(update(assessments).where(assessments.c.id == key).values(state="draft"))
    replace_files(connection, key, REPORT_PREFIX, {})
    deliveries.withdraw(connection, key)
    return added


def _carry_approval(connection: Connection, key: str, old: int, new: int) -> None:
    """An approval names the last revision that gives the report which was signed."""
    signed = approvals.c.assessment_id == key, approvals.c.notes_revision == old
    if row := connection.execute(select(approvals).where(*signed)).mappings().first():
        verify(approvals, row)  # a new checksum must not vouch for a damaged row
        checksum = with_checksum(approvals, {**row, "notes_revision": new})["checksum"]
        connection.execute(update(approvals).where(*signed).values(notes_revision=new, checksum=checksum))
