"""Work on a spare core, while this process does something else."""

import contextlib
import multiprocessing
import os
import threading
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_FORK = multiprocessing.get_context("fork")  # a new interpreter would import everything again


def can_fork() -> bool:
    """Not without a spare core, nor beside other threads, whose locks a copy would inherit."""
    is_alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    return is_alone and len(os.sched_getaffinity(0)) > 1


@contextlib.contextmanager
def forked(items: Iterable[_Item]) -> Iterator[Iterator[_Item]]:
    """Runs a generator in a copy of this process.

    The items end early and silently if that fails. The caller then does the work, and sees any error.
    """
    ours, theirs = _FORK.Pipe(duplex=False)
    process = _FORK.Process(target=_send, args=(items, theirs, ours))
    with ours, contextlib.ExitStack() as started:
        with theirs, contextlib.suppress(OSError):  # a login node may allow no more processes
            process.start()
            started.callback(process.join)
            started.callback(process.kill)
        yield _receive(ours)


def _send(items: Iterable[object], pipe: Connection, other_end: Connection) -> None:
    other_end.close()  # so that sending fails if the parent has died
    with contextlib.suppress(Exception, KeyboardInterrupt):
        for item in items:
            pipe.send(item)


def _receive(pipe: Connection) -> Iterator[Any]:
    with contextlib.suppress(EOFError, OSError):
        while True:
            yield pipe.recv()
