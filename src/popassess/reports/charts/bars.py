"""Horizontal bars: ranked, or stacked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from popassess.reports import formats
from popassess.reports.charts import axes
from popassess.reports.charts.canvas import Panel
from popassess.reports.charts.marks import Area, Label, Line, Mark, Note, bar
from popassess.reports.charts.svg import ACCENT, INK
from popassess.reports.distinct_names import chart_labels

MAX_RANKED = 6
PLAIN = "#9dbdd8"


@dataclass(frozen=True)
class Layer:
    label: str
    colour: str
    values: Sequence[float]  # one for each bar


def ranked(title: str, seconds: Sequence[tuple[str, float]], highlight: str | None = None) -> Panel | None:
    """The largest few, each with its time at its end. Nothing if that shows one bar, or not `highlight`."""
    largest = sorted(seconds, key=lambda bar: -bar[1])[:MAX_RANKED]
    bars = [(name, time) for name, time in largest if time > largest[0][1] / 500]
    if len(bars) < 2 or (highlight is not None and highlight not in dict(bars)):
        return None

    marks: list[Mark] = []
    for row, (name, time) in enumerate(bars):
        marks.append(Area([bar(row, 0, time)], ACCENT if name == highlight else PLAIN))
        marks.append(Note((time, row), formats.seconds(time)))
    names = axes.rows(chart_labels([name for name, _ in bars], 30))
    return Panel(axes.Axis(0, bars[0][1]), names, marks, title, height=32 + 15 * len(bars))


def stacked(
    labels: Sequence[str], layers: Sequence[Layer], axis_names: tuple[str, str], *, shares: bool = False
) -> Panel:
    """A bar for each label. Negative parts extend to the left of zero."""
    values = np.array([layer.values for layer in layers])
    left, right = values.clip(max=0).sum(axis=0).min(), values.clip(min=0).sum(axis=0).max()
    if shares:
        x = axes.linear(0, 1, axis_names[0], axes.percent, grid=True)
    else:
        x = axes.linear(left * 1.05, right * 1.05, axis_names[0], most=8, grid=True)
    y = axes.rows(labels, axis_names[1].replace(" × ", " ×\n") if len(labels) < 4 else axis_names[1])
    marks = list(_stack(layers, formats.percent if shares else formats.number, (right - left) * 0.06))
    if left:
        marks.append(Line([[(0, y.start), (0, y.end)]], INK, width=0.8))
    return Panel(x, y, marks, height=62 + (16 if len(labels) < 9 else 13) * len(labels))


def _stack(layers: Sequence[Layer], spell: Callable[[float], str], labelled_from: float) -> Iterator[Mark]:
    right, left = np.zeros((2, len(layers[0].values)))
    for layer in layers:
        widths = np.array(layer.values)
        parts = list(enumerate(zip(np.where(widths < 0, left, right), widths, strict=True)))
        yield Area([bar(row, *part, 0.72) for row, part in parts], layer.colour, layer.label, gap=0.5)
        is_dark = np.dot(list(bytes.fromhex(layer.colour[1:])), (0.3, 0.59, 0.11)) < 128
        ink = "#ffffff" if is_dark else INK
        for row, (start, width) in parts:
            if abs(width) > labelled_from:
                yield Label((start + width / 2, row), spell(width), ink, room=abs(width))
        right, left = right + widths.clip(min=0), left + widths.clip(max=0)
