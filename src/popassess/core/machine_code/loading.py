"""A loop's machine code: found on disk or compiled, and linked into the running process."""

import json
import os
import signal
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from popassess.core.machine_code import Source, cache, linking

_MAX_COMPILERS = 4  # a login node is shared


def load(loop: Source, known: Sequence[Source]) -> tuple[int, dict[str, Any]]:
    """The loop's address, and the types that it takes and returns."""
    content = cache.read(loop)
    if content is None:
        content, is_stored = _compile(loop)
        if is_stored:  # its neighbours will be wanted next
            neighbours = (each for each in known if each.folder == loop.folder)
            _compile_side_by_side([each for each in neighbours if cache.read(each) is None])
    description, _, code = content.partition(b"\n")
    interface = json.loads(description)
    return linking.link(code, interface["symbol"]), interface


def _compile(loop: Source) -> tuple[bytes, bool]:
    """What the cache holds for a loop, and whether it now does."""
    from popassess.core.machine_code.compiling import compile_function

    built = compile_function(loop)
    content = json.dumps(built.interface).encode() + b"\n" + built.code
    return content, built.stands_alone and cache.write(loop, content)


def _compile_side_by_side(loops: list[Source]) -> None:
    """Into the cache. Whatever fails here is compiled when it is needed, and shows its error then."""
    compilers = min(len(os.sched_getaffinity(0)), _MAX_COMPILERS, len(loops))
    if compilers < 2 or threading.active_count() > 1:  # a copy would inherit the other threads' locks
        return
    # Each compiler takes the next number from a pipe, the longest loops first.
    loops = sorted(loops, key=lambda each: -len(each.function.__code__.co_code))[:256]
    with suppress(OSError), ExitStack() as stack:
        numbers, filling = os.pipe()
        stack.callback(os.close, numbers)
        with open(filling, "wb") as pipe:  # noqa: PTH123
            pipe.write(bytes(range(len(loops))))
        children = []
        for _ in range(compilers):
            if child := os.fork():
                children.append(child)
                stack.callback(os.waitpid, child, 0)
                stack.callback(os.kill, child, signal.SIGKILL)  # so that an interrupt need not wait for it
                continue
            try:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                while number := os.read(numbers, 1):
                    _compile(loops[number[0]])
            finally:
                os._exit(0)
        for child in children:
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
