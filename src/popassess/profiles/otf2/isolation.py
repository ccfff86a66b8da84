"""Run the OTF2 library in a child process: on a corrupt file it may abort, crash or loop for ever."""

import faulthandler
import os
import pickle
import resource
import signal
from collections.abc import Callable
from typing import BinaryIO, NoReturn, TypeVar

from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2.limits import UnreadableError

Result = TypeVar("Result")

_WALL_PER_CPU = 30  # a busy machine or a slow file system is no reason to give up


def isolated(work: Callable[[], Result], cpu_s: int) -> Result:
    """Return or raise what `work` does. It must import nothing: another thread may hold the import's lock."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as answer:
        with os.fdopen(writing, "wb") as channel:
            child = os.fork()  # a new interpreter would load numpy and numba again
            if child == 0:
                answer.close()
                _serve(work, channel, cpu_s)
        try:
            outcome: Result | Exception | None = pickle.load(answer)
        except (EOFError, pickle.UnpicklingError):
            outcome = None
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if isinstance(outcome, MemoryError) or status == -signal.SIGKILL:
        raise UnreadableError(
            "does not fit in memory", "Use a machine with more memory, or record a smaller trace."
        )
    if isinstance(outcome, Exception):
        raise outcome
    if outcome is None:
        endless = -status in (signal.SIGPROF, signal.SIGALRM)
        raise DamageError(f"the OTF2 library {'did not finish reading' if endless else 'crashed on'} it")
    return outcome


def _serve(work: Callable[[], object], channel: BinaryIO, cpu_s: int) -> NoReturn:
    try:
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
            outcome = work()
        except Exception as error:
            outcome = error
        pickle.dump(outcome, channel, protocol=5)
        channel.flush()
    finally:
        os._exit(0)
