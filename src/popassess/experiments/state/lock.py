"""One process at a time drives a study folder."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from popassess.core.errors import NO_ROOM, InputError
from popassess.core.study_folder import JOURNAL
from popassess.experiments.attempt_folder import end_of
from popassess.support.files import write_whole

_GLANCE_S = 0.5  # `is_held` takes the lock for a moment


class FolderInUseError(InputError):
    """Another process drives this study."""


@contextlib.contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Re-entrant. The system releases the lock when its process dies."""
    journal = folder.resolve() / JOURNAL
    with refusing_an_unusable(folder):
        journal.mkdir(parents=True, exist_ok=True)
        lock = FileLock(journal / "lock", timeout=_GLANCE_S, thread_local=False, is_singleton=True)
        try:
            lock.acquire()
        except Timeout:
            raise FolderInUseError(
                f"{folder} is in use by another popassess ({end_of(journal / 'holder') or 'starting'}).",
                "Wait for it, or follow it with `popassess status`, or stop it with `popassess cancel`.",
            ) from None
    try:
        write_whole(journal / "holder", f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def refusing_an_unusable(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, NotImplementedError) as error:
        if getattr(error, "errno", None) in NO_ROOM:
            raise
        raise InputError(
            f"{folder} cannot be a study folder: {getattr(error, 'strerror', None) or error}.",
            "Choose a folder that you can write to, on a file system with locks.",
        ) from None


def is_held(folder: Path) -> bool:
    try:
        with FileLock(folder / JOURNAL / "lock", timeout=0):
            return False
    except OSError as error:  # Timeout is one; so is another user's folder, where we cannot tell
        return isinstance(error, Timeout)
