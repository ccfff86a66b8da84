"""Finds the assessments that a user names for a comparison. Imports no Prefect."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.comparison import Axis
from popassess.core.errors import InputError, ProfileError
from popassess.support.masking import mask_assessment

if TYPE_CHECKING:
    from popassess.history import History


def load_named(names: Sequence[str]) -> list[Assessment]:
    """Each name is an assessment's folder or file, an id, or the path of profiles. Secrets are masked."""
    return list(map(mask_assessment, _load(names)))


def _load(names: Sequence[str]) -> list[Assessment]:
    """The history is opened only for an id."""
    if all(map(is_path, names)):
        return [_from_path(Path(name)) for name in names]
    from popassess.history import History

    with History.open() as history:
        return [_from_path(Path(name)) if is_path(name) else _stored(history, name) for name in names]


def _from_path(path: Path) -> Assessment:
    """Profiles are assessed with the default choices."""
    try:
        return Assessment.load(path)
    except InputError as error:
        if path.name == FILE_NAME or os.path.lexists(path / FILE_NAME) or not os.path.lexists(path):
            raise
        no_assessment = error
    from popassess import profiles
    from popassess.metrics import assess
    from popassess.profiles.readers import KNOWN_INPUTS

    try:
        runs = profiles.find_runs([path])
    except ProfileError as error:
        raise (no_assessment if error.fix == KNOWN_INPUTS else error) from None
    left_out = profiles.left_out([path], runs)
    return assess(profiles.read(run, notices=left_out) for run in runs)


def series_ids(by: Axis, **names: Any) -> list[str]:
    """The latest assessment of each version or machine among those with these names."""
    from popassess.history import Filter, History

    with History.open() as history:
        entries = history.series(Filter(**names), by)
        if len(entries) < 2:
            raise InputError(
                f"A series needs two {by}s, and the history has {len(entries)} that match.",
                "`popassess history` lists what it holds.",
            )
        return [entry.id for entry in entries]


def notes_of(name: str) -> str:
    """The consultant's notes in a folder, beside an assessment.json, or in the history under an id."""
    from popassess.history import History
    from popassess.reports import read_notes

    if is_path(name):
        return read_notes(folder_of(Path(name)))
    with History.open() as history:
        return history.reviews.notes(history.entry(name).id).text


def folder_of(path: Path) -> Path:
    """`path` is an assessment's folder, or its assessment.json."""
    return path if path.is_dir() else path.parent


def is_path(name: str) -> bool:
    return bool(name) and (not name.isalnum() or Path(name).exists())


def _stored(history: "History", key: str) -> Assessment:
    from popassess.history import UnknownAssessmentError

    try:
        return history.get(key)
    except UnknownAssessmentError as error:
        raise InputError(f"There is no folder {key!r}. {error.cause}", error.fix) from error
