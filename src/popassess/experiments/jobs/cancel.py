"""Stopping a study's jobs, from what is on disk alone."""

from collections.abc import Sequence

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.jobs.failures import has_ended
from popassess.experiments.schedulers.base import UnreachableError
from popassess.experiments.state.journal import Attempt, Journal
from popassess.support.permissions import make_file


def cancel_study(folder: StudyFolder) -> int:
    """Gives the number of jobs stopped. A process that drives the study stops too."""
    journal = Journal.existing(folder)
    # Counted first, since the driver also stops them once it sees the request.
    count = sum(not journal.folder_of(attempt).is_cancelled for attempt in _alive(journal, _open(journal)))
    try:
        make_file(folder.cancel_request)
    finally:  # a full disk must not keep the jobs running
        cancel_open_attempts(journal)
    return count


def cancel_open_attempts(journal: Journal) -> None:
    cancel_attempts(journal, _open(journal))


def cancel_attempts(journal: Journal, attempts: Sequence[Attempt]) -> None:
    """Leaves a mark in each one's folder; only the holder of the lock writes the journal."""
    alive = _alive(journal, attempts)
    for cluster in {attempt.cluster for attempt in alive}:
        tickets = [journal.ticket(attempt) for attempt in alive if attempt.cluster == cluster]
        try:
            cluster.connect().cancel(tickets)
        except UnreachableError as error:
            raise PopassessError(
                f"Slurm did not answer, so jobs may still be running: {error}.",
                "Run the same command again when it is back.",
            ) from None
        for ticket in tickets:
            ticket.folder.mark_cancelled()


def _open(journal: Journal) -> list[Attempt]:
    return [job.last for job in journal.jobs().values() if job.last.is_open]


def _alive(journal: Journal, attempts: Sequence[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if not has_ended(journal.folder_of(attempt).facts())]
