"""Runtime and efficiency past the largest point, from a fit of each POP factor over the cores."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.diagnosis import FactorFit, Forecast, Prediction
from popassess.core.point import Point

MIN_POINTS = 4
REACH = (2, 4)  # times the largest point's cores
CONFIDENCE = 0.9
_MIN_ERROR = 0.05  # per doubling: a smooth series says nothing of the next node or switch
# Ways to write global efficiency as a product, the finest first.
_FACTORS = (
    ("load_balance", "serialisation_efficiency", "transfer_efficiency", "computation_scaling"),
    ("load_balance", "communication_efficiency", "computation_scaling"),
    ("parallel_efficiency", "computation_scaling"),
)
# Each form is 1 / efficiency = a + b * growth(cores), with b >= 0. The simplest wins a tie.
_FORMS: dict[str, Callable[[Floats], Floats]] = {
    "constant": np.zeros_like,
    "pipeline": lambda cores: -1 / cores,
    "logarithmic": np.log2,
    "square root": np.sqrt,
    "Amdahl": lambda cores: cores,
}


@dataclass(frozen=True)
class Extrapolation:
    """The product of the factors at each target; the truth should be within a factor of `spread` of it."""

    efficiency: Floats
    spread: Floats
    fits: tuple[FactorFit, ...]
    held_out_error: float


def forecast(points: Sequence[Point]) -> Forecast:
    series = _scaling_series(
        [point for point in points if point.runtime_s and point.value("global_efficiency")]
    )
    if len(series) < MIN_POINTS:
        return Forecast(reason=_why_no_forecast(points, series))
    last = series[-1]
    growth = _work_growth(series)
    if growth is None:
        return Forecast(
            reason="the work neither stays the same nor grows with the cores, so its next size is unknown"
        )
    targets = [last.cores * factor for factor in REACH]
    found = extrapolate([point.cores for point in series], factors_of(series), targets)
    # Runtime * cores * global efficiency / work is the same at every point.
    cost = (last.runtime_s or 0) * (last.value("global_efficiency") or 0)
    ceiling = max(1.0, *(point.value("global_efficiency") or 0 for point in series))
    predictions = []
    for factor, efficiency, spread in zip(
        REACH, found.efficiency.tolist(), found.spread.tolist(), strict=True
    ):
        ideal_s = cost * factor ** (growth - 1)
        low, high = efficiency / spread, min(efficiency * spread, ceiling)
        predictions.append(
            Prediction(
                cores=last.cores * factor,
                runtime_s=ideal_s / efficiency,
                runtime_low_s=ideal_s / high,
                runtime_high_s=ideal_s / low,
                global_efficiency=efficiency,
                efficiency_low=low,
                efficiency_high=high,
            )
        )
    return Forecast(
        predictions=tuple(predictions),
        fits=found.fits,
        held_out_error=found.held_out_error,
        confidence=CONFIDENCE,
    )


def extrapolate(
    cores: Sequence[int], factors: Mapping[str, Sequence[float]], targets: Sequence[int]
) -> Extrapolation:
    """`cores` ascend. Each point from the third on is held out once, and predicted from those before it."""
    from scipy.special import stdtrit

    measured, wanted = np.array(cores, dtype=float), np.array(targets, dtype=float)
    efficiency, product_misses, fits = np.ones(len(wanted)), np.zeros(len(measured) - 2), []
    for metric, values in factors.items():
        factor = np.array(values)
        misses = {form: _held_out_misses(form, measured, factor) for form in _FORMS}
        errors = {form: round(_root_mean_square(missed), 6) for form, missed in misses.items()}
        best = min(errors, key=errors.__getitem__)
        efficiency *= _predict(best, measured, factor, wanted)
        product_misses += misses[best]
        fits.append(FactorFit(metric=metric, form=best, held_out_error=math.expm1(errors[best])))
    # The error is taken to grow with each doubling past the data, as that of a wrong slope does.
    per_doubling = _root_mean_square(product_misses / np.maximum(np.diff(np.log2(measured))[1:], 0.5))
    quantile = float(stdtrit(len(product_misses), (1 + CONFIDENCE) / 2))
    width = quantile * max(per_doubling, _MIN_ERROR) * np.log2(wanted / measured[-1])
    return Extrapolation(
        efficiency, np.exp(width), tuple(fits), math.expm1(_root_mean_square(product_misses))
    )


def _held_out_misses(form: str, cores: Floats, factor: Floats) -> Floats:
    """The logarithms of predicted over measured."""
    predicted = [_predict(form, cores[:n], factor[:n], cores[n : n + 1])[0] for n in range(2, len(cores))]
    return np.asarray(np.log(np.array(predicted) / factor[2:]))


def _root_mean_square(misses: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(misses))))


def _predict(form: str, cores: Floats, factor: Floats, targets: Floats) -> Floats:
    """The least-squares curve through the last point, which is the nearest to what is predicted."""
    from scipy.linalg import lstsq

    growth = _FORMS[form]
    steps = growth(cores) - growth(cores)[-1]
    rises = 1 / factor - 1 / factor[-1]
    slope = lstsq((steps * factor)[:, None], rises * factor)[0][0]  # weighted, so that errors are relative
    return np.asarray(1 / (1 / factor[-1] + max(slope, 0.0) * (growth(targets) - growth(cores)[-1])))


def _scaling_series(points: Sequence[Point]) -> list[Point]:
    """The longest series up to the largest size in which only ranks, or only threads, grow."""
    largest = [point for point in points if point.cores == points[-1].cores]
    candidates = [[point for point in points if point.threads == end.threads] for end in largest]
    candidates += [[point for point in points if point.ranks == end.ranks] for end in largest]
    # Of several points with the same cores, the fastest stays.
    by_cores = [
        {point.cores: point for point in sorted(series, key=lambda each: (each.cores, each.speedup or 0))}
        for series in candidates
    ]
    return list(max(by_cores, key=len, default={}).values())


def _why_no_forecast(points: Sequence[Point], series: Sequence[Point]) -> str:
    sizes = len({point.cores for point in points})
    if sizes < MIN_POINTS:
        return f"a forecast needs at least four job sizes with sound data, and there {_is_or_are(sizes)}"
    if not series:
        return "a forecast needs the global efficiency, which this profiler does not give"
    return (
        "a forecast needs at least four job sizes that differ only in ranks or only in threads, "
        f"and there {_is_or_are(len(series))}"
    )


def _is_or_are(count: int) -> str:
    return "is 1" if count == 1 else f"are {count}"


def _work_growth(series: Sequence[Point]) -> int | None:
    """The power of the cores with which the work grows: 0 in strong scaling and 1 in weak."""
    for power in (0, 1):
        shares = [point.work / point.cores**power for point in series]
        if max(shares) < 1.05 * min(shares):
            return power
    return None


def factors_of(series: Sequence[Point]) -> Mapping[str, Sequence[float]]:
    whole = [point.value("global_efficiency") or 0 for point in series]
    one_method = len({run.ideal_method for point in series for run in point.runs} - {None}) == 1
    for keys in _FACTORS if one_method else _FACTORS[1:]:
        factors = {key: [point.value(key) or 0 for point in series] for key in keys}
        if np.allclose(np.prod(list(factors.values()), axis=0), whole, rtol=1e-6, atol=0):
            return factors
    return {"global_efficiency": whole}
