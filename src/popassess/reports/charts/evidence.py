"""The figure of each finding: its evidence, beside the course of its metric over the job sizes."""

from collections.abc import Iterator

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import PLACEMENT, Finding
from popassess.core.point import Point
from popassess.core.stretch import stretch
from popassess.reports import formats, kinds
from popassess.reports.charts import ranks, series, spread
from popassess.reports.charts.bars import ranked
from popassess.reports.charts.canvas import Panel
from popassess.reports.sizes import Sizes

_GROWTH = ("replicated_work", "memory_bound", "frequency", "computation_growth")
_BETWEEN_RANKS = ("imbalance", "serialisation")
_BETWEEN_THREADS = ("serial_region", "thread_imbalance")
_CALLS = {
    **dict.fromkeys(
        ("serialisation", "latency", "bandwidth", "transfer", "communication", "mpi_unsplit"), kinds.MPI
    ),
    **dict.fromkeys(("io", "io_metadata"), kinds.IO),
    **dict.fromkeys(("offload", "device_transfer"), kinds.ACCELERATOR),
    "locks": kinds.LOCKS,
    "openmp_overhead": kinds.OPENMP,
    "other_runtime": kinds.OTHER,
}
_REGION_SECONDS = {
    "imbalance": ("rank_excess_s", "Slowest rank's time above the mean"),
    "serial_region": ("serial_s", "Time outside parallel regions"),
    "thread_imbalance": ("thread_excess_s", "Busiest thread's time above the mean"),
}


class EvidencePanels:
    """Hands out each panel once, so that two findings of one kind do not repeat a figure."""

    def __init__(self, assessment: Assessment, sizes: Sizes) -> None:
        self._assessment, self._sizes = assessment, sizes
        self.used: dict[str, int] = {}  # by panel, the number of the finding that shows it
        self.see_also: dict[int, list[int]] = {}  # by finding, the earlier ones that show panels of its

    def for_finding(self, finding: Finding, number: int) -> dict[str, Panel]:
        """By the name of the panel's kind, which selects its caption."""
        trend = series.metric_trend(self._assessment, self._sizes, finding.metric)
        panels: dict[str, Panel] = {}
        earlier = set()
        for candidates in (self._evidence(finding), [(f"trend:{finding.metric}", trend)]):
            for name, panel in candidates:
                if panel and name in self.used:
                    earlier.add(self.used[name])
                elif panel:
                    self.used[name] = number
                    panels[name.partition(":")[0]] = panel
                    break
        self.see_also[number] = sorted(earlier)
        return panels

    def _evidence(self, finding: Finding) -> Iterator[tuple[str, Panel | None]]:
        """Best first."""
        point, symptom = self._sizes.of(finding), finding.symptom
        yield from _by_member(point, finding)
        if symptom == "slow_node":
            hosts = [(host.name, host.useful_mean_s) for host in point.hosts]
            yield (
                "hosts",
                ranked("Computation on the slowest nodes", hosts, _named(finding, "host")),
            )
        if symptom == "slow_node" or (symptom == "imbalance" and "max_s" in finding.evidence):
            yield "ranks", ranks.useful_by_rank(point)
        if symptom in _GROWTH:
            yield (
                f"growth:{finding.region}",
                series.region_growth(self._assessment, self._sizes, finding),
            )
        if symptom in _REGION_SECONDS:
            field, title = _REGION_SECONDS[symptom]
            seconds = [
                (region.name, getattr(region, field) or 0) for region in kinds.regions_of(point, kinds.USEFUL)
            ]
            yield f"regions:{symptom}:{finding.region}", ranked(title, seconds, finding.region)
        if symptom in ("imbalance", "thread_imbalance"):
            yield f"spread:{finding.region}", _spread(point, finding)
        if symptom == "device_imbalance":
            devices = [(device.name, device.kernel_s) for device in point.devices]
            yield "devices", ranked("Kernel time", devices, _named(finding, "device"))
        if symptom.startswith(("device_", "data_loader")) and symptom != "device_imbalance":
            yield "device_times", ranks.device_times(point)
        if symptom == "call_overhead":
            often = max((region.visits or 0 for region in point.regions), default=0) / 100
            seconds = [(r.name, r.time_s / point.cores) for r in point.regions if (r.visits or 0) >= often]
            yield "called", ranked("Time per thread", seconds, finding.region)
        if symptom in _CALLS:
            yield f"calls:{_CALLS[symptom].label}", _calls(point, finding)
        yield f"loss:{finding.id}", _against_the_rest(point, finding)


def _by_member(point: Point, finding: Finding) -> Iterator[tuple[str, Panel | None]]:
    """The loss on each rank or thread."""
    symptom = finding.symptom
    if _CALLS.get(symptom) is kinds.IO:
        yield f"io_by_rank:{finding.path}", spread.file_calls_over_ranks(point, finding)
    elif symptom in _BETWEEN_RANKS or (finding.ranks and symptom != "slow_node"):
        yield f"by_rank:{finding.path}", spread.over_ranks(point, finding)
    if symptom in _BETWEEN_THREADS:
        yield f"by_thread:{finding.path}", spread.over_threads(point, finding)
    if symptom in (*PLACEMENT, "disturbed") and point.resources:
        waits = [(f"Rank {rank.rank}", rank.core_wait_s) for rank in point.resources.ranks]
        yield f"core_wait:{point.label}", ranked("Waiting for a core", waits)


def _named(finding: Finding, key: str) -> str | None:
    return str(finding.evidence[key]) if key in finding.evidence else None


def _spread(point: Point, finding: Finding) -> Panel | None:
    region = next((region for region in point.regions if region.name == finding.region), None)
    if region is None or region.max_s is None:
        return None
    unit = "thread" if point.threads > 1 else "rank"
    bars = [(f"Busiest {unit}", region.max_s), (f"Average {unit}", region.time_s / point.cores)]
    label = formats.chart_label(region.name, 30)
    return ranked(f"Time {label}" if stretch(region.name)[1] else f"Time in {label}", bars, bars[0][0])


def _calls(point: Point, finding: Finding) -> Panel | None:
    activity = _CALLS[finding.symptom]
    callers, unit = (point.ranks, "rank") if activity is kinds.MPI else (point.cores, "thread")
    seconds = [(region.name, region.time_s / callers) for region in kinds.regions_of(point, activity)]
    return ranked(f"Time per {unit}", seconds, _named(finding, "call"))


def _against_the_rest(point: Point, finding: Finding) -> Panel | None:
    parts = [(entry.label, entry.seconds) for entry in point.ledger[:1]]
    bars = [("Runtime", point.runtime_s or 0), *parts, ("This loss", finding.loss_s)]
    return ranked("The loss beside the runtime", bars, "This loss")
