"""How two assessments, or a series of them, differ. A change is new less old; a ratio is new over old."""

from collections import Counter
from typing import Literal

from pydantic import Field

from popassess.core.assessment import Assessment
from popassess.core.correctness import DefectOutcome
from popassess.core.kind import Kind
from popassess.core.record import Notice, Record, left_out_when_empty
from popassess.core.settings import Subject

Verdict = Literal["regression", "improvement", "unchanged", "inconclusive"]
Axis = Literal["version", "machine"]
Basis = Literal["shape", "cores", "nodes"]  # what the two points of a pair have in common
# The keys of an assessment's provenance that tell one build from another, and their names.
BUILD_FACTS = {"git_revision": "commit", "build": "build command", "binary_sha256": "binary"}
NEW_ERROR, UNFINISHED_CHECK = "new_error", "unfinished_check"  # the warnings that fail the gate
_LONGEST_HEADING = 16


class Side(Subject):
    """One of the compared assessments, under a name that tells it from the others."""

    name: str


class Cost(Record):
    """What one point took. Cores, nodes, their hours and energy are None where they were not recorded."""

    point: str  # its label
    cores: int | None
    nodes: int | None
    repeats: int
    runtime_s: float
    runtime_low_s: float | None = None
    runtime_high_s: float | None = None
    core_hours: float | None
    node_hours: float | None = None
    energy_j: float | None = None  # of the whole job
    parallel_efficiency: float | None = None
    doubts: tuple[str, ...] = ()  # those of the point


class FactorChange(Record):
    """One POP factor's part. The changes sum to the runtime's, and the ratios multiply to its ratio."""

    key: str
    label: str
    old_s: float
    new_s: float
    change_s: float
    ratio: float


class CounterChange(Record):
    """Instructions, IPC or frequency: their changes sum to that of the factor `computation`."""

    key: str
    label: str
    change_s: float
    ratio: float  # of the time: above 1 is slower


class RegionChange(Record):
    """Exclusive seconds as a mean over the threads, so that the changes add up to the runtime's."""

    name: str
    change_s: float
    old_s: float | None  # None: the old assessment does not list it
    new_s: float | None
    # `unlisted`: below one side's list of top functions, so `change_s` is the least that it changed.
    status: Literal["matched", "new", "vanished", "unlisted"]
    kind: Kind = Kind.USEFUL
    old_name: str | None = None  # when its line number moved
    file: str = ""
    line: int | None = None


class ChangeCause(Record):
    """The function that changed the runtime, and the MPI call in which the change shows, if in any."""

    name: str | None
    # work: its own time on the rank or thread that changed most. waiting: the waiting that it causes.
    # transfer: the data that it moves with `call`. unknown: it makes `call`, which may only wait for others.
    what: Literal["work", "waiting", "transfer", "unknown"]
    change_s: float
    file: str = ""
    line: int | None = None
    call: str | None = None
    call_change_s: float | None = None  # as a mean over the threads

    @property
    def culprit(self) -> str | None:
        return None if self.what == "unknown" else self.name or self.call


class PointChange(Record):
    point: str  # `4x1`, or `64x1 → 128x1` when the shapes differ
    ranks: int  # of the new point
    threads: int
    verdict: Verdict
    method: Literal["repeats", "threshold"]  # `threshold`: single runs, whose noise is unknown
    change_s: float
    change: float  # relative: 0.1 is 10% slower
    change_low: float | None = None  # the interval that the verdict rests on
    change_high: float | None = None
    old: Cost
    new: Cost
    factors: tuple[FactorChange, ...] = ()
    counters: tuple[CounterChange, ...] = ()
    cause: ChangeCause | None = None
    regions: tuple[RegionChange, ...] = ()  # the cause, and then the largest change first
    regions_unmatched: str | None = None  # why the two sides' regions cannot be matched; none is listed then
    unattributed_s: float = 0.0  # the change that no region holds: idle threads, regions too small to list

    @property
    def doubts(self) -> tuple[str, ...]:
        """Those of either side."""
        return tuple(dict.fromkeys(self.old.doubts + self.new.doubts))

    @property
    def notable_regions(self) -> list[RegionChange]:
        """Those that changed by a thousandth of the runtime at least."""
        return [region for region in self.regions if abs(region.change_s) >= self.old.runtime_s / 1000]


class UnjudgedPoint(Record):
    """A point of the old assessment at which a regression could go unseen."""

    point: str  # its label
    reason: str  # follows the label in a sentence: "has no runtime in the new assessment"


class MachineView(Record):
    """Two machines core for core, or node for node; or the reason why that cannot be done."""

    basis: Basis
    pairs: tuple[PointChange, ...] = ()
    reason: str | None = None


class Difference(Record):
    """Something else that differed, and why that makes the comparison unfair, if it does."""

    name: str
    old: str
    new: str
    unfair: str | None = None


class FindingOutcome(Record):
    """What became of a finding. `new` marks one that only the new assessment has."""

    id: str
    metric: str
    region: str | None
    symptom: str
    status: Literal["resolved", "reduced", "remains", "worse", "new", "unknown"]
    old_loss_s: float | None
    new_loss_s: float | None
    reason: str | None = None  # why it is unknown


class Trend(Record):
    """One job size across the series: a cost for each side, None where it was not measured."""

    label: str  # `4x1`, `128 cores` or `2 nodes`
    basis: Basis
    costs: tuple[Cost | None, ...]


class Step(Record):
    """One member of a series against the one before it."""

    old: str  # the sides' names
    new: str
    verdict: Verdict
    point: str | None  # None: they have no point in common
    change: float | None
    region: str | None  # the function that caused the change
    doubts: tuple[str, ...] = ()  # those of the point, on either side


class Comparison(Record):
    """Two of `sides` against each other: the outermost that share a size. All are in the `trends`."""

    verdict: Verdict
    summary: str  # one or two sentences: runtime and cost first
    method: str  # how the verdict was reached, as a sentence
    threshold: float
    axis: Axis
    basis: Basis
    sides: tuple[Side, ...]
    ends: tuple[int, int] = (0, -1)  # the places of those two
    headline: str  # the `point` of the PointChange that decides the verdict
    points: tuple[PointChange, ...]
    regions: tuple[RegionChange, ...]  # at the headline point
    unjudged: tuple[UnjudgedPoint, ...] = ()
    differences: tuple[Difference, ...] = ()
    machines: tuple[MachineView, ...] = ()  # only when the machines differ
    findings: tuple[FindingOutcome, ...] = ()
    correctness: tuple[DefectOutcome, ...] = left_out_when_empty(())
    trends: tuple[Trend, ...] = ()
    steps: tuple[Step, ...] = ()  # only for three sides or more
    warnings: tuple[Notice, ...] = ()
    assessments: tuple[Assessment, ...] = Field((), exclude=True)  # one for each side; not in the JSON

    @property
    def old(self) -> Assessment:
        return self.assessments[self.ends[0]]

    @property
    def new(self) -> Assessment:
        return self.assessments[self.ends[1]]

    @property
    def old_side(self) -> Side:
        return self.sides[self.ends[0]]

    @property
    def new_side(self) -> Side:
        return self.sides[self.ends[1]]

    @property
    def headings(self) -> tuple[str, str]:
        """For the two sides' columns. Neither of two machines is the old one."""
        if self.axis == "version":
            return "Old", "New"
        names = self.old_side.name, self.new_side.name
        return names if max(map(len, names)) <= _LONGEST_HEADING else ("First", "Second")

    @property
    def passes(self) -> bool:
        """The regression gate: nothing is slower or newly wrong, and nothing escaped the test."""
        return self.verdict != "regression" and not self.unjudged and not self.may_be_newly_wrong

    @property
    def may_be_newly_wrong(self) -> bool:
        return any(warning.code in (NEW_ERROR, UNFINISHED_CHECK) for warning in self.warnings)

    @property
    def correctness_summary(self) -> str:
        """A sentence, or nothing if neither side has an error."""
        counts = Counter[str](outcome.status for outcome in self.correctness)
        words = {
            "new": "new",
            "remains": "still there",
            "fixed": "fixed",
            "unknown": "not checked alike on both sides",
        }
        listed = ", ".join(f"{counts[status]} {word}" for status, word in words.items() if counts[status])
        return listed and f"Correctness errors: {listed}."

    @property
    def lead(self) -> PointChange:
        return next(change for change in self.points if change.point == self.headline)
