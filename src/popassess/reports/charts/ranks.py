"""Charts across the ranks, nodes or devices of one job size."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.core.replay import Timeline
from popassess.reports import formats, kinds
from popassess.reports.charts import axes
from popassess.reports.charts.axes import time_unit
from popassess.reports.charts.bars import Layer, stacked
from popassess.reports.charts.canvas import Panel
from popassess.reports.charts.marks import Area, Line, Mark, box, level
from popassess.reports.charts.svg import INK, XY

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

    def stairs(heights: Iterable[float]) -> list[XY]:
        return [(x, height) for ends, height in zip(pairwise(edges), heights, strict=True) for x in ends]

    def between(lower: Iterable[float], upper: Iterable[float], colour: str, label: str) -> Area:
        return Area([stairs(upper) + stairs(lower)[::-1]], colour, label)

    marks: list[Mark] = [between(0 * mean, mean, kinds.USEFUL.colour, kinds.USEFUL.label)]
    if mpi.max() > top.max() / 500:
        marks.append(between(mean, mean + mpi, kinds.MPI.colour, mpi_label))
    if (top > (mean + mpi) * 1.05).any():
        marks.append(between(mean + mpi, top, "#eceef0", "Other or idle"))
    if len(bands) <= _MAX_SEPARATE_BARS:
        gaps = [[(edge, 0), (edge, top.max())] for edge in edges[1:-1]]
        marks.append(Line(gaps, "#ffffff", width=min(4, 48 / len(bands))))
    if (most > mean * 1.02).any():
        marks.append(Line([stairs(most)], INK, "Busiest", width=0.5))
    x = axes.numbered(edges[0], edges[-1], "Rank")
    y = axes.linear(0, max(top.max(), most.max()) * 1.05, f"Time per thread ({unit})", most=5)
    marks.append(level(np.average(mean, weights=np.diff(edges)), x, INK, label="Mean"))
    return Panel(x, y, marks, height=137, width=1.2)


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
    boxes: dict[kinds.Activity, list[list[XY]]] = {}
    for lane, cells in enumerate(trace.cells):
        starts_rank = bool(trace.threads) and lane > 0 and trace.threads[lane] == 0
        top, bottom = lane - 0.5 + gap + 0.16 * starts_rank, lane + 0.5 - gap
        for stretch in re.finditer(r"(.)\1*", cells):
            outline = box(stretch.start() * step, stretch.end() * step, bottom, top)
            boxes.setdefault(kinds.ACTIVITY_OF[trace.kinds[int(stretch[1], 16)]], []).append(outline)
    lengths = [sum(outline[-1][0] - outline[0][0] for outline in own) for own in boxes.values()]
    if max(lengths) > _PLAIN_BLOCK * sum(lengths):
        return None
    return Panel(
        axes.linear(0, trace.duration_s * factor, f"Time ({unit})", most=10),
        axes.Axis(len(trace.cells) - 0.5, -0.5, *_lane_labels(trace)),
        [Area(boxes[each], each.colour, each.label) for each in kinds.ACTIVITIES if each in boxes],
        height=min(230, 65 + 12 * len(trace.cells)),
    )


def _lane_labels(trace: Timeline) -> tuple[dict[float, str], str]:
    """The labels of some lanes, and the name of the axis."""
    lanes = range(len(trace.ranks))
    if trace.threads and len(set(trace.ranks)) == 1:
        return {lane: str(trace.threads[lane]) for lane in lanes}, "Thread"
    if trace.threads and len(lanes) <= _MAX_LABELS:
        return {lane: f"{trace.ranks[lane]:,} / {trace.threads[lane]}" for lane in lanes}, "Rank / thread"
    firsts = [lane for lane in lanes if not trace.threads or trace.threads[lane] == 0]
    firsts = firsts[:: -(-len(firsts) // _MAX_LABELS)]
    name = "Rank, with its threads" if trace.threads else "Rank"
    return {lane: f"{trace.ranks[lane]:,}" for lane in firsts}, name
