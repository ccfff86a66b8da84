"""Tables that look inside one job size."""

import re

from popassess.core.assessment import Assessment
from popassess.core.node_level import NodeLevel
from popassess.core.point import Point, RegionResult
from popassess.reports import formats, kinds
from popassess.reports.tables import table as column
from popassess.reports.tables.table import Column, Table

SHOWN = 12
_NEGLIGIBLE = 0.005
_AROUND = "inner loop was already vectorized"
_PATTERNS = {"late_sender": "Late sender", "wait_at_collective": "Wait at collective"}


def hot_spots(point: Point) -> Table:
    regions = kinds.hot_spots(point)
    return Table(
        regions,
        [
            column.name("Region", lambda region: region.name),
            column.source(lambda region: (region.file, region.line)),
            column.percent("Share", lambda region: region.share, "bar"),
            column.seconds("Time, all threads", lambda region: region.time_s),
            column.count("Calls", lambda region: region.visits or None),
            column.percent("Balance", lambda region: region.load_balance if point.cores > 1 else None),
            column.percent("Scaling", lambda region: None if point.is_reference else region.scaling),
            Column("IPC", _ipc, "{:.2f}".format, "number"),
        ],
        shown=_worth_showing(regions) or 3,
        doubts=lambda _: point.doubts,
    )


def runtime_calls(point: Point, *activities: kinds.Activity) -> Table:
    regions = kinds.regions_of(point, *activities)
    return Table(
        regions,
        [
            column.name("Call", lambda region: region.name),
            Column(
                "Mostly from",
                lambda region: None if kinds.is_placeholder(region.caller) else region.caller or None,
                lambda name: f"from {formats.short_name(formats.bare_name(name))}",
                below=True,
            ),
            column.percent("Share", lambda region: region.share, "bar"),
            column.seconds("Time, all threads", lambda region: region.time_s),
            column.count("Calls", lambda region: region.visits or None),
            column.data_size("Sent", lambda region: region.bytes_sent or None),
            column.data_size("Received", lambda region: region.bytes_received or None),
            column.data_size("Per call", _bytes_per_call),
        ],
        shown=_worth_showing(regions),
        doubts=lambda _: point.doubts,
    )


def waits(point: Point) -> Table:
    least = _NEGLIGIBLE * point.ranks * (point.runtime_s or 0)
    return Table(
        sorted(point.waits, key=lambda wait: -wait.time_s),
        [
            column.name("Call", lambda wait: wait.path[-1]),
            Column("Path", lambda wait: " › ".join(wait.path[:-1]), _callers, below=True),
            Column("Pattern", lambda wait: _PATTERNS[wait.pattern]),
            column.seconds("Waiting per rank", lambda wait: wait.time_s / point.ranks, "bar"),
        ],
        shown=min(6, sum(wait.time_s >= least for wait in point.waits)),
        doubts=lambda _: point.doubts,
    )


def rank_times(point: Point) -> Table:
    return Table(
        point.rank_bands,
        [
            column.count("First rank", lambda band: band.first_rank),
            column.count("Last rank", lambda band: band.last_rank),
            column.seconds("Mean useful time", lambda band: band.mean_s),
            column.seconds("Least", lambda band: band.min_s),
            column.seconds("Most", lambda band: band.max_s),
            column.seconds("MPI", lambda band: band.mpi_s),
        ],
        doubts=lambda _: point.doubts,
    )


def loops(assessment: Assessment, point: Point) -> Table:
    """Those that were not vectorised, the hottest regions' first. A loop around a vectorised one is fine."""
    shares = {region.name: region.share for region in point.regions}
    around = {
        (loop.function, loop.file, line)
        for loop in assessment.loops
        if loop.vectorised
        for line in loop.outer_lines
    }
    scalar = [
        loop
        for loop in assessment.loops
        if not (loop.vectorised or _AROUND in loop.reason or (loop.function, loop.file, loop.line) in around)
    ]
    in_hot_spots = sum(loop.region in shares for loop in scalar)
    return Table(
        sorted(scalar, key=lambda loop: -shares.get(loop.region, -1)),
        [
            column.name("In", lambda loop: loop.region or loop.function or "?"),
            column.percent("Region's share", lambda loop: shares.get(loop.region)),
            column.name("Loop", lambda loop: formats.place(loop.file, loop.line)),
            Column("The compiler's reason", lambda loop: loop.reason),
        ],
        shown=min(2 * SHOWN, in_hot_spots or SHOWN),
        doubts=lambda _: point.doubts,
    )


def indicators(point: Point) -> Table:
    return Table(
        (point.node_level or NodeLevel()).indicators,
        [
            Column("Group", lambda indicator: indicator.group),
            Column("Depth", lambda indicator: indicator.depth),
            Column("Indicator", lambda indicator: indicator.name),
            Column("Value", lambda indicator: indicator.value),
            Column("Unit", lambda indicator: indicator.unit),
        ],
        doubts=lambda _: point.doubts,
    )


def hot_lines(point: Point) -> Table:
    return Table(
        (point.node_level or NodeLevel()).hot_lines,
        [
            column.name("Source line", lambda line: formats.place(line.file, line.line)),
            column.name("Function", lambda line: line.function),
            column.seconds("Time", lambda line: line.time_s, "bar"),
        ],
        shown=10,
        doubts=lambda _: point.doubts,
    )


def hot_paths(point: Point) -> Table:
    return Table(
        (point.node_level or NodeLevel()).hot_paths,
        [
            column.name("Function", lambda path: path.frames[-1]),
            Column("Path", lambda path: " › ".join(path.frames[:-1]), _callers, below=True),
            column.seconds("Time", lambda path: path.time_s, "bar"),
        ],
        shown=8,
        doubts=lambda _: point.doubts,
    )


def devices(point: Point) -> Table:
    return Table(
        point.devices,
        [
            column.name("Device", lambda device: device.name),
            column.seconds("Kernels", lambda device: device.kernel_s),
            column.seconds("Transfers", lambda device: device.transfer_s),
            column.seconds("Not hidden by kernels", lambda device: device.exposed_transfer_s),
            column.data_size("Data moved", lambda device: device.transfer_bytes),
        ],
        shown=SHOWN,
        doubts=lambda _: point.doubts,
    )


def kernels(point: Point) -> Table:
    return Table(
        point.kernels,
        [
            column.name("Kernel", lambda kernel: kernel.name),
            column.seconds("Time, all devices", lambda kernel: kernel.time_s, "bar"),
            column.count("Launches", lambda kernel: kernel.calls),
            column.seconds(
                "Per launch", lambda kernel: kernel.time_s / kernel.calls if kernel.calls else None
            ),
        ],
        shown=10,
        doubts=lambda _: point.doubts,
    )


def _worth_showing(regions: list[RegionResult]) -> int:
    return min(SHOWN, sum(region.share >= _NEGLIGIBLE for region in regions))


def _ipc(region: RegionResult) -> float | None:
    return region.instructions / region.cycles if region.instructions and region.cycles else None


def _bytes_per_call(region: RegionResult) -> float | None:
    """Only of point-to-point calls: a collective's bytes are counted once for each partner."""
    if not re.search("send|recv", region.name.lower()):
        return None
    moved = max(region.bytes_sent or 0, region.bytes_received or 0)
    return moved / region.visits if moved and region.visits else None


def _callers(path: str) -> str:
    return "from " + " › ".join(formats.path_frames(path.split(" › "), 4))
