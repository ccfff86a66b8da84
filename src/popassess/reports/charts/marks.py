"""What a chart shows, in the units of its axes. An area or a line with a `label` is in the legend."""

import cmath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from popassess.reports.charts import svg
from popassess.reports.charts.axes import Axis
from popassess.reports.charts.svg import INK, XY

Place = Callable[[XY], XY]  # from the units of the axes to the page

NOTE_GAP = 3
LABEL_SIZE = 7.3
DASHED, DOTTED = "3.7 1.6", "1 1.65"
# Regular polygons: the number of corners, and the turn of the first from the right.
CIRCLE, SQUARE, DIAMOND = (16, 0.0), (4, 0.125), (4, 0.0)
TRIANGLE_UP, TRIANGLE_DOWN, TRIANGLE_RIGHT = (3, 0.75), (3, 0.25), (3, 0.0)


@dataclass(frozen=True)
class Area:
    outlines: Sequence[Sequence[XY]]
    colour: str
    label: str = ""
    gap: float = 0  # the width of a white edge

    def svg(self, place: Place) -> str:
        outlines = (list(map(place, outline)) for outline in self.outlines)
        return svg.path(outlines, self.colour, stroke="#ffffff" if self.gap else "", stroke_width=self.gap)

    def sample(self, left: float, right: float, y: float) -> str:
        return svg.path([box(left, right, y - 2.8, y + 2.8)], self.colour)


@dataclass(frozen=True)
class Line:
    stretches: Sequence[Sequence[XY]]  # which are not joined
    colour: str
    label: str = ""
    width: float = 1.6
    dashes: str = ""
    marker: tuple[int, float] | None = None
    radius: float = 2.3
    hollow: bool = False

    def svg(self, place: Place) -> str:
        stretches = [list(map(place, stretch)) for stretch in self.stretches]
        line = svg.path(stretches, stroke=self.colour, stroke_width=self.width, stroke_dasharray=self.dashes)
        return line + self._markers([point for stretch in stretches for point in stretch])

    def sample(self, left: float, right: float, y: float) -> str:
        line = replace(self, stretches=[[(left, y), (right, y)]], marker=None)
        return line.svg(lambda point: point) + self._markers([((left + right) / 2, y)])

    def _markers(self, centres: Sequence[XY]) -> str:
        if not self.marker:
            return ""
        count, turn = self.marker
        radius = self.radius * (1 if self.marker == CIRCLE else 1.3)
        corners = [cmath.rect(radius, cmath.tau * (turn + corner / count)) for corner in range(count)]
        outlines = ([(x + corner.real, y + corner.imag) for corner in corners] for x, y in centres)
        return svg.path(outlines, "#ffffff" if self.hollow else self.colour, stroke=self.colour)


@dataclass(frozen=True)
class Label:
    """Text on an area."""

    at: XY
    words: str
    colour: str = INK
    anchor: Literal["start", "middle"] = "middle"
    room: float | None = None  # the area's width: a wider number is left out, as it would lose digits

    def svg(self, place: Place) -> str:
        x, y = place(self.at)
        if self.room:
            end, _ = place((self.at[0] + self.room, self.at[1]))
            if svg.text_width(self.words, LABEL_SIZE) > end - x:
                return ""
        return svg.text((x, y), self.words, fill=self.colour, text_anchor=self.anchor, font_size=LABEL_SIZE)


@dataclass(frozen=True)
class Note:
    """Text to the right of a point, for which the chart leaves room."""

    at: XY
    words: str
    colour: str = INK
    rise: float = 0

    def svg(self, place: Place) -> str:
        x, y = place(self.at)
        return svg.text((x + NOTE_GAP, y - self.rise), self.words, fill=self.colour)


Mark = Area | Line | Label | Note


def box(left: float, right: float, bottom: float, top: float) -> list[XY]:
    return [(left, bottom), (left, top), (right, top), (right, bottom)]


def bar(row: int, start: float, length: float, thickness: float = 0.66) -> list[XY]:
    return box(start, start + length, row - thickness / 2, row + thickness / 2)


def level(y: float, across: Axis, colour: str, dashes: str = DASHED, label: str = "") -> Line:
    return Line([[(across.start, y), (across.end, y)]], colour, label, width=1, dashes=dashes)


def doubt(at: XY) -> Note:
    return Note(at, "†", rise=5)
