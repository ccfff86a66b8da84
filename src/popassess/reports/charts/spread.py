"""How the time in one finding's call path is spread over the ranks or the threads."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from popassess.core.diagnosis import Finding
from popassess.core.point import PathResult, Point, path_names
from popassess.reports import formats
from popassess.reports.charts.bars import PLAIN
from popassess.reports.charts.canvas import ACCENT, INK, MUTED, Panel, spell_ticks, time_unit


def over_ranks(point: Point, finding: Finding) -> Panel | None:
    path = _path_of(point, finding)
    return _bars(path.name, "Rank", path.by_rank_s, point.ranks, finding.ranks) if path else None


def over_threads(point: Point, finding: Finding) -> Panel | None:
    path = _path_of(point, finding)
    return _bars(path.name, "Thread", path.by_thread_s, point.threads, ()) if path else None


def _path_of(point: Point, finding: Finding) -> PathResult | None:
    named = zip(point.call_tree, path_names(point.call_tree), strict=True)
    return next((path for path, names in named if names == finding.path), None)


def _bars(
    name: str, unit: str, seconds: Sequence[float], members: int, at_fault: Collection[int]
) -> Panel | None:
    """In a large job a bar stands for a band of neighbours."""
    if len(seconds) < 2 or max(seconds) <= 0:
        return None
    edges = np.arange(len(seconds) + 1) * max(members, len(seconds)) // len(seconds)
    factor, time = time_unit(max(seconds))
    heights, widths = np.array(seconds) * factor, np.diff(edges)
    faulty = np.searchsorted(edges, list(at_fault), "right") - 1
    colours = [ACCENT if band in faulty else PLAIN for band in range(len(seconds))]

    def draw(axes: Axes) -> None:
        axes.bar(edges[:-1] + (widths - 1) / 2, heights, widths * 0.8, color=colours)
        mean = np.average(heights, weights=widths)
        axes.axhline(mean, color=INK, linestyle="--", linewidth=1)
        axes.text(1.01, mean, "Mean", transform=axes.get_yaxis_transform(), va="center", color=MUTED)
        axes.set(title=f"Time in {formats.chart_label(name, 40)}", xlabel=unit, ylabel=f"Time ({time})")
        axes.set_xlim(-0.6, edges[-1] - 0.4)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        spell_ticks(axes.xaxis, "{:,.0f}".format)
        spell_ticks(axes.yaxis)

    return Panel(draw, 1.55, 1.2)
