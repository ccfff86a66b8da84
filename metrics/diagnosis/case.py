"""The point under diagnosis, the ways to search its regions, and what a rule concludes from them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from popassess.core.coverage import NOT_CODE
from popassess.core.kind import Kind
from popassess.core.point import Point, RegionResult
from popassess.core.quantity import Quantity
from popassess.metrics.diagnosis.ledger import Ledger
from popassess.metrics.growth import summed_threads

Evidence = Mapping[str, float | str | None]  # None: not measured
MIN_EXPLAINED = 0.1  # of a loss; a region that explains less is not named as its cause


@dataclass(frozen=True)
class Cause:
    symptom: str
    metrics: tuple[str, ...]  # the first of these that the assessment's model has is the one that shows it
    loss_s: float
    region: RegionResult | None = None
    evidence: Evidence = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    point: Point
    reference: Point
    ledger: Ledger

    @property
    def values(self) -> dict[Quantity, float]:
        return self.point.quantities

    @cached_property
    def summed_threads(self) -> int:
        return summed_threads(self.point)

    @cached_property
    def useful(self) -> dict[str, RegionResult]:
        return {region.name: region for region in self.of(Kind.USEFUL)}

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

    def region_named(self, name: str) -> RegionResult | None:
        """A function that only calls others may be too short to be listed, and still has its name."""
        if not name or name in NOT_CODE or self._names_no_code:
            return None
        return self.useful.get(name) or RegionResult(name=name, time_s=0.0)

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
