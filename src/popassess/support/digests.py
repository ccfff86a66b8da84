"""Short names for contents."""

import functools
import hashlib
import json
from pathlib import Path

_LARGEST_HASHED_BYTES = 64 * 2**20
SHA256_LENGTH = 64


def short_digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:10]


def content_digest(path: Path) -> str:
    """SHA-256 of a file; size and time of a large one; both, in short, for a folder; else empty."""
    try:
        if path.is_dir():
            files = sorted(file for file in path.rglob("*") if file.is_file())
            return short_digest([(file.relative_to(path), content_digest(file)) for file in files])
        if not path.is_file():
            return ""
        status = path.stat()
        if status.st_size > _LARGEST_HASHED_BYTES:
            return f"{status.st_size}@{int(status.st_mtime)}"
        return _sha256(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return ""


@functools.lru_cache(maxsize=10_000)
def _sha256(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
