"""A rank's time by call path."""

import numpy as np
import pytest

from popassess.core.call_tree import CallTree
from popassess.core.trace import RankEvents, Trace
from tests.helpers.traces import both_engines  # noqa: F401


@pytest.mark.usefixtures("both_engines")
def test_only_the_part_of_each_step_inside_a_span_counts():
    time, path = np.array([1.0, 2, 2, 4, 7]), np.array([0, 1, 2, 0], np.int32)
    rank = RankEvents(time, path, None, None, None)
    trace = Trace(None, "", CallTree((), np.zeros(3, int), np.array([-1, 0, 0])), [rank], ())
    edges = [-np.inf, 0, 1, 1.5, 2, 3, 3.5, 7, 8, np.inf]
    for start in edges[:-1]:
        for end in edges[1:]:
            expected = np.bincount(path, np.diff(np.clip(time, start, end)))
            assert trace.seconds(rank, start, end).tolist() == expected.tolist(), (start, end)


@pytest.mark.parametrize("marked", [[0], [511, 512], [1535, 98_463], [99_999]])
def test_a_span_runs_from_the_first_marked_step_to_the_end_of_the_last(marked):
    path, is_marked = np.zeros(100_000, np.int32), np.array([False, True])
    path[marked] = 1
    rank = RankEvents(np.arange(len(path) + 1.0), path, None, None, None)
    assert rank.span_in(is_marked) == (marked[0], marked[-1] + 1)
    assert rank.span_in(is_marked, slice(marked[-1], None)) == (marked[-1], marked[-1] + 1)
    assert rank.span_in(is_marked, slice(marked[0])) is None
