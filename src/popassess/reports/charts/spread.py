"""How the time in one finding's call path is spread over the ranks or the threads."""

from collections.abc import Collection, Sequence

import numpy as np

from popassess.core.diagnosis import Finding
from popassess.core.point import PathResult, Point, path_names
from popassess.reports import formats, kinds
from popassess.reports.charts import axes
from popassess.reports.charts.bars import PLAIN
from popassess.reports.charts.canvas import Panel
from popassess.reports.charts.marks import Area, Note, box, level
from popassess.reports.charts.svg import ACCENT, INK, MUTED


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
    factor, time = axes.time_unit(max(seconds))
    heights, widths = np.array(seconds) * factor, np.diff(edges)
    faulty = np.searchsorted(edges, list(at_fault), "right") - 1
    lefts, rights = edges[:-1] - 0.5 + widths / 10, edges[1:] - 0.5 - widths / 10
    bars = [box(left, right, 0, top) for left, right, top in zip(lefts, rights, heights, strict=True)]
    x, mean = axes.numbered(-0.6, edges[-1] - 0.4, unit), np.average(heights, weights=widths)
    marks = (
        Area([bar for band, bar in enumerate(bars) if band not in faulty], PLAIN),
        Area([bar for band, bar in enumerate(bars) if band in faulty], ACCENT),
        level(mean, x, INK),
        Note((x.end, mean), "Mean", MUTED),
    )
    y = axes.linear(0, heights.max() * 1.05, f"Time ({time})", most=5)
    return Panel(x, y, marks, title, height=112, width=1.2)
