"""One reader per tool, each giving the same Profile."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Profile
from popassess.core.record import Notice
from popassess.profiles.discovery import find_results, find_runs, numbered_run, reading
from popassess.profiles.readers import reader_of, reader_of_share
from popassess.profiles.unreadable import left_out
from popassess.profiles.unrecognised import unrecognised

__all__ = ["find_runs", "left_out", "read"]


def read(path: str | Path, shape: Shape | None = None, notices: Sequence[Notice] = ()) -> Profile:
    """One run, from its file or folder, with these warnings beside its own.

    `shape` gives the ranks and threads where they are known.
    """
    if numbered := numbered_run(Path(path)):
        profile = _read_from_log(Path(path), *numbered, shape or Shape())
    elif reader := reader_of_share(Path(path)):
        with reading(Path(path).parent):
            profile = reader.read(Path(path).parent, shape or Shape())
    else:
        profile = _read_result(Path(path), shape or Shape())
    if notices:
        profile = replace(profile, notices=(*profile.notices, *notices))
    if shape is None or profile.context.shape != Shape():
        return profile
    return replace(profile, context=profile.context.model_copy(update={"shape": shape}))


def _read_result(path: Path, shape: Shape) -> Profile:
    runs = find_results([path])
    if len(runs) > 1:
        raise ProfileError(
            f"{path} holds {len(runs)} runs, such as {runs[0]} and {runs[1]}.",
            "Read each of popassess.profiles.find_runs([path]).",
        )
    with reading(runs[0]):
        reader = reader_of(runs[0])
        if reader is None:
            raise unrecognised(runs[0])
        return reader.read(runs[0], shape)


def _read_from_log(source: Path, log: Path, number: int, shape: Shape) -> Profile:
    with reading(log):
        reader: Any = reader_of(log)
        if not (log.is_file() and hasattr(reader, "read_run")) or number > reader.count_runs(log):
            raise ProfileError(f"{log} holds no run number {number}.", "Give the file without a number.")
        return cast(Profile, reader.read_run(log, number, source, shape))
