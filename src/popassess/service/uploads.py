"""Profiles that a user has sent, each in a folder of its own, and the processes that analyse them.

The folder is the truth: it holds the request and later the outcome, and its lock is held while work goes on.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import IO, Literal

from pydantic import PositiveInt, ValidationError

from popassess.core.errors import MAKE_ROOM, InputError, PopassessError
from popassess.core.record import Record
from popassess.core.settings import Scaling, Subject
from popassess.support.files import write_whole
from popassess.support.home import home
from popassess.support.permissions import make_file, make_folder

MAX_UNFINISHED = 10
FAILED_KEPT = timedelta(days=7)  # time to analyse its profiles with other choices
_ID = re.compile(r"[0-9a-f]{16}")
_STOPPED = "The analysis was stopped before its end, by a restart or for lack of memory."


class Choices(Subject):
    question: str = ""
    scaling: Scaling | None = None
    focus: str | None = None
    ranks: PositiveInt | None = None
    threads: PositiveInt | None = None


class UploadRequest(Record):
    source: Path  # the uploaded file, or the path that was given
    choices: Choices
    account: str
    received_at: datetime


class Outcome(Record):
    assessment_id: str = ""
    problem: str = ""


@dataclass(frozen=True)
class UploadFolder:
    path: Path

    @property
    def request(self) -> Path:
        return self.path / "request.json"

    @property
    def outcome(self) -> Path:
        return self.path / "outcome.json"

    @property
    def lock(self) -> Path:
        return self.path / "lock"

    @property
    def log(self) -> Path:
        return self.path / "analysis.log"

    @property
    def received(self) -> Path:
        return self.path / "received"

    @property
    def unpacked(self) -> Path:
        return self.path / "profiles"

    @property
    def report(self) -> Path:
        return self.path / "report"


@dataclass(frozen=True)
class Upload:
    folder: UploadFolder
    request: UploadRequest
    outcome: Outcome | None  # None while it waits or runs

    @property
    def id(self) -> str:
        return self.folder.path.name

    @property
    def state(self) -> Literal["running", "completed", "failed"]:
        return "running" if not self.outcome else "completed" if self.outcome.assessment_id else "failed"

    @property
    def profiles(self) -> Path | None:
        """None if they are gone, as those of a refused archive are."""
        return next(filter(os.path.exists, (self.folder.unpacked, self.request.source)), None)


def start_upload(
    key: str, request: UploadRequest, content: IO[bytes] | None, variables: Mapping[str, str]
) -> str:
    """Start the analysis, and give the upload's id. The same request under the same `key` starts only one.

    With `content`, the request's source is that file's name.
    """
    if sum(upload.state == "running" for upload in list_uploads()) >= MAX_UNFINISHED:
        raise PopassessError(
            f"{MAX_UNFINISHED} analyses are waiting already.", "Try again when one has ended."
        )
    if content is None and not os.path.exists(request.source):  # noqa: PTH110 (Path.exists can raise)
        raise InputError(
            f"The portal's account cannot find {request.source}.", "Check the path, or upload it."
        )
    upload_id = sha256(f"{key} {request.model_dump_json(exclude={'received_at'})}".encode()).hexdigest()[:16]
    folder = UploadFolder(uploads_folder() / upload_id)
    if content:
        request = request.model_copy(update={"source": folder.received / request.source.name})
    try:
        make_folder(folder.path, exist_ok=False)
        with make_file(folder.lock).open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            write_whole(folder.request, request.model_dump_json())
            if content:
                make_folder(folder.received)
                with make_file(request.source).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
            _launch(folder, lock, variables)
    except FileExistsError:
        pass
    except (OSError, PopassessError) as error:
        shutil.rmtree(folder.path, ignore_errors=True)
        raise PopassessError(f"Cannot store the upload in {uploads_folder()}: {error}.", MAKE_ROOM) from error
    return upload_id


def find_upload(upload_id: str) -> Upload | None:
    if not _ID.fullmatch(upload_id):
        return None
    folder = UploadFolder(uploads_folder() / upload_id)
    with suppress(OSError, ValidationError):
        request = UploadRequest.model_validate_json(folder.request.read_bytes())
        is_running = _is_locked(folder)  # asked first, because the outcome is written under the lock
        if folder.outcome.exists():
            return Upload(folder, request, Outcome.model_validate_json(folder.outcome.read_bytes()))
        return Upload(folder, request, None if is_running else Outcome(problem=_STOPPED))
    return None


def list_uploads() -> list[Upload]:
    """Newest first."""
    found = filter(None, (find_upload(folder.name) for folder in uploads_folder().glob("*")))
    return sorted(found, key=lambda upload: upload.request.received_at, reverse=True)


def delete_upload(upload: Upload) -> None:
    """Its analysis ends when it misses the request. The history, and a path that was given, stay."""
    upload.folder.request.unlink(missing_ok=True)
    with suppress(FileNotFoundError), upload.folder.lock.open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        shutil.rmtree(upload.folder.path)


def delete_old_failures(now: datetime) -> None:
    """Except for those whose profiles another upload has used."""
    uploads = list_uploads()
    old = [
        each for each in uploads if each.state == "failed" and now - each.request.received_at > FAILED_KEPT
    ]
    used = {folder for each in uploads if each not in old for folder in each.request.source.parents}
    for upload in old:
        if upload.folder.path not in used:
            with suppress(OSError):  # its page says why, when somebody deletes it there
                delete_upload(upload)


def uploads_folder() -> Path:
    return home() / "uploads"


def _launch(folder: UploadFolder, lock: IO[bytes], variables: Mapping[str, str]) -> None:
    """The process inherits the lock, and outlives the one that starts it."""
    with make_file(folder.log).open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "popassess.service.upload_analysis", folder.path],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, **variables},
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=process.wait, name="upload", daemon=True).start()


def _is_locked(folder: UploadFolder) -> bool:
    with folder.lock.open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
