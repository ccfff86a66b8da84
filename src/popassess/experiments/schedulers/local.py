"""This computer as a scheduler: one detached job at a time, so that timings mean something."""

import contextlib
import io
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from popassess.core.errors import PopassessError
from popassess.experiments.attempt_folder import LOG, PRIVATE, SCRIPT, end_of
from popassess.experiments.schedulers.base import Observation, State, Ticket, clean_environment
from popassess.support.permissions import make_file

_CPUS = Path("/sys/devices/system/cpu")
# While the job runs, it holds the lock as its stdin, and a pipe to us as its stdout.
# `timeout` passes signals to the whole job.
# A job whose process id cannot be written could not be cancelled, so it is ended.
# The system's `timeout` comes first, since MUST installs another program of that name.
_KEEPER = f"""
"$(command -pv timeout || echo timeout)" --kill-after=10 "$1" bash {SCRIPT} </dev/null >>{LOG} 2>&1 &
echo "$HOSTNAME $!" >{PRIVATE}/process || kill $!
wait $!
echo "$? $SECONDS $1" >{PRIVATE}/ended
"""


class Local:
    most_at_once = 1
    shortest_pause_s = 0.02
    longest_pause_s = 0.5
    shares_files_at_once = True

    def __init__(self) -> None:
        self._pipes: list[io.FileIO] = []  # from the keepers that this process started

    def check(self) -> None:
        """Its launcher is checked with the program."""

    def submit(self, ticket: Ticket, time_limit_s: int) -> str:
        ours, theirs = map(io.FileIO, os.pipe(), "rw")
        self._pipes.append(ours)
        with theirs, ticket.folder.submission_lock() as lock:
            subprocess.run(
                ["setsid", "--fork", "bash", "-c", _KEEPER, ticket.name, str(time_limit_s)],
                stdin=lock,
                stdout=theirs,
                stderr=subprocess.DEVNULL,
                cwd=ticket.folder.path,
                env=clean_environment(),
                check=True,
            )
        return _job_id(ticket)

    def observe(self, tickets: Sequence[Ticket]) -> dict[str, Observation]:
        states = ((ticket, _state(ticket)) for ticket in tickets)
        return {ticket.name: Observation(state, _job_id(ticket)) for ticket, state in states if state}

    def wait(self, seconds: float) -> bool:
        closed = select.select(self._pipes, [], [], seconds)[0]
        for pipe in closed:
            self._pipes.remove(pipe)
            pipe.close()
        return bool(closed)

    def cancel(self, tickets: Sequence[Ticket]) -> None:
        for ticket in tickets:
            signalled = False
            while (
                ticket.folder.submission_is_locked()
            ):  # until it is gone, so that it cannot disturb the next
                signalled = signalled or _terminate(ticket)
                time.sleep(self.shortest_pause_s)

    def energy_j(self, tickets: Sequence[Ticket]) -> dict[str, float]:
        return {}


def count_cores() -> int:
    """The cores that this process may use. The hardware threads of one core count once."""
    return len({_siblings(cpu) for cpu in os.sched_getaffinity(0)})


def _siblings(cpu: int) -> str:
    try:
        return (_CPUS / f"cpu{cpu}/topology/thread_siblings_list").read_text(encoding="ascii")
    except OSError:  # some containers hide the topology
        return str(cpu)


def _job_id(ticket: Ticket) -> str:
    return f"local-{ticket.name[-8:]}"


def _state(ticket: Ticket) -> State | None:
    if ticket.folder.submission_is_locked():
        return State.RUNNING
    ended = end_of(ticket.folder.private("ended")).split()
    if len(ended) != 3:
        return None
    if ticket.folder.private("terminated").exists():
        return State.CANCELLED
    status, elapsed_s, limit_s = map(int, ended)
    return State.TIMEOUT if status in (124, 137) and elapsed_s >= limit_s else State.EXITED


def _terminate(ticket: Ticket) -> bool:
    """False while the job, just started, has not written its process id."""
    host, _, process = end_of(ticket.folder.private("process")).strip().partition(" ")
    if not process:
        return False
    if host != socket.gethostname():
        raise PopassessError(f"The job in {ticket.folder.path} runs on {host}.", "Cancel it from there.")
    with contextlib.suppress(OSError):  # on a full disk it is stopped all the same, and counts as killed
        make_file(ticket.folder.private("terminated"))
    with contextlib.suppress(ProcessLookupError):
        os.kill(int(process), signal.SIGTERM)
    return True
