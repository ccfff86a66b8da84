"""How the time in one finding's call path is spread over the ranks or the threads."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from popassess.core.diagnosis import Finding
from popassess.core.point import PathResult, Point, path_names
from popassess.reports import formats, kinds
from popassess.reports.charts.bars import PLAIN
from popassess.reports.charts.canvas import ACCENT, INK, MUTED, Panel, spell_ticks, time_unit


def over_ranks(point: Point, finding: Finding) -> Panel | None:
    path = _path_of(point, finding)
    return _by_rank(f"Time in {_label(path)}", path.by_rank_s, point, finding) if path else None


def file_calls_over_ranks(point: Point, finding: Finding) -> Panel | None:
    """The function may compute too, so only the file calls below it count."""
    depth, tree = len(finding.path), point.call_tree
    calls = [
        path.by_rank_s
        for path, names in zip(tree, path_names(tree), strict=True)
        if names[:depth] == finding.path and _is_file_call(path) and path.by_rank_s
        if path.parent < 0 or not _is_file_call(tree[path.parent])
    ]
    if not (calls and (caller := _path_of(point, finding))):
        return None
    return _by_rank(f"File calls in {_label(caller)}", np.sum(calls, axis=0).tolist(), point, finding)


def over_threads(point: Point, finding: Finding) -> Panel | None:
    path = _path_of(point, finding)
    return _bars(f"Time in {_label(path)}", "Thread", path.by_thread_s, point.threads, ()) if path else None


def _by_rank(title: str, seconds: Sequence[float], point: Point, finding: Finding) -> Panel | None:
    """Where a finding lists only some of many ranks at fault, none is marked."""
    is_whole = len(finding.ranks) >= float(finding.evidence.get("ranks_at_fault", 0))
    return _bars(title, "Rank", seconds, point.ranks, finding.ranks if is_whole else ())


def _is_file_call(path: PathResult) -> bool:
    return path.kind in kinds.IO.kinds


def _label(path: PathResult) -> str:
    return formats.chart_label(path.name, 40)


def _path_of(point: Point, finding: Finding) -> PathResult | None:
    named = zip(point.call_tree, path_names(point.call_tree), strict=True)
    return next((path for path, names in named if names == finding.path), None)


def _bars(
    title: str, unit: str, seconds: Sequence[float], members: int, at_fault: Collection[int]
) -> Panel | None:
    """In a large job a bar stands for a band of neighbours."""
    if len(seconds) < 2 or max(seconds) <= 0:
        return None
    edges = np.arange(len(seconds) + 1) * max(members, len(seconds)) // len(seconds)
    factor, time = time_unit(max(seconds))
    heights, widths = np.array(seconds) * factor, np.diff(edges)
    faulty = np.searchsorted(edges, list(at_fault), "right") - 1
    colours = [ACCENT if band in faulty else PLAIN for band in range(len(seconds))]
    lefts, rights = edges[:-1] - 0.5 + widths / 10, edges[1:] - 0.5 - widths / 10
    corners = [[(a, 0), (a, top), (b, top), (b, 0)] for a, b, top in zip(lefts, rights, heights, strict=True)]

    def draw(axes: Axes) -> None:
        axes.add_collection(PolyCollection(corners, facecolors=colours, linewidths=0))  # a patch each is slow
        mean = np.average(heights, weights=widths)
        axes.axhline(mean, color=INK, linestyle="--", linewidth=1)
        axes.text(1.01, mean, "Mean", transform=axes.get_yaxis_transform(), va="center", color=MUTED)
        axes.set(title=title, xlabel=unit, ylabel=f"Time ({time})")
        axes.set(xlim=(-0.6, edges[-1] - 0.4), ylim=(0, heights.max() * 1.05))
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        spell_ticks(axes.xaxis, "{:,.0f}".format)
        spell_ticks(axes.yaxis)

    return Panel(draw, 1.55, 1.2)
