"""The ranks' clocks on an ideal network: each runs until it needs a rank that has not got there yet."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.trace import Indices, Trace
from popassess.metrics.replay.dependencies import Dependencies, replay_error

_EMPTY, _FILLED, _READY = 0, 1, 2
_NOBODY = -1


@dataclass(frozen=True)
class IdealRun:
    """The operations that wait, by their numbers in `dependencies`."""

    dependencies: Dependencies
    kept: NDArray[np.bool_]  # the call paths that take any time
    waiter: Ints  # ascending
    seconds: Floats  # by waiter
    path: Indices  # by waiter
    order: Indices  # the waiters again, each after all that it needs
    cause: Indices  # along `order`: the last of the operations that it needs


def ideal_run(trace: Trace, dependencies: Dependencies, kept: NDArray[np.bool_]) -> IdealRun:
    step, bounds = dependencies.step, dependencies.bounds
    seconds = np.empty(len(step))
    for events, first, last in zip(trace.ranks, bounds[:-1], bounds[1:], strict=True):
        work = np.diff(events.time)
        work *= kept.take(events.path)
        seconds[first:last] = np.cumsum(work, out=work).take(step[first:last])
    position, order, cause = _advance(dependencies, seconds)

    if (stuck := np.flatnonzero(position < bounds[1:] - 1)).size:
        rank = int(stuck[0])
        call = trace.tree.regions[trace.tree.region[trace.ranks[rank].path[step[position[rank]]]]].name
        raise replay_error(
            trace,
            f"its events deadlock; {len(stuck)} of {len(position)} ranks wait for ever, "
            f"rank {rank} in {call}",
        )
    waiter = np.flatnonzero(seconds > 0)
    by_rank = zip(trace.ranks, np.split(step[waiter], np.searchsorted(waiter, bounds[1:-1])), strict=True)
    path = np.concatenate([events.path[steps] for events, steps in by_rank])
    return IdealRun(dependencies, kept, waiter, seconds[waiter], path, order, cause)


def _advance(dependencies: Dependencies, seconds: Floats) -> tuple[Ints, Indices, Indices]:
    """How far each rank gets, the waiters and their causes. `seconds` turns from work so far into waits."""
    slots, ranks = len(dependencies.chained), len(dependencies.bounds) - 1
    position, end = dependencies.bounds[:-1].copy(), dependencies.bounds[1:]
    order, cause = np.empty((2, slots), np.int32)
    run = jit.loop(_run, _RUN_TYPES, fast=jit.worth_compiling(len(seconds)))
    count = run(
        (dependencies.slot, seconds),
        (
            dependencies.chained,
            np.zeros(slots, np.int8),
            np.empty(slots),
            np.empty(slots, np.int32),
            np.full(slots, _NOBODY, np.int32),
        ),
        (position, end, np.zeros(ranks), np.arange(ranks) - 1),
        (order, cause),
    )
    return position, order[:count], cause[:count]


_RUN_TYPES = """int64(
    Tuple((int32[::1], float64[::1])),
    Tuple((boolean[::1], int8[::1], float64[::1], int32[::1], int32[::1])),
    Tuple((int64[::1], int64[::1], float64[::1], int64[::1])),
    UniTuple(int32[::1], 2),
)"""
_Slots = tuple[NDArray[np.bool_], NDArray[np.int8], Floats, Indices, Indices]


def _run(
    operations: tuple[Indices, Floats],
    slots: _Slots,
    ranks: tuple[Ints, Ints, Floats, Ints],
    waits: tuple[Indices, Indices],
) -> int:
    """Advance each rank's `position` to its `end`, and return the number of waits.

    `following` links the ranks in lists: those that can run, and those that wait for each slot.
    `setter` is the operation whose time a slot's clock shows.
    """
    slot, seconds = operations
    _, state, clock, setter, first_waiter = slots
    position, end, waited, following = ranks
    order, cause = waits
    count, runnable = 0, len(end) - 1
    while runnable != _NOBODY:
        rank, runnable = runnable, following[runnable]
        while position[rank] < end[rank]:
            at = position[rank]
            now, own = seconds[at] + waited[rank], slot[at]
            if own >= 0:
                clock[own], state[own], setter[own], seconds[at] = now, _FILLED, at, 0.0
                runnable = _release(own, slots, following, runnable)
            elif state[~own] != _READY:
                following[rank], first_waiter[~own] = first_waiter[~own], rank
                break
            else:
                seconds[at] = max(0.0, clock[~own] - now)
                if seconds[at] > 0:
                    waited[rank] += seconds[at]
                    order[count], cause[count] = at, setter[~own]
                    count += 1
            position[rank] += 1
    return count


@jit.helper
def _release(slot: int, slots: _Slots, following: Ints, runnable: int) -> int:
    """Make ready what a newly filled slot completes of its chain, and add its waiters to `runnable`."""
    chained, state, clock, setter, first_waiter = slots
    while slot < len(state) and state[slot] == _FILLED:
        if chained[slot]:
            if state[slot - 1] != _READY:
                break
            if clock[slot - 1] > clock[slot]:
                clock[slot], setter[slot] = clock[slot - 1], setter[slot - 1]
        state[slot] = _READY
        waiter = first_waiter[slot]
        while waiter != _NOBODY:
            later, following[waiter] = following[waiter], runnable
            runnable, waiter = waiter, later
        slot += 1
    return runnable
