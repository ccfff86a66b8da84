"""Slurm, through its commands' delimited text, which is stable across versions where its JSON is not."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from popassess.core.errors import InputError, PopassessError
from popassess.experiments.attempt_folder import SCRIPT, end_of
from popassess.experiments.schedulers.base import (
    LimitError,
    Observation,
    RejectedError,
    State,
    Ticket,
    UnreachableError,
    clean_environment,
)
from popassess.experiments.schedulers.slurm_pending import PARTITION_FORMAT, Partition, PendingJob, prospect

_LONGEST_COMMAND_S = 300
_ACCOUNTING_LAG_S = 6
_NAMES_PER_COMMAND = 1000
_STATES = {
    **dict.fromkeys(("PENDING", "CONFIGURING", "EXPEDITING", "REQUEUED", "REQUEUE_FED"), State.QUEUED),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"), State.BLOCKED),
    **dict.fromkeys(("SUSPENDED", "STOPPED"), State.SUSPENDED),
    **dict.fromkeys(("RUNNING", "COMPLETING"), State.RUNNING),
    **dict.fromkeys(("COMPLETED", "FAILED"), State.EXITED),
    **dict.fromkeys(("NODE_FAIL", "BOOT_FAIL"), State.NODE_FAILURE),
    "TIMEOUT": State.TIMEOUT,
    "DEADLINE": State.DEADLINE,
    "OUT_OF_MEMORY": State.OUT_OF_MEMORY,
    "PREEMPTED": State.PREEMPTED,
    "CANCELLED": State.CANCELLED,
}
_JOB_FORMAT = "%j|%i|%T|%P|%l|%D|%n|%r"
_LIMIT = re.compile(r"Submit\w*Limit|MaxSubmit|temporarily (unavailable|unable)")
_NO_ANSWER = re.compile(
    r"timed out|Unable to contact|Zero Bytes|Connection (refused|reset)|standby mode|Transport endpoint"
    r"|Communication \w+ failure|Protocol authentication|Unexpected missing socket",
    re.IGNORECASE,
)
_JOB_ID = re.compile(r"^(\d+)(?:;\S+)?$", re.MULTILINE)


class Slurm:
    most_at_once = 1000
    shortest_pause_s = 0.5
    longest_pause_s = 3600.0
    shares_files_at_once = False

    def __init__(self, conf: str = "") -> None:
        self._conf = conf

    def check(self) -> None:
        for command in ("sbatch", "squeue", "scancel"):
            if not shutil.which(command, path=clean_environment()["PATH"]):
                raise _missing(command)

    def submit(self, ticket: Ticket, time_limit_s: int) -> str:
        """The script's own #SBATCH lines hold the request, with its time limit."""
        folder = ticket.folder
        words = ["sbatch", "--parsable", "--no-requeue", f"--job-name={ticket.name}"]
        words += [f"--chdir={folder.path}", f"--output={str(folder.log).replace('%', '%%')}", SCRIPT]
        with folder.submission_lock() as lock, folder.private("sbatch").open("w") as answer:
            done = self._run(words, stdin=lock, stdout=answer, cwd=folder.path)
        if job_id := _JOB_ID.search(end_of(folder.private("sbatch"))):
            return job_id[1]
        message = _complaint(done)
        if done.returncode <= 0 or _NO_ANSWER.search(message):
            raise UnreachableError(message)
        raise (LimitError if _LIMIT.search(message) else RejectedError)(message)

    def observe(self, tickets: Sequence[Ticket]) -> dict[str, Observation]:
        # Asked first: an sbatch that outlived its parent may finish while squeue runs.
        found = {t.name: Observation(State.QUEUED) for t in tickets if t.folder.submission_is_locked()}
        rows = list(self._queue(tickets))
        partitions = self._partitions() if any(row[2] == "PENDING" for row in rows) else {}
        for name, job_id, state, *request in rows:
            if name not in found or found[name].state.is_final:
                is_pending = state == "PENDING"
                found[name] = (
                    _pending(job_id, request, partitions) if is_pending else _observation(job_id, state)
                )
        forgotten = [ticket for ticket in tickets if ticket.name not in found]
        for name, job_id, state in self._accounts(forgotten, "JobIDRaw", "State"):
            # The controller has the last word on what is alive: the database can lag, or keep runaway jobs.
            if (seen := _observation(job_id, state.partition(" ")[0])).state.is_final:
                found[name] = seen
        return found

    def wait(self, seconds: float) -> bool:
        time.sleep(seconds)
        return False

    def cancel(self, tickets: Sequence[Ticket]) -> None:
        ids = [seen.job_id for seen in self.observe(tickets).values() if not seen.state.is_final]
        if any(ids):
            done = self._run(["scancel", *filter(None, ids)])
            if done.returncode and _NO_ANSWER.search(done.stderr):
                raise UnreachableError(_complaint(done))
            if "permission denied" in done.stderr:
                raise PopassessError(
                    f"Slurm refused to cancel the jobs: {_complaint(done)}.",
                    "Ask whoever started the study to cancel it.",
                )

    def energy_j(self, tickets: Sequence[Ticket]) -> dict[str, float]:
        found = self._energies(tickets)
        if found and len(found) < len(tickets):  # the last jobs reach the database a little late
            time.sleep(_ACCOUNTING_LAG_S)
            return self._energies(tickets)
        return found

    def _queue(self, tickets: Sequence[Ticket]) -> Iterator[list[str]]:
        # Asking for one user's jobs spares the controller, but in a shared folder they may be a colleague's.
        user = [f"--user={os.getuid()}"] if all(map(_is_ours, tickets)) else []
        for names in _name_options(tickets):
            done = self._run(["squeue", "-h", "--all", "--states=all", *user, names, "-o", _JOB_FORMAT])
            if done.returncode:
                raise UnreachableError(_complaint(done))
            yield from _rows(done.stdout, _JOB_FORMAT.count("%"))

    def _partitions(self) -> dict[str, Partition]:
        listing = self._run(["sinfo", "-h", "--all", "-o", PARTITION_FORMAT]).stdout
        partitions = map(Partition.from_row, _rows(listing, PARTITION_FORMAT.count("%")))
        return {partition.name: partition for partition in partitions if partition}

    def _energies(self, tickets: Sequence[Ticket]) -> dict[str, float]:
        # Slurm writes 0, nothing, or one of its two largest 64-bit values for "not measured".
        rows = self._accounts(tickets, "ConsumedEnergyRaw")
        return {
            name: float(joules) for name, joules in rows if joules.isdecimal() and 0 < int(joules) < 2**63
        }

    def _accounts(self, tickets: Sequence[Ticket], *fields: str) -> Iterator[list[str]]:
        """Nothing, where accounting is off or down: its silence proves nothing anyway."""
        users = [] if all(map(_is_ours, tickets)) else ["--allusers"]
        for names in _name_options(tickets):
            age_s = int(time.time() - min(ticket.created for ticket in tickets)) + 3600
            columns = ",".join(("JobName", *fields))
            options = [*users, names, f"--starttime=now-{age_s}", "-o", columns]
            done = self._run(["sacct", "-X", "-n", "-P", *options])
            yield from _rows(done.stdout, 1 + len(fields))

    def _run(
        self,
        words: list[str],
        stdin: IO[Any] | int = subprocess.DEVNULL,
        stdout: IO[Any] | int = subprocess.PIPE,
        cwd: Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        try:
            done = subprocess.run(
                words,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env=clean_environment() | ({"SLURM_CONF": self._conf} if self._conf else {}),
                text=True,
                errors="replace",
                timeout=_LONGEST_COMMAND_S,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise UnreachableError(f"{words[0]} gave no answer in {_LONGEST_COMMAND_S} s") from None
        except FileNotFoundError:
            if words[0] in ("sacct", "sinfo"):  # they only add detail
                return subprocess.CompletedProcess(words, 127, "", "")
            raise _missing(words[0]) from None
        if done.returncode and re.search("fatal: .*configuration", done.stderr):
            raise InputError(
                f"Slurm has no configuration here: {_complaint(done)}",
                "Run this on a login node, or set SLURM_CONF.",
            )
        return done


def _missing(command: str) -> InputError:
    return InputError(
        f"The site's scheduler is Slurm, but `{command}` is not on PATH.",
        "Run this on a login node, or set `scheduler: local` in the site file.",
    )


def _pending(job_id: str, request: Sequence[str], partitions: Mapping[str, Partition]) -> Observation:
    names, time_limit, nodes, required_nodes, reason = request
    count = int(nodes) if nodes.isdecimal() else 1
    state, detail = prospect(
        PendingJob(names.split(","), time_limit, count, required_nodes, reason), partitions
    )
    return Observation(state, job_id, detail)


def _observation(job_id: str, state: str) -> Observation:
    ours = _STATES.get(state, State.RUNNING)  # with a state of a later version the job exists, so wait for it
    is_unusual = state not in _STATES or ours in (State.BLOCKED, State.SUSPENDED)
    return Observation(ours, job_id, f"Slurm state {state}" if is_unusual else "")


def _is_ours(ticket: Ticket) -> bool:
    return not ticket.folder.path.exists() or ticket.folder.path.stat().st_uid == os.getuid()


def _name_options(tickets: Sequence[Ticket]) -> Iterator[str]:
    for first in range(0, len(tickets), _NAMES_PER_COMMAND):
        yield "--name=" + ",".join(ticket.name for ticket in tickets[first : first + _NAMES_PER_COMMAND])


def _rows(text: str, width: int) -> list[list[str]]:
    rows = (line.strip().split("|", width - 1) for line in text.splitlines())
    return [row for row in rows if len(row) == width]


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    lines = [re.sub(r"^\w+: (error: )?", "", line) for line in done.stderr.splitlines() if line.strip()]
    return "; ".join(lines[-4:]) or f"{done.args[0]} gave no answer (exit status {done.returncode})"
