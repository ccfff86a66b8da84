"""What the numbers mean: losses, findings, the job size and the forecast."""

from typing import Literal

from popassess.core.record import Record, left_out_when_empty

PLACEMENT = ("binding", "oversubscribed")  # symptoms that may be found at any point
PER_GPU = "gpu_scaling_efficiency"  # what a series on GPUs is judged by: speed-up for each GPU added
OF_THE_JOB = (*PLACEMENT, "slow_node", "disturbed")


class LedgerEntry(Record):
    """One part of a point's runtime. The first is `ideal`; all sum to the runtime, and a gain is negative."""

    key: str
    label: str
    seconds: float
    core_hours: float


class SourceLines(Record):
    first_line: int
    lines: tuple[str, ...]


class Delay(Record):
    """Waiting, charged to the code that it is for."""

    among: Literal["ranks", "threads", "serial"]  # `serial`: threads that are idle while one runs it
    time_s: float  # of runtime
    place: int | None = None  # in the point's call tree; None: the rest, which no code explains
    hottest: int | None = None  # the path, at or below it, whose own time is most of the delay
    own_share: float = 1.0  # of `time_s`; the rest is for lesser kernels beside it, which are uneven alike
    max_s: float = 0.0  # the time in it of the rank or thread that has most
    mean_s: float = 0.0
    io_share: float = 0.0  # of that time
    slowest_rank: int | None = None
    ranks: tuple[int, ...] = ()  # the latest of those at fault
    ranks_at_fault: int = 0
    waits_in: tuple[str, ...] = ()
    pattern: Literal["late_sender", "wait_at_collective"] | None = None
    order: Literal["chain", "moving"] | None = None  # ranks run it one after another, or the slow one changes

    @property
    def is_steady(self) -> bool:
        """The totals show it, so the same ranks are late throughout."""
        return self.max_s - self.mean_s >= 0.6 * self.own_share * self.time_s


class Finding(Record):
    """A loss and its cause. The wording for each `symptom` is in the report's templates."""

    id: str  # the same from one version of the code to the next
    metric: str
    region: str | None  # the region that causes the loss, not the call that waits for it
    loss_s: float  # seconds of runtime at `point`, and so the most that a cure can gain
    symptom: str
    share: float  # of the runtime
    core_hours: float
    point: str = ""  # its label: the largest point that is not in doubt
    file: str = ""
    line: int | None = None
    once: bool = left_out_when_empty(False)  # in start-up or shut-down: a longer run loses no more
    evidence: dict[str, float | str] = {}
    path: tuple[str, ...] = left_out_when_empty(())  # function names, outermost first, ending with `region`
    ranks: tuple[int, ...] = left_out_when_empty(())  # those at fault, where only some are
    waits_in: tuple[str, ...] = left_out_when_empty(())  # the call path in which most of the loss shows
    source: SourceLines | None = left_out_when_empty()  # around `line`, if the user asked for them
    former_ids: tuple[str, ...] = left_out_when_empty(())  # by which notes may know it


class SizeOption(Record):
    point: str  # its label
    cores: int
    nodes: int | None
    runtime_s: float
    core_hours: float
    efficiency: float | None
    gpus: int | None = left_out_when_empty()
    gpu_hours: float | None = left_out_when_empty()


class Recommendation(Record):
    """The largest measured size that keeps the threshold; the smallest size when none does."""

    point: str
    keeps_threshold: bool
    metric: str  # the efficiency that was judged
    options: tuple[SizeOption, ...]
    by_cost: bool = left_out_when_empty(False)  # another size would be chosen if idle cores were free


class Excess(Record):
    """The part of the runtime in which a run falls furthest behind a faster one."""

    part: str  # a key of the ledger; `computation` includes the ideal time
    label: str
    seconds: float
    region: str = ""  # the one that causes most of it


class LayoutResult(Record):
    """A point beside the fastest of those that have its cores and its work."""

    point: str
    fastest: str
    ratio: float  # of their runtimes
    efficiency: float | None  # that of the fastest, divided by the ratio
    excess: Excess | None = None
    findings: tuple[Finding, ...] = ()


class FactorFit(Record):
    metric: str
    form: str
    held_out_error: float  # relative


class Prediction(Record):
    cores: int
    runtime_s: float
    runtime_low_s: float
    runtime_high_s: float
    global_efficiency: float
    efficiency_low: float
    efficiency_high: float


class Forecast(Record):
    """Predictions past the largest point, or the reason why there are none."""

    predictions: tuple[Prediction, ...] = ()
    fits: tuple[FactorFit, ...] = ()
    held_out_error: float | None = None  # relative, of the runtime
    confidence: float | None = None  # that a prediction's interval holds the true value
    reason: str | None = None
