"""Run the OTF2 library in a child process: on a corrupt file it may abort, crash or loop for ever."""

import contextlib
import faulthandler
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2.limits import UnreadableError

Result = TypeVar("Result")

_FORK = multiprocessing.get_context("fork")  # a new interpreter would load numpy and numba again
_WALL_PER_CPU = 30  # a busy machine or a slow file system is no reason to give up


def isolated(works: Sequence[Callable[[], Result]], cpu_s: int) -> list[Result]:
    """What each of `works` returns, or the first one's error. They run side by side.

    They must import nothing: another thread may have held the import's lock at the fork.
    """
    with contextlib.ExitStack() as stack:
        children = []
        for work in works:
            receiver, sender = _FORK.Pipe()
            stack.enter_context(receiver)
            child = _FORK.Process(target=_serve, args=(work, receiver, sender, cpu_s))
            with sender:
                _start(child)
            stack.callback(child.join)
            stack.callback(child.kill)
            children.append((child, receiver))
        return [_receive(child, receiver) for child, receiver in children]


def _receive(child: BaseProcess, receiver: Connection) -> Any:
    try:
        message = receiver.recv()
    except (EOFError, OSError):
        child.join()
        raise _death(child.exitcode) from None
    if isinstance(message, Exception):
        raise _out_of_memory() if isinstance(message, MemoryError) else message
    return message


def _start(child: BaseProcess) -> None:
    """A pool's worker may have no children lest they outlive it, which the child's timers rule out."""
    parent = multiprocessing.current_process()
    is_daemon, parent.daemon = parent.daemon, False
    try:
        child.start()
    finally:
        parent.daemon = is_daemon


def _serve(work: Callable[[], object], receiver: Connection, sender: Connection, cpu_s: int) -> None:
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
        sender.send(work())
    except Exception as error:
        sender.send(error)


def _death(exit_code: int | None) -> DamageError:
    if exit_code == -signal.SIGKILL:
        return _out_of_memory()
    endless = exit_code in (-signal.SIGPROF, -signal.SIGALRM)
    return DamageError(f"the OTF2 library {'did not finish reading' if endless else 'crashed on'} it")


def _out_of_memory() -> UnreadableError:
    return UnreadableError(
        "does not fit in memory", "Use a machine with more memory, or record a smaller trace."
    )
