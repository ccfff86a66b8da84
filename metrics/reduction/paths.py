"""The call tree, cut down to the paths that take longest on any thread."""

import heapq
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from popassess.core.arrays import Floats, Ints, as_slice
from popassess.core.call_tree import CallTree, Region
from popassess.core.columns import Balance, Bands, Digests, Spread
from popassess.core.coverage import OUTSIDE_ANY_REGION
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.point import PathResult
from popassess.core.profile import Measure
from popassess.metrics.attribution.places import is_entry
from popassess.metrics.reduction.times import Times

MAX_PATHS = 300  # and one more below each for every other kind of time than useful time
OTHER_CALLS = "(other calls)"
THREAD_WAITS = (Kind.OPENMP_BARRIER, Kind.OPENMP_LOCK, Kind.OPENMP_MANAGEMENT)
_WORTH_CUTTING = 400  # paths; choosing among them takes another pass over the profile
_SCALES = np.array([float(10**power) for power in range(22, -1, -1)])  # those that a float holds exactly
_ROOT = -1
_NO_FUNCTION = (OUTSIDE_ANY_REGION, "[application]")
_INSTANCE = re.compile(r"instance=\d+")  # Score-P numbers a dynamic region's clusters anew on each rank


@dataclass
class _Nodes:
    """Call paths known by their names. What lies below an MPI call, or repeats its caller, is none."""

    regions: list[Region] = field(default_factory=list)
    parent: list[int] = field(default_factory=list)
    numbers: dict[tuple[int, str, Kind], int] = field(default_factory=dict)

    def child(self, parent: int, region: Region) -> int:
        number = self.numbers.setdefault((parent, region.name, region.kind), len(self.regions))
        if number == len(self.regions):
            self.regions.append(region)
            self.parent.append(parent)
        return number

    def add(self, tree: CallTree, program_root: int | None) -> Ints:
        """The node of each of the tree's paths."""
        nodes = [_ROOT] * (len(tree.region) + 1)
        for path, (index, parent) in enumerate(zip(tree.region.tolist(), tree.parent.tolist(), strict=True)):
            region, above = tree.regions[index], nodes[parent]
            if above != _ROOT and self.regions[above].name in (NOT_BROKEN_DOWN, OUTSIDE_ANY_REGION):
                above = self.parent[above]
            caller = self.regions[above] if above != _ROOT else None
            if path == program_root or region.name in _NO_FUNCTION:
                nodes[path] = self.child(_ROOT, Region(OUTSIDE_ANY_REGION))
            elif caller and _is_part_of(region, caller):
                nodes[path] = above
            else:
                nodes[path] = self.child(above, region)
        return np.array(nodes[:-1], np.int64)


def _is_part_of(region: Region, caller: Region) -> bool:
    is_same = (caller.name, caller.kind) == (region.name, region.kind)
    return is_same or caller.kind.is_mpi or bool(_INSTANCE.fullmatch(region.name))


@dataclass(frozen=True)
class Paths:
    """`serial` and `parallel` hold own time by (row of `tree`, rank, thread) for a sample of the ranks."""

    tree: tuple[PathResult, ...]
    serial: Floats
    parallel: Floats
    team: Ints  # by row: that of the outermost parallel region around it, or -1
    row_of: Ints  # along the selection
    sums: Mapping[tuple[int, ...], float]  # the time of the profile's paths that were read together
    _nodes: _Nodes
    _row_of_node: Ints

    def rows_of(self, tree: CallTree) -> Ints:
        """For a trace's paths. One that the profile lacks goes to its caller."""
        rows = self._row_of_node.tolist()
        nodes = self._nodes.add(tree, 0)
        for parent in self._nodes.parent[len(rows) :]:
            rows.append(rows[parent] if parent != _ROOT else -1)
        return np.array(rows, np.int64)[nodes]


class PathReader:
    """A profile's times, which it sorts into the tree as they are read, since reading them takes long."""

    def __init__(self, times: Times, program: str) -> None:
        self._times, self._nodes, self._listed = times, _Nodes(), _Nodes()
        selection = times.selection
        self._node_of = self._nodes.add(times.profile.tree, _program_root(times, program))
        self._row_of_node = _list_longest(times, self._nodes, self._node_of[selection.paths], self._listed)
        self._row_of = self._row_of_node[self._node_of]
        keys = 2 * self._row_of
        keys[selection.paths] += selection.in_team
        self._keys: list[int] = keys.tolist()
        critical_rank = int(times.outside_mpi.argmax())
        self.critical = times.layout.columns.of(np.array([critical_rank]))  # its columns
        self._rows = _Rows(times, len(self._listed.parent), critical_rank)
        self._sums: dict[tuple[int, ...], float] = {}
        self._at_critical: Floats | None = None

    def read(self, paths: list[int]) -> tuple[Floats, float]:
        """The paths' time by thread, and its sum."""
        by_key: dict[int, list[int]] = defaultdict(list)
        for path in paths:
            by_key[self._keys[path]].append(path)
        total = None
        for key in set(map(self._keys.__getitem__, paths)):
            seconds = self._times.profile.values[Measure.TIME].total(np.array(by_key[key]))
            spread = self._times.layout.columns.spread(seconds)
            self._add(by_key[key], spread, seconds[self.critical])
            total = seconds if total is None else total + seconds
        assert total is not None
        return total, spread.total_s if len(by_key) == 1 else float(total.sum())

    def recall(self, path: int) -> tuple[float, float, Balance] | None:
        """In place of `read`, from a digest: the sum, the critical main thread's time, and the balance."""
        time, columns = self._times.profile.values[Measure.TIME], self._times.layout.columns
        if not (isinstance(time, Digests) and path in time.digests and columns.has_every_thread):
            return None
        if self._at_critical is None:
            self._at_critical = time.at(self.critical)
        (spread, balance), critical = time.digests[path], self._at_critical[path]
        self._add([path], spread, critical)
        return spread.total_s, float(critical[0]), balance

    def _add(self, paths: list[int], spread: Spread, critical: Floats) -> None:
        self._sums[tuple(paths)] = spread.total_s
        self._rows.add(*divmod(self._keys[paths[0]], 2), spread, critical)

    def paths(self) -> Paths:
        """Once every selected path has been read."""
        tree, listed = self._times.profile.tree, self._listed
        opens = np.array([region.opens_team for region in tree.regions], bool)[tree.region]
        opening, team = set(self._row_of[opens].tolist()), np.full(len(listed.parent) + 1, -1)
        for row, parent in enumerate(listed.parent):
            team[row] = row if team[parent] < 0 and row in opening else team[parent]
        serial, parallel = self._rows.sample
        row_of = self._row_of[self._times.selection.paths]
        results = self._rows.results(listed)
        return Paths(results, serial, parallel, team[:-1], row_of, self._sums, self._nodes, self._row_of_node)


def _program_root(times: Times, program: str) -> int | None:
    """The root that stands for the whole program and is no function of it, if there is one."""
    profile = times.profile
    tree = profile.tree
    if not len(tree.region):
        return None
    root = tree.regions[tree.region[0]]
    called = (tree.regions[each].name for each in tree.region[tree.parent == 0])
    is_program = profile.trace or (root.name == program and not root.file) or any(map(is_entry, called))
    return 0 if is_program and root.kind is Kind.USEFUL else None


def _list_longest(times: Times, nodes: _Nodes, node_of: Ints, listed: _Nodes) -> Ints:
    """Fills `listed`, and returns each node's row in it: its own, its caller's, or -1."""
    is_used = np.zeros(len(nodes.parent) + 1, bool)
    is_used[node_of] = True
    for node in reversed(range(len(nodes.parent))):
        is_used[nodes.parent[node]] |= is_used[node]
    used = np.flatnonzero(is_used[:-1]).tolist()
    longest = set(used) if len(used) <= _WORTH_CUTTING else _longest(times, nodes, node_of, used)
    rows = [-1] * (len(nodes.parent) + 1)
    caller = rows.copy()  # the nearest listed path
    for node in used:
        region, above = nodes.regions[node], caller[nodes.parent[node]]
        caller[node] = listed.child(above, region) if node in longest else above
        if node in longest or (above >= 0 and listed.regions[above].kind is region.kind):
            rows[node] = caller[node]
        else:
            name = OUTSIDE_ANY_REGION if region.kind is Kind.USEFUL else OTHER_CALLS
            rows[node] = listed.child(above, Region(name, region.kind))
    return np.array(rows[:-1], np.int64)


def _longest(times: Times, nodes: _Nodes, node_of: Ints, used: list[int]) -> set[int]:
    """Opens the tree from its roots, longest path first, so that most of a large profile is never read."""
    children: dict[int, list[int]] = defaultdict(list)
    size = [1] * (len(nodes.parent) + 1)
    for node in reversed(used):
        children[nodes.parent[node]].append(node)
        size[nodes.parent[node]] += size[node]
    first, free = [0] * len(size), [0] * len(size)  # each subtree is a range of these numbers
    for node in used:
        first[node] = free[nodes.parent[node]]
        free[nodes.parent[node]] += size[node]
        free[node] = first[node] + 1
    order = np.argsort(numbers := np.array(first)[node_of], kind="stable")
    paths, starts = times.selection.paths[order], np.searchsorted(numbers[order], np.arange(len(used) + 1))
    values = times.profile.values[Measure.TIME]
    longest: set[int] = set()
    waiting: list[tuple[float, int]] = []
    opened = _ROOT
    while len(longest) < MAX_PATHS:
        for node in children[opened]:
            below = paths[starts[first[node]] : starts[first[node] + size[node]]]
            heapq.heappush(waiting, (-float(values.total(below).max()), node))
        longest.add(opened := heapq.heappop(waiting)[1])
    return longest


class _Rows:
    """Keeps of each listed path's times by thread what is needed later."""

    def __init__(self, times: Times, rows: int, critical_rank: int) -> None:
        self._times, columns = times, times.layout.columns
        chosen = np.union1d(columns.sampled_ranks, [critical_rank])

        def cells(ranks: Ints) -> Ints | slice:
            of_ranks = columns.of(ranks)
            place = np.searchsorted(columns.main[chosen], of_ranks, side="right") - 1
            return as_slice(place * columns.threads + times.profile.thread[of_ranks])

        self._sampled_cells = cells(columns.sampled_ranks)
        is_added = len(chosen) > len(columns.sampled_ranks)
        self._critical_cells = cells(np.array([critical_rank])) if is_added else None
        self.sample = np.zeros((2, rows, len(chosen), columns.threads))
        self._thread_bands = Bands(columns.threads)
        self._time_s = np.zeros(rows)
        self._by_rank = np.zeros((rows, columns.rank_bands.count))
        self._by_thread = np.zeros((rows, self._thread_bands.count))

    def add(self, row: int, in_team: int, spread: Spread, critical: Floats) -> None:
        columns, cells = self._times.layout.columns, self.sample[in_team, row].reshape(-1)
        cells[self._sampled_cells] += spread.sample
        if self._critical_cells is not None:
            cells[self._critical_cells] += critical
        self._time_s[row] += spread.total_s
        self._by_rank[row] += spread.by_rank
        self._by_thread[row] += self._thread_bands.means(spread.by_thread / columns.ranks)

    def results(self, listed: _Nodes) -> tuple[PathResult, ...]:
        by_rank, by_thread = self._by_rank, self._by_thread.copy()
        for row in reversed(range(len(listed.parent))):
            kind = listed.regions[row].kind
            if (parent := listed.parent[row]) >= 0 and not kind.is_mpi:
                by_rank[parent] += by_rank[row]
                by_thread[parent] += by_thread[row] - (kind in THREAD_WAITS) * self._by_thread[row]
        is_spread = self._times.has_rank_times and self._times.profile.regions_by_thread
        by_rank_s, by_thread_s = _rounded(by_rank), _rounded(by_thread)
        return tuple(
            PathResult(
                parent=parent,
                name=region.name,
                kind=region.kind,
                file=region.file,
                line=region.line,
                time_s=max(float(self._time_s[row]), 0.0),
                by_rank_s=by_rank_s[row] if is_spread else (),
                by_thread_s=by_thread_s[row] if is_spread and by_thread.shape[1] > 1 else (),
            )
            for row, (region, parent) in enumerate(zip(listed.regions, listed.parent, strict=True))
        )


def _rounded(seconds: Floats) -> list[tuple[float, ...]]:
    """Each row to five digits. They are only drawn, and would otherwise make up most of an assessment."""
    seconds = np.where(seconds < 0, 0, seconds)
    scale = _SCALES[np.searchsorted(1e4 / _SCALES[1:], seconds, side="right")]
    digits = seconds * scale
    rounded = np.rint(digits) / scale
    # Arithmetic is many times as fast as text, and the same except near a tie and beyond the scales.
    doubtful = (seconds != 0) & ~((digits >= 1e4) & (digits < 1e5) & (np.abs(digits % 1 - 0.5) > 1e-6))
    rounded[doubtful] = [float(f"{each:.5g}") for each in seconds[doubtful].tolist()]
    return list(map(tuple, rounded.tolist()))
