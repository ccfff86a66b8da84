"""Stopping a study's jobs, from what is on disk alone."""

from collections.abc import Sequence
from pathlib import Path

from ..core.errors import PopassessError
from .journal import Attempt, Journal
from .schedulers.base import UnreachableError
from .verdict import has_ended


def cancel_study(folder: Path) -> int:
    """Gives the number of jobs stopped. A process that drives the study stops too."""
    journal = Journal.existing(folder)
    try:
        journal.cancel_request.touch()
    finally:  # a full disk must not keep the jobs running
        count = cancel_attempts(journal, [job.last for job in journal.jobs().values() if job.last.is_open])
    return count


def cancel_attempts(journal: Journal, attempts: Sequence[Attempt]) -> int:
    """Leaves a mark in each one's folder; only the holder of the lock writes the journal."""
    alive = [attempt for attempt in attempts if not has_ended(journal.folder_of(attempt).facts())]
    count = sum(not journal.folder_of(attempt).is_cancelled for attempt in alive)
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
    return count
