"""The time metric, with what one pass over it can keep for later. Reading it takes longer than all else."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree
from popassess.core.columns import Balance, Columns, Digests, Spread
from popassess.core.kind import Kind
from popassess.profiles.cube.file import CubeFile
from popassess.profiles.cube.rows import Blocks, Rows
from popassess.profiles.cube.values import StoredValues, Survey

_MAX_KEPT = 4_000_000  # numbers, in all digests
_MAX_WAITING = 4  # rows that are held until their children come


@dataclass(frozen=True)
class SurveyedTime(Digests):
    """PathValues that read nothing for a whole group of call paths, such as all those of one kind."""

    stored: StoredValues
    group_of: Ints
    by_group: Floats
    digests: Mapping[int, tuple[Spread, Balance]]

    def total(self, paths: Ints) -> Floats:
        groups = self.group_of[paths]
        is_whole = np.bincount(groups, minlength=len(self._sizes)) == self._sizes
        total = self.stored.total(paths[~is_whole[groups]])
        for group in np.flatnonzero(is_whole):
            total += self.by_group[group]
        return total

    def at(self, columns: Ints) -> Floats:
        return self.stored.at(columns)

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.group_of)


def survey_time(cube: CubeFile) -> tuple[SurveyedTime, Survey]:
    stored, tree = cube.values("time"), cube.tree
    group_of, in_team = _groups(tree)
    digests: dict[int, tuple[Spread, Balance]] = {}
    blocks = stored.rows.scan(range(len(stored.rows.positions)))
    if _is_worth_digesting(cube, stored.rows):
        columns = Columns(cube.system.thread)
        # A region of several call paths is judged by their sum, for which they are read again.
        single = np.flatnonzero(np.bincount(tree.region)[tree.region] == 1).tolist()
        wanted = {path: in_team[path] for path in single[: _MAX_KEPT // len(columns.sampled)]}
        blocks = _digesting(blocks, stored, wanted, columns, digests)
    survey = stored.survey(group_of, blocks)
    return SurveyedTime(stored, group_of, survey.by_group, digests), survey


def _is_worth_digesting(cube: CubeFile, rows: Rows) -> bool:
    is_corrected = len(cube.task_breakdowns) or cube.has("omp_idle_threads")  # the digests would not apply
    is_in_order = bool((np.diff(rows.positions) > 0).all())  # so that a parent comes before its children
    return rows.are_large and rows.packed_sizes is None and is_in_order and not is_corrected


def _groups(tree: CallTree) -> tuple[Ints, list[bool]]:
    """Numbers the call paths by kind and by whether they are parallel code: every analysis sums by these."""
    in_team = [False] * (len(tree.parent) + 1)  # the last serves a root's parent
    numbers: dict[tuple[Kind, bool], int] = {}
    groups = []
    for path, (region, parent) in enumerate(zip(tree.region.tolist(), tree.parent.tolist(), strict=True)):
        in_team[path] = in_team[parent] or tree.regions[region].opens_team
        groups.append(numbers.setdefault((tree.regions[region].kind, in_team[path]), len(numbers)))
    return np.array(groups, dtype=np.int64), in_team


def _digesting(
    blocks: Blocks,
    stored: StoredValues,
    wanted: Mapping[int, bool],
    columns: Columns,
    digests: dict[int, tuple[Spread, Balance]],
) -> Blocks:
    """Passes on blocks of one row, and digests the `wanted` paths: True for those in parallel code.

    An inclusive row waits until its children, which come one after another, have been subtracted from it.
    """

    def digest(path: int, seconds: NDArray[Any]) -> None:
        row = np.asarray(stored.chosen(seconds), np.float64)
        digests[path] = columns.spread(row), columns.balance({wanted[path]: row})

    row_of = stored.row_of
    paths = np.argsort(row_of)[np.count_nonzero(row_of < 0) :]
    parents = stored.included.parent[paths].tolist() if stored.included else [-1] * len(paths)
    last_child = dict(zip(parents, paths.tolist(), strict=True))
    waiting: dict[int, Floats] = {}
    for path, parent, (which, block) in zip(paths.tolist(), parents, blocks, strict=True):
        yield which, block
        if parent in wanted and row_of[parent] >= 0:
            if parent not in waiting:
                waiting[parent] = np.asarray(stored.rows.read([row_of[parent]])[0], np.float64)
            waiting[parent] -= block[0]
            if path == last_child[parent]:
                digest(parent, waiting.pop(parent))
        if path in wanted and path not in last_child:
            digest(path, block[0])
        elif path in wanted and len(waiting) < _MAX_WAITING:
            waiting[path] = np.asarray(block[0], np.float64)
