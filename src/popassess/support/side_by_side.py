"""The same work on many items, shared among the cores once that pays."""

import os
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TypeVar

from popassess.support.forked import can_fork, forked

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

ALONE_S = 0.5  # quick work needs no other process, and the first items load the code for all
_MAX_PROCESSES = 4  # each holds an item in memory
_MEMORY_LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_DATA)


def side_by_side(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """The results in order. `work` must change nothing: what fails in another process is repeated here."""
    # Each copy of this process would get the whole of a limit on memory.
    is_unlimited = all(resource.getrlimit(each)[0] == resource.RLIM_INFINITY for each in _MEMORY_LIMITS)
    may_share = is_unlimited and can_fork()
    start, done = time.monotonic(), 0
    while done < len(items) and (not may_share or time.monotonic() - start < ALONE_S):
        yield work(items[done])
        done += 1
    rest = items[done:]
    count = min(len(os.sched_getaffinity(0)), _MAX_PROCESSES, len(rest))
    with ExitStack() as stack:
        others = [stack.enter_context(forked(map(work, rest[first::count]))) for first in range(1, count)]
        sources = [iter(()), *others]
        for place, item in enumerate(rest):
            result = next(sources[place % count], None)
            yield work(item) if result is None else result
