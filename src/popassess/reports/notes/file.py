"""The notes file in a report's folder, and the hidden file that says what its text was written about."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.reports.notes.basis import Basis, check_against, digest, passages_of
from popassess.reports.notes.parse import MAX_CHARACTERS, NOTES_FILE, Notes, parse_notes
from popassess.support.files import write_whole

BASIS_FILE = ".notes-basis.json"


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
    return check_against(load_basis(folder), assessment, parse_notes(read_notes(folder)))[0]


def review(
    assessment: Assessment, notes: Notes, folder: Path, *, acknowledge: bool
) -> tuple[tuple[Notice, ...], Basis]:
    """Before rendering: the warnings on the notes, and the basis to `remember` afterwards."""
    earlier = load_basis(folder)
    if earlier.is_for_another_code(assessment) and passages_of(notes) and not acknowledge:
        raise InputError(
            f"{folder / NOTES_FILE} was written for {earlier.code}, not for {assessment.code}.",
            "Move it away, or choose another folder.",
        )
    return check_against(earlier, assessment, notes, acknowledge=acknowledge)


def remember(basis: Basis, starter: str, folder: Path) -> None:
    """Store the basis, and the starter unless the consultant has written anything."""
    if not has_own_text(folder, basis):
        write_whole(folder / NOTES_FILE, starter)
        basis = basis.model_copy(update={"starter": digest(starter)})
    write_whole(folder / BASIS_FILE, basis.model_dump_json())


def has_own_text(folder: Path, basis: Basis) -> bool:
    """Whether the notes file is the consultant's, and not an untouched starter."""
    file = folder / NOTES_FILE
    return file.is_symlink() or (os.path.lexists(file) and digest(read_notes(folder)) != basis.starter)


def load_basis(folder: Path) -> Basis:
    """A copy often lacks the hidden file. The notes are then about the assessment that lies beside them."""
    try:
        basis = Basis.model_validate_json((folder / BASIS_FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        basis = Basis()
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{folder / BASIS_FILE} is damaged or cannot be read.",
            "Delete it. `popassess report` then takes it from the history.",
        ) from error
    if basis.subject is None:
        with suppress(InputError):
            return basis.completed_from(Assessment.load(folder / FILE_NAME))
    return basis
