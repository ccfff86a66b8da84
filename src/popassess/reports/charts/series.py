"""Charts across the job sizes."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding
from popassess.core.kind import Kind
from popassess.core.point import Point, path_names
from popassess.reports import formats, kinds
from popassess.reports.charts import axes
from popassess.reports.charts.axes import Axis, time_unit
from popassess.reports.charts.bars import PLAIN, Layer, stacked
from popassess.reports.charts.canvas import Panel
from popassess.reports.charts.marks import CIRCLE, DASHED, DOTTED, SQUARE, Area, Line, Mark, box, doubt, level
from popassess.reports.charts.svg import ACCENT, BLUE, MUTED, XY
from popassess.reports.sizes import Sizes

_VISIBLE = 0.002  # a smaller share of a bar would only crowd the legend
_MAX_LARGE_MARKS = 24  # more would merge into a band


def scaling(assessment: Assessment, sizes: Sizes) -> list[Panel]:
    points = [point for point in assessment.points if point.runtime_s and point.speedup]
    reference = assessment.reference
    if len(points) < 2 or not reference.runtime_s:
        return []
    runtimes = [point.runtime_s or 0 for point in points]
    ideal_speedups = [point.cores / reference.cores for point in points]
    ideal_runtimes = [reference.runtime_s * p.work * reference.cores / p.cores for p in points]
    factor, unit = time_unit(max(runtimes))
    x, places = _size_axis(points, sizes)

    def panel(name: str, measured: list[float], ideal: list[float], ranges: list[list[XY]]) -> Panel:
        ideal_line = Line([list(zip(places, ideal, strict=True))], MUTED, "Ideal", width=1, dashes=DASHED)
        y = axes.amounts([*measured, *ideal, *(end for ends in ranges for _, end in ends)], name)
        return Panel(x, y, [*_curve(points, places, measured), ideal_line, Line(ranges, BLUE)], height=151)

    ranges: list[list[XY]] = [
        [(place, point.runtime_low_s * factor), (place, point.runtime_high_s * factor)]
        for place, point in zip(places, points, strict=True)
        if point.runtime_low_s is not None and point.runtime_high_s is not None
    ]
    speedup_name = "Speed-up" if assessment.scaling == "strong" else "Scaled speed-up"
    return [
        panel(
            f"Runtime ({unit})", [t * factor for t in runtimes], [t * factor for t in ideal_runtimes], ranges
        ),
        panel(speedup_name, [point.speedup or 0 for point in points], ideal_speedups, []),
    ]


def metric_trend(assessment: Assessment, sizes: Sizes, key: str) -> Panel | None:
    values = {p.label: value for p in assessment.points if (value := p.value(key)) is not None}
    label = next((row.label for row in assessment.tree if row.key == key), None)
    if len(values) < 2 or label is None:
        return None
    points = [sizes[point] for point in values]
    x, places = _size_axis(points, sizes)
    good = level(assessment.thresholds.good, x, MUTED, DOTTED)
    marks = [good, *_curve(points, places, list(values.values()), label="")]
    return Panel(x, _efficiency_axis(max(values.values())), marks, label, height=126, width=0.8)


def region_growth(assessment: Assessment, sizes: Sizes, finding: Finding) -> Panel | None:
    """A region's time over all threads, for the same work: flat when it scales perfectly."""
    name = finding.region
    if "callee" in finding.evidence or (finding.path and "region_scaling" not in finding.evidence):
        totals = {p.label: time / p.work for p in sizes.charted if (time := _useful_below(p, finding.path))}
    else:
        totals = {p.label: r.time_s / p.work for p in sizes.charted for r in p.regions if r.name == name}
    if name is None or len(totals) < 2:
        return None
    factor, unit = time_unit(max(totals.values()))
    *others, last = (box(n - 0.33, n + 0.33, 0, total * factor) for n, total in enumerate(totals.values()))
    x = axes.columns([_tick(sizes, sizes[point]) for point in totals], sizes.axis)
    marks: list[Mark] = [Area(others, PLAIN), Area([last], ACCENT)]
    if assessment.reference.label in totals:
        marks.append(level(totals[assessment.reference.label] * factor, x, MUTED))
    axis_name = (
        f"All threads ({unit})" if assessment.scaling == "strong" else f"All threads,\nper work ({unit})"
    )
    y = axes.linear(0, max(totals.values()) * factor * 1.05, axis_name, most=5, grid=True)
    return Panel(x, y, marks, formats.chart_label(name, 40), height=126)


def activities(assessment: Assessment, sizes: Sizes) -> Panel | None:
    shares = {p.label: found for p in sizes.charted if (found := kinds.activity_shares(p))}
    layers = [Layer(a.label, a.colour, [bar.get(a, 0) for bar in shares.values()]) for a in kinds.ACTIVITIES]
    layers = [layer for layer in layers if max(layer.values, default=0) > _VISIBLE]
    if len(layers) < 2 or len(shares) < 2:
        return None
    labels = [_tick(sizes, sizes[point]) for point in shares]
    return stacked(labels, layers, ("Share of all threads' time", sizes.axis), shares=True)


def ledgers(assessment: Assessment, sizes: Sizes) -> Panel | None:
    """In the unit in which the ideal part stays level: cost in strong scaling, time in weak scaling."""
    points = [point for point in sizes.charted if point.ledger]
    if len(points) < 2:
        return None
    if assessment.scaling == "strong":
        factor, unit = formats.cost_unit(max(sum(e.core_hours for e in point.ledger) for point in points))
        name, bars = "Cost", [{e.key: e.core_hours * factor for e in point.ledger} for point in points]
    else:
        factor, unit = time_unit(max(point.runtime_s or 0 for point in points))
        name, bars = "Runtime", [{e.key: e.seconds * factor for e in point.ledger} for point in points]
    layers = _ledger_layers(points, bars)
    return stacked([_tick(sizes, point) for point in points], layers, (f"{name} ({unit})", sizes.axis))


def forecast(assessment: Assessment) -> list[Panel]:
    predictions = assessment.forecast.predictions if assessment.forecast else ()
    measured = [p for p in assessment.points if p.runtime_s and p.value("global_efficiency") and not p.doubts]
    if not predictions or not measured:
        return []
    factor, unit = time_unit(max(point.runtime_s or 0 for point in measured))
    known, ahead = [p.cores for p in measured], [measured[-1].cores, *(p.cores for p in predictions)]
    x = axes.job_sizes({cores: f"{cores:,}" for cores in (*known, *ahead)}, "Cores")

    def marks(values: list[float], predicted: list[list[float]]) -> list[Mark]:
        """Each prediction is its centre and the two ends of its range."""
        centre, low, high = (
            list(zip(ahead, each, strict=True)) for each in zip([values[-1]] * 3, *predicted, strict=True)
        )
        return [
            Line([centre[:2]], ACCENT, dashes=DASHED),
            *_curve(measured, known, values),
            Line([centre[1:]], ACCENT, "Forecast", dashes=DASHED, marker=SQUARE, hollow=True),
            Area([low + high[::-1]], "#f6d9d2", "Range"),
        ]

    runtimes = [(point.runtime_s or 0) * factor for point in measured]
    times = [[t * factor for t in (p.runtime_s, p.runtime_low_s, p.runtime_high_s)] for p in predictions]
    efficiencies = [point.value("global_efficiency") or 0 for point in measured]
    shares = [[p.global_efficiency, p.efficiency_low, p.efficiency_high] for p in predictions]
    good = level(assessment.thresholds.good, x, MUTED, DOTTED)
    return [
        Panel(x, axes.amounts([*runtimes, *chain(*times)], f"Runtime ({unit})"), marks(runtimes, times)),
        Panel(
            x,
            _efficiency_axis(max(chain(efficiencies, *shares)), "Global efficiency"),
            [good, *marks(efficiencies, shares)],
        ),
    ]


def _useful_below(point: Point, path: tuple[str, ...]) -> float:
    named = zip(point.call_tree, path_names(point.call_tree), strict=True)
    return sum(
        each.time_s for each, names in named if names[: len(path)] == path and each.kind is Kind.USEFUL
    )


def _curve(
    points: Sequence[Point], places: Sequence[int], values: Sequence[float], label: str = "Measured"
) -> list[Mark]:
    """Two layouts of the same cores are not joined, as neither is the larger."""
    dots = list(zip(places, values, strict=True))
    breaks = [n for n in range(1, len(points)) if points[n].cores == points[n - 1].cores]
    stretches = [dots[start:end] for start, end in pairwise([0, *breaks, len(dots)])]
    return [
        Line(stretches, BLUE, label, marker=CIRCLE, radius=2.3 if len(dots) <= _MAX_LARGE_MARKS else 0.9),
        *(doubt(dot) for dot, point in zip(dots, points, strict=True) if point.doubts),
    ]


def _ledger_layers(points: Sequence[Point], bars: Sequence[Mapping[str, float]]) -> list[Layer]:
    labels = {entry.key: entry.label for point in reversed(points) for entry in point.ledger}
    return [
        Layer(label, kinds.LEDGER_COLOURS.get(key, kinds.IDLE.colour), [bar.get(key, 0) for bar in bars])
        for key, label in labels.items()
        if key == "ideal" or any(abs(bar.get(key, 0)) > _VISIBLE * sum(bar.values()) for bar in bars)
    ]


def _size_axis(points: Sequence[Point], sizes: Sizes) -> tuple[Axis, list[int]]:
    """Also where the points stand: by cores, or evenly when two have the same cores."""
    by_cores = {point.cores: _tick(sizes, point) for point in points}
    if len(by_cores) == len(points):
        return axes.job_sizes(by_cores, sizes.axis), list(by_cores)
    labels = [_tick(sizes, point) for point in points]
    return axes.columns(labels, sizes.axis, margin=0.05 * len(points)), list(range(len(points)))


def _tick(sizes: Sizes, point: Point) -> str:
    """A run of unknown size is named after its path, which can be wider than the chart."""
    label = sizes.short(point)
    return label if len(label) <= 40 else f"{label[:30]}…{label[-9:]}"


def _efficiency_axis(highest: float, name: str = "") -> Axis:
    return axes.linear(0, max(1, highest) * 1.06, name, axes.percent, grid=True)
