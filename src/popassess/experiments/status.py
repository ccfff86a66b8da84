"""Where a study stands, for any process to read while another drives it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from popassess.core.errors import PopassessError
from popassess.core.record import Record, left_out_when_empty
from popassess.core.study_folder import StudyFolder
from popassess.experiments.jobs.failures import has_ended
from popassess.experiments.jobs.hangs import where_it_stood
from popassess.experiments.schedulers.base import Observation, State, UnreachableError
from popassess.experiments.state.journal import Attempt, JobRecord, Journal
from popassess.experiments.state.lock import is_locked
from popassess.experiments.state.masking import masked_failure

# `ended` is a job that is over, but that `popassess run` has not judged yet.
JobState = Literal["waiting", "queued", "running", "ended", "done", "failed", "cancelled"]


class JobRow(Record):
    title: str
    state: JobState
    job_id: str = ""
    attempts: int = 0
    wall_s: float | None = None
    core_hours: float = 0.0  # of all its attempts
    detail: str = ""  # why it waits, or why it failed
    log: str = ""
    fix: str = left_out_when_empty("")  # what to do about its failure
    log_tail: str = left_out_when_empty("")  # the last that a failed job wrote


class Status(Record):
    code: str
    version: str
    case: str
    machine: str
    active: bool  # a process is driving the study
    cancelled: bool
    jobs: tuple[JobRow, ...]
    problem: str = ""  # with the scheduler, when it was asked

    @property
    def counts(self) -> Counter[JobState]:
        return Counter(job.state for job in self.jobs)


def study_status(folder: StudyFolder, *, ask_scheduler: bool = False) -> Status:
    """From the folder alone, which is quick, unless the scheduler is to be asked as well."""
    journal = Journal.existing(folder)
    manifest, records = journal.manifest(), journal.jobs()
    titles = {record.key: record.title for record in records.values() if record.kind == "trials"}
    titles |= {entry.key: entry.title for entry in manifest.checks}
    titles |= {job.key: job.title for job in records.values() if job.kind == "checks" and job.last.is_open}
    titles |= {entry.key: entry.title for entry in manifest.runs}
    titles |= {record.key: record.title for record in records.values() if record.kind == "tasks"}
    opened = [records[key].last for key in titles if key in records and records[key].last.is_open]
    seen, problem = _observe(journal, opened) if ask_scheduler else ({}, "")
    return Status(
        code=manifest.code,
        version=manifest.version,
        case=manifest.case,
        machine=manifest.machine,
        active=is_locked(folder),
        cancelled=folder.cancel_request.exists(),
        jobs=tuple(
            _with_stands(_row(journal, records[key], seen), journal, records[key].last)
            if key in records
            else JobRow(title=title, state="waiting")
            for key, title in titles.items()
        ),
        problem=problem,
    )


def _with_stands(row: JobRow, journal: Journal, attempt: Attempt) -> JobRow:
    """A job that has been judged has them in its failure."""
    is_stopped = attempt.is_open and row.state in ("cancelled", "ended")
    if is_stopped and (text := where_it_stood(journal.folder_of(attempt))):
        return row.model_copy(update={"detail": f"it did not finish.\n{text}"})
    return row


def _observe(journal: Journal, attempts: Sequence[Attempt]) -> tuple[dict[str, Observation], str]:
    seen: dict[str, Observation] = {}
    try:
        for cluster in {attempt.cluster for attempt in attempts}:
            seen |= cluster.connect().observe([journal.ticket(a) for a in attempts if a.cluster == cluster])
    except (UnreachableError, PopassessError) as error:
        return {}, f"The scheduler could not be asked, so this may be out of date: {error}"
    return seen, ""


def _row(journal: Journal, record: JobRecord, seen: Mapping[str, Observation]) -> JobRow:
    attempt, observation = record.last, seen.get(record.last.name)
    detail = observation.detail if observation else attempt.detail
    failure = attempt.failure and masked_failure(attempt.failure, journal.folder_of(attempt))
    return JobRow(
        title=record.title,
        state=_state(journal, attempt, observation),
        job_id=attempt.job_id,
        attempts=len(record.attempts),
        wall_s=attempt.wall_s,
        core_hours=sum(each.core_hours or 0 for each in record.attempts),
        detail=failure.cause if failure else detail,
        log=str(journal.folder_of(attempt).log),
        fix=failure.fix if failure else "",
        log_tail=failure.log_tail if failure else "",
    )


def _state(journal: Journal, attempt: Attempt, seen: Observation | None) -> JobState:
    if attempt.failure:
        return "cancelled" if attempt.failure.code == State.CANCELLED else "failed"
    if not attempt.is_open:
        return "done"
    folder = journal.folder_of(attempt)
    if folder.is_cancelled or (seen and seen.state is State.CANCELLED):
        return "cancelled"
    facts = folder.facts()
    if has_ended(facts) or (seen and seen.state.is_final):
        return "ended"
    return "running" if facts or (seen and seen.state in (State.RUNNING, State.SUSPENDED)) else "queued"
