"""What all charts share: size, style, axes and the way to SVG."""

import io
import math
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from popassess.reports import formats
from popassess.reports.charts.svg import simplify

WIDTH_IN = 6.85  # the text width of the page
INK, MUTED, FAINT = "#1d2329", "#5c6670", "#c3c9cf"
BLUE, ACCENT = "#2b6a9f", "#cc3311"
_CHARACTERS_PER_INCH = 16

_STYLE: dict[Any, Any] = {
    "font.family": "DejaVu Sans",  # shipped with matplotlib, and wider than Lato, which the SVG names
    "font.size": 8,
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "popassess",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # else each title's place is searched for
    "axes.axisbelow": True,
    "grid.color": "#e6e9ec",
    "grid.linewidth": 0.6,
    "xtick.color": FAINT,
    "xtick.bottom": False,  # the grid and the labels say enough, and each mark costs the PDF time
    "ytick.left": False,
    "xtick.major.pad": 1.5,
    "ytick.major.pad": 1.5,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.handlelength": 1.5,
    "legend.columnspacing": 1.2,
}
_drawing = threading.Lock()  # matplotlib's style is global, and the portal draws in several threads


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes], None]
    height_in: float = 2.2
    width: float = 1.0  # relative to its neighbour


def size_in(panels: Sequence[Panel]) -> tuple[float, float]:
    return WIDTH_IN, max(panel.height_in for panel in panels)


def to_svg(*panels: Panel) -> str:
    """The panels side by side. Text stays text, so the viewer's fonts supply any script."""
    with _drawing, mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=size_in(panels), layout="constrained")
        grid = figure.subplots(1, len(panels), squeeze=False, width_ratios=[panel.width for panel in panels])
        for panel, axes in zip(panels, grid[0], strict=True):
            axes.patch.set_visible(False)
            panel.draw(axes)
        text = io.StringIO()
        canvas: Any = FigureCanvasSVG(figure)  # not savefig, which would draw everything twice
        canvas.print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return simplify(formats.printable(text.getvalue()))


def spell_ticks(axis: Axis, spell: Callable[[float], str] = "{:,g}".format) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: spell(value).replace("-", formats.MINUS)))


def percent_ticks(axis: Axis) -> None:
    spell_ticks(axis, lambda value: f"{value * 100:g}%")


def log_y(axes: Axes, values: Sequence[float]) -> None:
    """Logarithmic when the values span enough for it to help; otherwise from zero."""
    if min(values) <= 0 or max(values) / min(values) < 7:
        axes.set_ylim(0, max(values) * 1.12 or 1)
    else:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(values) / min(values) < 500 else (1,)))
        axes.yaxis.set_minor_locator(NullLocator())
    spell_ticks(axes.yaxis)
    axes.grid(axis="y")


def label_x(axes: Axes, positions: Sequence[float], labels: Sequence[str], *, keep_all: bool = False) -> None:
    """Labels that would touch are thinned out, from the last one backwards, or else turned upright."""
    characters = axes.get_position().width * WIDTH_IN * _CHARACTERS_PER_INCH
    every = math.ceil(len(labels) * (max(map(len, labels)) + 1) / characters)
    if keep_all:
        axes.set_xticks(positions, labels, rotation=90 if every > 1 else 0)
    else:
        axes.set_xticks(positions[::-every], labels[::-every])
    axes.xaxis.set_minor_locator(NullLocator())


def mark_doubt(axes: Axes, x: float, y: float) -> None:
    axes.annotate("†", (x, y), (3, 2), textcoords="offset points")


def legend_above(axes: Axes, columns: int = 4, handles: Sequence[Artist] | None = None) -> None:
    axes.legend(
        handles=handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        borderaxespad=0.2,
        borderpad=0.1,
    )


def time_unit(largest_s: float) -> tuple[float, str]:
    """The factor from seconds, and the unit, for an axis."""
    return (1, "s") if largest_s >= 0.1 else (1e3, "ms") if largest_s >= 1e-4 else (1e6, "µs")
