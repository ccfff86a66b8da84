"""What the sentences of a report rest on, worked out here so that the templates only word it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from popassess.core.assessment import Assessment, MetricRow, VariantResult
from popassess.core.coverage import NOT_CODE
from popassess.core.diagnosis import PER_GPU, PLACEMENT, Finding, LayoutResult, LedgerEntry, SizeOption
from popassess.core.kind import Kind
from popassess.core.node_level import Indicator, NodeLevel
from popassess.core.point import Point, RegionResult
from popassess.reports import formats, kinds
from popassess.reports.caveats import Caveat, caveats, without_sources
from popassess.reports.sizes import Sizes
from popassess.reports.tables.pop import Grade, could_tell, grade

_OF_RANKS_ONLY = ("mpi_parallel_efficiency", "process_efficiency")
_OVERALL = ("global_efficiency", "parallel_efficiency")
_UNSETTLING = ("oversubscribed", "noisy", "call_overhead", "scaling_mismatch", "more_steps")
_BEYOND_NOISE = 1.05
_MORE_CALLS = 1.1
_IDLE_GPU = 0.05
_VISIBLE = 0.005  # a smaller share rounds to 0%
Situation = Literal["unknown", "one_core", "healthy", "losses"]


@dataclass(frozen=True)
class Gap:
    """Metrics that are unavailable for one reason; `points` is empty when that holds at every size."""

    reason: str
    metrics: list[str]
    points: list[Point]


@dataclass(frozen=True)
class Slice:
    key: str
    label: str
    colour: str
    share: float


class Facts:
    def __init__(self, assessment: Assessment, consultants_size: str = "") -> None:
        self._assessment = assessment
        self.consultants_size = consultants_size  # as the notes give it; it need not have been measured
        self.sizes = Sizes(assessment)
        self.reference, self.largest = assessment.reference, self.sizes.largest
        keys = _OVERALL + (_OF_RANKS_ONLY if self.largest.ranks > 1 else ())
        key = next((key for key in keys if self.largest.value(key) is not None), keys[0])
        self.findings, self.layouts = assessment.findings, assessment.layouts
        self.efficiency = self.efficiency_at(self.largest)
        self.superlinear = (self.efficiency or 0) > _BEYOND_NOISE
        self.ranks_only = key in _OF_RANKS_ONLY and self.efficiency == self.largest.value(key)
        self.doubted = [point for point in assessment.points if point.doubts]
        self._best_first = [self.largest, *reversed(assessment.points)]
        self.device_efficiency = self.largest.value("device_parallel_efficiency")
        self.runs = [run for point in assessment.points for run in point.runs]
        self.tools = list(dict.fromkeys(run.tool for run in self.runs))
        self.estimated = any(run.estimated for run in self.runs)
        self.hot_spots = kinds.hot_spots(self.largest)
        self.activities = kinds.activity_shares(self.largest)
        self.io_share = self.activities.get(kinds.IO, 0)

    def efficiency_at(self, point: Point) -> float | None:
        """A layout that is slower than another is graded by its time."""
        keys = _OVERALL + (_OF_RANKS_ONLY if point.ranks > 1 else ())
        own = next((value for key in keys if (value := point.value(key)) is not None), None)
        layout = next((each for each in self.layouts if each.point == point.label), None)
        if layout and layout.efficiency and (own is None or layout.ratio > _BEYOND_NOISE):
            return min(own or layout.efficiency, layout.efficiency)
        return own

    @property
    def compared_layouts(self) -> list[LayoutResult]:
        """Those of the recommended size, or else of the largest that has several; the fastest first."""
        advised = self.recommended.point if self.recommended else None
        chosen = next((each for each in self.layouts if each.point == advised), None)
        fastest = (chosen or self.layouts[-1]).fastest if self.layouts else None
        return [layout for layout in self.layouts if layout.fastest == fastest]

    @property
    def slower_layout(self) -> LayoutResult | None:
        """The slowest of the compared layouts, unless noise could explain it."""
        if not self.compared_layouts:
            return None
        slowest = self.compared_layouts[-1]
        return (
            None
            if _within_noise(self.sizes[slowest.point], self.sizes[slowest.fastest], slowest.ratio)
            else slowest
        )

    @property
    def kernel_share(self) -> float | None:
        """Of the main loop, on the busiest device. 0 where GPUs were asked for and seen to be unused."""
        point = self.largest
        if not point.devices:
            waits = point.time_by_kind.get(Kind.ACCELERATOR_API, 0) > _IDLE_GPU * (point.runtime_s or 0)
            is_unseen = self.warns_of("devices_missed") or (waits and not self.warns_of("devices_unused"))
            return 0.0 if point.gpus and self.tools == ["builtin"] and not is_unseen else None
        if all(device.is_cpu for device in point.devices):
            return None
        runtime = point.main_loop.runtime_s if point.main_loop else point.runtime_s
        return max(device.kernel_s for device in point.devices) / runtime if runtime else None

    @property
    def has_idle_gpus(self) -> bool:
        return self.kernel_share is not None and self.kernel_share < _IDLE_GPU

    @property
    def has_one_gpu_count(self) -> bool:
        """The sizes then differ only in their cores, and the best one's efficiency is 1 by definition."""
        advice = self._assessment.recommendation
        return advice is not None and advice.metric == PER_GPU and len({o.gpus for o in advice.options}) == 1

    @property
    def is_judged_by_gpus(self) -> bool:
        return (
            self._assessment.recommendation is not None and self._assessment.recommendation.metric == PER_GPU
        )

    @property
    def shared_cores(self) -> Finding | None:
        """About the size that the report describes."""
        return next(
            (f for f in self.findings if f.symptom in PLACEMENT and f.point == self.largest.label), None
        )

    @property
    def can_advise_hot_spot(self) -> bool:
        """Not where the longest region only stands for time that the profiler did not attribute."""
        is_covered = all(warning.code != "coverage" for warning in self._assessment.warnings)
        return is_covered and bool(self.hot_spots) and self.hot_spots[0].name not in NOT_CODE

    @property
    def situation(self) -> Situation:
        if self._assessment.findings:
            return "losses"
        if self.efficiency is None or self.largest.doubts:
            return "unknown"
        if self.largest.cores == 1 and self.largest.size_known:
            return "one_core"
        return "healthy" if self.grade == "good" and self.largest.ledger else "losses"

    @property
    def grade(self) -> Grade:
        return "missing" if self.efficiency is None else grade(self.efficiency, self._assessment.thresholds)

    @property
    def recommended(self) -> SizeOption | None:
        """None for a single size, which leaves nothing to choose, and for an unknown one."""
        advice = self._assessment.recommendation
        if not (advice and advice.point and len(advice.options) > 1 and self.sizes[advice.point].size_known):
            return None
        return next(option for option in advice.options if option.point == advice.point)

    @property
    def for_long_runs(self) -> Point | None:
        """The largest size whose main loop keeps the threshold, if start-up alone rules it out."""
        advice, chosen = self._assessment.recommendation, self.recommended
        if not (advice and chosen) or advice.by_cost or self.is_judged_by_gpus or self.unsettled_by:
            return None
        good = self._assessment.thresholds.good
        larger = (
            point for point in self._assessment.points if point.cores > chosen.cores and not point.doubts
        )
        fit = [
            point for point in larger if point.main_loop and (point.main_loop.global_efficiency or 0) >= good
        ]
        return max(fit, key=lambda point: (point.cores, -(point.runtime_s or 0)), default=None)

    @property
    def is_largest_recommended(self) -> bool:
        """The measurements then do not show where more cores stop paying."""
        return bool(self.recommended and self.recommended.cores >= self._assessment.points[-1].cores)

    @property
    def larger_unrated(self) -> list[Point]:
        """Sound sizes above the recommended one that have no efficiency, and so may be as good."""
        advice, chosen = self._assessment.recommendation, self.recommended
        if advice is None or chosen is None:
            return []
        larger = (each for each in advice.options if each.cores > chosen.cores and each.efficiency is None)
        return [point for option in larger if not (point := self.sizes[option.point]).doubts]

    @property
    def fastest(self) -> SizeOption | None:
        """The smallest size that is about as quick as any, if it is larger than the recommended one."""
        advice, chosen = self._assessment.recommendation, self.recommended
        if advice is None or chosen is None or self._assessment.scaling == "weak":
            return None
        trusted = [
            option
            for option in advice.options
            if (point := self.sizes[option.point]).size_known and not point.doubts
        ]
        quick_enough = _BEYOND_NOISE * min(option.runtime_s for option in trusted)
        fastest = min((each for each in trusted if each.runtime_s <= quick_enough), key=_size)
        return fastest if _size(fastest) > _size(chosen) else None

    @property
    def losses(self) -> list[LedgerEntry]:
        """At the largest size, those worth a mention, the greatest first."""
        least = self._assessment.thresholds.finding * (self.largest.runtime_s or 0)
        return sorted((e for e in self.largest.ledger[1:] if e.seconds > least), key=lambda e: -e.seconds)

    @property
    def slices(self) -> list[Slice]:
        """The runtime at the largest size. Gains shorten the ideal part, so that the shares add up to 1."""
        if not self.largest.ledger:
            return []
        ideal, *rest = self.largest.ledger
        runtime = sum(entry.seconds for entry in self.largest.ledger)
        losses = {entry: entry.seconds / runtime for entry in rest if entry.seconds > 0}
        lost = sum(losses.values())
        shares = {ideal: 1 - lost, **losses} if _VISIBLE < lost < 1 else {}
        return [
            Slice(entry.key, entry.label, kinds.LEDGER_COLOURS.get(entry.key, kinds.IDLE.colour), share)
            for entry, share in shares.items()
            if share >= _VISIBLE
        ]

    @property
    def has_gain(self) -> bool:
        sound = [point for point in self._assessment.points if not point.doubts]
        return any(e.seconds < -_VISIBLE * (p.runtime_s or 0) for p in sound for e in p.ledger)

    @cached_property
    def weakest(self) -> tuple[MetricRow, float] | None:
        """The lowest of the measured factors that are not split further, at the largest size."""
        values = {
            row: value
            for row in self._assessment.tree
            if row.section != "beside" and (value := self.largest.value(row.key)) is not None
        }
        parents = {row.parent for row in values}
        return min(
            ((r, v) for r, v in values.items() if r.key not in parents), key=lambda p: p[1], default=None
        )

    @cached_property
    def gaps(self) -> list[Gap]:
        found: dict[str, tuple[dict[MetricRow, None], dict[str, Point]]] = {}
        for row in self._assessment.tree:
            for point in self._telling(row):
                if (metric := point.metrics.get(row.key)) and metric.value is None and metric.reason:
                    rows, points = found.setdefault(metric.reason, ({}, {}))
                    rows[row], points[point.label] = None, point
        return [
            Gap(
                without_sources(reason, self._assessment),
                [row.label for row in rows],
                [] if all(len(self._telling(row)) <= len(points) for row in rows) else list(points.values()),
            )
            for reason, (rows, points) in found.items()
        ]

    def _telling(self, row: MetricRow) -> list[Point]:
        return [point for point in self._assessment.points if could_tell(row.key, point)]

    @cached_property
    def warnings(self) -> list[Caveat]:
        return caveats(self._assessment)

    def warns_of(self, code: str) -> bool:
        return any(warning.code == code for warning in self.warnings)

    @cached_property
    def unsettled_by(self) -> str | None:
        """What makes page one provisional: a fault of the runs that its verdict or its advice rests on."""
        advice = self.recommended
        basis = {self.largest.label, self.reference.label, *([advice.point] if advice else [])}
        faults = {caveat.code for caveat in self.warnings if basis & caveat.concerns(self._assessment)}
        limit = self._assessment.thresholds.overhead
        faults |= {finding.symptom for finding in self._assessment.findings[:1] if finding.share > limit}
        faults |= {"oversubscribed" for f in self.findings if f.symptom in PLACEMENT and f.point in basis}
        if self._more_steps:
            faults.add("more_steps")
        return next((fault for fault in _UNSETTLING if fault in faults), None)

    @property
    def _more_steps(self) -> bool:
        """Whether the leading region of a grown problem is only called more often, and no slower a call."""
        seen = self._assessment.findings[0].evidence if self._assessment.findings else {}
        calls, kept = float(seen.get("visits_ratio", 1)), float(seen.get("region_scaling", 0))
        return self.largest.work > 1 and calls > _MORE_CALLS and calls * kept * _BEYOND_NOISE > 1

    @property
    def same_speed(self) -> bool:
        """Whether the largest size and the reference differ by no more than noise."""
        return _within_noise(self.reference, self.largest, self.largest.speedup or 0)

    @property
    def mpi_share(self) -> float:
        """Of a rank's time, which in a hybrid run is that of its main thread."""
        outside = next(filter(None, map(self.largest.value, _OF_RANKS_ONLY)), None)
        return 1 - outside if outside else self.activities.get(kinds.MPI, 0)

    @property
    def ideal_methods(self) -> list[str]:
        return list(dict.fromkeys(run.ideal_method for run in self.runs if run.ideal_method))

    @property
    def overhead(self) -> float | None:
        return max((p.overhead for p in self._assessment.points if p.overhead is not None), default=None)

    @property
    def rivals(self) -> list[VariantResult]:
        """The variants at the largest size that has more than one, the fastest first."""
        variants = self._assessment.variants
        by_point = (
            [v for v in variants if v.point == point.label] for point in reversed(self._assessment.points)
        )
        return next((rivals for rivals in by_point if len(rivals) > 1), [])

    @property
    def rivals_overlap(self) -> bool:
        first, second, *_ = self.rivals
        return (first.runtime_high_s or first.runtime_s) >= (second.runtime_low_s or second.runtime_s)

    @property
    def diagnosed(self) -> Point:
        """The size at which the findings name code. Unlike `largest`, it may be in doubt."""
        return next((self.sizes.of(each) for each in self._assessment.findings if each.region), self.largest)

    @property
    def replayed_share(self) -> float | None:
        """The least, if any run was replayed only in part."""
        return min((run.replayed_share for run in self.runs if run.replayed_share), default=None)

    @property
    def traced(self) -> Point | None:
        return next((p for p in self._best_first if p.timeline and p.timeline.cells), None)

    @property
    def sampled(self) -> Point | None:
        return next(
            (point for point in self._best_first if point.node_level not in (None, NodeLevel())), None
        )

    @property
    def indicator_groups(self) -> dict[str, list[Indicator]]:
        groups: dict[str, list[Indicator]] = {}
        for indicator in (
            self.sampled.node_level.indicators if self.sampled and self.sampled.node_level else ()
        ):
            groups.setdefault(indicator.group, []).append(indicator)
        return groups

    @property
    def accelerated(self) -> Point | None:
        return next((p for p in self._best_first if p.devices or p.kernels), None)

    def shortened(self, shown: int) -> list[RegionResult]:
        """The first `shown` hot spots whose names do not fit a table."""
        return [region for region in self.hot_spots[:shown] if len(region.name) > formats.NAME_WIDTH]


def _size(option: SizeOption) -> tuple[int, int]:
    return option.gpus or 0, option.cores


def _within_noise(first: Point, second: Point, ratio: float) -> bool:
    ends = [(point.runtime_low_s, point.runtime_high_s) for point in (first, second)]
    known = [(low, high) for low, high in ends if low is not None and high is not None]
    overlap = len(known) == 2 and max(low for low, _ in known) <= min(high for _, high in known)
    return overlap or 1 / _BEYOND_NOISE < ratio < _BEYOND_NOISE
