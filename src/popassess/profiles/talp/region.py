"""One region in the same form for every version of DLB, and its Profile."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from popassess.core.call_tree import Region
from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.flat import MAX_THREADS, Tally

FIX = "Write it again with DLB_ARGS='--talp --talp-summary=pop-metrics --talp-output-file=talp.json'."
ROUNDING = 0.011  # TALP prints two decimals
_NANOSECOND = 1e-9
_TOTALS = "TALP gives totals over the threads: run with Score-P or VTune"


@dataclass(frozen=True)
class TalpRegion:
    """Times are nanoseconds."""

    ranks: int
    cpus: int
    states: Mapping[Region, float]  # summed over the CPUs
    times: Mapping[Quantity, float | None]  # None: TALP's totals do not give it
    gaps: Mapping[Quantity, str] = field(default_factory=dict)  # those with a reason of their own
    nodes: int | None = None
    gpus: int = 0
    instructions: float = 0
    cycles: float = 0
    shape_known: bool = True
    contradictions: tuple[str, ...] = ()


def between(low: float, value: float | None, high: float) -> float | None:
    """A value that breaks its bounds is not used."""
    slack = 1e-3 * high
    return value if value is not None and low - slack <= value <= high + slack else None


def to_profile(path: Path, region: TalpRegion, version: str) -> Profile:
    if region.cpus > MAX_THREADS:
        raise ProfileError(f"{path} is past the limit of {MAX_THREADS:,} threads.", "Check its numCpus.")
    rank = np.arange(region.cpus, dtype=np.int64) * region.ranks // region.cpus
    thread = np.arange(region.cpus, dtype=np.int64) - np.searchsorted(rank, rank)
    tally = Tally()
    for state, nanoseconds in region.states.items():
        if nanoseconds:
            tally.add(tally.path(state), nanoseconds * _NANOSECOND)
    stated, gaps = _quantities(region)
    return Profile(
        source=path,
        tool="talp",
        rank=rank,
        thread=thread,
        tree=tally.tree(),
        values=tally.spread(region.cpus),
        stated=stated,
        gaps=gaps,
        totals_only=True,
        shape_known=region.shape_known,
        notices=_notices(path, region),
        provenance={"profiler": f"DLB TALP {version}"},
        context=RunContext(
            shape=Shape(ranks=region.ranks, threads=int(thread.max()) + 1),
            nodes=region.nodes or None,
            gpus=region.gpus or None,
        ),
    )


def _quantities(region: TalpRegion) -> tuple[dict[Quantity, float], dict[Quantity, str]]:
    gaps = {quantity: _TOTALS for quantity, value in region.times.items() if value is None} | dict(
        region.gaps
    )
    stated = {
        quantity: value * _NANOSECOND
        for quantity, value in region.times.items()
        if value is not None and quantity not in gaps
    }
    gaps[Quantity.IDEAL_RUNTIME] = "needs a trace, which TALP does not take: run with Score-P tracing"
    if region.instructions > 0 and region.cycles > 0:
        stated |= {Quantity.INSTRUCTIONS: region.instructions, Quantity.CYCLES: region.cycles}
    else:
        reason = "TALP recorded no usable hardware counters: run with --talp-papi"
        gaps |= dict.fromkeys((Quantity.INSTRUCTIONS, Quantity.CYCLES), reason)
    return stated, gaps


def _notices(path: Path, region: TalpRegion) -> tuple[Notice, ...]:
    messages = {}
    if region.contradictions:
        messages["inconsistent"] = (
            f"{path} contradicts itself: {'; '.join(region.contradictions)}."
            " The metrics were recomputed from its raw times."
        )
    if not region.shape_known:
        messages["inferred_shape"] = (
            f"{path}: it does not say how many ranks ran, so the run is neither averaged with others nor"
            " scaled against them. Give --ranks, or run with --talp-summary=pop-metrics:pop-raw."
        )
    return tuple(Notice(code=code, message=message) for code, message in messages.items())
