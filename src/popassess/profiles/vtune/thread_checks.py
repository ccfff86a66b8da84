"""What a run's samples by thread cannot give, and the warnings about them."""

from collections import Counter

from popassess.core.context import Shape
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.profiles.vtune.builder import (
    BY_THREAD,
    COUNTERS,
    NO_ELAPSED_TIME,
    OUTSIDE_MPI,
    USEFUL,
    ProfileBuilder,
)
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import Sample, seconds_in
from popassess.profiles.vtune.workers import Team

_SAMPLING_SLACK = 1.05
_AWAKE_SHARE = 0.9  # of the runtime: a main thread with less CPU time slept, inside MPI or outside it
_NEGLIGIBLE = 0.02
_MAX_LEFT_OUT = 0.25
_ENOUGH_SAMPLES = 400  # the error is about one over the root of the count
_HARDWARE_INTERVAL_S, _USER_MODE_INTERVAL_S = 0.005, 0.01


def check_team(builder: ProfileBuilder, team: Team, nodes: list[Node], shape: Shape) -> None:
    _check_coverage(builder, team, nodes)
    _check_runtimes_seen(builder, team, nodes)
    _check_mpi_level(builder, team)
    _check_sampling(builder, team, nodes)
    if shape.ranks is None or shape.threads is None:
        builder.warn(
            "inferred_shape",
            f"{team.ranks} x {team.threads} (ranks x threads) was inferred from the workers that were"
            " sampled. If the job had others, give --ranks and --threads.",
        )


def _check_coverage(builder: ProfileBuilder, team: Team, nodes: list[Node]) -> None:
    if team.is_subset:
        coverage = f"only {len(team.workers)} of {team.ranks} ranks were sampled"
        reason = f"{coverage}: collect on every rank, and keep every node's result"
        builder.withhold(reason, *USEFUL, *OUTSIDE_MPI, *COUNTERS, Quantity.ACCELERATOR_API_MEAN)
        builder.warn("rank_subset", f"{coverage}, so the hot spots are theirs and no efficiency is given.")
    useful = seconds_in(team.samples, Kind.USEFUL)
    extra = sum(seconds_in(samples, Kind.USEFUL) for samples in team.left_out)
    if extra > _NEGLIGIBLE * (useful + extra):
        others = f"{len(team.left_out)} threads beyond the {team.threads} of each rank"
        share = f"{extra / (useful + extra):.0%} of the useful time"
        builder.warn("extra_threads", f"{others} hold {share} and were left out.")
        if extra > _MAX_LEFT_OUT * (useful + extra):
            reason = f"{others} hold {share}: check --threads, or keep one team of threads alive"
            builder.withhold(reason, *USEFUL, *COUNTERS)
    longest = max(seconds_in(samples) for threads in team.workers for samples in threads)
    if team.threads > 1 and not any(sample.thread.name for sample in team.samples):
        builder.withhold(f"the table is by process: {BY_THREAD}", Quantity.USEFUL_MAX, *OUTSIDE_MPI)
        longest /= team.threads
    if builder.runtime_s and longest > _SAMPLING_SLACK * builder.runtime_s + 2 * _USER_MODE_INTERVAL_S:
        cause = f"one thread has {longest:.4g} s of CPU time in a run of {builder.runtime_s:.4g} s"
        builder.withhold(f"{cause}, so the reports do not fit: {BY_THREAD}", *USEFUL, *OUTSIDE_MPI)


def _check_runtimes_seen(builder: ProfileBuilder, team: Team, nodes: list[Node]) -> None:
    """Without modules, time in a runtime that VTune does not know as spinning looks useful."""
    if all(node.knows_modules for node in nodes):
        return
    by_thread = sum(seconds_in(node.by_thread, Kind.USEFUL) for node in nodes)
    everything = sum(seconds_in(node.by_thread) for node in nodes)
    reason = f"the table by thread does not tell the runtimes' time from the application's: {BY_THREAD}"
    if all(node.by_code and not node.is_partial for node in nodes):
        by_code = sum(seconds_in(node.by_code, Kind.USEFUL) for node in nodes)
        if by_thread - by_code > _NEGLIGIBLE * everything:
            builder.withhold(reason, Quantity.USEFUL_MAX, *OUTSIDE_MPI)
            builder.stated[Quantity.USEFUL_MEAN] = by_code / (team.ranks * team.threads)
    elif not all(node.knows_spin for node in nodes):
        builder.withhold(reason, *USEFUL, *OUTSIDE_MPI)
    else:
        builder.warn(
            "effective_time",
            "the table has no modules, so useful time is VTune's effective time. That overstates it with"
            f" Open MPI, in MPI_Init and with a libgomp that lacks symbols. To be sure, {BY_THREAD}.",
        )


def _check_mpi_level(builder: ProfileBuilder, team: Team) -> None:
    """The MPI factors of a hybrid run rest on each main thread's time outside MPI."""
    mains = [threads[0] for threads in team.workers]
    in_mpi = seconds_in(team.samples, Kind.MPI)
    if in_mpi:
        builder.warn(
            "start_up_included",
            "samples cover the whole collection, so MPI_Init and MPI_Finalize count as MPI time.",
        )
    if builder.runtime_s is None and (team.threads > 1 or team.ranks == 1):
        builder.withhold(NO_ELAPSED_TIME, *OUTSIDE_MPI)
    if team.threads == 1 or (team.ranks == 1 and not in_mpi):
        return
    on_workers = in_mpi - sum(seconds_in(main, Kind.MPI) for main in mains)
    if on_workers > _NEGLIGIBLE * sum(map(seconds_in, mains)):
        builder.withhold("worker threads call MPI, so the loss cannot be split by level", *OUTSIDE_MPI)
    elif any(
        seconds_in(main) < _AWAKE_SHARE * (node.runtime_s or 0)
        for main, node in zip(mains, team.nodes, strict=True)
    ):
        reason = "a main thread slept, and samples cannot say whether in MPI: set OMP_WAIT_POLICY=active"
        builder.withhold(reason, *OUTSIDE_MPI)


def _check_sampling(builder: ProfileBuilder, team: Team, nodes: list[Node]) -> None:
    count = seconds_in(team.samples) / _interval_s(nodes[0], team.samples) / len(team.workers) / team.threads
    if count < _ENOUGH_SAMPLES:
        builder.warn(
            "few_samples",
            f"a thread has about {count:.0f} samples, so its time is uncertain by some"
            f" {min(1.0, max(count, 1) ** -0.5):.0%}. Run a longer case.",
        )
    ranks_on = Counter(id(node) for node in team.nodes)
    for node in nodes:
        threads = ranks_on[id(node)] * team.threads
        if node.logical_cpus and threads > node.logical_cpus:
            builder.warn(
                "oversubscribed",
                f"{threads} threads ran on {node.logical_cpus:.0f} logical CPUs, so this point does not show"
                " how the code scales.",
            )
            break


def _interval_s(node: Node, samples: list[Sample]) -> float:
    if node.database:
        return node.database.interval_s or _HARDWARE_INTERVAL_S
    is_hardware = node.events or any(sample.cycles for sample in samples)
    return _HARDWARE_INTERVAL_S if is_hardware else _USER_MODE_INTERVAL_S
