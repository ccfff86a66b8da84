"""Run the OTF2 library in a child process: on a corrupt file it may abort, crash or loop for ever."""

import faulthandler
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2.limits import UnreadableError

Item = TypeVar("Item")

_FORK = multiprocessing.get_context("fork")  # a new interpreter would load numpy and numba again
_WALL_PER_CPU = 30  # a busy machine or a slow file system is no reason to give up


def isolated(work: Callable[[], Iterable[Item]], cpu_s: int) -> list[Item]:
    """What `work` yields or raises. Items cross one by one, so a large trace is never in memory twice.

    `work` must import nothing: another thread may have held the import's lock at the fork.
    """
    receiver, sender = _FORK.Pipe()
    child = _FORK.Process(target=_serve, args=(work, receiver, sender, cpu_s))
    items: list[Item] = []
    with receiver:
        with sender:
            _start(child)
        try:
            while not isinstance(message := receiver.recv(), Exception):
                items.append(message)
        except (EOFError, OSError):
            child.join()
            raise _death(child.exitcode) from None
        finally:
            child.kill()
            child.join()
    if isinstance(message, StopIteration):
        return items
    raise _out_of_memory() if isinstance(message, MemoryError) else message


def _start(child: BaseProcess) -> None:
    """A pool's worker may have no children lest they outlive it, which the child's timers rule out."""
    parent = multiprocessing.current_process()
    is_daemon, parent.daemon = parent.daemon, False
    try:
        child.start()
    finally:
        parent.daemon = is_daemon


def _serve(
    work: Callable[[], Iterable[object]], receiver: Connection, sender: Connection, cpu_s: int
) -> None:
    receiver.close()
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    for number in (signal.SIGPROF, signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
    signal.alarm(cpu_s * _WALL_PER_CPU)
    try:
        for item in work():
            sender.send(item)
    except Exception as error:
        sender.send(error)
    else:
        sender.send(StopIteration())


def _death(exit_code: int | None) -> DamageError:
    if exit_code == -signal.SIGKILL:
        return _out_of_memory()
    endless = exit_code in (-signal.SIGPROF, -signal.SIGALRM)
    return DamageError(f"the OTF2 library {'did not finish reading' if endless else 'crashed on'} it")


def _out_of_memory() -> UnreadableError:
    return UnreadableError(
        "does not fit in memory", "Use a machine with more memory, or record a smaller trace."
    )
