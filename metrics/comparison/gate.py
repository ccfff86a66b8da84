"""Whether a change of runtime is larger than a threshold, given the noise of the repeats."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from popassess.core.comparison import Verdict

THRESHOLD = 0.05
RISK = 0.05  # of a false alarm, over all the points together


@dataclass(frozen=True)
class Judgement:
    """`low` and `high` bound the relative change. They are None when the noise is unknown."""

    verdict: Verdict
    may_be_regression: bool
    low: float | None = None
    high: float | None = None


NOT_JUDGED = Judgement("inconclusive", may_be_regression=True)


def judge(
    old: Sequence[float], new: Sequence[float], threshold: float = THRESHOLD, points: int = 1
) -> Judgement:
    """Judge one of `points` points by its runtimes. Swapping the sides mirrors the verdict."""
    limit = math.log1p(threshold)
    old_logs, new_logs = [math.log(time) for time in old], [math.log(time) for time in new]
    if len(old) == len(new) == 1:
        change = new_logs[0] - old_logs[0]
        verdict = _beyond(change, change, limit) or "unchanged"
        return Judgement(verdict, verdict == "regression")
    # Any one point can raise an alarm, so they share the risk. `unchanged` needs all of them, so it does not.
    (low, high), plain = _intervals(old_logs, new_logs, RISK / points, RISK)
    if -limit <= plain[0] and plain[1] <= limit:
        return Judgement("unchanged", False, math.expm1(plain[0]), math.expm1(plain[1]))
    verdict = _beyond(low, high, limit) or "inconclusive"
    return Judgement(verdict, plain[1] > limit, _relative(low), _relative(high))


def overall(judgements: Sequence[Judgement]) -> Verdict:
    """One regression decides. An improvement counts only where no point may hide a regression."""
    verdicts = {judgement.verdict for judgement in judgements}
    if "regression" in verdicts:
        return "regression"
    if "improvement" in verdicts and not any(judgement.may_be_regression for judgement in judgements):
        return "improvement"
    return "unchanged" if verdicts == {"unchanged"} else "inconclusive"


def _beyond(low: float, high: float, limit: float) -> Verdict | None:
    return "regression" if low > limit else "improvement" if high < -limit else None


def _relative(log_ratio: float) -> float:
    return math.expm1(min(log_ratio, 700))  # one degree of freedom can put a bound past the largest float


def _intervals(old: list[float], new: list[float], *risks: float) -> list[tuple[float, float]]:
    """Bounds on the difference of the means, each of which fails with the given risk."""
    if len(set(old)) == len(set(new)) == 1:
        return [(new[0] - old[0], new[0] - old[0])] * len(risks)
    from scipy.stats import ttest_ind

    # With equal counts Student's test is robust to unequal noise. A single run borrows the other side's.
    pooled = len(old) == len(new) or 1 in (len(old), len(new))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one side without any spread
        test = ttest_ind(new, old, equal_var=pooled)
    bounds = (test.confidence_interval(1 - 2 * risk) for risk in risks)
    return [(float(low), float(high)) for low, high in bounds]
