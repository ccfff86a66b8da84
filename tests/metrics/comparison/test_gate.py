import math

import numpy as np
import pytest

from popassess.metrics.comparison.gate import judge, overall


def share(verdict, slowdowns, trials):
    """How often a study with 3% noise and five repeats gets the verdict, given each point's slowdown."""
    chance = np.random.default_rng(7)
    verdicts = [
        overall(
            [
                judge(chance.normal(1, 0.03, 5), slowdown * chance.normal(1, 0.03, 5), points=len(slowdowns))
                for slowdown in slowdowns
            ]
        )
        for _ in range(trials)
    ]
    return verdicts.count(verdict) / trials


@pytest.mark.slow
@pytest.mark.parametrize("slowdowns", [[1], [1] * 6, [1.04] * 6])
def test_at_most_5_per_cent_false_alarms(slowdowns):
    assert share("regression", slowdowns, 200) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("slowdowns", [[1.15], [1.15] * 6, [1, 1, 1, 1.15]])
def test_at_least_90_per_cent_of_slowdowns_are_caught(slowdowns):
    assert share("regression", slowdowns, 200) >= 0.9


def test_the_interval_is_students():
    # Each side's logarithms have a variance of 0.0001, and t(0.95, 4) is 2.1318.
    old, new = np.exp([-0.01, 0, 0.01]), np.exp([0.19, 0.2, 0.21])
    width = 2.1318 * math.sqrt(2 * 0.0001 / 3)
    found = judge(old, new)
    assert (found.low, found.high) == pytest.approx(np.expm1([0.2 - width, 0.2 + width]), rel=1e-4)
    assert judge(old, new, points=10).low < found.low


@pytest.mark.parametrize(
    ("old", "new", "verdict", "reverse"),
    [
        ([1], [1.06], "regression", "improvement"),
        ([1], [1.04], "unchanged", "unchanged"),
        ([1, 1.3, 0.8], [1.1, 1.5, 0.9], "inconclusive", "inconclusive"),
        ([1, 1.3, 0.8], [1, 1.3, 0.8], "inconclusive", "inconclusive"),
        ([1, 1.001, 0.999], [1.02, 1.021, 1.019], "unchanged", "unchanged"),
        ([1, 1, 1], [1.2, 1.2], "regression", "improvement"),
        ([1, 1.01, 0.99], [1.3], "regression", "improvement"),
        ([1, 1.2, 0.8], [1.3], "inconclusive", "inconclusive"),
        ([1, 1], [1.3, 1.31, 1.32], "regression", "improvement"),
    ],
)
def test_verdicts(old, new, verdict, reverse):
    assert (judge(old, new).verdict, judge(new, old).verdict) == (verdict, reverse)


def test_an_improvement_hides_no_regression():
    faster, slower, noisy = judge([2], [1]), judge([1], [1.1]), judge([1, 1.5], [1, 1.6])
    assert overall([faster, slower]) == "regression"
    assert overall([faster, noisy]) == "inconclusive"
    assert overall([faster, judge([1], [1])]) == "improvement"
