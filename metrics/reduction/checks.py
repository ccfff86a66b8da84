"""Signs, within one run, that its data is bad or that measuring disturbed it."""

from collections.abc import Iterator, Sequence

import numpy as np

from popassess.core.kind import Kind
from popassess.core.point import RegionResult
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.settings import Thresholds
from popassess.metrics.reduction.quantities import Values
from popassess.metrics.reduction.times import Times

# A run with one of these warnings puts its point in doubt, so that no advice rests on it.
RUN_DOUBTS = frozenset(
    {
        "time_sum",
        "negative_time",
        "wall_clock",
        "exit_status",
        "starved",
        "suspended",
        "mixed_cpus",
        "partial",
    }
)

_TIME_SLACK = 0.01  # of the runtime, for clocks and rounding
_SAMPLING_SLACK = 0.05
_MANY_VISITS = 1_000_000
_TINY_VISIT_S = 1e-6  # recording a visit costs about a tenth of this
_NOTICEABLE_SHARE = 0.01
_STARVED_TRANSFER = 0.15  # of the runtime
_MAX_NAMED = 3


def slack(estimated: bool) -> float:
    """By how much of the runtime sound data may break a bound."""
    return _SAMPLING_SLACK if estimated else _TIME_SLACK


def check_run(
    times: Times, values: Values, regions: Sequence[RegionResult], thresholds: Thresholds
) -> Iterator[Notice]:
    problems = [*_measurement(times, regions, thresholds), *_tiny_functions(times, regions)]
    if runtime := values.get(Quantity.RUNTIME):
        problems += _time_sums(times, runtime)
        problems += _starved_in_mpi(times, runtime - values.get(Quantity.IDEAL_RUNTIME, runtime), runtime)
    return (Notice(code=code, message=f"{times.profile.source}: {problem}") for code, problem in problems)


def is_distorted_by_flushes(times: Times, thresholds: Thresholds) -> bool:
    """While one thread writes its buffer others wait for it, which looks like a loss of the program's."""
    tree = times.profile.tree
    is_flush = np.array([_is_flush(each.name, each.kind) for each in tree.regions], dtype=bool)
    chosen = is_flush[tree.region[times.selection.paths]]
    if times.profile.estimated or not chosen.any():
        return False
    return bool(times.total(Measure.TIME, chosen).max() > thresholds.overhead * times.window.max())


def _is_flush(name: str, kind: Kind) -> bool:
    return kind is Kind.MEASUREMENT and "flush" in name.casefold()


def _time_sums(times: Times, runtime: float) -> Iterator[tuple[str, str]]:
    profile = times.profile
    allowed = slack(profile.estimated) * runtime
    if times.has_rank_times and (longest := float(times.measured.max())) > runtime + allowed:
        column = int(times.measured.argmax())
        yield (
            "time_sum",
            f"thread {profile.thread[column]} of rank {profile.rank[column]} has {longest:.4g} s in a "
            f"runtime of {runtime:.4g} s. Time is counted twice or the profile is damaged.",
        )
    for kind, by_thread in times.by_kind.items():
        if (least := float(np.min(by_thread))) < -allowed:
            yield "time_sum", f"a thread has {least:.4g} s of {kind} time. The profile is damaged."
    wall_s = profile.context.wall_s
    # Some schedulers give whole seconds.
    if wall_s is not None and runtime > wall_s + allowed + (1 if wall_s.is_integer() else 0):
        yield (
            "wall_clock",
            f"the profile gives {runtime:.4g} s for a run that took {wall_s:.4g} s. Check the profiler's "
            "timer.",
        )


def _starved_in_mpi(times: Times, transfer_s: float, runtime: float) -> Iterator[tuple[str, str]]:
    """A rank without a core answers late, which a replay takes for a slow network."""
    wait_s = sum(rank.core_wait_s for rank in times.profile.resources) / times.layout.cores
    if transfer_s > _STARVED_TRANSFER * runtime and wait_s > transfer_s / 2:
        yield (
            "starved",
            f"the average thread waited {wait_s:.3g} s for a core over the whole run, which may be all of "
            f"the transfer loss of {transfer_s:.3g} s. Give each thread a core of its own, and check the "
            "binding.",
        )


def _measurement(
    times: Times, regions: Sequence[RegionResult], thresholds: Thresholds
) -> Iterator[tuple[str, str]]:
    own = [region for region in regions if region.kind is Kind.MEASUREMENT]
    flushes = [region for region in own if _is_flush(region.name, region.kind)]
    if flushes and not times.profile.estimated:  # a sampler names its own functions, not pauses
        yield (
            "buffer_flush",
            f"the profiler stopped for {sum(region.time_s for region in flushes):.3g} s, over all threads, "
            "to write its buffers, and other ranks may have waited. Filter the run or enlarge the buffer.",
        )
    elif (share := sum(region.share for region in own)) > thresholds.overhead:
        yield "overhead", f"the profiler's own code took {share:.0%} of the measured time."


def _tiny_functions(times: Times, regions: Sequence[RegionResult]) -> Iterator[tuple[str, str]]:
    if times.profile.estimated or not times.profile.sees_threads:
        return  # only instrumented functions pay for each visit
    tiny = {
        region.name: (visits, region.share)
        for region in regions
        if region.kind is Kind.USEFUL
        and (visits := region.visits or 0) >= _MANY_VISITS
        and region.time_s < visits * _TINY_VISIT_S
    }
    if sum(share for _, share in tiny.values()) >= _NOTICEABLE_SHARE:
        names = ", ".join(list(tiny)[:_MAX_NAMED]) + (
            f" and {len(tiny) - _MAX_NAMED} more" if len(tiny) > _MAX_NAMED else ""
        )
        yield (
            "overhead",
            f"{names} ran {sum(visits for visits, _ in tiny.values()):,.0f} times at under a microsecond a "
            "call. The cost of recording those calls counts as useful time. Filter them out and run again.",
        )
