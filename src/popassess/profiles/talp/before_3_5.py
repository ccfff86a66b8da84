"""A region of DLB 3.3 or 3.4, which know useful time and MPI time only.

`popRaw` holds the times. The default summary has `popMetrics` alone: efficiencies with two decimals.
"""

from pathlib import Path

from pydantic import ConfigDict, Field, NonNegativeFloat
from pydantic.alias_generators import to_camel

from popassess.core.call_tree import Region
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.core.record import Record
from popassess.profiles.talp.region import FIX, ROUNDING, TalpRegion, between
from popassess.profiles.talp.times import TIME_SLACK

_HALF_DIGIT = 0.0049


class RawTimes(Record):
    """An entry of `popRaw`, in nanoseconds."""

    model_config = ConfigDict(alias_generator=to_camel)

    num_cpus: int = Field(ge=1)
    num_nodes: int = Field(ge=0)
    num_ranks: int = Field(ge=1)
    elapsed_time: float = Field(ge=1)
    elapsed_useful: NonNegativeFloat  # of the rank that has most
    useful_cpu_total: NonNegativeFloat
    useful_cpu_node: NonNegativeFloat  # summed over the CPUs of the node that has most
    instructions: float = 0
    cycles: float = 0
    parallel_efficiency: float | None = None  # from `popMetrics`


class Efficiencies(Record):
    """An entry of `popMetrics`."""

    model_config = ConfigDict(alias_generator=to_camel)

    elapsed_time: float = Field(ge=1)
    parallel_efficiency: float = Field(ge=0, le=1 + ROUNDING)
    communication_efficiency: float = Field(gt=0, le=1 + ROUNDING)
    load_balance: float = Field(gt=0, le=1 + ROUNDING)


def from_raw_times(path: Path, raw: RawTimes) -> TalpRegion:
    cpus, elapsed = raw.num_cpus, raw.elapsed_time
    mean = raw.useful_cpu_total / cpus
    if raw.num_ranks > cpus:
        raise ProfileError(f"{path} has {raw.num_ranks} ranks on {cpus} CPUs.", FIX)
    if mean > (1 + TIME_SLACK) * elapsed:
        raise ProfileError(f"{path} has more useful time than its CPUs had in its elapsed time.", FIX)
    largest = between(mean, raw.elapsed_useful, elapsed)
    has_threads = cpus > raw.num_ranks  # then the rest is MPI or idle threads, and nothing says which
    times = _times(elapsed, mean, largest, has_threads)
    # TALP takes the nodes to be of one size, as they must be for the largest sum to be the largest mean.
    if largest and raw.num_nodes > 1 and cpus % raw.num_nodes == 0:
        times[Quantity.USEFUL_NODE_MAX] = between(mean, raw.useful_cpu_node * raw.num_nodes / cpus, largest)
        if not has_threads:
            times[Quantity.OUTSIDE_MPI_NODE_MAX] = times[Quantity.USEFUL_NODE_MAX]
    printed, contradictions = raw.parallel_efficiency, []
    if printed is not None and abs(printed - mean / elapsed) > ROUNDING:
        contradictions.append(
            f"it states a parallel efficiency of {printed:.2f} where its times give {mean / elapsed:.2f}"
        )
    return TalpRegion(
        ranks=raw.num_ranks,
        cpus=cpus,
        nodes=raw.num_nodes,
        states=_states(cpus, elapsed, mean, has_threads),
        times=times,
        instructions=raw.instructions,
        cycles=raw.cycles,
        contradictions=tuple(contradictions),
    )


def from_efficiencies(path: Path, printed: Efficiencies, shape: Shape) -> TalpRegion:
    """Rounded factors do not quite multiply out, so each may move as far as still rounds to itself."""
    balance = _near(printed.parallel_efficiency / printed.communication_efficiency, printed.load_balance)
    communication = _near(printed.parallel_efficiency / balance, printed.communication_efficiency)
    if abs(balance * communication - printed.parallel_efficiency) > ROUNDING:
        raise ProfileError(
            f"{path} contradicts itself: its load balance and communication efficiency do not multiply to"
            " its parallel efficiency.",
            FIX,
        )
    ranks, elapsed = shape.ranks or 1, printed.elapsed_time
    cpus, largest = ranks * (shape.threads or 1), communication * elapsed
    return TalpRegion(
        ranks=ranks,
        cpus=cpus,
        states=_states(cpus, elapsed, balance * largest, cpus > ranks),
        times=_times(elapsed, balance * largest, largest, cpus > ranks),
        shape_known=shape.ranks is not None,
    )


def _near(value: float, printed: float) -> float:
    return min(max(value, printed - _HALF_DIGIT), printed + _HALF_DIGIT, 1.0)


def _times(
    elapsed: float, mean: float, most: float | None, has_threads: bool
) -> dict[Quantity, float | None]:
    return {
        Quantity.RUNTIME: elapsed,
        Quantity.USEFUL_MEAN: mean,
        Quantity.USEFUL_MAX: most,
        Quantity.OUTSIDE_MPI_MEAN: None if has_threads else mean,
        Quantity.OUTSIDE_MPI_MAX: None if has_threads else most,
    }


def _states(cpus: int, elapsed: float, mean: float, has_threads: bool) -> dict[Region, float]:
    in_mpi = 0.0 if has_threads else max(0.0, elapsed - mean)
    return {Region("[application]"): cpus * mean, Region("[MPI]", Kind.MPI): cpus * in_mpi}
