"""How many critical paths run through each step: the late sides' paths, less those of the ranks that wait."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.trace import Indices, Trace
from popassess.metrics.replay.clocks import IdealRun

Columns = NDArray[np.int8]


@dataclass(frozen=True)
class Turns:
    """The only operations that change the count of paths: waits, their causes and each rank's end."""

    step: Indices
    bounds: Ints  # where each rank's turns start, and where the last one's end
    waiter: Indices  # these three are those of `IdealRun`, as numbers of turns
    order: Indices
    cause: Indices


def find_turns(run: IdealRun) -> Turns:
    joined = run.dependencies
    is_turn = np.zeros(len(joined.step), np.bool_)
    is_turn[run.waiter] = is_turn[run.cause] = is_turn[joined.bounds[1:] - 1] = True
    number = is_turn.astype(np.int32)
    number[0] -= 1
    number.cumsum(out=number)
    bounds = np.append(0, number[joined.bounds[1:] - 1] + 1)
    return Turns(joined.step[is_turn], bounds, number[run.waiter], number[run.order], number[run.cause])


def count_paths(turns: Turns, column: Columns, columns: int) -> Indices:
    """For the work that leads up to each turn, and for each column. `column` is given for each waiter."""
    rank = np.repeat(np.arange(len(turns.bounds) - 1, dtype=np.int32), np.diff(turns.bounds))
    by_turn = np.empty(len(rank), np.int8)
    by_turn[turns.waiter] = column
    counts = np.zeros((len(rank), columns), np.int32)
    count = _count.chosen(fast=jit.worth_compiling(len(rank)))
    count(turns.order, turns.cause, rank, by_turn, turns.bounds, turns.bounds[1:] - 1, counts)
    return counts


@jit.loop("void(int32[::1], int32[::1], int32[::1], int8[::1], int64[::1], int64[::1], int32[:, ::1])")
def _count(
    order: Indices,
    causes: Indices,
    rank: Indices,
    column: Columns,
    first: Ints,
    reached: Ints,
    counts: Indices,
) -> None:
    """It takes the last wait first. `reached` is how far back each rank's paths have been followed."""
    for place in range(len(order) - 1, -1, -1):
        at, cause = np.int64(order[place]), causes[place]
        _follow_back(counts, reached[rank[at]], at)
        reached[rank[at]] = at
        _add(counts[cause], counts[at])
        counts[cause, column[at]] += 1
        counts[at].fill(0)
        counts[at, column[at]] = -1
    for own in range(len(reached)):
        _follow_back(counts, reached[own], first[own])


@jit.helper
def _follow_back(counts: Indices, later: int, earlier: np.int64) -> None:
    for at in range(later, earlier, -1):
        _add(counts[at - 1], counts[at])


def _add(sums: Indices, added: Indices) -> None:
    sums += added


@jit.compiled_for(_add)
def _add_in_turn(sums: Indices, added: Indices) -> None:
    for column in range(len(sums)):
        sums[column] += added[column]


def weigh_steps(trace: Trace, turns: Turns, counts: Indices, row_of: Ints, rows: int) -> Floats:
    """By row and column: the time of each step, as often as it is counted. A call path's row may be -1."""
    total, weights = np.zeros((rows, counts.shape[1])), np.empty(counts.shape[1])
    weigh = _weigh_in_turn.compiled if trace.is_large else _weigh_at_once
    for events, (first, last) in zip(trace.ranks, pairwise(turns.bounds.tolist()), strict=True):
        own = np.zeros(total.shape)
        weigh((events.time, events.path, row_of), turns.step[first:last], counts[first:last], weights, own)
        total += own
    return total


_Steps = tuple[Floats, Indices, Ints]


def _weigh_at_once(steps: _Steps, turns: Indices, counts: Indices, _weights: Floats, sums: Floats) -> None:
    time, path, row_of = steps
    lengths, row, repeats = np.diff(time), row_of.take(path) + 1, np.diff(turns, prepend=-1)
    for column in np.flatnonzero(counts.any(axis=0)):
        sums[:, column] = np.bincount(row, lengths * counts[:, column].repeat(repeats), len(sums) + 1)[1:]


@jit.loop(
    "void(Tuple((float64[::1], int32[::1], int64[::1])), "
    "int32[::1], int32[:, ::1], float64[::1], float64[:, ::1])"
)
def _weigh_in_turn(steps: _Steps, turns: Indices, counts: Indices, weights: Floats, sums: Floats) -> None:
    time, path, row_of = steps
    step = 0
    for at in range(len(turns)):
        for column in range(len(weights)):
            weights[column] = counts[at, column]
        while step <= turns[at]:
            row, length = row_of[path[step]], time[step + 1] - time[step]
            if row >= 0 and length > 0:
                own = sums[row]
                for column in range(len(weights)):
                    own[column] += length * weights[column]
            step += 1
