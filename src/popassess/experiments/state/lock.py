"""One process at a time drives a study folder."""

import contextlib
import os
import socket
from collections.abc import Iterator

from filelock import FileLock, Timeout

from popassess.core.errors import NO_ROOM, InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.attempt_folder import end_of
from popassess.support.files import write_whole

_LOCK_WAIT_S = 0.5  # `is_locked` takes the lock for a moment


class FolderInUseError(InputError):
    """Another process drives this study."""


@contextlib.contextmanager
def locked(folder: StudyFolder) -> Iterator[None]:
    """Re-entrant. The system releases the lock when its process dies."""
    with explaining_unusable_folder(folder):
        folder.journal.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.lock, timeout=_LOCK_WAIT_S, thread_local=False, is_singleton=True)
        try:
            lock.acquire()
        except Timeout:
            raise FolderInUseError(
                f"{folder} is in use by another popassess ({end_of(folder.lock_holder) or 'starting'}).",
                "Wait for it, or follow it with `popassess status`, or stop it with `popassess cancel`.",
            ) from None
    try:
        write_whole(folder.lock_holder, f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def explaining_unusable_folder(folder: StudyFolder) -> Iterator[None]:
    try:
        yield
    except (OSError, NotImplementedError) as error:
        if getattr(error, "errno", None) in NO_ROOM:
            raise
        raise InputError(
            f"{folder} cannot be a study folder: {getattr(error, 'strerror', None) or error}.",
            "Choose a folder that you can write to, on a file system with locks.",
        ) from None


def is_locked(folder: StudyFolder) -> bool:
    try:
        with FileLock(folder.lock, timeout=0):
            return False
    except OSError as error:  # Timeout is one; so is another user's folder, where we cannot tell
        return isinstance(error, Timeout)
