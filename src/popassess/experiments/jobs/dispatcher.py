"""Takes jobs to their end: adopts, submits, polls and retries, keeping the journal ahead of every step."""

import math
import shlex
import time
from collections import deque
from collections.abc import Collection, Sequence
from typing import Any

from popassess.core.errors import PopassessError
from popassess.core.study_folder import JobKind
from popassess.experiments.config.site import Site
from popassess.experiments.jobs.cancel import cancel_attempts
from popassess.experiments.jobs.failures import has_ended, refusal
from popassess.experiments.jobs.hangs import where_it_stood
from popassess.experiments.jobs.job import Job, measured
from popassess.experiments.jobs.retries import Retries, is_due_again
from popassess.experiments.schedulers import Cluster
from popassess.experiments.schedulers.base import (
    LimitError,
    Observation,
    RejectedError,
    State,
    UnreachableError,
)
from popassess.experiments.state.journal import Attempt, JobRecord, Journal, Stage
from popassess.experiments.state.progress import OnProgress, Progress, progress_of
from popassess.support.permissions import make_file

_BACK_OFF = 1.3
_CANCEL_CHECK_S = 0.5


class StudyCancelledError(PopassessError):
    """`cancel_study` was called while this process drove the study."""


class _BlockedError(Exception):
    """No job of the study will start until someone acts."""


_OBSTACLES: dict[type[Exception], str] = {
    UnreachableError: "no answer from Slurm",
    LimitError: "at a submit limit",
    _BlockedError: "Slurm cannot start the jobs",
}


class Dispatcher:
    def __init__(
        self,
        journal: Journal,
        site: Site,
        on_progress: OnProgress,
        spare_core_hours: float = math.inf,
    ) -> None:
        """Retries may use `spare_core_hours`, which the budget leaves beyond the plan."""
        self.journal, self.site = journal, site
        self._on_progress = on_progress
        self._retries = Retries(site, spare_core_hours)
        self._scheduler = Cluster.current(site.scheduler).connect()
        self._records = journal.jobs()
        self._jobs: dict[str, Job] = {}
        self._waiting: deque[str] = deque()
        self._open: list[str] = []
        self._adopted: set[str] = set()  # names of attempts
        self._missing_since: dict[str, float] = {}
        self._blocked: dict[str, str] = {}  # the reasons, by key
        self._obstacle = ""
        self._blocked_since: float | None = None
        self._changed = False

    def say(self, message: str) -> None:
        self._on_progress(Progress(message=message))

    def run(self, jobs: Sequence[Job]) -> list[JobRecord]:
        """Wait for all to end."""
        self._jobs = {job.key: job for job in jobs}
        for job in jobs:
            self._take_up(job)
        self._report()
        pause_s = self._scheduler.shortest_pause_s
        while self._waiting or self._open:
            self._step()
            self._report()
            longest_s = min(self._scheduler.longest_pause_s, self.site.poll_interval)
            pause_s = (
                self._scheduler.shortest_pause_s if self._changed else min(pause_s * _BACK_OFF, longest_s)
            )
            self._changed = False
            if self._waiting or self._open:
                self._sleep(pause_s)
        self._close()
        return [self._records[job.key] for job in jobs]

    def cancel_others(self, kind: JobKind, keep: Collection[str]) -> None:
        """They stay open in the journal: one that had finished is judged if it is asked for again."""
        others = [r.last for r in self._records.values() if r.kind == kind and r.key not in keep]
        cancel_attempts(
            self.journal, [a for a in others if a.is_open and not self.journal.folder_of(a).is_cancelled]
        )

    def _take_up(self, job: Job) -> None:
        last = self._records[job.key].last if job.key in self._records else None
        if last and last.is_open:
            self._open.append(job.key)
            self._adopted.add(last.name)
            return
        if last and last.reported and last.failure and last.failure.code in ("success_pattern", "profile"):
            # The run itself ended well, and a corrected study may accept it.
            last = self._update(job.key, **job.judge(self.journal.folder_of(last), State.EXITED))
        if last is None or self._needs_another(job, last):
            self._waiting.append(job.key)

    def _needs_another(self, job: Job, last: Attempt) -> bool:
        if last.failure:
            return is_due_again(last, last.failure)
        if job.kind == "tasks":
            return last.reported
        return bool(last.result) and not (self.journal.folder_of(last).path / last.result).exists()

    def _step(self) -> None:
        try:
            self._stop_if_cancelled()
            self._poll()
            self._submit_waiting()
            if self._open and all(key in self._blocked for key in self._open):
                raise _BlockedError(self._blocked[self._open[0]])
        except (UnreachableError, LimitError, _BlockedError) as error:
            self._wait_out(error)
        else:
            self._obstacle, self._blocked_since = "", None

    def _wait_out(self, error: Exception) -> None:
        self._obstacle = f"{_OBSTACLES[type(error)]}: {error}"
        # The last open job is the one that met the limit. Any other makes room when it ends.
        will_pass = isinstance(error, LimitError) and any(key not in self._blocked for key in self._open[:-1])
        if self._blocked_since is None or will_pass:
            self._blocked_since = time.monotonic()
        if time.monotonic() - self._blocked_since <= self.site.patience:
            return
        fix = "Submitted jobs carry on. Run the same command again to resume."
        if isinstance(error, _BlockedError):
            fix = (
                "Look at `sinfo` and `squeue`, and ask an administrator or choose another `partition`. "
                "The jobs stay in the queue: the same command resumes, and `popassess cancel` removes them."
            )
        raise PopassessError(f"Stopped waiting after {self.site.patience} s, {self._obstacle}.", fix)

    def _poll(self) -> None:
        attempts = {key: self._records[key].last for key in self._open}
        seen = self._scheduler.observe([self.journal.ticket(attempt) for attempt in attempts.values()])
        self._stop_if_cancelled()
        self._blocked = {}
        for key, attempt in attempts.items():
            self._follow(key, attempt, seen.get(attempt.name))

    def _follow(self, key: str, attempt: Attempt, seen: Observation | None) -> None:
        folder = self.journal.folder_of(attempt)
        if seen and seen.job_id and not attempt.job_id:
            attempt = self._update(key, job_id=seen.job_id)
        if seen and seen.state is State.NEVER_STARTS:
            self._scheduler.cancel([self.journal.ticket(attempt)])
            cause = f"Slurm accepted the request but can never start it ({seen.detail})"
            self._refuse(key, State.NEVER_STARTS, cause)
        elif seen and not seen.state.is_final:
            self._note_alive(key, attempt, seen)
        elif seen is None and not attempt.job_id and folder.awaits_submission:
            self._hand_over(key)
        else:
            self._settle(key, attempt, seen.state if seen else None)

    def _note_alive(self, key: str, attempt: Attempt, seen: Observation) -> None:
        self._missing_since.pop(attempt.name, None)
        folder = self.journal.folder_of(attempt)
        if seen.state is State.BLOCKED:
            self._blocked[key] = seen.detail
        # The job's script notices a suspension itself, but not a SIGSTOP that only its ranks get.
        if seen.state is State.SUSPENDED and {"launched", "returned"} & folder.facts().keys() == {"launched"}:
            make_file(folder.private("suspended"))
        has_started = seen.state in (State.RUNNING, State.SUSPENDED)
        self._update(key, stage=Stage.RUNNING if has_started else Stage.QUEUED, detail=seen.detail)

    def _settle(self, key: str, attempt: Attempt, state: State | None) -> None:
        folder = self.journal.folder_of(attempt)
        unclear = state in (None, State.EXITED) and not has_ended(folder.facts())
        if unclear and not folder.is_cancelled and self._may_yet_show(attempt):
            return
        if state is None:
            folder.revoke()
        verdict = self._jobs[key].judge(folder, state)
        failure = verdict["failure"]
        if failure and failure.code == "profile" and self._files_may_lag(attempt):
            return
        self._open.remove(key)
        attempt = self._update(key, **verdict, **measured(attempt, folder), detail="")
        if failure:
            adopted = attempt.name in self._adopted
            again, failure = self._retries.decide(self._jobs[key], attempt, failure, adopted=adopted)
            self._update(key, failure=failure)
            if again:
                self._waiting.appendleft(key)

    def _may_yet_show(self, attempt: Attempt) -> bool:
        """A busy controller can list a job late, and a shared file system can show its files late."""
        since = self._missing_since.setdefault(attempt.name, time.monotonic())
        return not self._scheduler.shares_files_at_once and time.monotonic() - since < self.site.file_delay

    def _files_may_lag(self, attempt: Attempt) -> bool:
        """The job's record comes from its first node; other nodes' files can arrive after it."""
        hosts = self.journal.folder_of(attempt).facts().get("hosts", "").split()
        return len(hosts) > 1 and self._may_yet_show(attempt)

    def _submit_waiting(self) -> None:
        while self._waiting and len(self._open) < min(self._scheduler.most_at_once, self.site.max_queued):
            self._stop_if_cancelled()
            job = self._jobs[self._waiting.popleft()]
            earlier = self._records[job.key].attempts if job.key in self._records else ()
            attempt = job.new_attempt(self.site, self.journal.folder, len(earlier) + 1)
            self._save(JobRecord(key=job.key, kind=job.kind, title=job.title, attempts=(*earlier, attempt)))
            self._open.append(job.key)
            self._hand_over(job.key)

    def _hand_over(self, key: str) -> None:
        ticket = self.journal.ticket(self._records[key].last)
        try:
            job_id = self._scheduler.submit(ticket, self._jobs[key].recipe.time_limit_s)
        except RejectedError as error:
            self._refuse(key, "rejected", f"Slurm rejected it: {error}")
        except LimitError:
            ticket.folder.forget_submission()
            raise
        else:
            self._update(key, job_id=job_id, stage=Stage.QUEUED)

    def _refuse(self, key: str, code: str, cause: str) -> None:
        self.journal.folder_of(self._records[key].last).revoke()
        self._open.remove(key)
        self._update(key, stage=Stage.FAILED, detail="", failure=refusal(code, cause))

    def _close(self) -> None:
        lasts = {key: self._records[key].last for key in self._jobs}
        # Slurm measures whole nodes, so a job that shared one has no energy of its own.
        unmeasured = {
            last.name: key
            for key, last in lasts.items()
            if last.stage is Stage.DONE
            and last.energy_j is None
            and self._jobs[key].recipe.settings.exclusive
        }
        try:
            energies = self._scheduler.energy_j(
                [self.journal.ticket(lasts[key]) for key in unmeasured.values()]
            )
        except UnreachableError:
            energies = {}
        for name, energy_j in energies.items():
            self._update(unmeasured[name], energy_j=energy_j)
        for key, last in lasts.items():
            if last.failure or self._jobs[key].kind == "tasks":
                self._update(key, reported=True)

    def _stop_if_cancelled(self) -> None:
        if self.journal.folder.cancel_request.exists():
            cancel_attempts(self.journal, [self._records[key].last for key in self._open])
            raise StudyCancelledError(
                f"The study in {shlex.quote(str(self.journal.folder))} was cancelled.{self._where_stopped()}",
                "Finished runs are kept. Run the same command again to resume.",
            )

    def _where_stopped(self) -> str:
        """Of the first job that can tell. `popassess status` shows them all."""
        for record in (self._records[key] for key in self._open):
            if text := where_it_stood(self.journal.folder_of(record.last)):
                return f"\n{record.title} was stopped. {text}"
        return ""

    def _sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self.journal.folder.cancel_request.exists():
            if self._scheduler.wait(min(left, _CANCEL_CHECK_S)):
                self._changed = True
                return

    def _update(self, key: str, **fields: Any) -> Attempt:
        record = self._records[key]
        attempt = record.last.model_copy(update=fields)
        if attempt != record.last:
            self._save(record.model_copy(update={"attempts": (*record.attempts[:-1], attempt)}))
        return attempt

    def _save(self, record: JobRecord) -> None:
        self.journal.save(record)
        self._records[record.key] = record
        self._changed = True

    def _report(self) -> None:
        waiting = set(self._waiting)
        started = [self._records[key] for key in self._jobs if key not in waiting]
        self._on_progress(progress_of(len(self._jobs), started, self._obstacle))
