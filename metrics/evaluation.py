"""One formula at one point: its value and interval, or the reason why it has none."""

import math
from collections.abc import Mapping, Sequence

from popassess.core.point import Metric, Point, Run
from popassess.core.quantity import Quantity
from popassess.metrics.models.formula import REFERENCE, Formula
from popassess.metrics.models.io_and_devices import DEVICE_LOAD_BALANCE
from popassess.metrics.models.reasons import REASONS
from popassess.metrics.repeats import half_width, with_ideal_runtime

Values = Mapping[Quantity, float]

_ROUNDING = 1e-9
_FROM_STREAMS = {Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.KERNEL_SUM, Quantity.DEVICE_BUSY_MAX}
_NOTHING_MEASURED = (
    "the time that it compares is zero: choose a focus that holds computation, or a longer run"
)


def evaluate(formula: Formula, own: Point, reference: Point) -> Metric:
    if reason := _missing_reason(own, formula.needs):
        return Metric(value=None, reason=reason)
    if reason := _missing_reason(reference, formula.reference_needs):
        return Metric(value=None, reason=f"at the reference, {reference.label}: {reason}")
    if (
        formula is DEVICE_LOAD_BALANCE
        and len(own.devices) == 1
        and own.devices[0].ranks
        and (own.gpus or 1) > 1
    ):
        return Metric(value=None, reason=f"only one of {own.gpus} GPUs was measured: profile every rank")

    def compute(values: Values, reference_values: Values) -> float | None:
        named = {"work": own.work, "cores": own.cores, f"{REFERENCE}cores": reference.cores}
        named |= {quantity.value: values[quantity] for quantity in formula.needs}
        named |= {REFERENCE + quantity: reference_values[quantity] for quantity in formula.reference_needs}
        try:
            value = formula.compute(*(named[name] for name in formula.parameters))
        except ZeroDivisionError:
            return None
        return (1.0 if abs(value - 1) < _ROUNDING else value) if 0 < value < math.inf else None

    value = compute(own.quantities, reference.quantities)
    if value is None:
        return Metric(value=None, reason=_NOTHING_MEASURED)
    runs = _runs_with(own, formula.needs)
    others = _runs_with(reference, formula.reference_needs) if formula.reference_needs else []
    if own is reference:
        width = half_width([each for run in runs if (each := compute(run.quantities, run.quantities))])
    else:
        width = half_width(
            [each for run in runs if (each := compute(run.quantities, reference.quantities))],
            [each for run in others if (each := compute(own.quantities, run.quantities))],
        )
    ceiling = max(value, 1.0) if formula.bounded else math.inf
    sampled = any(run.estimated for run in (*runs, *others))
    sampled |= not _FROM_STREAMS.isdisjoint(formula.needs) and any(each.estimated for each in own.devices)
    summed = not _FROM_STREAMS.isdisjoint(formula.needs) and not all(run.streams_merged for run in runs)
    in_part = Quantity.IDEAL_RUNTIME in formula.needs and any(run.replayed_share for run in runs)
    method = "sampling" if sampled else "sum of streams" if summed else None
    return Metric(
        value=value,
        low=None if width is None else max(value - width, 0.0),
        high=None if width is None else min(value + width, ceiling),
        method=runs[0].ideal_method if Quantity.IDEAL_RUNTIME in formula.needs else method,
        estimated=sampled or summed or in_part or None,
    )


def _runs_with(point: Point, needs: Sequence[Quantity]) -> list[Run]:
    runs = with_ideal_runtime(point.runs) if Quantity.IDEAL_RUNTIME in needs else point.runs
    return [run for run in runs if all(quantity in run.quantities for quantity in needs)]


def _missing_reason(point: Point, needs: Sequence[Quantity]) -> str | None:
    """Why a need is not met. A reason that a reader gave is preferred."""
    missing = [quantity for quantity in needs if quantity not in point.quantities]
    given = (run.gaps[quantity] for quantity in missing for run in point.runs if quantity in run.gaps)
    return next(given, REASONS[missing[0]]) if missing else None
