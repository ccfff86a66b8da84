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
    """Operations are numbered through all ranks; those of rank `r` start at `bounds[r]`."""

    dependencies: Dependencies
    kept: NDArray[np.bool_]  # the call paths that take any time
    bounds: Ints
    waits: Floats
    cause: Indices  # for an operation that waits: the last of those that it needs
    order: Indices  # the operations, each after all that it needs


def ideal_run(trace: Trace, dependencies: Dependencies, kept: NDArray[np.bool_]) -> IdealRun:
    bounds = np.cumsum([0, *(len(rank.step) for rank in dependencies.ranks)], dtype=np.int64)
    seconds = np.empty(bounds[-1])
    by_rank = np.split(seconds, bounds[1:-1])
    for events, operations, work in zip(trace.ranks, dependencies.ranks, by_rank, strict=True):
        work[:] = np.cumsum(np.append(0, np.diff(events.time) * kept[events.path]))[operations.step + 1]

    slot = np.concatenate([rank.slot for rank in dependencies.ranks])
    position, end = bounds[:-1].copy(), bounds[1:]
    run = _run
    if jit.worth_compiling(len(slot)):
        run = jit.compiled(
            _run,
            "void(int32[::1], float64[::1], boolean[::1], int64[::1], int64[::1], int32[::1], int32[::1])",
        )
    cause, order = np.empty((2, len(slot)), np.int32)
    run(slot, seconds, dependencies.chained, position, end, cause, order)

    if (stuck := np.flatnonzero(position < end - 1)).size:
        rank = stuck[0]
        step = dependencies.ranks[rank].step[position[rank] - bounds[rank]]
        call = trace.tree.regions[trace.tree.region[trace.ranks[rank].path[step]]].name
        raise replay_error(
            trace,
            f"its events deadlock; {len(stuck)} of {len(end)} ranks wait for ever, rank {rank} in {call}",
        )
    return IdealRun(dependencies, kept, bounds, seconds, cause, order)


def _run(
    slot: Indices,
    seconds: Floats,
    chained: NDArray[np.bool_],
    position: Ints,
    end: Ints,
    cause: Indices,
    order: Indices,
) -> None:
    """Advance each rank's `position` to its `end`. `seconds` holds work so far, and then the waits."""
    clock = np.zeros(len(chained))
    setter = np.zeros(len(chained), np.int32)  # the operation whose time each clock shows
    done = 0
    state = np.zeros(len(chained), np.int8)
    first_waiter = np.full(len(chained), _NOBODY, np.int32)
    next_waiter = np.full(len(end), _NOBODY, np.int32)
    waited = np.zeros(len(end))
    runnable = list(range(len(end)))
    while runnable:
        rank = runnable.pop()
        while position[rank] < end[rank]:
            at = position[rank]
            now = seconds[at] + waited[rank]
            if slot[at] >= 0:
                clock[slot[at]], state[slot[at]], seconds[at] = now, _FILLED, 0.0
                setter[slot[at]] = at
                _release(slot[at], chained, clock, setter, state, first_waiter, next_waiter, runnable)
            elif state[~slot[at]] == _READY:
                seconds[at] = max(0.0, clock[~slot[at]] - now)
                cause[at] = setter[~slot[at]]
                waited[rank] += seconds[at]
            else:
                next_waiter[rank] = first_waiter[~slot[at]]
                first_waiter[~slot[at]] = rank
                break
            order[done] = at
            done += 1
            position[rank] += 1


@jit.helper
def _release(
    slot: int,
    chained: NDArray[np.bool_],
    clock: Floats,
    setter: Indices,
    state: NDArray[np.int8],
    first_waiter: Indices,
    next_waiter: Indices,
    runnable: list[int],
) -> None:
    """Make ready what a newly filled slot completes of its chain, and wake the ranks that wait for it."""
    while slot < len(state) and state[slot] == _FILLED:
        if chained[slot]:
            if state[slot - 1] != _READY:
                return
            if clock[slot - 1] > clock[slot]:
                clock[slot], setter[slot] = clock[slot - 1], setter[slot - 1]
        state[slot] = _READY
        waiter = first_waiter[slot]
        while waiter != _NOBODY:
            runnable.append(waiter)
            waiter = next_waiter[waiter]
        slot += 1
