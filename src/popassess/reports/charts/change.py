"""Charts of a comparison."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes

from popassess.core.comparison import Comparison, PointChange, Trend
from popassess.reports import formats
from popassess.reports.charts.canvas import (
    ACCENT,
    BLUE,
    INK,
    MUTED,
    Panel,
    label_x,
    log_y,
    mark_doubt,
    time_unit,
)
from popassess.reports.distinct_names import chart_labels

_FASTER, _TOTAL = "#8fc1e3", "#c3c9cf"
_MAX_STEPS = 6
_MAX_TRENDS = 6
_TREND_STYLES = (
    (BLUE, "o"),
    (ACCENT, "s"),
    ("#117733", "^"),
    ("#ee9944", "D"),
    ("#882255", "v"),
    (MUTED, "P"),
)


def by_factor(change: PointChange, names: tuple[str, str]) -> Panel | None:
    return _waterfall(change, names, [(factor.label, factor.change_s) for factor in change.factors])


def by_region(change: PointChange, names: tuple[str, str]) -> Panel | None:
    regions = change.regions[:_MAX_STEPS]
    labels = chart_labels([region.name for region in regions], 36)
    return _waterfall(change, names, list(zip(labels, (region.change_s for region in regions), strict=True)))


def _waterfall(
    change: PointChange, names: tuple[str, str], parts: Sequence[tuple[str, float]]
) -> Panel | None:
    """From the old runtime to the new; what the parts leave over is a step of its own."""
    old, new = change.old.runtime_s, change.new.runtime_s
    visible = max(old, new) / 2000
    steps = [(name, seconds) for name, seconds in parts if abs(seconds) > visible]
    if not steps:
        return None
    if abs(rest := new - old - sum(seconds for _, seconds in steps)) > visible:
        steps.append(("All else", rest))
    levels = list(accumulate([seconds for _, seconds in steps], initial=old))
    bars = [
        (formats.short_name(names[0], 36), 0, old, _TOTAL, formats.seconds(old)),
        *(
            (name, level, step, ACCENT if step > 0 else _FASTER, formats.signed(formats.seconds(step)))
            for (name, step), level in zip(steps, levels, strict=False)
        ),
        (formats.short_name(names[1], 36), 0, new, _TOTAL, formats.seconds(new)),
    ]

    def draw(axes: Axes) -> None:
        for row, (_, start, length, colour, text) in enumerate(bars):
            axes.barh(row, length, 0.66, start, color=colour)
            axes.annotate(
                text, (max(start, start + length), row), (4, 0), textcoords="offset points", va="center"
            )
        rows = np.arange(len(levels))
        axes.vlines(levels, rows - 0.33, rows + 1.33, color=INK, linewidth=0.5)
        axes.set_yticks(range(len(bars)), [bar[0] for bar in bars])
        axes.set(xticks=[], xlim=(min(0, *levels), max(levels) * 1.16), ylim=(len(bars) - 0.5, -0.5))
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0)

    return Panel(draw, 0.15 + 0.24 * len(bars))


def trend(comparison: Comparison) -> Panel | None:
    """The runtime at the largest sizes, from one version or machine to the next."""
    by_basis: dict[str, list[Trend]] = {}  # one basis only: the same runs would be drawn over each other
    for line in comparison.trends:
        by_basis.setdefault(line.basis, []).append(line)
    trends = (by_basis.get(comparison.basis) or max(by_basis.values(), key=len, default=[]))[-_MAX_TRENDS:]
    runtimes = [cost.runtime_s for line in trends for cost in line.costs if cost]
    if not runtimes:
        return None
    factor, unit = time_unit(max(runtimes))
    sides = comparison.sides

    def draw(axes: Axes) -> None:
        shown = []
        for line, (colour, marker) in zip(trends, _TREND_STYLES, strict=False):
            known = {place: cost for place, cost in enumerate(line.costs) if cost}
            times = [cost.runtime_s * factor for cost in known.values()]
            joined = "-" if comparison.axis == "version" else ":"
            axes.plot(
                list(known),
                times,
                color=colour,
                marker=marker,
                linestyle=joined,
                label=formats.shape(line.label),
            )
            shown += times
            for place, cost in known.items():
                if cost.doubts:
                    mark_doubt(axes, place, cost.runtime_s * factor)
                if cost.runtime_low_s and cost.runtime_high_s:
                    axes.vlines(
                        place, cost.runtime_low_s * factor, cost.runtime_high_s * factor, color=colour
                    )
                    shown.append(cost.runtime_high_s * factor)
        places = range(len(sides) - 1, -1, len(sides) // -30)[::-1]
        label_x(axes, places, [formats.short_name(sides[place].name, 22) for place in places], keep_all=True)
        log_y(axes, shown)
        axes.set(ylabel=f"Runtime ({unit})", xlim=(-0.4, len(sides) - 0.6))
        axes.figure.legend(loc="outside upper left", ncols=_MAX_TRENDS)

    return Panel(draw, 2.6 if len(sides) < 5 else 3.2)
