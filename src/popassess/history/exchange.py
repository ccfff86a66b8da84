"""Moving assessments between sites: a zip archive with a folder for each."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import AwareDatetime, ValidationError
from sqlalchemy import Connection, insert

from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.errors import InputError, PopassessError
from popassess.core.record import Notice, Record
from popassess.core.settings import Branding
from popassess.history import tables
from popassess.history.branding import TEMPLATES
from popassess.history.checksums import with_checksum
from popassess.history.deliveries import Delivery, update_state
from popassess.history.folder import BASIS_FILE, IMAGES, REPORT_FILES
from popassess.history.recording import add_assessment, identify, put_files, read_files, read_listing
from popassess.history.reviews import REPORT_PREFIX, Notes, Signature, add_approval, add_notes
from popassess.history.store import History, UnknownAssessmentError
from popassess.support.masking import mask_assessment
from popassess.support.permissions import make_file

FORMAT = 1
MAX_ARCHIVE_GB = 20
MAX_FILE_MB = 200
MAX_COMPRESSION_RATIO = 200  # unpacked size over the archive's
_MANIFEST = "popassess-export.json"
_DETAILS = "history.json"
_LOGOS = tuple(f"branding/logo.{kind}" for kind in ("png", "jpg", "jpeg", "svg"))
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError)
_MASKED = (
    "{} holds a password or a token. It is masked in the archive, where the assessment gets another id, "
    "and the reports that show it are left out."
)


class _Signed(Signature):
    sent: tuple[Delivery, ...] = ()


class _Details(Record):
    recorded_at: AwareDatetime
    branding: Branding
    notes: tuple[Notes, ...]
    approvals: tuple[_Signed, ...]


class _Manifest(Record):
    format: int
    assessments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Imported:
    added: list[str]
    known: list[str]  # already in the history, and left as they were


def export_archive(history: History, keys: Iterable[str], path: Path) -> list[Notice]:
    """Accounts, templates (which can run code), unsent mail and secrets stay behind."""
    ids, notices = tuple(dict.fromkeys(history.entry(key).id for key in keys)), []
    _require_replaceable(history, path)
    partial = path.with_name(f".export-{uuid.uuid4().hex[:8]}")
    try:
        with zipfile.ZipFile(make_file(partial), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_MANIFEST, _Manifest(format=FORMAT, assessments=ids).model_dump_json())
            for key in ids:
                stored = history.get(key)
                masked = mask_assessment(stored)
                if masked != stored:
                    notices.append(Notice(code="secrets_masked", message=_MASKED.format(key)))
                for name, content in _contents(history, key, masked if masked != stored else None):
                    archive.writestr(f"{key}/{name}", content)
                _check_archive_size(path, partial.stat().st_size)
        partial.replace(path)
    except OSError as error:
        raise PopassessError(
            f"Cannot write {path}: {error.strerror}.",
            "Check the free space and the permissions. An earlier file of that name is unchanged.",
        ) from error
    finally:
        with suppress(OSError):  # it was moved into place, or never made
            partial.unlink()
    return notices


def _require_replaceable(history: History, path: Path) -> None:
    """Only an export whose assessments this history holds can be replaced without a loss."""
    if not os.path.lexists(path):
        return
    if path.is_file() and not path.is_symlink():
        with suppress(OSError, UnknownAssessmentError, *_DAMAGE), zipfile.ZipFile(path) as archive:
            ids = _Manifest.model_validate_json(archive.read(_MANIFEST)).assessments
            known = {_MANIFEST, *(history.entry(key).id for key in ids)}
            if all(name.partition("/")[0] in known for name in archive.namelist()):
                return
    raise InputError(
        f"{path} exists, and is not an export of this history.", "Move it, or give --out another name."
    )


def _contents(history: History, key: str, masked: Assessment | None) -> Iterator[tuple[str, bytes]]:
    """With `masked` in place of the stored assessment, the reports that may show its secrets are left out."""
    with history.database.reading() as connection:
        stored, row = read_files(connection, key), read_listing(connection, key)
        assert row
        branding = Branding.model_validate(row["branding"])
    if masked:
        stored = {name: held for name, held in stored.items() if not name.startswith(REPORT_PREFIX)}
        stored[FILE_NAME] = masked.to_json().encode()
    yield from ((name.lower(), held) for name, held in stored.items() if not name.startswith(TEMPLATES))
    signed = []
    for approval in history.reviews.approvals(key):
        if approval.checked or not masked:
            own = tuple(each for each in history.deliveries.of(key, approval.id) if each.state == "sent")
            signed.append(_Signed.model_validate({**approval.model_dump(), "sent": own}))
            yield _pdf_name(approval), history.reviews.approved_pdf(key, approval.id) or b""
    notes = tuple(history.reviews.revisions(key))
    details = _Details(
        recorded_at=row["recorded_at"], branding=branding, notes=notes, approvals=tuple(signed)
    )
    yield _DETAILS, details.model_dump_json(indent=1).encode()


def import_archive(history: History, path: Path) -> Imported:
    """Add all of an archive's new assessments, or none."""
    result = Imported([], [])
    with _reading(path):
        _check_archive_size(path, path.stat().st_size)
        with zipfile.ZipFile(path) as archive:
            folders, names = _folders(archive, path), set(archive.namelist())
            # Named again inside, so that the transaction does not take the archive's faults for its own.
            with history.database.writing() as connection, _reading(path):
                for folder in folders:
                    key, is_new = _import_one(history, connection, archive, names, folder)
                    (result.added if is_new else result.known).append(key)
    return result


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error).strip('"')
        raise InputError(
            f"{path} is not a whole popassess export: {cause}.", "Make it again with `popassess export`."
        ) from error


def _check_archive_size(path: Path, size: int) -> None:
    if size > MAX_ARCHIVE_GB * 1e9:
        raise InputError(
            f"{path} is past the limit of {MAX_ARCHIVE_GB} GB for an archive.",
            "Export fewer assessments at a time, for example with --code.",
        )


def _folders(archive: zipfile.ZipFile, path: Path) -> list[str]:
    """Check the whole archive before the history is locked, and give its assessments' folders."""
    sizes = [member.file_size for member in archive.infolist()]
    if max(sizes, default=0) > MAX_FILE_MB * 1e6 or sum(sizes) > MAX_COMPRESSION_RATIO * path.stat().st_size:
        raise InputError(
            f"{path} holds a file of more than {MAX_FILE_MB} MB, "
            f"or unpacks to more than {MAX_COMPRESSION_RATIO} times its size."
        )
    if any(member.compress_type not in _METHODS for member in archive.infolist()):
        raise zipfile.BadZipFile("it uses another compression than Deflate")
    manifest = _Manifest.model_validate_json(archive.read(_MANIFEST))
    if manifest.format > FORMAT:
        raise InputError(f"{path} was written by a newer popassess.", "Upgrade popassess.")
    if broken := archive.testzip():  # a report or a logo whose name is damaged would just seem absent
        raise zipfile.BadZipFile(f"{broken!r} is damaged")
    return list(dict.fromkeys(manifest.assessments))


def _import_one(
    history: History, connection: Connection, archive: zipfile.ZipFile, names: set[str], folder: str
) -> tuple[str, bool]:
    def read(name: str) -> bytes:
        return archive.read(f"{folder}/{name}")

    origin = f"{PurePosixPath(folder, FILE_NAME)} in {archive.filename}"
    assessment = Assessment.from_dict(json.loads(read(FILE_NAME)), origin)
    details = _Details.model_validate_json(read(_DETAILS))
    key = identify(assessment)
    columns = {
        "recorded_at": details.recorded_at,
        "branding": details.branding.model_dump(exclude={"logo", "templates"}),
    }
    if not add_assessment(history.database, connection, key, assessment, **columns):
        return key, False
    present = [name for name in (*REPORT_FILES, BASIS_FILE, *_LOGOS) if f"{folder}/{name}" in names]
    images = [name.removeprefix(f"{folder}/") for name in names if name.startswith(f"{folder}/{IMAGES}")]
    put_files(connection, key, {name: read(name) for name in (*present, *images)})
    for notes in details.notes:
        add_notes(connection, key, notes)
    for approval in details.approvals:
        approval_id = add_approval(history.database, connection, key, approval, read(_pdf_name(approval)))
        for delivery in approval.sent:
            row = delivery.model_dump(exclude={"id"}) | {"approval_id": approval_id, "state": "sent"}
            connection.execute(insert(tables.deliveries).values(with_checksum(tables.deliveries, row)))
    update_state(connection, key)
    return key, True


def _pdf_name(approval: Signature) -> str:
    return f"approved-{approval.notes_revision}.pdf"
