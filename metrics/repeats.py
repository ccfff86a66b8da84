"""The statistics of repeated runs: their centre, its interval and the outliers."""

import math
from collections.abc import Sequence
from statistics import fmean, median, variance

from popassess.core.point import Run
from popassess.core.quantity import Quantity

CONFIDENCE = 0.95
REPLAY = "replay"
_OUTLIER_SCORE = 3.5 / 0.6745  # median absolute deviations: Iglewicz and Hoaglin's rule
_OUTLIER_SHARE = 0.1  # the median absolute deviation of a few runs is often close to 0
# These are often measured in one extra run, and no identity ties them to the times of the others.
_PARTIAL = (Quantity.INSTRUCTIONS, Quantity.CYCLES)


def centre(runs: Sequence[Run]) -> dict[Quantity, float]:
    """The mean run. Metrics computed from it keep their identities, which means of metrics would not."""
    means = {}
    for quantity in Quantity:
        held = [run.quantities[quantity] for run in runs if quantity in run.quantities]
        if len(held) == len(runs) or (held and quantity in _PARTIAL):
            means[quantity] = fmean(held)
    traced = [run.quantities for run in with_ideal_runtime(runs)]
    if 0 < len(traced) < len(runs):
        means.pop(Quantity.IDEAL_RUNTIME, None)
        if {Quantity.OUTSIDE_MPI_MAX, Quantity.RUNTIME} <= means.keys():
            means[Quantity.IDEAL_RUNTIME] = ideal_between(
                means[Quantity.OUTSIDE_MPI_MAX],
                means[Quantity.RUNTIME],
                waiting=sum(each[Quantity.IDEAL_RUNTIME] - each[Quantity.OUTSIDE_MPI_MAX] for each in traced),
                loss=sum(each[Quantity.RUNTIME] - each[Quantity.OUTSIDE_MPI_MAX] for each in traced),
            )
    return means


def with_ideal_runtime(runs: Sequence[Run]) -> list[Run]:
    """Those that found it by one method, since methods do not agree. A replay is preferred."""
    held = [run for run in runs if Quantity.IDEAL_RUNTIME in run.quantities]
    method = min(
        (run.ideal_method for run in held), key=lambda name: (name != REPLAY, name or ""), default=None
    )
    return [run for run in held if run.ideal_method == method]


def ideal_between(outside_mpi_max: float, runtime: float, *, waiting: float, loss: float) -> float:
    """The ideal runtime, if `waiting` of every `loss` seconds of communication stay on an ideal network."""
    share = min(max(waiting / loss, 0.0), 1.0) if loss > 0 else 0.0
    return outside_mpi_max + share * (runtime - outside_mpi_max)


def half_width(own: Sequence[float], reference: Sequence[float] = ()) -> float | None:
    """Of Student's interval for a mean; Welch's when the repeats of the reference add their spread."""
    if len(own) < 2:
        return None
    from scipy.special import stdtrit

    parts = [
        (variance(sample) / len(sample), len(sample) - 1) for sample in (own, reference) if len(sample) > 1
    ]
    total = sum(spread for spread, _ in parts)
    if total == 0:
        return 0.0
    freedom = 1 / sum((spread / total) ** 2 / count for spread, count in parts)
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(total)


def outliers(runtimes: Sequence[float]) -> list[bool]:
    """With fewer than three runs nothing says which is the odd one."""
    if len(runtimes) < 3:
        return [False] * len(runtimes)
    middle = median(runtimes)
    distances = [abs(runtime - middle) for runtime in runtimes]
    limit = max(_OUTLIER_SCORE * median(distances), _OUTLIER_SHARE * middle)
    return [distance > limit for distance in distances]
