"""Telling a full disk from the faults that it looks like: a failed build, a broken compiler, a lost job."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator

from popassess.core.errors import MAKE_ROOM, NO_ROOM, InputError, PopassessError
from popassess.core.study_folder import StudyFolder

COMPLAINT = re.compile("No space left on device|Disk quota exceeded")
PROBE_BYTES = 65536  # random ones, which no file system can compress or keep beside the file's name


@contextlib.contextmanager
def naming_a_full_disk(folder: StudyFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        path = error.filename2 or error.filename or folder  # a failed copy names its source first
        raise PopassessError(f"{path}: {error.strerror}.", MAKE_ROOM) from None
    except PopassessError as error:
        if type(error) not in (PopassessError, InputError):  # its cause is known, and a caller may act on it
            raise
        if COMPLAINT.search(error.cause):
            raise PopassessError(error.cause, MAKE_ROOM) from None
        if lack := _lack_of_room(folder):
            raise PopassessError(
                f"{folder}: {lack}. That may explain this:\n{error.cause}", MAKE_ROOM
            ) from None
        raise


def _lack_of_room(folder: StudyFolder) -> str | None:
    """A quota does not show in the free space, so this writes."""
    try:
        with tempfile.TemporaryFile(dir=folder.path) as probe:
            probe.write(os.urandom(PROBE_BYTES))
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        return error.strerror if error.errno in NO_ROOM else None
    return None
