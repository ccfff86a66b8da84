"""Each region's time and how it is spread, from one pass over the call paths."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import Region
from popassess.core.columns import Balance
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.point import RegionResult
from popassess.core.profile import Measure
from popassess.metrics.reduction.paths import PathReader
from popassess.metrics.reduction.times import Times

MAX_OF_A_KIND = 200  # regions kept for one point
_COUNTS = ("visits", "bytes_sent", "bytes_received", "instructions", "cycles")  # fields named as measures
_AVERAGED = ("time_s", "max_s", "rank_excess_s", "thread_excess_s", "serial_s")


@dataclass
class _Paths:
    """The call paths charged to one region."""

    region: Region
    by_origin: dict[tuple[str, bool], list[int]] = field(default_factory=lambda: defaultdict(list))
    own: list[int] = field(default_factory=list)  # without those below an MPI call


def measure_regions(times: Times, counters: Sequence[Measure], time: PathReader) -> tuple[RegionResult, ...]:
    """The longest regions, longest first. Each selected path is read from `time` once."""
    reducer = _Reducer(times, time)
    groups = _group(times)
    fields = [reducer.spread(group) for group in groups]
    measured = sum(max(each["time_s"], 0) for each in fields)
    kept = _longest([(group.region.kind, each["time_s"]) for group, each in zip(groups, fields, strict=True)])
    return tuple(
        RegionResult(
            name=group.region.name,
            kind=group.region.kind,
            file=group.region.file,
            line=group.region.line,
            share=spread["time_s"] / measured,
            **spread,
            **_counts(times, group, counters),
        )
        for group, spread in ((groups[index], fields[index]) for index in kept)
        if group.region.name != NOT_BROKEN_DOWN
    )


def _longest(regions: Sequence[tuple[Kind, float]]) -> Iterator[int]:
    """Indexes of those that are kept, longest first."""
    taken: Counter[Kind] = Counter()
    for index, (kind, time_s) in sorted(enumerate(regions), key=lambda entry: -entry[1][1]):
        taken[kind] += 1
        if time_s > 0 and taken[kind] <= MAX_OF_A_KIND:
            yield index


def _group(times: Times) -> list[_Paths]:
    regions, chosen = times.profile.tree.regions, times.selection
    groups: dict[tuple[str, Kind], _Paths] = {}
    columns = (chosen.paths, chosen.owner, chosen.caller, chosen.in_team, chosen.nested)
    for path, owner, caller, in_team, nested in zip(*(column.tolist() for column in columns), strict=True):
        region = regions[owner]
        key = (region.name, region.kind)
        if key not in groups:
            groups[key] = _Paths(region)
        groups[key].by_origin[regions[caller].name if caller >= 0 else "", in_team].append(path)
        if not nested:
            groups[key].own.append(path)
    return list(groups.values())


@dataclass(frozen=True)
class _Reducer:
    times: Times
    time: PathReader

    def spread(self, group: _Paths) -> dict[str, Any]:
        ((caller, in_team), paths), *others = group.by_origin.items()
        if not others and len(paths) == 1 and (kept := self.time.recall(paths[0])):
            time_s, critical_s, balance = kept
            fields = {"time_s": time_s, "caller": caller}
            if not self._is_spread(time_s):
                return fields
            return fields | self._balance(balance, critical_s, time_s, time_s * in_team)

        rows: dict[bool, Floats] = {}  # inside and outside parallel regions
        by_caller: dict[str, float] = defaultdict(float)
        parallel_s = 0.0
        for (caller, in_team), paths in group.by_origin.items():
            row, seconds = self.time.read(paths)
            by_caller[caller] += seconds
            parallel_s += seconds * in_team
            rows[in_team] = rows[in_team] + row if in_team in rows else row
        time_s = sum(by_caller.values())
        fields = {"time_s": time_s, "caller": max(by_caller, key=by_caller.__getitem__)}
        if not self._is_spread(time_s):
            return fields
        critical_s = sum(float(row[self.time.critical[0]]) for row in rows.values())
        return fields | self._balance(self.times.layout.columns.balance(rows), critical_s, time_s, parallel_s)

    def _is_spread(self, time_s: float) -> bool:
        return time_s > 0 and self.times.has_rank_times and self.times.profile.regions_by_thread

    def _balance(
        self, balance: Balance, critical_s: float, time_s: float, parallel_s: float
    ) -> dict[str, Any]:
        """`critical_s` is on the main thread of the rank that is longest outside MPI."""
        layout = self.times.layout
        fields = {
            "max_s": balance.max_s,
            "slowest_rank": int(self.times.profile.rank[balance.slowest]),
            "load_balance": min(time_s / layout.observed / balance.max_s, 1.0),
            "rank_excess_s": critical_s - balance.main_s,
        }
        if layout.threads > 1 and layout.sees_threads and self.times.has_parallel_regions:
            if balance.serial_s is not None:
                fields["serial_s"] = balance.serial_s
            if balance.busiest_s is not None:
                fields["thread_excess_s"] = balance.busiest_s - parallel_s / layout.cores
        return fields


def _counts(times: Times, group: _Paths, counters: Sequence[Measure]) -> dict[str, float]:
    measures = [Measure.VISITS]
    if group.region.kind.is_mpi:
        measures += [Measure.BYTES_SENT, Measure.BYTES_RECEIVED]
    elif group.region.kind is Kind.USEFUL:
        measures += counters
    values, paths = times.profile.values, np.array(group.own, dtype=np.int64)
    counts = {each.value: times.sum(each, paths) for each in measures if each in values}
    if counts.get(Measure.VISITS) == 0:  # its time was sampled
        del counts[Measure.VISITS]
    return {name: count for name, count in counts.items() if 0 <= count < np.inf}


def mean_regions(repeats: Sequence[Sequence[RegionResult]]) -> tuple[RegionResult, ...]:
    """The mean over the repeats; a region that one of them lacks took no time in it."""
    if len(repeats) == 1:
        return tuple(repeats[0])
    found: dict[tuple[str, Kind], list[RegionResult]] = defaultdict(list)
    for regions in repeats:
        for region in regions:
            found[region.name, region.kind].append(region)
    measured = fmean(regions[0].time_s / regions[0].share if regions else 0.0 for regions in repeats)
    means = [_mean(same, len(repeats), measured) for same in found.values()]
    return tuple(means[index] for index in _longest([(each.kind, each.time_s) for each in means]))


def _mean(same: Sequence[RegionResult], repeats: int, measured: float) -> RegionResult:
    def held(name: str) -> list[Any]:
        return [value for region in same if (value := getattr(region, name)) is not None]

    presence = len(same) / repeats
    means = {name: fmean(values) * presence for name in (*_AVERAGED, *_COUNTS) if (values := held(name))}
    means["share"] = means["time_s"] / measured
    if balances := held("load_balance"):
        means["load_balance"] = fmean(balances, held("max_s"))
    usual = {
        name: Counter(values).most_common(1)[0][0]
        for name in ("slowest_rank", "caller")
        if (values := held(name))
    }
    return same[0].model_copy(update=means | usual)
