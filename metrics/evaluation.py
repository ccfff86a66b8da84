"""One formula at one point: its value and interval, or the reason why it has none."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core.point import Metric, Point, Run
from ..core.quantity import Quantity
from .models.formula import REFERENCE, Formula
from .models.reasons import REASONS
from .repeats import centre, half_width, with_ideal_runtime

Values = Mapping[Quantity, float]

_ROUNDING = 1e-9
_FROM_STREAMS = {Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.KERNEL_SUM, Quantity.DEVICE_BUSY_MAX}
_NOTHING_MEASURED = (
    "the time that it compares is zero: choose a focus that holds computation, or a longer run"
)


@dataclass(frozen=True)
class Sample:
    """A point's repeats, ready for the formulas."""

    point: Point

    @cached_property
    def mean(self) -> Values:
        return centre(self.point.runs)

    def runs_with(self, needs: Sequence[Quantity]) -> list[Run]:
        runs = with_ideal_runtime(self.point.runs) if Quantity.IDEAL_RUNTIME in needs else self.point.runs
        return [run for run in runs if all(quantity in run.quantities for quantity in needs)]

    def lack(self, needs: Sequence[Quantity]) -> str | None:
        """The reason for the first need that is not met; one that a reader gave is preferred."""
        missing = [quantity for quantity in needs if quantity not in self.mean]
        given = (
            run.gaps[quantity] for quantity in missing for run in self.point.runs if quantity in run.gaps
        )
        return next(given, REASONS[missing[0]]) if missing else None


def evaluate(formula: Formula, own: Sample, reference: Sample) -> Metric:
    if reason := own.lack(formula.needs):
        return Metric(value=None, reason=reason)
    if reason := reference.lack(formula.reference_needs):
        return Metric(value=None, reason=f"at the reference, {reference.point.label}: {reason}")

    def compute(values: Values, reference_values: Values) -> float | None:
        named = {"work": own.point.work, "cores": own.point.cores, f"{REFERENCE}cores": reference.point.cores}
        named |= {quantity.value: values[quantity] for quantity in formula.needs}
        named |= {REFERENCE + quantity: reference_values[quantity] for quantity in formula.reference_needs}
        try:
            value = formula.compute(*(named[name] for name in formula.parameters))
        except ZeroDivisionError:
            return None
        return (1.0 if abs(value - 1) < _ROUNDING else value) if 0 < value < math.inf else None

    value = compute(own.mean, reference.mean)
    if value is None:
        return Metric(value=None, reason=_NOTHING_MEASURED)
    runs = own.runs_with(formula.needs)
    others = reference.runs_with(formula.reference_needs) if formula.reference_needs else []
    if own is reference:
        width = half_width([each for run in runs if (each := compute(run.quantities, run.quantities))])
    else:
        width = half_width(
            [each for run in runs if (each := compute(run.quantities, reference.mean))],
            [each for run in others if (each := compute(own.mean, run.quantities))],
        )
    ceiling = max(value, 1.0) if formula.bounded else math.inf
    sampled = any(run.estimated for run in (*runs, *others))
    summed = not _FROM_STREAMS.isdisjoint(formula.needs) and not all(run.streams_merged for run in runs)
    method = "sampling" if sampled else "sum of streams" if summed else None
    return Metric(
        value=value,
        low=None if width is None else max(value - width, 0.0),
        high=None if width is None else min(value + width, ceiling),
        method=runs[0].ideal_method if Quantity.IDEAL_RUNTIME in formula.needs else method,
        estimated=sampled or summed or None,
    )
