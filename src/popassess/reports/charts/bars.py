"""Horizontal bars: ranked, or stacked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from popassess.reports import formats
from popassess.reports.charts.canvas import ACCENT, INK, Panel, percent_ticks, spell_ticks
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

    def draw(axes: Axes) -> None:
        colours = [ACCENT if name == highlight else PLAIN for name, _ in bars]
        drawn = axes.barh(range(len(bars)), [time for _, time in bars], color=colours, height=0.66)
        axes.bar_label(drawn, [formats.seconds(time) for _, time in bars], padding=3)
        axes.set_yticks(range(len(bars)), chart_labels([name for name, _ in bars], 30))
        axes.set(title=title, xticks=[], xlim=(0, bars[0][1] * 1.3), ylim=(len(bars) - 0.5, -0.5))
        axes.spines["bottom"].set_visible(False)

    return Panel(draw, 0.45 + 0.21 * len(bars))


def stacked(
    labels: Sequence[str], layers: Sequence[Layer], axis_names: tuple[str, str], *, shares: bool = False
) -> Panel:
    """A bar for each label. Negative parts extend to the left of zero."""
    columns = len(layers) if sum(len(layer.label) + 7 for layer in layers) < 105 else 3

    def draw(axes: Axes) -> None:
        _stack(axes, layers, formats.percent if shares else formats.number)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel=axis_names[0], ylim=(len(labels) - 0.45, -0.55))
        axes.set_ylabel(axis_names[1].replace(" × ", " ×\n") if len(labels) < 4 else axis_names[1])
        axes.grid(axis="x")
        if shares:
            axes.set_xlim(0, 1)
        (percent_ticks if shares else spell_ticks)(axes.xaxis)
        by_row = [axes.containers[i] for first in range(columns) for i in range(first, len(layers), columns)]
        axes.figure.legend(handles=by_row, loc="outside upper left", ncols=columns)

    return Panel(
        draw, 0.75 + 0.17 * -(-len(layers) // columns) + (0.22 if len(labels) < 9 else 0.18) * len(labels)
    )


def _stack(axes: Axes, layers: Sequence[Layer], spell: Callable[[float], str]) -> None:
    values = np.array([layer.values for layer in layers])
    extent = values.clip(min=0).sum(axis=0).max() - values.clip(max=0).sum(axis=0).min()
    right, left = np.zeros((2, values.shape[1]))
    for layer, widths in zip(layers, values, strict=True):
        starts = np.where(widths < 0, left, right)
        drawn = axes.barh(range(len(widths)), widths, 0.72, starts, label=layer.label, color=layer.colour)
        for bar in drawn:
            bar.set(edgecolor="white", linewidth=0.5)
        texts = [spell(width) if abs(width) > extent * 0.06 else "" for width in widths]
        is_dark = np.dot(to_rgb(layer.colour), (0.3, 0.59, 0.11)) < 0.5
        axes.bar_label(drawn, texts, label_type="center", color="white" if is_dark else INK, fontsize=7.5)
        right, left = right + widths.clip(min=0), left + widths.clip(max=0)
    if left.any():
        axes.axvline(0, color=INK, linewidth=0.8)
