"""Lays out panels side by side, each with its axes, title and legend."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from popassess.reports.charts import svg
from popassess.reports.charts.axes import Axis
from popassess.reports.charts.marks import NOTE_GAP, Area, Line, Mark, Note
from popassess.reports.charts.svg import FAINT, MUTED, XY, text_width

WIDTH = 493.2  # the text width of the page
PAD = 4
_GRID = "#e6e9ec"
_LINE = 11  # the height of a line of text
_BETWEEN_PANELS = 10
_TITLE_SIZE, _BOLD = 8.5, 1.14  # bold letters are wider by this factor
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
class _Span:
    """Where a panel's x axis starts and ends."""

    panel: Panel
    left: float
    right: float

    def x(self, value: float) -> float:
        return self.left + self.panel.x.share(value) * (self.right - self.left)

    def outer_edges(self) -> tuple[float, float]:
        return self.left - _room_left(self.panel), self.right + _room_right(self.panel)

    def inside(self, start: float, width: float) -> float:
        """Where a text starts, once it is moved off the page's edge and the neighbouring panel."""
        first, last = self.outer_edges()
        return max(first, min(start, last - width))


@dataclass(frozen=True)
class _Plot(_Span):
    """The rectangle inside a panel's axes."""

    top: float
    bottom: float

    def y(self, value: float) -> float:
        return self.bottom - self.panel.y.share(value) * (self.bottom - self.top)

    def place(self, point: XY) -> XY:
        return self.x(point[0]), self.y(point[1])


def to_svg(*panels: Panel) -> str:
    spans = list(_spans(panels))
    legends = [_legend_lines(span) for span in spans]
    heading_lines = max(max(map(len, legends)), *(bool(panel.title) for panel in panels))
    top = PAD + (heading_lines * _LINE + PAD if heading_lines else 0)
    height = max(panel.height for panel in panels) + max(heading_lines - 1, 0) * _LINE
    below = max(map(_room_below, spans))
    elements: list[str] = []
    for span, legend in zip(spans, legends, strict=True):
        plot = _Plot(span.panel, span.left, span.right, top, height - below)
        marks = sorted(span.panel.marks, key=lambda mark: not isinstance(mark, Area))
        elements += [*_grid(plot), *(mark.svg(plot.place) for mark in marks)]
        elements += [*_x_axis(plot), *_y_axis(plot), _title(plot), *_legend(plot, legend)]
    return svg.document(WIDTH, height, elements)


def _spans(panels: Sequence[Panel]) -> Iterator[_Span]:
    beside = sum(_room_left(panel) + _room_right(panel) for panel in panels)
    unit = (WIDTH - beside - _BETWEEN_PANELS * (len(panels) - 1)) / sum(panel.width for panel in panels)
    edge = 0.0
    for panel in panels:
        left = edge + _room_left(panel)
        yield _Span(panel, left, left + panel.width * unit)
        edge = left + panel.width * unit + _room_right(panel) + _BETWEEN_PANELS


def _room_left(panel: Panel) -> float:
    labels = _widest(panel.y) + PAD if panel.y.ticks else 0
    return PAD + _LINE * len(panel.y.name.splitlines()) + labels


def _room_right(panel: Panel) -> float:
    notes = [NOTE_GAP + text_width(mark.words) for mark in panel.marks if isinstance(mark, Note)]
    last_label = text_width(panel.x.ticks[max(panel.x.ticks)]) / 2 + 1 if panel.x.ticks else 0
    return max(PAD, min(last_label, 30), *notes)


def _room_below(span: _Span) -> float:
    axis = span.panel.x
    labels = _widest(axis) + PAD if _is_upright(span) else _LINE + 2 if axis.ticks else 0
    return PAD + labels + _LINE * bool(axis.name)


def _widest(axis: Axis) -> float:
    return max(map(text_width, axis.ticks.values()))


def _is_upright(span: _Span) -> bool:
    axis = span.panel.x
    return axis.keep_all and len(_clear_ticks(_level_labels(span))) < len(axis.ticks)


def _level_labels(span: _Span) -> dict[float, tuple[float, float]]:
    """By tick, the middle and the width of its label."""
    widths = {tick: text_width(label) + 2 for tick, label in span.panel.x.ticks.items()}
    return {
        tick: (span.inside(span.x(tick) - width / 2, width) + width / 2, width)
        for tick, width in widths.items()
    }


def _clear_ticks(labels: Mapping[float, tuple[float, float]]) -> list[float]:
    """Every tick, or every second or third from the last one back, so that no labels touch."""
    ticks = sorted(labels)
    for step in range(1, len(ticks)):
        kept = ticks[::-step]
        neighbours = pairwise(labels[tick] for tick in kept)
        if all(abs(a - b) >= (a_size + b_size) / 2 for (a, a_size), (b, b_size) in neighbours):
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
    axis, upright = plot.panel.x, _is_upright(plot)
    labels = {tick: (plot.x(tick), svg.FONT_SIZE) for tick in axis.ticks} if upright else _level_labels(plot)
    ticks = _clear_ticks(labels)
    y, anchor = (plot.bottom + PAD, "end") if upright else (plot.bottom + 8, "middle")
    yield svg.path(
        ([(plot.x(tick), plot.bottom), (plot.x(tick), plot.bottom + 2.5)] for tick in ticks),
        stroke=FAINT,
        stroke_width=0.8,
    )
    for tick in ticks:
        yield svg.text((labels[tick][0], y), axis.ticks[tick], upright=upright, text_anchor=anchor)
    name_at = ((plot.left + plot.right) / 2, plot.bottom + _room_below(plot) - PAD - _LINE / 2 + 1)
    yield svg.text(name_at, axis.name, fill=MUTED, text_anchor="middle")


def _y_axis(plot: _Plot) -> Iterator[str]:
    axis = plot.panel.y
    for tick in _clear_ticks({tick: (plot.y(tick), svg.FONT_SIZE) for tick in axis.ticks}):
        yield svg.text((plot.left - PAD, plot.y(tick)), axis.ticks[tick], text_anchor="end")
    for number, line in enumerate(axis.name.splitlines()):
        x = plot.left - _room_left(plot.panel) + (number + 0.5) * _LINE
        yield svg.text(
            (x, (plot.top + plot.bottom) / 2), line, upright=True, fill=MUTED, text_anchor="middle"
        )


def _title(plot: _Plot) -> str:
    """Above the plot, and over its labels too if it is long. A very long one is set smaller."""
    title, (first, last) = plot.panel.title, plot.outer_edges()
    width = _BOLD * text_width(title, _TITLE_SIZE)
    size = _TITLE_SIZE if width <= last - first else round(_TITLE_SIZE * (last - first) / width, 2)
    at = (plot.inside(plot.left, width), plot.top - PAD - _LINE / 2)
    return svg.text(at, title, font_size=size, font_weight="bold")


def _legend_lines(span: _Span) -> list[list[tuple[float, Area | Line]]]:
    """Each labelled mark, with its distance from the start of its line."""
    lines: list[list[tuple[float, Area | Line]]] = []
    used = 0.0
    for mark in span.panel.marks:
        if isinstance(mark, Area | Line) and mark.label:
            needed = _SAMPLE + PAD + text_width(mark.label)
            if not lines or span.left + used + needed > span.outer_edges()[1]:
                lines.append([])
                used = 0
            lines[-1].append((used, mark))
            used += needed + 8
    return lines


def _legend(plot: _Plot, lines: Sequence[Sequence[tuple[float, Area | Line]]]) -> Iterator[str]:
    for number, line in enumerate(lines):
        y = PAD + (number + 0.5) * _LINE
        for offset, mark in line:
            left = plot.left + offset
            yield mark.sample(left, left + _SAMPLE, y) + svg.text((left + _SAMPLE + PAD, y), mark.label)
