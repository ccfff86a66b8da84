"""The record of a study's jobs, written before and after each step so that any process can carry on."""

import json
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from popassess.core.correctness import CheckRun
from popassess.core.errors import InputError
from popassess.core.record import Notice, Record
from popassess.core.study_folder import JobKind, StudyFolder
from popassess.experiments.attempt_folder import AttemptFolder
from popassess.experiments.config.points import Layout
from popassess.experiments.schedulers import Cluster
from popassess.experiments.schedulers.base import Ticket
from popassess.support.files import write_whole
from popassess.support.permissions import make_folder

FORMAT = 1

Stored = TypeVar("Stored", bound=Record)


class Stage(StrEnum):
    SUBMITTING = "submitting"
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Failure(Record):
    code: str
    cause: str
    fix: str
    log_tail: str = ""


class Attempt(Record):
    name: str
    folder: str  # relative to the study folder, which may be moved
    cluster: Cluster
    created: float
    cores: int  # that are charged for
    stage: Stage = Stage.SUBMITTING
    job_id: str = ""
    detail: str = ""
    failure: Failure | None = None
    reported: bool = False  # its end has been handed to a caller
    result: str = ""  # relative to its folder
    wall_s: float | None = None
    core_hours: float | None = None
    energy_j: float | None = None
    hosts: tuple[str, ...] = ()
    cpu_model: str = ""
    cpus: int | None = None
    modules: str = ""

    @property
    def is_open(self) -> bool:
        return self.stage not in (Stage.DONE, Stage.FAILED)


class JobRecord(Record):
    format: int = FORMAT
    key: str
    kind: JobKind
    title: str
    attempts: tuple[Attempt, ...]

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]


class RunEntry(Record):
    key: str
    title: str
    variant: str
    profiled: bool
    layout: Layout
    work: float | None


class CheckEntry(Record):
    key: str
    title: str
    run: CheckRun


class Manifest(Record):
    """The study as last started. Jobs that it does not list belong to earlier forms of the study."""

    format: int = FORMAT
    code: str = ""
    version: str = ""
    case: str = ""
    machine: str = ""
    runs: tuple[RunEntry, ...] = ()
    checks: tuple[CheckEntry, ...] = ()
    notices: tuple[Notice, ...] = ()
    provenance: dict[str, str] = {}
    arguments: dict[str, str] = {}  # the digests of the files that commands name


OnSave = Callable[[JobRecord], None]


class Journal:
    def __init__(self, folder: StudyFolder, on_save: OnSave | None = None) -> None:
        self._on_save = on_save
        self.folder = folder

    @classmethod
    def existing(cls, folder: StudyFolder) -> "Journal":
        if not folder.has_study:
            raise InputError(
                f"{folder} is not a study folder: it has no journal.",
                "Give the folder that `popassess run` was given as --out.",
            )
        return cls(folder)

    def manifest(self) -> Manifest:
        return _read(self.folder.manifest, Manifest) if self.folder.manifest.exists() else Manifest()

    def save_manifest(self, manifest: Manifest) -> None:
        _write(self.folder.manifest, manifest)

    def jobs(self) -> dict[str, JobRecord]:
        records = (_read(path, JobRecord) for path in sorted(self.folder.job_records.glob("[!.]*.json")))
        return {record.key: record for record in records}

    def save(self, record: JobRecord) -> None:
        _write(self.folder.job_records / f"{record.key}.json", record)
        if self._on_save:
            self._on_save(record)

    def folder_of(self, attempt: Attempt) -> AttemptFolder:
        return AttemptFolder(self.folder.path / attempt.folder)

    def ticket(self, attempt: Attempt) -> Ticket:
        return Ticket(attempt.name, self.folder_of(attempt), attempt.created)


def _write(path: Path, record: Record) -> None:
    make_folder(path.parent)
    write_whole(path, json.dumps(record.to_dict(), indent=1))


def _read(path: Path, model: type[Stored]) -> Stored:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer release of popassess.", "Upgrade popassess.")
        return model.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged.",
            "Restore it, or delete it: what it records is then worked out or run again.",
        ) from None
