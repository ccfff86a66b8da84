"""Lays out panels side by side, each with its axes, title and legend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from popassess.reports.charts import svg
from popassess.reports.charts.axes import Axis
from popassess.reports.charts.marks import NOTE_GAP, Area, Line, Mark, Note
from popassess.reports.charts.svg import FAINT, MUTED, XY, text_width

WIDTH = 493.2  # the text width of the page
_GRID = "#e6e9ec"
_LINE = 11  # the height of a line of text
_PAD = 4
_BETWEEN_PANELS = 10
_SAMPLE = 12  # the width of a legend's sample


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    marks: Sequence[Mark]  # in the order of the legend; areas lie below the rest
    title: str = ""  # a panel has a title or a legend
    height: float = 158  # a legend of several lines adds to it
    width: float = 1.0  # relative to its neighbour


@dataclass(frozen=True)
class _Plot:
    """The rectangle inside a panel's axes."""

    panel: Panel
    left: float
    right: float
    top: float
    bottom: float

    def x(self, value: float) -> float:
        return self.left + self.panel.x.share(value) * (self.right - self.left)

    def y(self, value: float) -> float:
        return self.bottom - self.panel.y.share(value) * (self.bottom - self.top)

    def place(self, point: XY) -> XY:
        return self.x(point[0]), self.y(point[1])


def to_svg(*panels: Panel) -> str:
    spans = list(_spans(panels))
    legends = [_legend_lines(panel, right - left) for panel, (left, right) in zip(panels, spans, strict=True)]
    heading_lines = max(max(map(len, legends)), *(bool(panel.title) for panel in panels))
    top = _PAD + (heading_lines * _LINE + _PAD if heading_lines else 0)
    height = max(panel.height for panel in panels) + max(heading_lines - 1, 0) * _LINE
    below = max(_room_below(panel, right - left) for panel, (left, right) in zip(panels, spans, strict=True))
    elements: list[str] = []
    for panel, span, legend in zip(panels, spans, legends, strict=True):
        plot = _Plot(panel, *span, top, height - below)
        marks = sorted(panel.marks, key=lambda mark: not isinstance(mark, Area))
        elements += [*_grid(plot), *(mark.svg(plot.place) for mark in marks)]
        elements += [*_x_axis(plot), *_y_axis(plot), _title(plot), *_legend(plot, legend)]
    return svg.document(WIDTH, height, elements)


def _spans(panels: Sequence[Panel]) -> Iterator[tuple[float, float]]:
    """The left and the right edge of each plot."""
    beside = sum(_room_left(panel) + _room_right(panel) for panel in panels)
    unit = (WIDTH - beside - _BETWEEN_PANELS * (len(panels) - 1)) / sum(panel.width for panel in panels)
    edge = 0.0
    for panel in panels:
        left = edge + _room_left(panel)
        yield left, left + panel.width * unit
        edge = left + panel.width * unit + _room_right(panel) + _BETWEEN_PANELS


def _room_left(panel: Panel) -> float:
    labels = _widest(panel.y) + _PAD if panel.y.ticks else 0
    return _PAD + _LINE * len(panel.y.name.splitlines()) + labels


def _room_right(panel: Panel) -> float:
    notes = [NOTE_GAP + text_width(mark.words) for mark in panel.marks if isinstance(mark, Note)]
    last_label = text_width(panel.x.ticks[max(panel.x.ticks)]) / 2 if panel.x.ticks else 0
    return max(_PAD, min(last_label, 30), *notes)


def _room_below(panel: Panel, width: float) -> float:
    labels = _widest(panel.x) + _PAD if _is_upright(panel.x, width) else _LINE + 2 if panel.x.ticks else 0
    return _PAD + labels + _LINE * bool(panel.x.name)


def _widest(axis: Axis) -> float:
    return max(map(text_width, axis.ticks.values()))


def _is_upright(axis: Axis, length: float) -> bool:
    return axis.keep_all and len(_clear_ticks(axis, length, across=True)) < len(axis.ticks)


def _clear_ticks(axis: Axis, length: float, *, across: bool) -> list[float]:
    """Every tick, or every second or third from the last one back, so that no labels touch."""
    room = {tick: text_width(label) + 2 if across else svg.FONT_SIZE for tick, label in axis.ticks.items()}
    ticks = sorted(room)
    for step in range(1, len(ticks)):
        kept = ticks[::-step]
        if all(
            abs(axis.share(a) - axis.share(b)) * length >= (room[a] + room[b]) / 2 for a, b in pairwise(kept)
        ):
            return kept[::-1]
    return ticks[-1:]


def _grid(plot: _Plot) -> Iterator[str]:
    x, y = plot.panel.x, plot.panel.y
    upright = [[(plot.x(tick), plot.top), (plot.x(tick), plot.bottom)] for tick in x.ticks if x.grid]
    level = [[(plot.left, plot.y(tick)), (plot.right, plot.y(tick))] for tick in y.ticks if y.grid]
    yield svg.path(upright + level, stroke=_GRID, stroke_width=0.6)
    corner = (plot.left, plot.bottom)
    edges = [
        [corner, end]
        for axis, end in ((x, (plot.right, plot.bottom)), (y, (plot.left, plot.top)))
        if axis.ticks
    ]
    yield svg.path(edges, stroke=FAINT, stroke_width=0.8)


def _x_axis(plot: _Plot) -> Iterator[str]:
    axis, width = plot.panel.x, plot.right - plot.left
    upright = _is_upright(axis, width)
    ticks = _clear_ticks(axis, width, across=not upright)
    y, anchor = (plot.bottom + _PAD, "end") if upright else (plot.bottom + 8, "middle")
    yield svg.path(
        ([(plot.x(tick), plot.bottom), (plot.x(tick), plot.bottom + 2.5)] for tick in ticks),
        stroke=FAINT,
        stroke_width=0.8,
    )
    for tick in ticks:
        yield svg.text((plot.x(tick), y), axis.ticks[tick], upright=upright, text_anchor=anchor)
    name_at = (plot.left + width / 2, plot.bottom + _room_below(plot.panel, width) - _PAD - _LINE / 2 + 1)
    yield svg.text(name_at, axis.name, fill=MUTED, text_anchor="middle")


def _y_axis(plot: _Plot) -> Iterator[str]:
    axis = plot.panel.y
    for tick in _clear_ticks(axis, plot.bottom - plot.top, across=False):
        yield svg.text((plot.left - _PAD, plot.y(tick)), axis.ticks[tick], text_anchor="end")
    for number, line in enumerate(axis.name.splitlines()):
        x = plot.left - _room_left(plot.panel) + (number + 0.5) * _LINE
        yield svg.text(
            (x, (plot.top + plot.bottom) / 2), line, upright=True, fill=MUTED, text_anchor="middle"
        )


def _title(plot: _Plot) -> str:
    """Above the plot, and over its labels too if it is long."""
    panel = plot.panel
    latest = plot.right + _room_right(panel) - 1.1 * text_width(panel.title)
    x = max(min(plot.left, latest), plot.left - _room_left(panel))
    return svg.text((x, plot.top - _PAD - _LINE / 2), panel.title, font_size=8.5, font_weight="bold")


def _legend_lines(panel: Panel, width: float) -> list[list[tuple[float, Area | Line]]]:
    """Each labelled mark, with its distance from the start of its line."""
    lines: list[list[tuple[float, Area | Line]]] = []
    used = 0.0
    for mark in panel.marks:
        if isinstance(mark, Area | Line) and mark.label:
            needed = _SAMPLE + _PAD + text_width(mark.label)
            if not lines or used + needed > width + _room_right(panel):
                lines.append([])
                used = 0
            lines[-1].append((used, mark))
            used += needed + 8
    return lines


def _legend(plot: _Plot, lines: Sequence[Sequence[tuple[float, Area | Line]]]) -> Iterator[str]:
    for number, line in enumerate(lines):
        y = _PAD + (number + 0.5) * _LINE
        for offset, mark in line:
            left = plot.left + offset
            yield mark.sample(left, left + _SAMPLE, y) + svg.text((left + _SAMPLE + _PAD, y), mark.label)
