"""An axis's range and its labelled ticks."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from popassess.reports import formats

_STEPS = (1, 2, 5, 10)
_LOG_FROM = 7  # the ratio of largest to smallest from which a logarithmic axis helps
_DECADES_FROM = 500


@dataclass(frozen=True)
class Axis:
    start: float  # at the left, or at the bottom
    end: float
    ticks: Mapping[float, str] = field(default_factory=dict)
    name: str = ""
    log: bool = False
    grid: bool = False
    keep_all: bool = False  # labels that would touch are turned upright, and not thinned out

    def share(self, value: float) -> float:
        """How far along the axis a value lies."""
        if self.log:
            return math.log(value / self.start) / math.log(self.end / self.start)
        return (value - self.start) / (self.end - self.start)


def plain(value: float) -> str:
    return f"{value:,.12g}".replace("-", formats.MINUS)


def percent(value: float) -> str:
    return f"{plain(value * 100)}%"


def linear(
    start: float,
    end: float,
    name: str = "",
    spell: Callable[[float], str] = plain,
    *,
    most: int = 6,
    least_step: float = 0,
    grid: bool = False,
) -> Axis:
    """Round ticks, with at most `most` steps between them."""
    end = end if end > start else start + 1
    rough = max((end - start) / most, least_step)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(each * decade for each in _STEPS if each * decade >= rough * 0.999)
    multiples = range(math.ceil(start / step - 1e-9), math.floor(end / step + 1e-9) + 1)
    return Axis(start, end, {each * step: spell(each * step) for each in multiples}, name, grid=grid)


def numbered(start: float, end: float, name: str) -> Axis:
    """For ranks and threads, which have no halves."""
    return linear(start, end, name, most=8, least_step=1)


def amounts(values: Sequence[float], name: str) -> Axis:
    """Logarithmic when the values span enough for it to help; otherwise from zero."""
    low, high = min(values), max(values)
    if low <= 0 or high / low < _LOG_FROM:
        return linear(0, high * 1.12, name, grid=True)
    start, end = _around(low, high)
    decades = range(math.floor(math.log10(start)), math.ceil(math.log10(end)))
    steps = _STEPS[:-1] if high / low < _DECADES_FROM else (1,)
    ticks = [tick for power in decades for step in steps if start <= (tick := step * 10.0**power) <= end]
    return Axis(start, end, {tick: plain(tick) for tick in ticks}, name, log=True, grid=True)


def job_sizes(labels: Mapping[int, str], name: str) -> Axis:
    """By cores, on a logarithmic scale. Of sizes that lie close together, the largest is labelled."""
    cores = sorted(labels)
    least_ratio = (cores[-1] / cores[0]) ** (1 / 9)
    kept = [cores[-1]]
    for count in reversed(cores[:-1]):
        if kept[0] / count >= least_ratio * 0.999:
            kept.insert(0, count)
    return Axis(*_around(cores[0], cores[-1]), {count: labels[count] for count in kept}, name, log=True)


def columns(labels: Sequence[str], name: str = "", margin: float = 0.5) -> Axis:
    """A place for each label, numbered from zero."""
    return Axis(-margin, len(labels) - 1 + margin, dict(enumerate(labels)), name)


def rows(labels: Sequence[str], name: str = "") -> Axis:
    """A place for each label, numbered from zero at the top."""
    return Axis(len(labels) - 0.5, -0.5, dict(enumerate(labels)), name)


def time_unit(largest_s: float) -> tuple[float, str]:
    """The factor from seconds, and the unit."""
    return (1, "s") if largest_s >= 0.1 else (1e3, "ms") if largest_s >= 1e-4 else (1e6, "µs")


def _around(low: float, high: float) -> tuple[float, float]:
    margin = max(high / low, 1.1) ** 0.05
    return low / margin, high * margin
