"""The POP table, for a terminal and for a spreadsheet."""

from collections import defaultdict
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from popassess.app.cause_list import print_causes
from popassess.app.plain_table import dagger, say, shown
from popassess.app.terminal import out
from popassess.core.assessment import Assessment
from popassess.core.file_io import Operation
from popassess.core.point import Point
from popassess.core.settings import Thresholds
from popassess.support.csv_text import to_csv

_COLUMN_WIDTH = 9
_HOT_SPOTS = 5


def as_csv(assessment: Assessment) -> str:
    """A row per point. An unavailable metric is an empty cell."""
    keys = list(dict.fromkeys(key for point in assessment.points for key in point.metrics))
    header = ["ranks", "threads", "repeats", "runtime_s", "speedup", *keys, "label", "estimated", "doubts"]
    rows = (
        [
            *((point.ranks, point.threads) if point.size_known else (None, None)),
            *(point.repeats, point.runtime_s, point.speedup),
            *map(point.value, keys),
            point.label,
            any(metric.estimated for metric in point.metrics.values()),
            " ".join(point.doubts),
        ]
        for point in assessment.points
    )
    return to_csv([header, *rows])


def print_table(assessment: Assessment) -> None:
    declared = "" if assessment.scaling_declared else " (the default; see --scaling)"
    has_start_up = assessment.focus == "whole" or any(
        w.code == "start_up_included" for w in assessment.warnings
    )
    focus = "the whole run" if has_start_up else assessment.focus or "all but MPI_Init and MPI_Finalize"
    say(f"POP metrics, {assessment.model} model, {assessment.scaling} scaling{declared}")
    say(f"Focus: {focus}. Reference: {assessment.reference.label}.")
    label_width = max((2 * row.depth + len(row.label) for row in assessment.tree), default=0)
    per_table = max(1, (out.width - label_width) // _COLUMN_WIDTH)
    for first in range(0, len(assessment.points), per_table):
        out.print()
        out.print(_table(assessment, assessment.points[first : first + per_table]))
    out.print()
    _print_footnotes(assessment)
    trusted = [point for point in assessment.points if not point.doubts]
    point = (trusted or assessment.points)[-1]
    if trusted:
        _print_long_run(point)
    print_causes(assessment.findings)
    _print_hot_spots(point)
    _print_files_and_memory(point)


def _table(assessment: Assessment, points: Sequence[Point]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Ranks x threads")
    for point in points:
        table.add_column(point.label + dagger(point.doubts), justify="right", overflow="fold")
    table.add_row("Repeats", *(str(point.repeats) for point in points))
    table.add_row("Runtime (s)", *(shown(point.runtime_s, ".5g") for point in points))
    table.add_row("Speed-up", *(shown(point.speedup, ".2f") for point in points))
    for row in assessment.tree:
        cells = (_cell(point, row.key, assessment.thresholds) for point in points)
        table.add_row("  " * row.depth + row.label, *cells)
    return table


def _cell(point: Point, key: str, thresholds: Thresholds) -> Text:
    metric = point.metrics.get(key)
    if metric is None or metric.value is None:
        return Text("-", style="dim")
    colour = (
        "cyan" if metric.value >= thresholds.good else "yellow" if metric.value >= thresholds.poor else "red"
    )
    return Text(
        f"{'~' if metric.estimated else ''}{metric.value:.3f}", style="dim" if point.doubts else colour
    )


def _print_footnotes(assessment: Assessment) -> None:
    gaps: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for row in assessment.tree:
        for point in assessment.points:
            metric = point.metrics.get(row.key)
            if metric and metric.reason:
                gaps[metric.reason].append((row.label, point.label))
    for reason, cells in gaps.items():
        rows, points = (dict.fromkeys(labels) for labels in zip(*cells, strict=True))
        where = "" if len(points) == len(assessment.points) else f" at {', '.join(points)}"
        say(f"- {', '.join(rows)}{where}: {reason}")
    metrics = (metric for point in assessment.points for metric in point.metrics.values())
    if methods := sorted({metric.method or "" for metric in metrics if metric.estimated}):
        say(f"~ an estimate ({', '.join(filter(None, methods))})")
    for point in assessment.points:
        if shares := [run.replayed_share for run in point.runs if run.replayed_share]:
            say(
                f"~ at {point.label}, only {min(shares):.1%} of a run was replayed, in windows spread over it"
            )
        if point.doubts:
            say(f"† {point.label} is in doubt ({', '.join(point.doubts)}): see the warnings")


def _print_long_run(point: Point) -> None:
    loop = point.main_loop
    if loop and loop.has_notable_rest:
        name = "parallel" if point.value("parallel_efficiency") else "MPI parallel"
        of_all = loop.global_efficiency and not point.is_reference
        say(
            f"At {point.label}, start-up and shut-down take {loop.once_s:.3g} s and the main loop "
            f"{loop.runtime_s:.3g} s. In a production-length run, {name} efficiency would approach "
            f"{loop.parallel_efficiency:.3f}"
            + (f" and global efficiency {loop.global_efficiency:.3f}." if of_all else ".")
        )


def _print_hot_spots(point: Point) -> None:
    if point.regions:
        say()
        say(f"Hot spots at {point.label}{dagger(point.doubts)}, summed over threads:")
    for region in point.regions[:_HOT_SPOTS]:
        say(f"{region.time_s:12.3f} s {region.share:6.1%}  {region.name}")


def _print_files_and_memory(point: Point) -> None:
    if point.file_io or point.resources:
        say()
        say(f"Files, memory and cores at {point.label}{dagger(point.doubts)}:")
    if io := point.file_io:
        read, written = (_megabytes(io.bytes_of(each)) for each in (Operation.READ, Operation.WRITE))
        say(f"  File I/O     {read} read, {written} written, {io.time_s:.3f} s over all ranks")
    if used := point.resources:
        rank, node = (_megabytes(each.peak_memory_bytes) for each in (used.largest_rank, used.fullest_node))
        say(f"  Peak memory  {rank} on the largest rank, at most {node} on a node")
        say(f"  CPU time     {used.cpu_s:.3f} s, and {used.core_wait_s:.3f} s waiting for a core")


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size:,.0f} B"
