"""Running a command as if it had been started in this process's place."""

import os
import re
import resource
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def given_environment() -> dict[str, str]:
    """Without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    for entry in Path("/proc/self/environ").read_bytes().split(b"\0"):
        if entry.startswith(b"LC_CTYPE="):
            environment["LC_CTYPE"] = os.fsdecode(entry.partition(b"=")[2])
    return environment


def run_in_foreground(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """It gets all our files and signals. The signals stay blocked afterwards, so that the caller can finish.

    The status is negative for a signal.
    """
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.posix_spawnp(
        command[0], list(command), environment, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON
    )
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        arrived = signal.sigwaitinfo(awaited)
        if arrived.si_signo != signal.SIGCHLD and not _reached_child_too(arrived, child):
            os.kill(child, arrived.si_signo)
    return os.waitstatus_to_exitcode(ended[1])


def _reached_child_too(arrived: signal.struct_siginfo, child: int) -> bool:
    """A terminal, `timeout` and Slurm's time limit signal every process. A second one would cut it short."""
    if not arrived.si_pid:
        return arrived.si_signo != signal.SIGHUP
    with suppress(OSError):
        sender = Path(f"/proc/{arrived.si_pid}")
        name = (sender / "comm").read_bytes()
        if name == b"timeout\n" and os.getpgid(child) == arrived.si_pid:
            return not re.search(rb"\0-(-|\w*)f", (sender / "cmdline").read_bytes())  # --foreground
        return name.startswith(b"slurmstepd") and arrived.si_signo == signal.SIGTERM
    return False


def exit_as(status: int) -> NoReturn:
    """End this process in the way that a child with this status ended."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the child's core file must not be replaced
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        signal.raise_signal(-status)
    raise SystemExit(status)
