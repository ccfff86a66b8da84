"""Reads the JSON files that the built-in profiler leaves, in this release and in the first."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from popassess.collector.rank_file import COPY_AGAIN
from popassess.core.errors import ProfileError
from popassess.core.record import Record

_Record = TypeVar("_Record", bound=Record)


def read_record(path: Path, model: type[_Record], max_bytes: int) -> _Record:
    if not path.is_file():
        raise ProfileError(f"{path} is missing.", COPY_AGAIN)
    if path.stat().st_size > max_bytes:
        raise ProfileError(f"{path} is larger than the limit of {max_bytes // 2**20} MB.", COPY_AGAIN)
    try:
        # Paths are written as the bytes that they are, and only shown afterwards.
        return model.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and first["type"] == "literal_error":
            raise ProfileError(
                f"{path} has format {first['input']!r:.20}; this popassess reads format 1.",
                "Upgrade popassess.",
            ) from None
        place = ".".join(map(str, first["loc"]))
        raise ProfileError(
            f"{path} is damaged: {f'{place}: ' if place else ''}{first['msg']}.", COPY_AGAIN
        ) from None
