"""Profiles from tools that time each rank and its library calls, and none of the program's own code."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from popassess.core.call_tree import Region
from popassess.core.context import RunContext, Shape
from popassess.core.kind import Kind
from popassess.core.profile import Measure, Profile
from popassess.profiles.flat import Tally, layout

_ROUNDING = 0.005  # of a rank's MPI time


class Call(NamedTuple):
    region: Region
    seconds: float
    visits: float
    callers: tuple[Region, ...] = ()  # outermost first


@dataclass(frozen=True)
class RankTimes:
    runtime_s: float
    mpi_s: float  # the calls of kind MPI are a part of it, and the other calls come on top
    calls: Sequence[Call] = ()
    host: str = ""

    @property
    def useful_s(self) -> float:
        others = sum(call.seconds for call in self.calls if call.region.kind is not Kind.MPI)
        return self.runtime_s - self.mpi_s - others


def profile_of_ranks(path: Path, tool: str, ranks: Sequence[RankTimes], shape: Shape) -> Profile:
    tally, hosts = _tally(ranks), tuple(each.host for each in ranks)
    return Profile(
        path,
        tool,
        *layout(len(ranks), 1),
        tree=tally.tree(),
        values=tally.by_thread(len(ranks)),
        hosts=hosts if all(hosts) else (),
        sees_threads=False,
        context=RunContext(shape=Shape(ranks=shape.ranks or len(ranks), threads=shape.threads)),
    )


def profile_of_sum(path: Path, tool: str, summed: RankTimes, ranks: int, shape: Shape) -> Profile:
    tally = _tally([summed])
    return Profile(
        path,
        tool,
        *layout(ranks, 1),
        tree=tally.tree(),
        values=tally.spread(ranks),
        sees_threads=False,
        totals_only=True,
        context=RunContext(shape=Shape(ranks=ranks, threads=shape.threads)),
    )


def _tally(ranks: Sequence[RankTimes]) -> Tally:
    tally = Tally()
    for column, times in enumerate(ranks):
        tally.add(tally.path(Region("[application]")), max(times.useful_s, 0), column)
        for call in _with_the_rest(times):
            path = -1
            for region in (*call.callers, call.region):
                path = tally.path(region, path)
            tally.add(path, call.seconds, column)
            tally.add(path, call.visits, column, Measure.VISITS)
    return tally


def _with_the_rest(times: RankTimes) -> list[Call]:
    """The listed calls are rounded, and may be only the longest."""
    listed = sum(call.seconds for call in times.calls if call.region.kind is Kind.MPI)
    if (rest := times.mpi_s - listed) > _ROUNDING * times.mpi_s:
        return [*times.calls, Call(Region("[other MPI]" if listed else "[MPI]", Kind.MPI), rest, 0)]
    scale = times.mpi_s / listed if listed else 1
    return [
        call._replace(seconds=call.seconds * scale) if call.region.kind is Kind.MPI else call
        for call in times.calls
    ]
