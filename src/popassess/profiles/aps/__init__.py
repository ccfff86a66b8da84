"""Intel Application Performance Snapshot, which measures each rank's time in MPI."""

import math
import re
from pathlib import Path

from popassess.core.call_tree import Region
from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.node_level import Indicator, NodeLevel
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.aps import files
from popassess.profiles.aps.report import EXPORT, Report
from popassess.profiles.aps.times import Times, times_of
from popassess.profiles.flat import Tally, layout

_NOTABLE_GPU_SHARE = 0.02
_INDICATED = re.compile(
    r"(?i).*(gflops|frequency|ipc rate|utilization|stalls|vectorization|imbalance|occupancy)"
)
_BY_RANK = (Quantity.USEFUL_MAX, Quantity.OUTSIDE_MPI_MAX)


def recognises(path: Path) -> bool:
    return files.is_one_run(path) if path.is_dir() else bool(files.kinds_of(path))


def runs_in(folder: Path) -> list[Path]:
    return files.runs_among(folder)


def may_share_folder(folder: Path) -> bool:
    return not files.is_raw(folder)


def report_folder(file: Path) -> Path:
    return file.parent


def read(path: Path, shape: Shape) -> Profile:
    report = files.read_report(path)
    table = report.table
    if not report.entries and not table.listed:
        raise ProfileError(f"{path} is APS's raw result, or a report without MPI times.", EXPORT)
    stated_ranks = int(report.number("number of ranks") or 0) or table.count
    ranks = stated_ranks or shape.ranks or max(table.listed, default=0) + 1
    threads = int(report.number("openmp threads number") or 0) or shape.threads
    rank, thread = layout(ranks, 1)
    times = times_of(report, ranks)
    tally = _tally(report, ranks, times)
    stated, gaps = _quantities(times, threads or 1)
    hosts = tuple(each.host for _, each in sorted(table.listed.items())) if times.by_rank else ()
    per_node = int(report.number("ranks per node") or 0)
    return Profile(
        source=path,
        tool="aps",
        rank=rank,
        thread=thread,
        tree=tally.tree(),
        values=tally.spread(ranks, times.by_rank),
        hosts=hosts,
        stated=stated,
        gaps=gaps,
        sees_threads=False,
        totals_only=times.by_rank is None,
        regions_by_thread=False,
        node_level=_node_level(report),
        notices=tuple(_notices(report, shape, times.runtime_s)),
        provenance=_provenance(report),
        context=RunContext(
            shape=Shape(ranks=ranks, threads=threads), nodes=math.ceil(ranks / per_node) if per_node else None
        ),
    )


def _quantities(times: Times, threads: int) -> tuple[dict[Quantity, float], dict[Quantity, str]]:
    stated = {Quantity.RUNTIME: times.runtime_s}
    gaps = {Quantity.IDEAL_RUNTIME: "needs a trace, which APS does not take: run with Score-P tracing"}
    if times.longest_outside_s is not None:
        stated |= dict.fromkeys(
            _BY_RANK if threads == 1 else [Quantity.OUTSIDE_MPI_MAX], times.longest_outside_s
        )
    elif times.by_rank is None:
        reason = 'needs every rank\'s MPI time: add the text of `aps --report --metrics="MPI Time" DIR`'
        gaps |= dict.fromkeys(_BY_RANK, reason)
    return stated, gaps


def _tally(report: Report, ranks: int, times: Times) -> Tally:
    mean_mpi = times.mean_mpi_s
    calls = {
        name: parsed[0]
        for name, value in report.entries
        if re.fullmatch(r"MPI_\w+", name) and (parsed := report.notation.with_unit(value))
    }
    calls["[other MPI]" if calls else "[MPI]"] = max(0.0, mean_mpi - sum(calls.values()))
    tally = Tally()
    tally.add(tally.path(Region("[outside MPI]")), times.mean_outside_s * ranks)
    for name, seconds in calls.items():
        if seconds:  # the calls' times are rounded, and may add up to a little more than their total
            tally.add(tally.path(Region(name, Kind.MPI)), seconds / sum(calls.values()) * mean_mpi * ranks)
    return tally


def _node_level(report: Report) -> NodeLevel | None:
    """APS has been seen to print shares above 100%, which mean nothing."""
    indicators = []
    for name, value in report.entries:
        parsed = report.notation.with_unit(value) if _INDICATED.fullmatch(name) else None
        unit = re.split(r"\s{2,}", parsed[1])[0] if parsed else ""
        if parsed and not (unit.startswith("%") and parsed[0] > 100) and name.lower() != "frequency":
            indicators.append(Indicator(name=name, value=parsed[0], unit=unit[:40], group="Overview"))
    return NodeLevel(indicators=tuple(indicators)) if indicators else None


def _notices(report: Report, shape: Shape, runtime_s: float) -> list[Notice]:
    messages = {"start_up_included": "APS covers the whole run, so MPI_Init counts as MPI time."}
    if not report.entries and not (shape.ranks and shape.threads):
        messages["inferred_shape"] = (
            "without the summary, the ranks are those of the table, with one thread each."
            " If the job had others, give --ranks and --threads."
        )
    threads = (report.number("ranks per node") or 0) * (report.number("openmp threads number") or 1)
    if threads > (cpus := report.number("logical core count") or math.inf):
        messages["oversubscribed"] = f"{threads:.0f} threads ran on a node's {cpus:.0f} logical CPUs."
    if (report.number("gpu accumulated time") or 0) > _NOTABLE_GPU_SHARE * runtime_s:
        messages["gpu_wait_unseen"] = "APS does not time GPU calls, so waiting for a GPU counts as useful."
    return [Notice(code=code, message=f"{report.path}: {message}") for code, message in messages.items()]


def _provenance(report: Report) -> dict[str, str]:
    facts = {
        "profiler": "Intel APS",
        "program": report.text("application"),
        "cpu": report.text("hw platform"),
    }
    return {key: value for key, value in facts.items() if value}
