"""One process at a time drives a study folder."""

import contextlib
import os
from collections.abc import Iterator

from popassess.core.errors import NO_ROOM, InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.state.process_lock import LockHeldError, ProcessLock
from popassess.support.permissions import make_folder


class FolderInUseError(InputError):
    """Another process drives this study."""


@contextlib.contextmanager
def locked(folder: StudyFolder) -> Iterator[None]:
    """Make the folder if it is new, and lock it. Re-entrant. The lock ends with its process."""
    with contextlib.ExitStack() as stack:
        with explaining_unusable_folder(folder):
            _refuse_users_files(folder)
            make_folder(folder.journal)
            try:
                stack.enter_context(ProcessLock(folder.lock, folder.lock_holder).held())
            except LockHeldError as holder:
                raise FolderInUseError(
                    f"{folder} is in use by another popassess ({holder}).",
                    "Wait for it, or follow it with `popassess status`, or stop it with `popassess cancel`.",
                ) from None
        yield


def is_locked(folder: StudyFolder) -> bool:
    return ProcessLock(folder.lock, folder.lock_holder).is_held()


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


def _refuse_users_files(folder: StudyFolder) -> None:
    """In a folder where no study has started, these names are the user's, and a study would replace them."""
    if folder.lock.exists() or folder.was_locked or folder.job_records.is_dir():
        return
    for path in (folder.analysis_request, folder.manifest, folder.cancel_request, folder.builds):
        if os.path.lexists(path):
            raise InputError(
                f"A study would overwrite {path}, which popassess did not make.",
                "Rename or move it, or choose another --out. Nothing was changed.",
            )
