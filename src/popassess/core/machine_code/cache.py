"""Machine code on disk, in the folders where numba would keep it."""

import contextlib
import functools
import hashlib
import os
from pathlib import Path

from popassess.core.machine_code import Source
from popassess.core.machine_code.linking import processor

_DIGEST_BYTES = 32


def read(loop: Source) -> bytes | None:
    """None unless a file is whole and was made from the present sources."""
    for file in _files(loop):
        with contextlib.suppress(OSError):
            stored = file.read_bytes()
            if stored[:_DIGEST_BYTES] == _seal(loop, stored[_DIGEST_BYTES:]):
                return stored[_DIGEST_BYTES:]
    return None


def write(loop: Source, content: bytes) -> bool:
    """Whether any folder took it. All may be read-only or full."""
    for file in _files(loop):
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(_seal(loop, content) + content)
            return True
    return False


def _files(loop: Source) -> list[Path]:
    # Nodes with different processors share a home folder.
    name = f"{loop.function.__module__}.{loop.function.__name__}.{processor()}.jit"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, name)]
    own = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [loop.folder / "__pycache__" / name, Path(own, "numba", name)]


def _seal(loop: Source, content: bytes) -> bytes:
    here = Path(__file__).parent
    return _digest(_sources(loop.folder), _sources(here), loop.signature.encode(), content)


@functools.cache
def _sources(folder: Path) -> bytes:
    return _digest(*(file.read_bytes() for file in sorted(folder.glob("[!.]*.py"))))


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
