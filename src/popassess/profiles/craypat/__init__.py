"""The text of CrayPat's pat_report and of perftools-lite, from sampling or tracing.

Its values are means over the ranks' main threads. Load balance needs rows for the ranks, or one row that
holds nearly all the computation. Worker threads, GPUs and hardware counters are not read.
"""

import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.context import RunContext, Shape
from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.profiles.craypat.groups import Spread, completed, regions_of
from popassess.profiles.craypat.report import FIX, Report, reports_in
from popassess.profiles.craypat.tables import Table
from popassess.profiles.flat import Tally, described, layout
from popassess.profiles.folders import cached_by_file
from popassess.profiles.report_text import head_and_tail

_SIGN = re.compile(rb"[\r\n][ \t>]*number of pes \(mpi ranks\):")
_OVERHEAD = re.compile(
    r"overhead per call of a traced function,\s+which was subtracted.*\n.*\n\s*Time +(\d{1,9}\.\d+) +micro"
)
_AGREEMENT, _PART_OF_THE_RUN = 0.05, 0.75
_MAX_THREADS_PER_SOCKET_CORE = 8
_NO_RANKS = (
    "the report has means over the ranks only: "
    "append the text of `pat_report -O load_balance_group -s pe=ALL DIR` to it"
)
_NO_MPI = "MPI was not traced, so waiting cannot be told from work: instrument with `pat_build -g mpi`"
_NO_IO = "CrayPat's tables by group do not give each rank's I/O time: run with `popassess record`"


def recognises(path: Path) -> bool:
    return bool(_is_report(path))


@cached_by_file
def _is_report(path: Path) -> bool:
    text = head_and_tail(path)
    return b"craypat/x:" in text and _SIGN.search(text) is not None


def count_runs(file: Path) -> int:
    return len(reports_in(file))


def without_copies(paths: list[Path]) -> list[Path]:
    """The job's log, RUNTIME.rpt and a report by rank are not repeats. One that gives load balance stays."""
    by_run: dict[tuple[tuple[str, ...], ...], list[Path]] = defaultdict(list)
    for path in filter(recognises, paths):
        by_run[tuple(report.identity for report in reports_in(path))].append(path)
    copies = {
        copy for same in by_run.values() if len(same) > 1 for copy in sorted(same, key=_shortcomings)[1:]
    }
    return [path for path in paths if path not in copies]


def _shortcomings(path: Path) -> tuple[int, int]:
    try:
        profile = read_run(path, 1, path, Shape())
    except ProfileError:  # such as a report of call trees, beside the usual one
        return len(Quantity), 0
    return len(profile.gaps), -len(profile.tree.regions)


def read(path: Path, shape: Shape) -> Profile:
    if (count := count_runs(path)) > 1:
        raise ProfileError(f"{path} holds {count} runs.", f"Give one of them, such as {path}#1.")
    return read_run(path, 1, path, shape)


def read_run(file: Path, number: int, source: Path, shape: Shape) -> Profile:
    report = reports_in(file)[number - 1]
    ranks, (tables, wall_s) = report.ranks, report.tables()
    threads, warnings = _threads(report, shape)
    spreads = [Spread(completed(table, tables), ranks, threads > 1) for table in tables]
    spread = max(spreads, key=_detail)
    table = spread.table
    unit_s = _sample_s(report, table, wall_s) if table.is_sampled else 1.0
    tally, by_kind = _tally(spread, unit_s)
    stated, gaps = _largest(spread, unit_s, threads)
    longest_s = max(float(sum(by_kind.values(), np.zeros(ranks)).max()), *stated.values(), 0)
    stated[Quantity.RUNTIME], doubts = _runtime(report, tables, table, longest_s, wall_s)
    if ranks > 1 and Kind.MPI not in by_kind and not table.is_sampled and not _traces_mpi(report):
        gaps |= dict.fromkeys(NEED_WAITING_TIMES, _NO_MPI)
    if ranks > 1 and by_kind.keys() & {
        Kind.IO_DATA,
        Kind.IO_METADATA,
        Kind.MPI_IO_DATA,
        Kind.MPI_IO_METADATA,
    }:
        gaps[Quantity.IO_MAX] = _NO_IO
    if ranks > 1:
        warnings["start_up_included"] = (
            "CrayPat covers the whole run, so the start-up of MPI is not left out."
        )
    per_node = report.number("Numbers of PEs per Node")
    profile = Profile(
        source,
        "craypat",
        *layout(ranks, 1),
        tree=tally.tree(),
        values=tally.spread(ranks, by_kind),
        stated=stated,
        gaps=gaps,
        estimated=table.is_sampled,
        sees_threads=False,
        regions_by_thread=False,
        totals_only=not _detail(spread)[1],
        context=RunContext(
            shape=Shape(ranks=ranks, threads=threads), nodes=math.ceil(ranks / per_node) if per_node else None
        ),
    )
    version = report.fact("CrayPat/X").removeprefix("Version ").partition(" ")[0]
    facts = {"profiler": f"CrayPat {version}", "command": report.fact("Program invocation")}
    program = {"program": report.fact("Original program")}
    return described(profile, facts | program, warnings | doubts)


def _detail(spread: Spread) -> tuple[bool, bool, bool]:
    """Whether a table gives the busiest rank, every rank, and some ranks."""
    groups = spread.table.total.parts[:-1]
    return (
        spread.largest(lambda kind: not kind.is_mpi) is not None,
        all(spread.by_rank(group) is not None for group in groups),
        any(group.ranks for group in groups),
    )


def _threads(report: Report, shape: Shape) -> tuple[int, dict[str, str]]:
    """CrayPat counts every thread that was ever made, such as those of the GPU runtime."""
    counted = max(int(report.number("Numbers of Threads per PE") or 1), 1)
    if shape.threads:
        return shape.threads, {}
    if asked := re.search(r"(?m)^[ \t]*OMP_NUM_THREADS=([1-9]\d{0,4})", report.text):
        return min(counted, int(asked[1])), {}
    if counted <= _MAX_THREADS_PER_SOCKET_CORE * (report.number("Number of Cores per Socket") or counted):
        return counted, {}
    message = f"its {counted:,} threads for each rank cannot be cores, so one is assumed. Give --threads."
    return 1, {"inferred_shape": message}


def _sample_s(report: Report, table: Table, wall_s: float | None) -> float:
    """perftools-lite does not state its interval."""
    if microseconds := report.number("Sampling interval"):
        return microseconds * 1e-6
    if wall_s is None:
        raise ProfileError(f"{report.path} has neither its sampling interval nor the process time.", FIX)
    return wall_s / table.total.mean


def _tally(spread: Spread, unit_s: float) -> tuple[Tally, dict[Kind, Floats]]:
    """Each region's total, and each rank's seconds of each kind."""
    tally, ranks = Tally(), spread.ranks
    by_kind: dict[Kind, Floats] = defaultdict(lambda: np.zeros(ranks))
    for group in spread.table.total.parts:
        values = spread.by_rank(group)
        pattern = values / values.mean() if values is not None and values.any() else 1.0
        for region, row in regions_of(group):
            by_kind[region.kind] += row.mean * unit_s * pattern
            tally.add(path := tally.path(region), row.mean * unit_s * ranks)
            if row.calls and group.name != "MPI_SYNC":  # which repeats the calls of the collectives
                tally.add(path, row.calls * ranks, measure=Measure.VISITS)
    return tally, dict(by_kind)


def _largest(
    spread: Spread, unit_s: float, threads: int
) -> tuple[dict[Quantity, float], dict[Quantity, str]]:
    largest = {Quantity.OUTSIDE_MPI_MAX: spread.largest(lambda kind: not kind.is_mpi)}
    if threads == 1:
        largest[Quantity.USEFUL_MAX] = spread.largest(lambda kind: kind is Kind.USEFUL)
    gaps = {quantity: _NO_RANKS for quantity, value in largest.items() if value is None}
    stated = {quantity: value * unit_s for quantity, value in largest.items() if value is not None}
    return stated, gaps


def _runtime(
    report: Report, tables: list[Table], table: Table, longest_s: float, wall_s: float | None
) -> tuple[float, dict[str, str]]:
    """Traced time has the cost of tracing taken off, and lacks a rank's wait for the others to end."""
    runtime_s, doubts = longest_s, []
    totals = [each.total.mean for each in tables]
    if min(totals) < (1 - _AGREEMENT) * max(totals):
        doubts.append(f"its tables total between {min(totals):.4g} and {max(totals):.4g}")
    if wall_s and not table.is_sampled:
        overhead = _OVERHEAD.search(report.text)
        wall_s -= max(each.total.calls or 0 for each in tables) * float(overhead[1] if overhead else 0) * 1e-6
        if longest_s > _PART_OF_THE_RUN * wall_s:
            runtime_s = max(wall_s, longest_s)
    if wall_s and longest_s < (1 - _AGREEMENT) * wall_s:
        rest = "counts as lost" if runtime_s > longest_s else "is left out"
        doubts.append(f"its table covers {longest_s:.4g} s of {wall_s:.4g} s, and the rest {rest}")
    message = f"{'; '.join(doubts)}. Treat its factors as approximate, or trace fewer short functions."
    return runtime_s, {"inconsistent": message} if doubts else {}


def _traces_mpi(report: Report) -> bool:
    """A table without the group may only have hidden it. APA's files and two modes of lite trace MPI."""
    how = f"{report.fact('Instrumented with')} {report.fact('Experiment')}"
    pruned = report.fact("The following groups were pruned due to thresholding")
    return "MPI" in pruned or re.search(r"-g ?\S*\bmpi\b|\.apa\b|lite.(event|gpu)", how) is not None
