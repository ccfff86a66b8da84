"""The ranks' clocks on an ideal network: each runs until it needs a rank that has not got there yet."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.scratch import Scratch
from popassess.core.trace import Indices, Trace
from popassess.metrics.replay.dependencies import Dependencies
from popassess.metrics.replay.errors import replay_error

END_OF_RUN = 0

_EMPTY, _FILLED, _READY = 0, 1, 2
_NOBODY = -1
_WAITS, _RUNNABLE = range(2)
_BLOCKS_AT_ONCE = 8


@dataclass(frozen=True)
class IdealRun:
    """The operations that wait, by their numbers in `dependencies`."""

    dependencies: Dependencies
    kept: NDArray[np.bool_]  # the call paths that take any time
    waiter: Indices  # ascending
    bounds: Ints  # where each rank's waiters start, and where the last one's end
    seconds: Floats  # by waiter
    site: Indices  # by waiter: END_OF_RUN, or 1 + twice its call path, and 1 more in a collective operation
    by_site: Floats  # seconds
    order: Indices  # the waiters again, each after all that it needs
    cause: Indices  # along `order`: the last of the operations that it needs


def ideal_run(trace: Trace, dependencies: Dependencies, kept: NDArray[np.bool_]) -> IdealRun:
    step, bounds, scratch = dependencies.step, dependencies.bounds, trace.scratch
    seconds = scratch.empty(np.float64, len(step))
    measure = _work_in_turn.compiled if trace.is_large else _work_at_once
    for events, own in zip(trace.ranks, scratch.spans(bounds), strict=True):
        measure(events.time, events.path, kept, step[own], seconds[own])
    position, order, cause = _advance(dependencies, seconds, scratch)

    if (stuck := np.flatnonzero(position < bounds[1:] - 1)).size:
        rank = int(stuck[0])
        call = trace.tree.regions[trace.tree.region[trace.ranks[rank].path[step[position[rank]]]]].name
        raise replay_error(
            trace,
            f"its events deadlock; {len(stuck)} of {len(position)} ranks wait for ever, "
            f"rank {rank} in {call}",
        )
    waiter, site, waits = (scratch.empty(kind, len(order)) for kind in (np.int32, np.int32, np.float64))
    by_rank, by_site = [0], np.zeros(1 + 2 * len(kept))
    for events, own in zip(trace.ranks, scratch.spans(bounds), strict=True):
        [found] = ((dependencies.slot[own] < 0) & (seconds[own] > 0)).nonzero()
        found += own.start
        new = slice(by_rank[-1], by_rank[-1] + len(found))
        slot, path = ~dependencies.slot.take(found), events.path.take(step.take(found))
        waiter[new], waits[new] = found, seconds.take(found)
        site[new] = (1 + 2 * path + (slot >= dependencies.messages)) * (slot < dependencies.ending)
        np.add.at(by_site, site[new], waits[new])
        by_rank.append(new.stop)
    return IdealRun(dependencies, kept, waiter, np.array(by_rank), waits, site, by_site, order, cause)


def _work_at_once(time: Floats, path: Indices, kept: NDArray[np.bool_], steps: Indices, work: Floats) -> None:
    """The time in `kept` call paths up to the end of each of the ascending `steps`."""
    work[:] = np.cumsum(np.diff(time) * kept.take(path)).take(steps)


@jit.loop("void(float64[::1], int32[::1], boolean[::1], int32[::1], float64[::1])")
def _work_in_turn(time: Floats, path: Indices, kept: NDArray[np.bool_], steps: Indices, work: Floats) -> None:
    step, so_far = 0, 0.0
    for at in range(len(steps)):
        while step <= steps[at]:
            so_far += (time[step + 1] - time[step]) * kept[np.uint32(path[step])]
            step += 1
        work[at] = so_far


def _advance(dependencies: Dependencies, seconds: Floats, scratch: Scratch) -> tuple[Ints, Indices, Indices]:
    """How far each rank gets, the waiters and their causes.

    `seconds` turns from the work so far into a waiter's wait, and into the time at which a slot is filled.
    """
    count, ranks = len(dependencies.chained), len(dependencies.bounds) - 1
    state, first_waiter = scratch.zeros(np.int8, count), scratch.zeros(np.int32, count)
    setter, order, cause = (scratch.empty(np.int32, count) for _ in range(3))
    position, end = dependencies.bounds[:-1].copy(), dependencies.bounds[1:]
    waited, following = np.zeros(ranks), np.arange(ranks) - 1
    progress = np.array([0, ranks - 1])
    run = _run.chosen(fast=jit.worth_compiling(len(seconds)))
    while progress[_RUNNABLE] != _NOBODY:
        run(
            (dependencies.slot, seconds),
            (dependencies.chained, state, setter, first_waiter),
            (position, end, waited, following),
            (order, cause, progress),
            _BLOCKS_AT_ONCE * scratch.block,
        )
        scratch.release()
    return position, order[: progress[_WAITS]], cause[: progress[_WAITS]]


_Slots = tuple[NDArray[np.bool_], NDArray[np.int8], Indices, Indices]


@jit.loop(
    "void(Tuple((int32[::1], float64[::1])), "
    "Tuple((boolean[::1], int8[::1], int32[::1], int32[::1])), "
    "Tuple((int64[::1], int64[::1], float64[::1], int64[::1])), "
    "Tuple((int32[::1], int32[::1], int64[::1])), int64)"
)
def _run(
    operations: tuple[Indices, Floats],
    slots: _Slots,
    ranks: tuple[Ints, Ints, Floats, Ints],
    waits: tuple[Indices, Indices, Ints],
    turns: int,
) -> None:
    """Advance the ranks' `position` towards their `end`, by about so many `turns`.

    `following` links the ranks in lists: those that can run, and those that wait for each slot.
    `setter` is the operation whose time a slot holds. `first_waiter` counts from 1.
    """
    slot, seconds = operations
    _, state, setter, first_waiter = slots
    position, end, waited, following = ranks
    order, cause, progress = waits
    count, runnable = progress[_WAITS], progress[_RUNNABLE]
    while runnable != _NOBODY and turns > 0:
        rank, runnable = runnable, following[runnable]
        while position[rank] < end[rank]:
            at = position[rank]
            now, own = seconds[at] + waited[rank], slot[at]
            if own >= 0:
                state[own], setter[own], seconds[at] = _FILLED, at, now
                runnable = _release(own, slots, seconds, following, runnable)
            elif state[~own] != _READY:
                following[rank], first_waiter[~own] = first_waiter[~own] - 1, rank + 1
                break
            else:
                seconds[at] = max(0.0, seconds[setter[~own]] - now)
                if seconds[at] > 0:
                    waited[rank] += seconds[at]
                    order[count], cause[count] = at, setter[~own]
                    count += 1
            position[rank] += 1
            turns -= 1
    progress[_WAITS], progress[_RUNNABLE] = count, runnable


@jit.helper
def _release(slot: int, slots: _Slots, seconds: Floats, following: Ints, runnable: int) -> int:
    """Make ready what a newly filled slot completes of its chain, and add its waiters to `runnable`."""
    chained, state, setter, first_waiter = slots
    while slot < len(state) and state[slot] == _FILLED:
        if chained[slot]:
            if state[slot - 1] != _READY:
                break
            if seconds[setter[slot - 1]] > seconds[setter[slot]]:
                setter[slot] = setter[slot - 1]
        state[slot] = _READY
        waiter = first_waiter[slot] - 1
        while waiter != _NOBODY:
            later, following[waiter] = following[waiter], runnable
            runnable, waiter = waiter, later
        slot += 1
    return runnable
