"""Charts across the job sizes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding, Prediction
from popassess.core.kind import Kind
from popassess.core.point import Point, path_names
from popassess.reports import formats, kinds
from popassess.reports.charts.bars import Layer, stacked
from popassess.reports.charts.canvas import (
    ACCENT,
    BLUE,
    MUTED,
    Panel,
    label_x,
    legend_above,
    log_y,
    mark_doubt,
    percent_ticks,
    time_unit,
)
from popassess.reports.sizes import Sizes

_VISIBLE = 0.002  # a smaller share of a bar would only crowd the legend
_MAX_LARGE_MARKS = 24  # more would merge into a band
_IDEAL: dict[str, Any] = {"color": MUTED, "linestyle": "--", "linewidth": 1}


def scaling(assessment: Assessment, sizes: Sizes) -> list[Panel]:
    points = [point for point in assessment.points if point.runtime_s and point.speedup]
    reference = assessment.reference
    if len(points) < 2 or not reference.runtime_s:
        return []
    runtimes = [point.runtime_s or 0 for point in points]
    ideal_speedups = [point.cores / reference.cores for point in points]
    ideal_runtimes = [reference.runtime_s * p.work * reference.cores / p.cores for p in points]
    factor, unit = time_unit(max(runtimes))

    def draw_runtime(axes: Axes) -> None:
        places = _size_axis(axes, points, sizes)
        _curve(axes, points, places, [time * factor for time in runtimes])
        axes.plot(places, [time * factor for time in ideal_runtimes], label="Ideal", **_IDEAL)
        for place, point in zip(places, points, strict=True):
            if point.runtime_low_s is not None and point.runtime_high_s is not None:
                axes.vlines(place, point.runtime_low_s * factor, point.runtime_high_s * factor, color=BLUE)
        highs = [point.runtime_high_s for point in points if point.runtime_high_s]
        log_y(axes, [time * factor for time in runtimes + ideal_runtimes + highs])
        axes.set_ylabel(f"Runtime ({unit})")
        legend_above(axes)

    def draw_speedup(axes: Axes) -> None:
        places, speedups = _size_axis(axes, points, sizes), [point.speedup or 0 for point in points]
        _curve(axes, points, places, speedups)
        axes.plot(places, ideal_speedups, label="Ideal", **_IDEAL)
        log_y(axes, speedups + ideal_speedups)
        axes.set_ylabel("Speed-up" if assessment.scaling == "strong" else "Scaled speed-up")
        legend_above(axes)

    return [Panel(draw_runtime, 2.1), Panel(draw_speedup, 2.1)]


def metric_trend(assessment: Assessment, sizes: Sizes, key: str) -> Panel | None:
    values = {p.label: value for p in assessment.points if (value := p.value(key)) is not None}
    label = next((row.label for row in assessment.tree if row.key == key), None)
    if len(values) < 2 or label is None:
        return None

    def draw(axes: Axes) -> None:
        points = [sizes[point] for point in values]
        _curve(axes, points, _size_axis(axes, points, sizes), list(values.values()))
        _efficiency_axis(axes, max(values.values()), assessment.thresholds.good)
        axes.set_title(label)

    return Panel(draw, 1.75, 0.8)


def region_growth(assessment: Assessment, sizes: Sizes, finding: Finding) -> Panel | None:
    """A region's time over all threads, for the same work: flat when it scales perfectly."""
    name = finding.region
    if "callee" in finding.evidence or (finding.path and "region_scaling" not in finding.evidence):
        totals = {p.label: time / p.work for p in sizes.charted if (time := _useful_below(p, finding.path))}
    else:
        totals = {p.label: r.time_s / p.work for p in sizes.charted for r in p.regions if r.name == name}
    if name is None or len(totals) < 2:
        return None

    def draw(axes: Axes) -> None:
        factor, unit = time_unit(max(totals.values()))
        colours = ["#9dbdd8"] * (len(totals) - 1) + [ACCENT]
        axes.bar(range(len(totals)), [total * factor for total in totals.values()], 0.66, color=colours)
        if assessment.reference.label in totals:
            axes.axhline(totals[assessment.reference.label] * factor, **_IDEAL)
        label_x(axes, range(len(totals)), [sizes.short(sizes[point]) for point in totals])
        per_work = "" if assessment.scaling == "strong" else ", per work"
        axes.set(
            title=formats.chart_label(name, 40),
            xlabel=sizes.axis,
            ylabel=f"All threads{per_work} ({unit})",
        )
        axes.grid(axis="y")

    return Panel(draw, 1.75)


def activities(assessment: Assessment, sizes: Sizes) -> Panel | None:
    shares = {sizes.short(p): found for p in sizes.charted if (found := kinds.activity_shares(p))}
    layers = [Layer(a.label, a.colour, [bar.get(a, 0) for bar in shares.values()]) for a in kinds.ACTIVITIES]
    layers = [layer for layer in layers if max(layer.values, default=0) > _VISIBLE]
    if len(layers) < 2 or len(shares) < 2:
        return None
    return stacked(list(shares), layers, ("Share of all threads' time", sizes.axis), shares=True)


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
    return stacked([sizes.short(point) for point in points], layers, (f"{name} ({unit})", sizes.axis))


def forecast(assessment: Assessment) -> list[Panel]:
    predictions = assessment.forecast.predictions if assessment.forecast else ()
    measured = [p for p in assessment.points if p.runtime_s and p.value("global_efficiency") and not p.doubts]
    if not predictions or not measured:
        return []
    factor, unit = time_unit(max(point.runtime_s or 0 for point in measured))

    def draw(
        axes: Axes, values: list[float], predict: Callable[[Prediction], Sequence[float]]
    ) -> list[float]:
        known, ahead = [p.cores for p in measured], [measured[-1].cores, *(p.cores for p in predictions)]
        centre, low, high = zip([values[-1]] * 3, *map(predict, predictions), strict=True)
        _curve(axes, measured, known, values)
        axes.plot(ahead, centre, "s--", color=ACCENT, markerfacecolor="white", label="Forecast")
        axes.fill_between(ahead, low, high, color="#f6d9d2", linewidth=0, label="Range")
        axes.set_xscale("log")
        ticks = _spaced(sorted({*known, *ahead}))
        label_x(axes, ticks, [f"{cores:,}" for cores in ticks])
        axes.set_xlabel("Cores")
        legend_above(axes)
        return [*values, *low, *high]

    def draw_runtime(axes: Axes) -> None:
        runtimes = [(point.runtime_s or 0) * factor for point in measured]
        log_y(
            axes,
            draw(
                axes,
                runtimes,
                lambda p: [t * factor for t in (p.runtime_s, p.runtime_low_s, p.runtime_high_s)],
            ),
        )
        axes.set_ylabel(f"Runtime ({unit})")

    def draw_efficiency(axes: Axes) -> None:
        efficiencies = [point.value("global_efficiency") or 0 for point in measured]
        shown = draw(axes, efficiencies, lambda p: (p.global_efficiency, p.efficiency_low, p.efficiency_high))
        _efficiency_axis(axes, max(shown), assessment.thresholds.good)
        axes.set_ylabel("Global efficiency")

    return [Panel(draw_runtime), Panel(draw_efficiency)]


def _useful_below(point: Point, path: tuple[str, ...]) -> float:
    named = zip(point.call_tree, path_names(point.call_tree), strict=True)
    return sum(
        each.time_s for each, names in named if names[: len(path)] == path and each.kind is Kind.USEFUL
    )


def _curve(axes: Axes, points: Sequence[Point], places: Sequence[int], values: Sequence[float]) -> None:
    """Two layouts of the same cores are not joined, as neither is the larger."""
    breaks = [n for n in range(1, len(points)) if points[n].cores == points[n - 1].cores]
    axes.plot(
        *np.insert(np.array([places, values], dtype=float), breaks, np.nan, axis=1),
        "o-",
        markersize=None if len(points) <= _MAX_LARGE_MARKS else 1.8,
        color=BLUE,
        label="Measured",
        zorder=3,
    )
    for point, place, value in zip(points, places, values, strict=True):
        if point.doubts:
            mark_doubt(axes, place, value)


def _ledger_layers(points: Sequence[Point], bars: Sequence[Mapping[str, float]]) -> list[Layer]:
    labels = {entry.key: entry.label for point in reversed(points) for entry in point.ledger}
    return [
        Layer(label, kinds.LEDGER_COLOURS.get(key, kinds.IDLE.colour), [bar.get(key, 0) for bar in bars])
        for key, label in labels.items()
        if key == "ideal" or any(abs(bar.get(key, 0)) > _VISIBLE * sum(bar.values()) for bar in bars)
    ]


def _size_axis(axes: Axes, points: Sequence[Point], sizes: Sizes) -> list[int]:
    """Where the points stand: by cores on a logarithmic axis, or evenly when two have the same cores."""
    places = [point.cores for point in points]
    if len(set(places)) < len(places):
        places = ticks = list(range(len(points)))
    else:
        axes.set_xscale("log")
        ticks = _spaced(places)
    label_x(axes, ticks, [sizes.short(points[places.index(tick)]) for tick in ticks])
    axes.set_xlabel(sizes.axis)
    return places


def _spaced(cores: Sequence[int]) -> list[int]:
    """Those whose labels keep clear of each other on a logarithmic axis, the largest among them."""
    least_ratio = (cores[-1] / cores[0]) ** (1 / 9)
    kept = [cores[-1]]
    for count in reversed(cores[:-1]):
        if kept[0] / count >= least_ratio * 0.999:
            kept.insert(0, count)
    return kept


def _efficiency_axis(axes: Axes, highest: float, threshold: float) -> None:
    axes.axhline(threshold, color=MUTED, linestyle=":", linewidth=1)
    axes.set_ylim(0, max(1, highest) * 1.06)
    percent_ticks(axes.yaxis)
    axes.grid(axis="y")
