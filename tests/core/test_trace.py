"""A rank's time by call path."""

import numpy as np

from popassess.core.trace import RankEvents


def test_only_the_part_of_each_step_inside_a_span_counts():
    time, path = np.array([1.0, 2, 2, 4, 7]), np.array([0, 1, 2, 0], np.int32)
    rank = RankEvents(time, path, None, None, None)
    edges = [-np.inf, 0, 1, 1.5, 2, 3, 3.5, 7, 8, np.inf]
    for start in edges[:-1]:
        for end in edges[1:]:
            expected = np.bincount(path, np.diff(np.clip(time, start, end)))
            assert rank.seconds(3, start, end).tolist() == expected.tolist(), (start, end)
