"""When a job gets another attempt. A failure of its own is not paid for again until someone has been told."""

from collections import Counter

from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import Site
from popassess.experiments.jobs.failures import has_ended
from popassess.experiments.jobs.job import Job
from popassess.experiments.planning.plan import max_core_hours
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import Attempt, Failure, Journal

_AT_ONCE = (
    State.NODE_FAILURE,
    State.PREEMPTED,
    State.REQUEUED,
    State.SUSPENDED,
    "lost",
    "shared_input_written",
)
# Whoever gives the command again has taken back the cancel, or made room. A full disk can stop a
# job's own record too, and it then seems not to have started, or to have been killed.
_ON_RESUMING = (State.CANCELLED, "disk_full", "not_started", "killed")
_RESUBMISSIONS = 3  # of a job that the scheduler never received, which cost nothing


def is_due_again(last: Attempt, failure: Failure) -> bool:
    """For a failure that an earlier process recorded."""
    return last.reported or failure.code in (*_AT_ONCE, *_ON_RESUMING)


def allow_repeats(folder: StudyFolder) -> None:
    """Somebody has asked for another try: what has failed by now is due again, judged or not."""
    journal = Journal(folder)
    for record in journal.jobs().values():
        last = record.last
        is_unjudged = last.is_open and has_ended(journal.folder_of(last).facts())
        if record.kind != "tasks" and not last.reported and (last.failure or is_unjudged):
            attempts = (*record.attempts[:-1], last.model_copy(update={"reported": True}))
            journal.save(record.model_copy(update={"attempts": attempts}))


class Retries:
    """For the failures that this process sees."""

    def __init__(self, site: Site, spare_core_hours: float) -> None:
        self._site = site
        self._spare_core_hours = spare_core_hours
        self._counts: Counter[str] = Counter()

    def decide(self, job: Job, attempt: Attempt, failure: Failure, *, adopted: bool) -> tuple[bool, Failure]:
        """Whether to retry, and the failure as it is to be recorded."""
        if attempt.reported:
            return True, failure
        if failure.code in _ON_RESUMING:
            return adopted, failure
        allowed = self._site.retries + (0 if attempt.job_id else _RESUBMISSIONS)
        if failure.code not in _AT_ONCE or self._counts[job.key] >= allowed:
            return False, failure
        wasted = attempt.core_hours or (max_core_hours(job.recipe, self._site) if attempt.hosts else 0)
        if wasted > self._spare_core_hours:
            fix = f"The budget leaves no room for a retry. {failure.fix}"
            return False, failure.model_copy(update={"fix": fix})
        self._spare_core_hours -= wasted
        self._counts[job.key] += 1
        return True, failure
