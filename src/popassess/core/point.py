"""The results at one job size."""

from collections.abc import Sequence
from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from popassess.core.context import RunContext
from popassess.core.device import Device, DeviceWork, Kernel
from popassess.core.diagnosis import Delay, LedgerEntry
from popassess.core.file_io import FileIo
from popassess.core.kind import Kind
from popassess.core.main_loop import MainLoop
from popassess.core.node_level import NodeLevel
from popassess.core.quantity import Quantity
from popassess.core.record import Record, left_out_when_empty
from popassess.core.replay import CallSite, Timeline, Wait
from popassess.core.resources import Resources


class Metric(Record):
    """A value with its method and, given repeats, its 95% interval; or no value, and the reason."""

    value: float | None
    low: float | None = None
    high: float | None = None
    method: str | None = None
    estimated: bool | None = None
    reason: str | None = None

    @model_serializer(mode="wrap")
    def _without_empty_fields(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: held for key, held in serialise(self).items() if held is not None or key == "value"}


class RegionResult(Record):
    """One region inside the focus, as the mean over the repeats."""

    name: str
    time_s: float  # exclusive, summed over threads
    kind: Kind = Kind.USEFUL
    share: float = 0.0  # of all the time that was measured; idle threads are not measured
    max_s: float | None = None  # on the thread that spends most in it
    slowest_rank: int | None = None
    load_balance: float | None = None
    rank_excess_s: float | None = None  # on the main thread longest outside MPI, less the ranks' mean
    thread_excess_s: float | None = None  # in parallel code: a rank's busiest thread less its mean, averaged
    serial_s: float | None = None  # on the main thread outside parallel regions, mean over ranks
    visits: float | None = None
    bytes_sent: float | None = None
    bytes_received: float | None = None
    instructions: float | None = None
    cycles: float | None = None
    scaling: float | None = None  # computation scaling of this region against the reference
    caller: str = ""  # the useful region from which most of its time is called
    file: str = ""
    line: int | None = None


class PathResult(Record):
    """One call path inside the focus. Parents come before their children; a root's `parent` is -1."""

    parent: int
    name: str
    kind: Kind = Kind.USEFUL
    file: str = ""
    line: int | None = None
    time_s: float  # its own and that of callees too short to be listed, summed over threads
    # With callees, less MPI below it, in equal bands: of n bands, band i starts at member i * members // n.
    by_rank_s: tuple[float, ...] = ()  # a main thread's, as the band's mean
    by_thread_s: tuple[float, ...] = ()  # by thread number, less waiting below it, as the mean over ranks
    loss_s: float = 0.0  # seconds of runtime that are charged to this very path


class RankBand(Record):
    """Useful time of a run of neighbouring ranks (one rank, in small jobs), per thread."""

    first_rank: int
    last_rank: int
    mean_s: float
    min_s: float
    max_s: float
    mpi_s: float


class HostResult(Record):
    name: str
    ranks: int
    useful_mean_s: float
    instructions_mean: float | None = None
    cycles_mean: float | None = None


class Run(Record):
    """One repeat, with all that is needed to compute its metrics again."""

    source: str
    tool: str
    quantities: dict[Quantity, float]
    gaps: dict[Quantity, str] = {}
    ideal_method: str | None = None  # how the ideal runtime was found: `replay` or `wait states`
    longest_transfer: CallSite | None = left_out_when_empty()  # by that method
    replayed_share: float | None = left_out_when_empty()  # of the run, where only a part was replayed
    estimated: bool = False  # from sampling
    streams_merged: bool = True  # False: device times are sums over streams, which may overlap
    nodes: int | None = None  # as planned, or else as seen
    shape_known: bool = True  # False: its point's ranks and threads are placeholders
    program: str = ""  # the executable's name, where the tool states it
    outlier: bool = False
    context: RunContext = RunContext()


class Point(Record):
    ranks: int
    threads: int
    repeats: int
    runtime_s: float | None  # None only when the source holds no elapsed time: a bare table of functions
    metrics: dict[str, Metric]
    regions: tuple[RegionResult, ...] = ()
    call_tree: tuple[PathResult, ...] = left_out_when_empty(())
    delays: tuple[Delay, ...] = left_out_when_empty(())
    cores: int
    nodes: int | None = None
    charged_cores: int | None = left_out_when_empty()  # where the site allocates whole nodes
    gpus: int | None = None
    work: float = 1.0  # relative to the reference
    is_reference: bool = False
    qualifier: str = ""  # what tells it from another point with the same ranks and threads
    doubts: tuple[str, ...] = ()  # codes of the warnings that say not to draw conclusions from it
    runtime_low_s: float | None = None
    runtime_high_s: float | None = None
    speedup: float | None = None  # work * reference runtime / runtime
    overhead: float | None = None  # profiled wall time / baseline wall time - 1
    time_by_kind: dict[Kind, float] = {}  # mean seconds per thread; they sum to the runtime
    rank_bands: tuple[RankBand, ...] = ()
    hosts: tuple[HostResult, ...] = ()
    waits: tuple[Wait, ...] = ()
    timeline: Timeline | None = None
    file_io: FileIo | None = left_out_when_empty()
    resources: Resources | None = left_out_when_empty()
    main_loop: MainLoop | None = left_out_when_empty()
    devices: tuple[Device, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    device_work: DeviceWork | None = left_out_when_empty()
    node_level: NodeLevel | None = None
    ledger: tuple[LedgerEntry, ...] = ()
    quantities: dict[Quantity, float] = {}  # the centre of the repeats, from which `metrics` are computed
    runs: tuple[Run, ...] = ()

    @property
    def label(self) -> str:
        """Unique within an assessment."""
        shape = f"{self.ranks}x{self.threads}"
        return f"{shape} ({self.qualifier})" if self.qualifier else shape

    @property
    def size_known(self) -> bool:
        """False: `ranks`, `threads` and `cores` are placeholders."""
        return all(run.shape_known for run in self.runs)

    @property
    def paid_cores(self) -> int:
        return self.charged_cores or self.cores

    def value(self, key: str) -> float | None:
        """A metric's value; None when it is unavailable or not part of this model."""
        metric = self.metrics.get(key)
        return metric.value if metric else None


def path_names(tree: Sequence[PathResult]) -> list[tuple[str, ...]]:
    """For each call path, its names, outermost first."""
    names: list[tuple[str, ...]] = []
    for path in tree:
        names.append((*names[path.parent], path.name) if path.parent >= 0 else (path.name,))
    return names
