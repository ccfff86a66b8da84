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
_MAX_LABELS = 16
_PLAIN_BLOCK = 0.995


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
        starts_rank = bool(trace.threads) and lane > 0 and trace.threads[lane] == 0
        top, bottom = lane - 0.5 + gap + 0.16 * starts_rank, lane + 0.5 - gap
        for stretch in re.finditer(r"(.)\1*", cells):
            start, end = stretch.start() * step, stretch.end() * step
            corners = [(start, top), (end, top), (end, bottom), (start, bottom)]
            boxes.setdefault(kinds.ACTIVITY_OF[trace.kinds[int(stretch[1], 16)]], []).append(corners)
    lengths = [sum(box[1][0] - box[0][0] for box in own) for own in boxes.values()]
    if max(lengths) > _PLAIN_BLOCK * sum(lengths):
        return None

    def draw(axes: Axes) -> None:
        for activity in filter(boxes.__contains__, kinds.ACTIVITIES):
            shape = Path.make_compound_path_from_polys(np.array(boxes[activity]))
            axes.add_artist(PathPatch(shape, facecolor=activity.colour, linewidth=0, label=activity.label))
        lanes, labels, axis_name = _lane_labels(trace)
        axes.set_yticks(lanes, labels)
        axes.set(xlim=(0, trace.duration_s * factor), ylim=(len(trace.cells) - 0.5, -0.5))
        axes.set(xlabel=f"Time ({unit})", ylabel=axis_name)
        axes.tick_params(bottom=True)
        legend_above(axes, 5)

    return Panel(draw, min(3.2, 0.9 + 0.17 * len(trace.cells)))


def _lane_labels(trace: Timeline) -> tuple[list[int], list[str], str]:
    """The lanes that get a label, their labels, and the name of the axis."""
    lanes = list(range(len(trace.ranks)))
    if trace.threads and len(set(trace.ranks)) == 1:
        return lanes, [str(thread) for thread in trace.threads], "Thread"
    if trace.threads and len(lanes) <= _MAX_LABELS:
        return lanes, [f"{trace.ranks[lane]:,} / {trace.threads[lane]}" for lane in lanes], "Rank / thread"
    firsts = [lane for lane in lanes if not trace.threads or trace.threads[lane] == 0]
    firsts = firsts[:: -(-len(firsts) // _MAX_LABELS)]
    return (
        firsts,
        [f"{trace.ranks[lane]:,}" for lane in firsts],
        "Rank, with its threads" if trace.threads else "Rank",
    )
