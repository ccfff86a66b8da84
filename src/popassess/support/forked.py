"""Independent pieces of work on the spare cores, while this process does something else."""

import contextlib
import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import TypeVar

_Result = TypeVar("_Result")
_FORK = multiprocessing.get_context("fork")  # a new interpreter would import everything again


def spare_cores() -> int:
    """None where forking is not safe: a copy would inherit the locks that other threads hold."""
    if threading.active_count() > 1 or multiprocessing.current_process().daemon:
        return 0
    return len(os.sched_getaffinity(0)) - 1


def run_forked(pieces: Sequence[Callable[[], _Result]], meanwhile: Callable[[], object]) -> list[_Result]:
    """The pieces must change nothing: one whose process fails is done again here, where its error shows."""
    with contextlib.ExitStack() as stack:
        pipes = [_start(piece, stack) for piece in pieces]
        meanwhile()
        return [_receive(pipe, piece) for pipe, piece in zip(pipes, pieces, strict=True)]


def _start(piece: Callable[[], object], stack: contextlib.ExitStack) -> Connection:
    ours, theirs = _FORK.Pipe(duplex=False)
    stack.enter_context(ours)
    process = _FORK.Process(target=_send, args=(piece, theirs, ours))
    with theirs, contextlib.suppress(OSError):  # a login node may allow no more processes
        process.start()
        stack.callback(process.join)
        stack.callback(process.kill)
    return ours


def _send(piece: Callable[[], object], pipe: Connection, other_end: Connection) -> None:
    other_end.close()  # so that sending fails if the parent has died
    with contextlib.suppress(Exception, KeyboardInterrupt):
        pipe.send(piece())


def _receive(pipe: Connection, piece: Callable[[], _Result]) -> _Result:
    with contextlib.suppress(EOFError, OSError):
        result: _Result = pipe.recv()
        return result
    return piece()
