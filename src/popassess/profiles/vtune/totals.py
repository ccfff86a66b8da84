"""The times of a run that is known only from summaries or from tables over all its threads."""

import re

from popassess.core.context import Shape
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.profiles.flat import layout
from popassess.profiles.vtune.builder import BY_THREAD, COUNTERS, OUTSIDE_MPI, USEFUL, ProfileBuilder
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import Sample, from_table, seconds_in
from popassess.profiles.vtune.summary import Summary
from popassess.profiles.vtune.unresolved import is_others

_UNLISTED_SHARE = 0.05  # of the CPU time: with less outside the top hot spots, they tell the kinds apart
_SAMPLING_SLACK = 1.05
_NO_THREADS = f"the reports hold totals over all threads: {BY_THREAD}"
_COUNTING = "a performance snapshot takes no samples: collect hotspots or hpc-performance"


def fill(builder: ProfileBuilder, nodes: list[Node], shape: Shape) -> None:
    samples = [sample for node in nodes for sample in node.by_code or _top_hotspots(node.summary)]
    summaries = [node.summary for node in nodes if node.summary]
    uses_mpi = len(nodes) > 1 or bool(seconds_in(samples, Kind.MPI)) or any(map(_mentions_mpi, summaries))
    counted = round(sum(summary.number("total thread count") or 0 for summary in summaries))
    builder.ranks = builder.sampled_ranks = shape.ranks or 1
    builder.threads = shape.threads or (1 if uses_mpi or shape.ranks not in (None, 1) else counted or 1)
    cores = len(layout(builder.ranks, builder.threads)[0])
    for sample in samples:
        builder.add(sample)
    builder.values = builder.tally.spread(cores)

    doubt = _doubt_about_shape(builder, nodes, shape, uses_mpi, counted)
    useful = [_useful_seconds(node, uses_mpi or builder.ranks > 1) for node in nodes]
    total = sum(seconds or 0.0 for seconds in useful)
    if any("counting" in each.text("collector type").lower() and each.text("ipc") for each in summaries):
        builder.withhold(_COUNTING, *USEFUL, *OUTSIDE_MPI, *COUNTERS)
    if None in useful:
        reason = f"the summary does not tell the runtimes' time from the application's: {BY_THREAD}"
        builder.withhold(reason, *USEFUL, *COUNTERS)
    elif doubt:
        builder.withhold(doubt, *USEFUL, *COUNTERS)
    elif builder.runtime_s and total > _SAMPLING_SLACK * cores * builder.runtime_s:
        reason = f"{total:.4g} s of useful time do not fit into {cores} threads: check --ranks and --threads"
        builder.withhold(reason, *USEFUL, *COUNTERS)
    else:
        builder.stated[Quantity.USEFUL_MEAN] = total / cores
        if cores == 1:
            builder.stated[Quantity.USEFUL_MAX] = total
        if not all(node.by_code and not node.is_partial for node in nodes):
            builder.warn(
                "effective_time", f"useful time was estimated from a summary. To be sure, {BY_THREAD}."
            )
    if Quantity.USEFUL_MAX not in builder.stated:
        builder.withhold(_NO_THREADS, Quantity.USEFUL_MAX)
    if builder.ranks == 1 and not uses_mpi and builder.runtime_s:
        builder.stated |= dict.fromkeys(OUTSIDE_MPI, builder.runtime_s)
    else:
        builder.withhold(_NO_THREADS, *OUTSIDE_MPI)


def _doubt_about_shape(
    builder: ProfileBuilder, nodes: list[Node], shape: Shape, uses_mpi: bool, counted: int
) -> str:
    """Why the totals cannot be divided by the number of threads, if they cannot."""
    cores = builder.ranks * builder.threads
    if 0 < counted < cores:
        return f"the reports cover {counted} threads of {cores}: give every node's result"
    if (shape.ranks or not uses_mpi) and (shape.threads or ((shape.ranks or 1) > 1 and counted == cores)):
        return ""
    if counted and not uses_mpi and builder.ranks == 1:
        builder.warn(
            "inferred_shape",
            f"1 x {counted} (ranks x threads) was inferred from Total Thread Count, which includes helper"
            " threads. If the job had another size, give --ranks and --threads.",
        )
        if counted == 1 or all(node.summary and _saw_openmp(node.summary) for node in nodes):
            return ""
    else:
        builder.shape_known = False
        builder.warn(
            "inferred_shape",
            "the reports do not say how many ranks and threads ran, so the run is neither averaged with"
            " others nor scaled against them. Give --ranks and --threads.",
        )
    return "the number of workers is not known: give --ranks and --threads"


def _top_hotspots(summary: Summary | None) -> list[Sample]:
    table = summary.table("top hotspots") if summary else None
    return from_table(table) if table else []


def _mentions_mpi(summary: Summary) -> bool:
    return any(
        re.search(r"\bmpi\b", entry.name, re.IGNORECASE) and re.match(r"[0.,]*[1-9]", entry.value)
        for entry in summary.measurements
    )


def _saw_openmp(summary: Summary) -> bool:
    return bool(summary.text("parallel region time") or summary.number("imbalance or serial spinning"))


def _useful_seconds(node: Node, uses_mpi: bool) -> float | None:
    """VTune's effective time includes whatever it does not know as a runtime's, so it needs a witness."""
    if node.by_code and not node.is_partial:
        return seconds_in(node.by_code, Kind.USEFUL) if node.code_is_named else None
    summary = node.summary
    if summary is None:
        return None
    top = _top_hotspots(summary)
    in_runtimes = seconds_in(top) - seconds_in(top, Kind.USEFUL)
    cpu, effective = summary.number("cpu time"), summary.number("effective time")
    listed = seconds_in(sample for sample in top if not is_others(sample.unresolved))
    if cpu and listed >= (1 - _UNLISTED_SHARE) * cpu:
        return max(0.0, min(cpu if effective is None else effective, cpu - in_runtimes))
    if uses_mpi:
        return None
    if cpu and effective is not None and top:
        return effective if in_runtimes <= cpu - effective + 0.01 * cpu else None
    # Only a threading analysis leaves spinning out of its count of effective CPUs.
    cpus = re.search(r"\(([^ ]+) out of", summary.text("effective cpu utilization"))
    average = summary.notation.with_unit(cpus[1]) if cpus else None
    if average and summary.text("spin and overhead time") and summary.text("parallel region time"):
        return average[0] * (node.runtime_s or 0.0)
    return None
