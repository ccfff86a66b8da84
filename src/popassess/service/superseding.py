"""When a folder gets another report, sets aside what belongs to the one before. Nothing is deleted."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.history.recording import identify
from popassess.reports.notes.file import BASIS_FILE, has_own_text, load_basis
from popassess.reports.notes.parse import NOTES_FILE
from popassess.support.permissions import make_folder

SUPERSEDED = "superseded"
SIGNED_FILE = "report-approved.pdf"


@contextmanager
def superseding(folder: Path, assessment: Assessment, *, keep_notes: bool) -> Iterator[list[Notice]]:
    """Move the old signed report, and another code's notes, to `superseded/ID`. A failure moves them back.

    The notes that were set aside for this very assessment return.
    """
    earlier, basis, key = _assessment_in(folder), load_basis(folder), identify(assessment)
    earlier_key = identify(earlier) if earlier and earlier != assessment else key
    if earlier_key == key and not basis.is_for_other_results(assessment):
        yield []
        return
    move_notes = basis.is_for_another_code(assessment) and not keep_notes and has_own_text(folder, basis)
    signed = os.path.lexists(folder / SIGNED_FILE)
    notices = []
    with ExitStack() as undo:
        if signed or move_notes:
            target = _new_folder(folder / SUPERSEDED, "unknown" if earlier_key == key else earlier_key, undo)
        if signed:
            notices.append(_move_signed(folder, target, undo))
        if move_notes:
            _move(_notes_in(folder), target, undo)
            message = (
                f"{NOTES_FILE} was written for {basis.code}, so it was moved to "
                f"{target}. Copy from there what still applies."
            )
            notices.append(Notice(code="notes_set_aside", message=message))
        waiting = sorted((folder / SUPERSEDED).glob(f"{key}*/{NOTES_FILE}"))
        if waiting and not has_own_text(folder, basis):
            _move(_notes_in(waiting[-1].parent), folder, undo)
        yield notices
        undo.pop_all()


def set_signed_aside(folder: Path, key: str) -> list[Notice]:
    """For a report whose notes were edited after it was signed."""
    if not os.path.lexists(folder / SIGNED_FILE):
        return []
    with ExitStack() as undo:
        notice = _move_signed(folder, _new_folder(folder / SUPERSEDED, key, undo), undo)
        undo.pop_all()
    return [notice]


def _move_signed(folder: Path, target: Path, undo: ExitStack) -> Notice:
    _move([folder / SIGNED_FILE], target, undo)
    message = f"This report needs a new approval. The one that was signed before was moved to {target}."
    return Notice(code="approval_set_aside", message=message)


def _assessment_in(folder: Path) -> Assessment | None:
    try:
        return Assessment.load(folder) if folder.is_dir() else None
    except InputError:
        return None


def _notes_in(folder: Path) -> list[Path]:
    return [file for file in (folder / NOTES_FILE, folder / BASIS_FILE) if os.path.lexists(file)]


def _new_folder(parent: Path, name: str, undo: ExitStack) -> Path:
    numbered = (parent / f"{name}-{number:02}" for number in itertools.count(2))
    target = next(path for path in itertools.chain([parent / name], numbered) if not os.path.lexists(path))
    for path in (parent, target):
        if not path.is_dir():
            undo.callback(_remove_if_empty, make_folder(path))
    return target


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _move(files: list[Path], target: Path, undo: ExitStack) -> None:
    for file in files:
        undo.callback(file.rename(target / file.name).rename, file)
