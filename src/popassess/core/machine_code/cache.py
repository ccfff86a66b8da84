"""Machine code on disk, in the folders where numba would keep it."""

import contextlib
import hashlib
import os
import sys
from pathlib import Path
from typing import BinaryIO

from popassess.core.machine_code import Source
from popassess.core.machine_code.fingerprint import fingerprint
from popassess.core.machine_code.linking import processor

_SEAL_BYTES = 32


def read(loop: Source) -> bytes | None:
    """None unless a file is whole and was made from this very loop."""
    for path in _paths(loop):
        with contextlib.suppress(OSError), _open(path, loop, os.O_RDONLY) as file:
            seal, content = file.read(_SEAL_BYTES), file.read()
            if seal == _seal(loop, content):
                return content
    return None


def write(loop: Source, content: bytes) -> bool:
    """Whether any folder took it. All may be read-only or full."""
    for path in _paths(loop):
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with _open(path, loop, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW) as file:
                file.truncate()
                file.write(_seal(loop, content) + content)
            return True
    return False


def _open(path: Path, loop: Source, flags: int) -> BinaryIO:
    """The folder may be shared, and only the user, root and whoever installed the loop may supply code."""
    trusted = os.geteuid(), 0, loop.folder.stat().st_uid
    file = os.fdopen(os.open(path, flags, 0o644), "wb" if flags & os.O_WRONLY else "rb")
    if os.fstat(file.fileno()).st_uid not in trusted:
        file.close()
        raise PermissionError(f"{path} belongs to somebody else")
    return file


def _paths(loop: Source) -> list[Path]:
    # Nodes with different processors share a home folder, and so do installations.
    variant = hashlib.sha256(repr((processor(), sys.implementation.cache_tag, loop.folder)).encode())
    name = f"{loop.function.__module__}.{loop.function.__name__}.{variant.hexdigest()[:12]}.jit"
    first = os.environ.get("NUMBA_CACHE_DIR") or loop.folder / "__pycache__"
    own = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [Path(first, name), Path(own, "numba", name)]


def _seal(loop: Source, content: bytes) -> bytes:
    return hashlib.sha256(fingerprint(loop).encode() + content).digest()
