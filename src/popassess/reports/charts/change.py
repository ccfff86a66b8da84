"""Charts of a comparison."""

from collections.abc import Sequence
from itertools import accumulate

from popassess.core.comparison import Comparison, PointChange, Trend
from popassess.reports import formats
from popassess.reports.charts import axes, marks
from popassess.reports.charts.canvas import Panel
from popassess.reports.charts.marks import Area, Line, Mark, Note
from popassess.reports.charts.svg import ACCENT, BLUE, INK, MUTED
from popassess.reports.distinct_names import chart_labels

_FASTER, _TOTAL = "#8fc1e3", "#c3c9cf"
_MAX_STEPS = 6
_MAX_TRENDS = 6
_MAX_LABELS = 30
_TREND_STYLES = (
    (BLUE, marks.CIRCLE),
    (ACCENT, marks.SQUARE),
    ("#117733", marks.TRIANGLE_UP),
    ("#ee9944", marks.DIAMOND),
    ("#882255", marks.TRIANGLE_DOWN),
    (MUTED, marks.TRIANGLE_RIGHT),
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
    shown: list[Mark] = []
    for row, (_, start, length, colour, text) in enumerate(bars):
        shown += [
            Area([marks.bar(row, start, length)], colour),
            Note((max(start, start + length), row), text),
        ]
    links = [[(level, row - 0.33), (level, row + 1.33)] for row, level in enumerate(levels)]
    return Panel(
        axes.Axis(min(0, *levels), max(new, *levels)),
        axes.rows([name for name, *_ in bars]),
        [*shown, Line(links, INK, width=0.5)],
        height=11 + 17 * len(bars),
    )


def trend(comparison: Comparison) -> Panel | None:
    """The runtime at the largest sizes, from one version or machine to the next."""
    by_basis: dict[str, list[Trend]] = {}  # one basis only: the same runs would be drawn over each other
    for line in comparison.trends:
        by_basis.setdefault(line.basis, []).append(line)
    trends = (by_basis.get(comparison.basis) or max(by_basis.values(), key=len, default=[]))[-_MAX_TRENDS:]
    runtimes = [cost.runtime_s for line in trends for cost in line.costs if cost]
    if not runtimes:
        return None
    factor, unit = axes.time_unit(max(runtimes))
    shown: list[Mark] = []
    times = []
    dashes = "" if comparison.axis == "version" else marks.DOTTED
    for line, (colour, marker) in zip(trends, _TREND_STYLES, strict=False):
        known = {(place, cost.runtime_s * factor): cost for place, cost in enumerate(line.costs) if cost}
        ranges = [
            [(place, cost.runtime_low_s * factor), (place, cost.runtime_high_s * factor)]
            for (place, _), cost in known.items()
            if cost.runtime_low_s and cost.runtime_high_s
        ]
        shown.append(Line([list(known)], colour, formats.shape(line.label), dashes=dashes, marker=marker))
        shown += [Line(ranges, colour), *(marks.doubt(at) for at, cost in known.items() if cost.doubts)]
        times += [time for stretch in (known, *ranges) for _, time in stretch]
    sides = comparison.sides
    places = range(len(sides) - 1, -1, len(sides) // -_MAX_LABELS)
    names: dict[float, str] = {place: formats.short_name(sides[place].name, 22) for place in places}
    x = axes.Axis(-0.4, len(sides) - 0.6, names, keep_all=True)
    return Panel(x, axes.amounts(times, f"Runtime ({unit})"), shown, height=187 if len(sides) < 5 else 230)
