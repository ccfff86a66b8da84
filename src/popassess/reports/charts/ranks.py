"""Charts across the ranks, nodes or devices of one job size."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.core.replay import Timeline
from popassess.reports import formats, kinds
from popassess.reports.charts.bars import Layer, stacked
from popassess.reports.charts.canvas import INK, Panel, legend_above, spell_ticks, time_unit

_MAX_SEPARATE_BARS = 48
_MAX_DEVICES = 16


def useful_by_rank(point: Point) -> Panel | None:
    bands = point.rank_bands
    if len(bands) < 2:
        return None
    edges = np.array([band.first_rank for band in bands] + [bands[-1].last_rank + 1]) - 0.5
    factor, unit = time_unit(max(band.max_s + band.mpi_s for band in bands))
    mean, most, mpi = np.array([(b.mean_s, b.max_s, b.mpi_s) for b in bands]).T * factor

    top = np.maximum(mean + mpi, (point.runtime_s or 0) * factor)
    mpi_label = "MPI and MPI-IO" if point.time_by_kind.get(Kind.MPI_IO_DATA) else "MPI"

    def draw(axes: Axes) -> None:
        axes.stairs(mean, edges, fill=True, color=kinds.USEFUL.colour, label=kinds.USEFUL.label)
        if mpi.max() > top.max() / 500:
            axes.stairs(mean + mpi, edges, baseline=mean, fill=True, color=kinds.MPI.colour, label=mpi_label)
        if (top > (mean + mpi) * 1.05).any():
            axes.stairs(top, edges, baseline=mean + mpi, fill=True, color="#eceef0", label="Other or idle")
        if len(bands) <= _MAX_SEPARATE_BARS:
            axes.vlines(edges, 0, top.max(), color="white", linewidth=min(4, 48 / len(bands)))
        if (most > mean * 1.02).any():
            axes.stairs(most, edges, baseline=None, color=INK, linewidth=0.5, label="Busiest")
        axes.axhline(
            np.average(mean, weights=np.diff(edges)), color=INK, linestyle="--", linewidth=1, label="Mean"
        )
        axes.set(
            xlabel="Rank", ylabel=f"Time per thread ({unit})", xlim=(edges[0], edges[-1]), ylim=(0, None)
        )
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        spell_ticks(axes.xaxis, "{:,.0f}".format)
        axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper left", ncols=5)

    return Panel(draw, 1.9, 1.2)


def device_times(point: Point) -> Panel | None:
    devices, runtime = point.devices[:_MAX_DEVICES], point.runtime_s
    if not devices or not runtime:
        return None
    kernels = np.array([device.kernel_s for device in devices]) / runtime
    transfers = np.array([device.exposed_transfer_s or 0 for device in devices]) / runtime
    if (kernels + transfers).max() > 1:  # sums of overlapping streams are no shares
        return None
    all_known = all(device.exposed_transfer_s is not None for device in devices)
    layers = [
        Layer("Kernels", kinds.USEFUL.colour, kernels.tolist()),
        Layer("Exposed transfers", kinds.ACCELERATOR.colour, transfers.tolist()),
        Layer(
            "Idle" if all_known else "Idle or copying", kinds.IDLE.colour, (1 - kernels - transfers).tolist()
        ),
    ]
    names = [formats.short_name(device.name, 30) for device in devices]
    return stacked(
        names, [layer for layer in layers if any(layer.values)], ("Share of the runtime", ""), shares=True
    )


def timeline(trace: Timeline) -> Panel | None:
    """Nothing when it would be one plain block."""
    factor, unit = time_unit(trace.duration_s)
    step = trace.duration_s * factor / len(trace.cells[0])
    gap = 0.08 if len(trace.cells) <= 32 else 0
    # One path for each activity: a shape for each stretch would take the PDF minutes.
    boxes: dict[kinds.Activity, list[list[tuple[float, float]]]] = {}
    for lane, cells in enumerate(trace.cells):
        top, bottom = lane - 0.5 + gap, lane + 0.5 - gap
        for stretch in re.finditer(r"(.)\1*", cells):
            start, end = stretch.start() * step, stretch.end() * step
            corners = [(start, top), (end, top), (end, bottom), (start, bottom)]
            boxes.setdefault(kinds.ACTIVITY_OF[trace.kinds[int(stretch[1], 16)]], []).append(corners)
    if len(boxes) < 2:
        return None

    def draw(axes: Axes) -> None:
        for activity in filter(boxes.__contains__, kinds.ACTIVITIES):
            shape = Path.make_compound_path_from_polys(np.array(boxes[activity]))
            axes.add_artist(PathPatch(shape, facecolor=activity.colour, linewidth=0, label=activity.label))
        lanes = range(0, len(trace.ranks), -(-len(trace.ranks) // 12))
        axes.set_yticks(lanes, [f"{trace.ranks[lane]:,}" for lane in lanes])
        axes.set(xlim=(0, trace.duration_s * factor), ylim=(len(trace.cells) - 0.5, -0.5))
        axes.set(xlabel=f"Time ({unit})", ylabel="Rank")
        legend_above(axes)

    return Panel(draw, min(3.4, 1 + 0.2 * len(trace.cells)))
