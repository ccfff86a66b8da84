"""The point under diagnosis, the ways to search its regions, and what a rule concludes from them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

import numpy as np

from popassess.core.coverage import NOT_CODE
from popassess.core.diagnosis import Delay
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.point import Point, RegionResult
from popassess.core.quantity import Quantity
from popassess.metrics.attribution.places import NOWHERE, Places, is_construct
from popassess.metrics.diagnosis.ledger import Ledger, has_call_paths
from popassess.metrics.growth import summed_threads

Evidence = Mapping[str, float | str | None]  # None: not measured
MIN_EXPLAINED = 0.1  # of a loss; a region that explains less is not named as its cause


@dataclass(frozen=True)
class Place:
    path: tuple[str, ...]
    file: str = ""
    line: int | None = None
    row: int | None = None  # in the call tree, if the point has one
    inner: tuple[str, ...] = ()  # the useful regions that lead from it to where its time lies

    @property
    def name(self) -> str:
        return self.path[-1]


@dataclass(frozen=True)
class Cause:
    symptom: str
    metrics: tuple[str, ...]  # the first of these that the assessment's model has is the one that shows it
    loss_s: float
    region: Place | None = None
    evidence: Evidence = field(default_factory=dict)
    ranks: tuple[int, ...] = ()
    waits_in: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Case:
    point: Point
    reference: Point
    ledger: Ledger
    places: Places  # of the point's call tree

    @property
    def values(self) -> dict[Quantity, float]:
        return self.point.quantities

    @cached_property
    def summed_threads(self) -> int:
        return summed_threads(self.point)

    @cached_property
    def useful(self) -> dict[str, RegionResult]:
        return {region.name: region for region in self.of(Kind.USEFUL)}

    @property
    def core_wait_s(self) -> float:
        """In which the average thread could have run, and had no core."""
        return self.point.resources.core_wait_s / self.point.cores if self.point.resources else 0.0

    def is_on_few_ranks(self, delay: Delay) -> bool:
        """Whether the ranks at fault are at most half, and the others hardly run the code."""
        few, ranks = delay.ranks_at_fault, self.point.ranks
        return 0 < few <= ranks / 2 and delay.mean_s * ranks <= 1.03 * few * delay.max_s

    def of(self, *kinds: Kind) -> list[RegionResult]:
        """Longest first."""
        return [region for region in self.point.regions if region.kind in kinds]

    def mean_s(self, region: RegionResult) -> float:
        return region.time_s / self.summed_threads

    def excess_s(self, region: RegionResult) -> float:
        """How much longer it takes on its slowest thread than on the average one."""
        return 0.0 if region.max_s is None else region.max_s - self.mean_s(region)

    def main_contributor(
        self, loss_s: float, seconds: Callable[[RegionResult], float | None]
    ) -> tuple[RegionResult | None, Evidence]:
        """The useful region that accounts for most of a loss, and for how much."""
        region = max(self.useful.values(), key=lambda each: seconds(each) or 0.0, default=None)
        explained = (seconds(region) or 0.0) if region else 0.0
        if region is None or explained <= 0 or explained < MIN_EXPLAINED * loss_s:
            return None, {}
        if self._names_no_code or region.name in NOT_CODE:
            return None, {}
        return region, {"region_s": min(explained, loss_s)}

    def guess(
        self, loss_s: float, seconds: Callable[[RegionResult], float | None]
    ) -> tuple[Place | None, Evidence]:
        """The region that loses most, where there are no call paths along which to find a cause."""
        region, explained = (
            (None, {}) if has_call_paths(self.point) else self.main_contributor(loss_s, seconds)
        )
        return self.place_of(region), explained

    def place(self, row: int | None, hottest: int | None = None) -> Place | None:
        """A path of the call tree, with the path below it that holds its time."""
        if row is None or row == NOWHERE or self._names_no_code:
            return None
        tree, inner = self.point.call_tree, []
        below = hottest if hottest is not None and self.places.below[row, hottest] else row
        while below != row:
            inner += [tree[below]] if tree[below].kind is Kind.USEFUL else []
            below = tree[below].parent
        # An OpenMP construct's line says more than that of the function around it.
        at = [tree[row], *takewhile(lambda each: is_construct(each.name), reversed(inner))][-1]
        at = at if at.file else tree[row]
        names = tuple(each.name for each in reversed(inner) if each.name != NOT_BROKEN_DOWN)
        return Place(self.places.names[row], at.file, at.line, row, names)

    def place_of(self, region: RegionResult | None) -> Place | None:
        """Where it takes longest; for a helper, that is the function which calls it."""
        if region is None or (row := self.longest_path(region)) is None:
            return self._region_named(region.name) if region else None
        return self.place(int(self.places.holder[row]), row)

    def caller_of(self, call: RegionResult | None, caller: str = "") -> Place | None:
        """The code that makes the call for longest, or the named `caller`."""
        if call is None or (row := self.longest_path(call, caller)) is None:
            return self._region_named(caller or call.caller) if call else None
        return self.place(self.places.caller_of(row), row)

    def path_of(self, call: RegionResult | None, caller: str = "") -> tuple[str, ...]:
        if call is None or (row := self.longest_path(call, caller)) is None:
            return ()
        return self.places.names[row]

    def longest_path(self, region: RegionResult, caller: str = "") -> int | None:
        places = self.places
        rows = np.flatnonzero(places.called(region.name)).tolist()
        rows = [row for row in rows if places.names[row][-2:-1] == (caller,)] or rows
        return max(rows, key=lambda row: places.own_s[row], default=None)

    def _region_named(self, name: str) -> Place | None:
        """A function that only calls others may be too short to be listed, and still has its name."""
        if not name or name in NOT_CODE or self._names_no_code:
            return None
        region = self.useful.get(name)
        return Place((name,), region.file, region.line) if region else Place((name,))

    @property
    def _names_no_code(self) -> bool:
        """All useful time of an uninstrumented program is in one region, which stands for the whole."""
        return len(self.useful) == 1 and not any(each.file or each.caller for each in self.useful.values())

    def callers(self, region: RegionResult) -> Iterator[str]:
        """Innermost first, following each region's main caller."""
        seen, name = {region.name}, region.caller
        while name and name not in seen:
            yield name
            seen.add(name)
            name = self.useful[name].caller if name in self.useful else ""

    def below(self, name: str) -> list[RegionResult]:
        """The useful region of that name and those that it calls, longest first."""
        return [each for each in self.useful.values() if each.name == name or name in self.callers(each)]

    def call_evidence(self, call: RegionResult | None) -> Evidence:
        if call is None:
            return {}
        # Only main threads call MPI, as a rule.
        callers = self.point.ranks if call.kind.is_mpi else self.summed_threads
        calls = None if call.visits is None else round(call.visits / callers)
        return {"call": call.name, "call_s": call.time_s / callers, "calls": calls or None}
