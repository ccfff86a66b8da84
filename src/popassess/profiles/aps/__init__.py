"""Intel Application Performance Snapshot, which measures each rank's time in MPI."""

import math
import re
from pathlib import Path

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import Region
from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.node_level import Indicator, NodeLevel
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.aps import files
from popassess.profiles.aps.report import EXPORT, LEAST_MPI_TIME, Report
from popassess.profiles.flat import Tally, layout

_AGREEMENT = 0.02
_ROUNDING_S = 0.01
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
    runtime = _runtime(report)
    by_rank = _by_rank(report, ranks, runtime)
    mean_mpi = _mean_mpi(report, by_rank, ranks, runtime)
    mean_lifetime = (
        table.total.lifetime_s / ranks if table.total.lifetime_s and table.count == ranks else runtime
    )
    if max(mean_mpi, mean_lifetime) > (1 + _AGREEMENT) * min(runtime, mean_lifetime):
        raise ProfileError(f"{path} has totals that do not fit its ranks' times.", EXPORT)
    tally = _tally(report, ranks, max(0.0, mean_lifetime - mean_mpi), mean_mpi)
    stated = {Quantity.RUNTIME: runtime}
    gaps = {Quantity.IDEAL_RUNTIME: "needs a trace, which APS does not take: run with Score-P tracing"}
    longest = None if by_rank else _longest_outside_mpi(report, runtime)
    if longest is not None and longest >= mean_lifetime - mean_mpi - _ROUNDING_S:
        stated |= dict.fromkeys(_BY_RANK if (threads or 1) == 1 else [Quantity.OUTSIDE_MPI_MAX], longest)
    elif by_rank is None:
        reason = 'needs every rank\'s MPI time: add the text of `aps --report --metrics="MPI Time" DIR`'
        gaps |= dict.fromkeys(_BY_RANK, reason)
    hosts = tuple(each.host for _, each in sorted(table.listed.items())) if by_rank else ()
    per_node = int(report.number("ranks per node") or 0)
    return Profile(
        source=path,
        tool="aps",
        rank=rank,
        thread=thread,
        tree=tally.tree(),
        values=tally.spread(ranks, by_rank),
        hosts=hosts,
        stated=stated,
        gaps=gaps,
        sees_threads=False,
        totals_only=by_rank is None,
        regions_by_thread=False,
        node_level=_node_level(report),
        notices=tuple(_notices(report, shape)),
        provenance=_provenance(report),
        context=RunContext(
            shape=Shape(ranks=ranks, threads=threads), nodes=math.ceil(ranks / per_node) if per_node else None
        ),
    )


def _runtime(report: Report) -> float:
    ranks = report.table.listed.values()
    from_shares = [100 * each.mpi_s / each.mpi_percent for each in ranks if each.mpi_s and each.mpi_percent]
    longest = max((each.lifetime_s or 0.0 for each in ranks), default=0.0)
    runtime = max(report.number("elapsed time") or 0.0, longest) or max(from_shares, default=0.0)
    if not runtime:
        raise ProfileError(f"{report.path} is an APS report without an elapsed time.", EXPORT)
    return runtime


def _by_rank(report: Report, ranks: int, runtime: float) -> dict[Kind, Floats] | None:
    """A rank whose lifetime is not stated is taken to live for the whole run."""
    if max(report.table.listed, default=0) >= ranks:
        raise ProfileError(
            f"{report.path} lists rank {max(report.table.listed)} of a run with {ranks}.", EXPORT
        )
    known = [each for _, each in sorted(report.table.listed.items()) if each.mpi_s is not None]
    if len(known) < ranks:
        return None
    mpi = np.array([each.mpi_s for each in known])
    useful = np.array([each.lifetime_s or runtime for each in known]) - mpi
    if useful.min() < -_AGREEMENT * runtime:
        raise ProfileError(f"{report.path} has a rank that is in MPI for longer than it ran.", EXPORT)
    return {Kind.MPI: mpi, Kind.USEFUL: useful.clip(min=0)}


def _longest_outside_mpi(report: Report, runtime: float) -> float | None:
    """Load balance needs only the rank with least MPI time, which a page or a shortened table may give."""
    if report.table.lists_least_mpi:
        return max((each.lifetime_s or runtime) - (each.mpi_s or 0) for each in report.table.listed.values())
    least = report.number(LEAST_MPI_TIME)
    return None if least is None else runtime - least


def _mean_mpi(report: Report, by_rank: dict[Kind, Floats] | None, ranks: int, runtime: float) -> float:
    stated, table = report.number("mpi time"), report.table
    if by_rank is not None:
        mean = float(by_rank[Kind.MPI].mean())
    elif table.count and table.total.mpi_s is not None:
        mean = table.total.mpi_s / table.count
    elif stated is None and (ranks > 1 or table.listed or not report.text("memory stalls")):
        raise ProfileError(f"{report.path} has the MPI time of neither the run nor all its ranks.", EXPORT)
    else:
        mean = stated or 0.0
    if by_rank is None and mean > runtime:
        raise ProfileError(f"{report.path} has more MPI time than elapsed time.", EXPORT)
    if stated is not None and abs(mean - stated) > _AGREEMENT * stated + _ROUNDING_S:
        raise ProfileError(
            f"The reports in {report.path} are of different runs: the summary has {stated:.2f} s of MPI"
            f" time and the ranks have {mean:.2f} s.",
            EXPORT,
        )
    return mean


def _tally(report: Report, ranks: int, mean_outside: float, mean_mpi: float) -> Tally:
    calls = {
        name: parsed[0]
        for name, value in report.entries
        if re.fullmatch(r"MPI_\w+", name) and (parsed := report.notation.with_unit(value))
    }
    calls["[other MPI]" if calls else "[MPI]"] = max(0.0, mean_mpi - sum(calls.values()))
    tally = Tally()
    tally.add(tally.path(Region("[outside MPI]")), mean_outside * ranks)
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


def _notices(report: Report, shape: Shape) -> list[Notice]:
    messages = {"start_up_included": "APS covers the whole run, so MPI_Init counts as MPI time."}
    if not report.entries and not (shape.ranks and shape.threads):
        messages["inferred_shape"] = (
            "without the summary, the ranks are those of the table, with one thread each."
            " If the job had others, give --ranks and --threads."
        )
    threads = (report.number("ranks per node") or 0) * (report.number("openmp threads number") or 1)
    if threads > (cpus := report.number("logical core count") or math.inf):
        messages["oversubscribed"] = f"{threads:.0f} threads ran on a node's {cpus:.0f} logical CPUs."
    if (report.number("gpu accumulated time") or 0) > _AGREEMENT * _runtime(report):
        messages["gpu_wait_unseen"] = "APS does not time GPU calls, so waiting for a GPU counts as useful."
    return [Notice(code=code, message=f"{report.path}: {message}") for code, message in messages.items()]


def _provenance(report: Report) -> dict[str, str]:
    facts = {
        "profiler": "Intel APS",
        "program": report.text("application"),
        "cpu": report.text("hw platform"),
    }
    return {key: value for key, value in facts.items() if value}
