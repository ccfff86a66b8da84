"""How many critical paths run through each step: the late sides' paths, less those of the ranks that wait."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.scratch import Scratch
from popassess.core.trace import Indices, Trace
from popassess.metrics.replay.clocks import IdealRun

Columns = NDArray[np.int8]


@dataclass(frozen=True)
class Turns:
    """The only operations that change the count of paths: waits, their causes and each rank's end."""

    step: Indices
    bounds: Ints  # where each rank's turns start, and where the last one's end
    number: Indices  # by operation, for those that are turns


def find_turns(run: IdealRun, scratch: Scratch) -> Turns:
    joined = run.dependencies
    number = scratch.zeros(np.int32, len(joined.step))
    for block in scratch.blocks(len(run.cause)):
        number.put(run.cause[block], 1)
    step, bounds = scratch.empty(np.int32, min(len(number), 2 * len(run.cause) + len(run.bounds))), [0]
    for own, waits in zip(scratch.spans(joined.bounds), scratch.spans(run.bounds), strict=True):
        number.put(run.waiter[waits], 1)
        number[own.stop - 1] = 1
        found = (number[own] != 0).nonzero()[0] + own.start
        first, last = bounds[-1], bounds[-1] + len(found)
        number[found], step[first:last] = np.arange(first, last, dtype=np.int32), joined.step.take(found)
        bounds.append(last)
    return Turns(step[: bounds[-1]], np.array(bounds), number)


def count_paths(
    run: IdealRun, turns: Turns, columns: Iterable[Columns], scratch: Scratch
) -> tuple[Ints, Indices]:
    """The columns that hold any wait; and for each of these, the count in the work before each turn.

    For each rank, `columns` gives those of its waits.
    """
    rank, column = scratch.empty(np.int32, len(turns.step)), scratch.empty(np.int8, len(turns.step))
    is_used = np.zeros(np.iinfo(np.int8).max, np.bool_)
    for number, (waits, own) in enumerate(zip(scratch.spans(run.bounds), columns, strict=True)):
        rank[turns.bounds[number] : turns.bounds[number + 1]] = number
        column.put(turns.number.take(run.waiter[waits]), own)
        is_used.put(own, True)
    used, place = np.flatnonzero(is_used), is_used.cumsum() - 1

    counts, reached = scratch.zeros(np.int32, len(rank), len(used)), turns.bounds[1:] - 1
    count = _count.chosen(fast=jit.worth_compiling(len(rank)))
    for block in scratch.blocks(len(run.order)):
        waiters, causes = (turns.number.take(each[::-1][block]) for each in (run.order, run.cause))
        count(waiters, causes, rank, column, place, reached, counts)
    for span, last in zip(scratch.spans(turns.bounds), reached.tolist(), strict=True):
        before_any_wait = counts[span.start : last + 1][::-1]
        before_any_wait.cumsum(axis=0, out=before_any_wait)
    return used, counts


@jit.loop("void(int32[::1], int32[::1], int32[::1], int8[::1], int64[::1], int64[::1], int32[:, ::1])")
def _count(
    waiters: Indices,
    causes: Indices,
    rank: Indices,
    column: Columns,
    place: Ints,
    reached: Ints,
    counts: Indices,
) -> None:
    """The waiters come last first. `reached` is how far back each rank's paths have been followed."""
    for wait in range(len(waiters)):
        at, cause = waiters[wait], causes[wait]
        for later in range(reached[rank[at]], at, -1):
            _add(counts[later - 1], counts[later])
        reached[rank[at]] = at
        _add(counts[cause], counts[at])
        counts[cause, place[column[at]]] += 1
        counts[at].fill(0)
        counts[at, place[column[at]]] = -1


def _add(sums: Indices, added: Indices) -> None:
    sums += added


@jit.compiled_for(_add)
def _add_in_turn(sums: Indices, added: Indices) -> None:
    for column in range(len(sums)):
        sums[column] += added[column]


def weigh_steps(trace: Trace, turns: Turns, counts: Indices, row_of: Ints, rows: int) -> Floats:
    """By row and column: the time of each step, as often as it is counted. A call path's row may be -1."""
    total = np.zeros((rows, counts.shape[1]))
    weigh = _weigh_in_turn.compiled if trace.is_large else _weigh_at_once
    for events, own in zip(trace.ranks, trace.scratch.spans(turns.bounds), strict=True):
        sums = np.zeros(total.shape)
        weigh((events.time, events.path, row_of), turns.step[own], counts[own], sums)
        total += sums
    return total


_Steps = tuple[Floats, Indices, Ints]


def _weigh_at_once(steps: _Steps, turns: Indices, counts: Indices, sums: Floats) -> None:
    time, path, row_of = steps
    lengths, row, repeats = np.diff(time), row_of.take(path) + 1, np.diff(turns, prepend=-1)
    for column in np.flatnonzero(counts.any(axis=0)):
        sums[:, column] = np.bincount(row, lengths * counts[:, column].repeat(repeats), len(sums) + 1)[1:]


@jit.loop("void(Tuple((float64[::1], int32[::1], int64[::1])), int32[::1], int32[:, ::1], float64[:, ::1])")
def _weigh_in_turn(steps: _Steps, turns: Indices, counts: Indices, sums: Floats) -> None:
    time, path, row_of = steps
    step = 0
    for at in range(len(turns)):
        own = counts[at]
        while step <= turns[at]:
            row, length = row_of[np.uint32(path[step])], time[step + 1] - time[step]
            if row >= 0 and length > 0:
                into = sums[row]
                for column in range(len(own)):
                    into[column] += length * own[column]
            step += 1
