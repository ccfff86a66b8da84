"""One reader per tool, each giving the same Profile."""

from dataclasses import replace
from pathlib import Path

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Profile
from popassess.profiles.discovery import find_runs, reading, unrecognised
from popassess.profiles.readers import reader_of

__all__ = ["find_runs", "read"]


def read(path: str | Path, shape: Shape | None = None) -> Profile:
    """One run, from its file or folder. `shape` gives the ranks and threads where they are known."""
    runs = find_runs([path])
    if len(runs) > 1:
        raise ProfileError(
            f"{path} holds {len(runs)} runs, such as {runs[0]} and {runs[1]}.",
            "Read each of popassess.profiles.find_runs([path]).",
        )
    with reading(runs[0]):
        reader = reader_of(runs[0])
        if reader is None:
            raise unrecognised(runs[0])
        profile = reader.read(runs[0], shape or Shape())
    if shape is None or profile.context.shape != Shape():
        return profile
    return replace(profile, context=profile.context.model_copy(update={"shape": shape}))
