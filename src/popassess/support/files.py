"""Writing files so that a failure leaves no half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from popassess.support.permissions import copy_access, make_file

_Changes = list[tuple[Path, Path | None]]  # a file, and the one that is to take its place
_held_back: ContextVar[_Changes | None] = ContextVar("held_back", default=None)


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a crash or a full disk leaves its old content.

    A new file is private (see `permissions`). A file that is replaced keeps its group, mode and ACL.
    """
    with together() as changes:
        partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
        changes.append((path, partial))
        try:
            with make_file(partial).open("wb") as file:
                if path.exists():
                    copy_access(path, partial)
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            error.filename = str(path)  # a failed write names no file, and a failed open the hidden one
            raise


def remove(path: Path) -> None:
    with together() as changes:
        changes.append((path, None))


@contextmanager
def together() -> Iterator[_Changes]:
    """Hold back `write_whole` and `remove` until the block has succeeded, so that no mixture is left."""
    if (changes := _held_back.get()) is not None:
        yield changes
        return
    changes = []
    token = _held_back.set(changes)
    try:
        yield changes
        for path, partial in changes:
            if partial:
                partial.replace(path)
            else:
                path.unlink(missing_ok=True)
    finally:
        _held_back.reset(token)
        for _, partial in changes:
            if partial:
                with suppress(OSError):  # it was moved into place, or never made
                    partial.unlink()
