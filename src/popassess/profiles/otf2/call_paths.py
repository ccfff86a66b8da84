"""The call tree, which grows as events enter and leave regions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from popassess.core import jit
from popassess.core.arrays import Ints
from popassess.core.call_tree import CallTree, Region
from popassess.core.coverage import OUTSIDE_ANY_REGION, RECORDING_OFF
from popassess.core.kind import Kind
from popassess.core.trace import Indices
from popassess.profiles.cube.limits import CALL_PATHS, DEPTH, DamageError
from popassess.profiles.cube.regions import Definition
from popassess.profiles.otf2.callbacks import (
    ENTER,
    FLUSH_BEGIN,
    FLUSH_END,
    LEAVE,
    RECORDING_OFF_REGION,
    TEAM_BEGIN,
)
from popassess.profiles.otf2.limits import past_limit, require_within

ROOT = 0
IDLE = -1  # a worker thread outside every region

# These are not among a trace's definitions, whose numbers are never negative.
WORKER_TASK, _OUTSIDE, FLUSH = -4, -2, -1
_ARTIFICIAL = {
    _OUTSIDE: Region(OUTSIDE_ANY_REGION),
    FLUSH: Region("TRACE BUFFER FLUSH", Kind.MEASUREMENT),
    RECORDING_OFF_REGION: Region(RECORDING_OFF),
    WORKER_TASK: Region("OpenMP implicit task", opens_team=True),
}

_PARENT, _REGION, _DEPTH = range(3)
_COUNT, _CURRENT, _BASE, _DEEPEST, _SKIPS_STRAY_LEAVES, _OVERLAPPED = range(6)
_FINE, _NEVER_ENTERED, _TOO_DEEP, _TOO_MANY = range(4)
_BUCKETS = 1 << 21  # a power of two, well above CALL_PATHS


@dataclass(frozen=True)
class PathTable:
    parent: Ints
    region: Ints  # the number of each path's region in the trace

    def tree(self, defined: dict[int, Definition]) -> CallTree:
        used, region = np.unique(self.region, return_inverse=True)
        return CallTree(tuple(regions_of(used, defined)), region, self.parent)


def merge_paths(tables: Sequence[PathTable]) -> tuple[PathTable, list[Indices]]:
    """The paths as one reader would have found them, and each table's paths in that numbering."""
    numbers: dict[tuple[int, int], int] = {}
    renumbered = []
    for table in tables:
        own = [-1] * (len(table.parent) + 1)  # the last serves the root's parent
        for path, (parent, region) in enumerate(
            zip(table.parent.tolist(), table.region.tolist(), strict=True)
        ):
            own[path] = numbers.setdefault((own[parent], region), len(numbers))
        require_within(len(numbers), CALL_PATHS, "call paths")
        renumbered.append(np.array(own[:-1], np.int32))
    return PathTable(*np.array(list(numbers), np.int64).T.copy()), renumbered


class CallPaths:
    """Follows one location at a time through a tree that all of them share."""

    def __init__(self, *, fast: bool, skips_stray_leaves: bool) -> None:
        self._nodes = np.zeros((3, CALL_PATHS + 1), np.int64)  # the last is the one too many
        self._nodes[:, ROOT] = (-1, _OUTSIDE, 0)
        self._buckets = np.zeros(_BUCKETS, np.int32)
        self._state = np.array([1, ROOT, IDLE, DEPTH, skips_stray_leaves, False], np.int64)
        self._inner = np.empty(DEPTH, np.int64)
        self._follow = _follow.chosen(fast=fast)

    def __len__(self) -> int:
        return int(self._state[_COUNT])

    @property
    def region(self) -> Ints:
        """The number of each path's region in the trace."""
        return self._nodes[_REGION, : len(self)]

    @property
    def parent(self) -> Ints:
        return self._nodes[_PARENT, : len(self)]

    @property
    def overlapped(self) -> bool:
        """Whether a region ended before one that had begun inside it."""
        return bool(self._state[_OVERLAPPED])

    def begin_location(self, *, worker: bool) -> None:
        self._state[_CURRENT] = ROOT
        self._state[_BASE] = ROOT if worker else IDLE

    def follow(self, event: Ints, subject: Ints, file: str) -> Indices:
        """The path after each event. TEAM_BEGIN's subject is the path to go on from, or IDLE to stay."""
        path = np.empty(len(event), np.int32)
        fault = self._follow(event, subject, path, self._nodes, self._buckets, self._state, self._inner)
        if fault == _NEVER_ENTERED:
            raise DamageError(f"{file} leaves a region that it is not in")
        if fault == _TOO_DEEP:
            raise past_limit(DEPTH, "nested calls")
        if fault == _TOO_MANY:
            raise past_limit(CALL_PATHS, "call paths")
        return path


def regions_of(numbers: Ints, defined: dict[int, Definition]) -> list[Region]:
    try:
        return [_ARTIFICIAL.get(number) or defined[number].region() for number in numbers.tolist()]
    except KeyError:
        raise DamageError("its events enter a region that is not defined") from None


@jit.loop("int64(int64[::1], int64[::1], int32[::1], int64[:, ::1], int32[::1], int64[::1], int64[::1])")
def _follow(
    event: Ints, subject: Ints, path: Indices, nodes: Ints, buckets: Indices, state: Ints, inner: Ints
) -> int:
    current = state[_CURRENT]
    for row in range(len(event)):
        kind = event[row]
        if kind in (ENTER, FLUSH_BEGIN):
            if nodes[_DEPTH, current] == state[_DEEPEST]:
                return _TOO_DEEP
            current = _child(current, subject[row] if kind == ENTER else FLUSH, nodes, buckets, state)
            if state[_COUNT] == nodes.shape[1]:
                return _TOO_MANY
        elif kind in (LEAVE, FLUSH_END):
            region = subject[row] if kind == LEAVE else FLUSH
            if current != state[_BASE] and nodes[_REGION, current] == region:
                current = nodes[_PARENT, np.uint64(current)]
            else:
                fault, current = _leave_outer(current, region, nodes, buckets, state, inner)
                if fault != _FINE:
                    return fault
        elif kind == TEAM_BEGIN and subject[row] != IDLE:
            current = state[_BASE] = subject[row]
        path[row] = IDLE if current == state[_BASE] else current
    state[_CURRENT] = current
    return _FINE


@jit.helper
def _leave_outer(
    current: int, region: int, nodes: Ints, buckets: Indices, state: Ints, inner: Ints
) -> tuple[int, int]:
    """Leave a region that is not the innermost. Those that began inside it go on below its caller."""
    count, outer = 0, current
    while outer not in (state[_BASE], ROOT) and nodes[_REGION, outer] != region:
        inner[count] = nodes[_REGION, outer]
        count, outer = count + 1, nodes[_PARENT, outer]
    if outer in (state[_BASE], ROOT):
        is_harmless = state[_SKIPS_STRAY_LEAVES] != 0 or region < 0
        return _FINE if is_harmless else _NEVER_ENTERED, current
    state[_OVERLAPPED] = 1
    current = nodes[_PARENT, outer]
    for place in range(count - 1, -1, -1):
        current = _child(current, inner[place], nodes, buckets, state)
        if state[_COUNT] == nodes.shape[1]:
            return _TOO_MANY, current
    return _FINE, current


@jit.helper
def _child(parent: int, region: int, nodes: Ints, buckets: Indices, state: Ints) -> int:
    """Find or add a path. `buckets` is a hash table in which ROOT, nobody's child, marks a free place."""
    bucket = (parent * 1_000_003 + region * 40_503) & (_BUCKETS - 1)
    while buckets[bucket] != ROOT:
        known = np.int64(buckets[bucket])
        if nodes[_PARENT, known] == parent and nodes[_REGION, known] == region:
            return known  # type: ignore[return-value]
        bucket = (bucket + 1) & (_BUCKETS - 1)
    added: int = state[_COUNT]
    state[_COUNT] += 1
    buckets[bucket] = added
    nodes[_PARENT, added] = parent
    nodes[_REGION, added] = region
    nodes[_DEPTH, added] = nodes[_DEPTH, parent] + 1
    return added
