"""When a folder gets another assessment, sets aside what belongs to the one before. Nothing is deleted."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.kind import Kind
from popassess.core.record import Notice
from popassess.history.recording import identify
from popassess.reports.notes.file import BASIS_FILE, has_own_text, load_basis
from popassess.reports.notes.parse import NOTES_FILE
from popassess.support.permissions import make_folder

SUPERSEDED = "superseded"
SIGNED_FILE = "report-approved.pdf"
_ENTRY_POINTS = {"main", "main_", "main__", "_start"}


@contextmanager
def superseding(folder: Path, assessment: Assessment, *, keep_notes: bool) -> Iterator[list[Notice]]:
    """Move the old signed report, and another code's notes, to `superseded/ID`. A failure moves them back.

    The notes that were set aside for this very assessment return.
    """
    earlier, basis, key = _assessment_in(folder), load_basis(folder), identify(assessment)
    earlier_key = identify(earlier) if earlier else key
    if earlier_key == key and not basis.showed_another(assessment):
        yield []
        return
    is_another_code = basis.names_another_code(assessment) or _is_another_program(earlier, assessment)
    move_notes = is_another_code and not keep_notes and has_own_text(folder, basis)
    signed = sorted(folder.glob(f"{Path(SIGNED_FILE).stem}.*"))
    notices = []
    with ExitStack() as undo:
        if signed or move_notes:
            target = _new_folder(folder / SUPERSEDED, "unknown" if earlier_key == key else earlier_key, undo)
        if signed:
            _move(signed, target, undo)
            message = f"The signed report of the earlier assessment was moved to {target}."
            notices.append(Notice(code="approval_set_aside", message=message))
        if move_notes:
            _move(_notes_in(folder), target, undo)
            message = (
                f"{NOTES_FILE} was written for {basis.code or 'another program'}, so it was moved to "
                f"{target}. Copy from there what still applies."
            )
            notices.append(Notice(code="notes_set_aside", message=message))
        waiting = sorted((folder / SUPERSEDED).glob(f"{key}*/{NOTES_FILE}"))
        if waiting and not has_own_text(folder, basis):
            _move(_notes_in(waiting[-1].parent), folder, undo)
        yield notices
        undo.pop_all()


def _assessment_in(folder: Path) -> Assessment | None:
    try:
        return Assessment.load(folder) if folder.is_dir() else None
    except InputError:
        return None


def _is_another_program(earlier: Assessment | None, new: Assessment) -> bool:
    """Where a code has no name, its functions decide. Only one tool names them the same way."""
    if earlier is None or (earlier.code and new.code):
        return False
    tools = {run.tool for each in (earlier, new) for point in each.points for run in point.runs}
    before, after = _functions(earlier), _functions(new)
    return len(tools) == 1 and bool(before and after) and before.isdisjoint(after)


def _functions(assessment: Assessment) -> set[str]:
    """Without placeholders such as `[application]`, and without what every program has."""
    programs = {run.program for point in assessment.points for run in point.runs}
    names = {each.name for point in assessment.points for each in point.regions if each.kind is Kind.USEFUL}
    return {name for name in names - programs if name.lower() not in _ENTRY_POINTS and name[:1] not in "[("}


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
