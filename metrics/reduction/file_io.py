"""The file calls inside the focus, by file and by rank."""

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.file_io import OPERATIONS, FileCalls, FileIo, FileUse, IoTotal, RankIo
from popassess.metrics.reduction.times import Times

MAX_FILES = 100
MAX_RANKS = 128


def measure_file_io(times: Times) -> FileIo | None:
    calls = times.profile.file_calls
    if calls is None or not len(rows := np.flatnonzero(np.isin(calls.path, times.selection.paths))):
        return None
    operation = calls.operation[rows]
    totals = {
        OPERATIONS[each]: IoTotal(**_sums(calls, rows[operation == each])) for each in np.unique(operation)
    }
    ranks = (
        RankIo(
            rank=int(calls.rank[own[0]]), operation=OPERATIONS[calls.operation[own[0]]], **_sums(calls, own)
        )
        for own in _longest(rows, calls.rank[rows] * len(OPERATIONS) + operation, calls.time_s, MAX_RANKS)
    )
    uses = _longest(rows, calls.path[rows] * len(calls.files) + calls.file[rows], calls.time_s, MAX_FILES)
    return FileIo(totals=totals, files=tuple(_use(times, calls, own) for own in uses), ranks=tuple(ranks))


def _longest(rows: Ints, keys: Ints, time_s: Floats, count: int) -> list[Ints]:
    """The rows of each of the keys that take longest."""
    _, group = np.unique(keys, return_inverse=True)
    order = np.argsort(-np.bincount(group, time_s[rows]), kind="stable")
    return [rows[group == each] for each in order[:count]]


def _sums(calls: FileCalls, rows: Ints) -> dict[str, float]:
    return {name: float(getattr(calls, name)[rows].sum()) for name in IoTotal.model_fields}


def _use(times: Times, calls: FileCalls, rows: Ints) -> FileUse:
    first, slowest = rows[0], rows[calls.time_s[rows].argmax()]
    return FileUse(
        file=calls.files[calls.file[first]],
        path=times.profile.tree.names(int(calls.path[first]))[1:],
        operation=OPERATIONS[calls.operation[first]],
        ranks=len(rows),
        slowest_rank=int(calls.rank[slowest]),
        max_s=float(calls.time_s[slowest]),
        **_sums(calls, rows),
    )
