"""The files of one attempt, through which a job and any later process talk."""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from popassess.support.masking import find_secrets, mask_secrets
from popassess.support.permissions import make_file, make_folder

SCRIPT, LOG, PRIVATE, COPIES = RESERVED_NAMES = ("job.sh", "job.log", ".job", "study-copy")
FACTS = f"{PRIVATE}/facts"
CLAIM = f"{PRIVATE}/started"
CHANGED = f"{PRIVATE}/changed"  # names a file that changed before the job was submitted
SHARED_LIST = f"{PRIVATE}/shared"  # the shared copies of large inputs that the attempt links to
_SUBMISSION_LOCK = "baton"  # the name that running jobs of every release hold


def end_of(path: Path, max_bytes: int = 16_000) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - max_bytes))
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def last_lines(text: str, count: int = 15) -> str:
    lines = ["".join(filter(str.isprintable, line.expandtabs())) for line in text.splitlines()]
    return "\n".join([line[:240] for line in lines if line.strip(" -=")][-count:])


@dataclass(frozen=True)
class AttemptFolder:
    path: Path

    @property
    def script(self) -> Path:
        return self.path / SCRIPT

    @property
    def log(self) -> Path:
        return self.path / LOG

    def mask(self, text: str, known: Iterable[str] = ()) -> str:
        """`text` without the secrets of this attempt's script."""
        return mask_secrets(text, {*known, *find_secrets(end_of(self.script, 1_000_000))})

    def log_tail(self, count: int = 15, known: Iterable[str] = ()) -> str:
        """The last lines of the log, masked before they are cut short."""
        return last_lines(self.mask(end_of(self.log), known), count)

    def private(self, name: str) -> Path:
        return self.path / PRIVATE / name

    def facts(self) -> dict[str, str]:
        """What the job has recorded so far, in whole lines."""
        lines = end_of(self.path / FACTS, 1_000_000).split("\n")[:-1]
        return {key: value for key, _, value in (line.partition("=") for line in lines)}

    def revoke(self) -> None:
        """Take the claim that the job needs, so that it cannot start late."""
        make_folder(self.path / CLAIM)

    @property
    def is_cancelled(self) -> bool:
        return self.private("cancelled").exists()

    def mark_cancelled(self) -> None:
        self.revoke()  # in case a submission is still on its way
        make_file(self.private("cancelled"))

    @property
    def awaits_submission(self) -> bool:
        """True if it is certain that no scheduler was handed the script."""
        return self.script.exists() and not self.private(_SUBMISSION_LOCK).exists() and not self.is_cancelled

    def forget_submission(self) -> None:
        self.private(_SUBMISSION_LOCK).unlink()

    @contextlib.contextmanager
    def submission_lock(self) -> Iterator[BinaryIO]:
        """A locked file for a child's stdin: it stays locked while the child lives, even if we are killed."""
        with make_file(self.private(_SUBMISSION_LOCK)).open("w+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file

    def submission_is_locked(self) -> bool:
        try:
            with self.private(_SUBMISSION_LOCK).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError) as error:
            return isinstance(error, BlockingIOError)
        return False
