"""What a study needs from a scheduler."""

import os
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from popassess.experiments.attempt_folder import AttemptFolder

# An enclosing job's variables, or a user's defaults, would change our requests and our polls.
_LEAKS = ("SLURM_", "SBATCH_", "SRUN_", "SQUEUE_", "SACCT_", "SCANCEL_", "SINFO_")
_SECRETS = ("PREFECT_", "POPASSESS_")  # a service's passwords are not for the programs that it runs


class State(StrEnum):
    QUEUED = "queued"
    BLOCKED = "blocked"  # queued until someone acts: its partition is down, or it is held
    RUNNING = "running"
    SUSPENDED = "suspended"
    NEVER_STARTS = "never_starts"  # queued, with a request that cannot be met
    EXITED = "exited"  # the script ended by itself, well or not
    TIMEOUT = "timeout"
    DEADLINE = "deadline"  # it could not start in time for its --deadline
    OUT_OF_MEMORY = "out_of_memory"
    NODE_FAILURE = "node_failure"
    PREEMPTED = "preempted"
    REQUEUED = "requeued"
    CANCELLED = "cancelled"

    @property
    def is_final(self) -> bool:
        return self not in (State.QUEUED, State.BLOCKED, State.NEVER_STARTS, State.RUNNING, State.SUSPENDED)


@dataclass(frozen=True)
class Ticket:
    """Finds a job again. The name is unique, and is on disk before the job is submitted."""

    name: str
    folder: AttemptFolder
    created: float


@dataclass(frozen=True)
class Observation:
    state: State
    job_id: str = ""
    detail: str = ""  # in the scheduler's words


class RejectedError(Exception):
    """The request is refused, and would be again."""


class LimitError(Exception):
    """No job was made, but a later try may succeed."""


class UnreachableError(Exception):
    """There was no answer. A submission may have made a job all the same."""


class Scheduler(Protocol):
    """The dispatcher's retries rest on the three errors above being told apart."""

    most_at_once: int
    shortest_pause_s: float
    longest_pause_s: float
    shares_files_at_once: bool

    def check(self) -> None:
        """Raise InputError if it is plain, without asking anyone, that no job can be submitted from here."""

    def submit(self, ticket: Ticket, time_limit_s: int) -> str:
        """Start the script in the ticket's folder, so that it outlives this process. Gives the job's id."""

    def observe(self, tickets: Sequence[Ticket]) -> dict[str, Observation]:
        """One poll for all, by name. A job that the scheduler does not know is left out."""

    def wait(self, seconds: float) -> bool:
        """Sleep between polls. True if it woke early, because a job has ended."""

    def cancel(self, tickets: Sequence[Ticket]) -> None:
        """Jobs that have ended, or never existed, are ignored."""

    def energy_j(self, tickets: Sequence[Ticket]) -> dict[str, float]:
        """By name, for the jobs whose energy was recorded."""


def clean_environment() -> dict[str, str]:
    has_postgresql = os.environ.get("POPASSESS_DATABASE_URL", "").startswith("postgres")
    left_out = (*_LEAKS, *_SECRETS, *(["PGPASSWORD"] if has_postgresql else []))  # the history's
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(left_out) or name.startswith("SLURM_CONF")
    }
    # Last, so that an MPI installed as a wheel beside us serves only where there is no other.
    return kept | {"PATH": os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])}
