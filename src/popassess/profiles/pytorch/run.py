"""The files of a run as ranks. A schedule gives a rank several, which are added up."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure, PathValues, SparseValues
from popassess.profiles.pytorch.devices import Devices
from popassess.profiles.pytorch.events import Events, read_events
from popassess.profiles.pytorch.host import CallPaths, HostTimes, follow_host
from popassess.profiles.pytorch.stream import printable

MAX_FILES = 4096
_MAX_RANKS = 1_000_000
_ONE_RUN = "Keep each run's traces in a folder of their own."


@dataclass(frozen=True)
class Window:
    """One file's time. Its ends are microseconds since 1970."""

    path: Path
    start: float
    end: float
    steps: frozenset[int]


@dataclass
class Process:
    number: int
    rank: int | None
    host: str
    windows: list[Window] = field(default_factory=list)
    sums: dict[Measure, Counter[int]] = field(
        default_factory=lambda: {Measure.TIME: Counter(), Measure.VISITS: Counter()}
    )


class Run:
    """`processes` are by rank."""

    def __init__(self, source: Path, files: list[Path]) -> None:
        if len(files) > MAX_FILES:
            raise ProfileError(
                f"{source} is past the limit of {MAX_FILES:,} traces in a run.", "Keep those of fewer ranks."
            )
        self.paths, self.devices = CallPaths(), Devices(len(files))
        self.world_size = 0
        self.categories: Counter[str] = Counter()
        self.operations = self.issued_elsewhere = 0
        self.uses_devices = False  # whether or not they were traced
        self.lost_kernels: Path | None = None
        self._found: dict[tuple[int | None, str, str], Process] = {}
        for file in files:
            self._add(read_events(file))
        self.processes = _by_rank(list(self._found.values()))

    def values(self) -> dict[Measure, PathValues]:
        values: dict[Measure, PathValues] = {}
        for measure in (Measure.TIME, Measure.VISITS):
            sums = [process.sums[measure] for process in self.processes.values()]
            values[measure] = SparseValues.from_entries(
                np.concatenate([np.fromiter(each, np.int64) for each in sums]),
                np.repeat(np.arange(len(sums)), [len(each) for each in sums]),
                np.concatenate([np.fromiter(each.values(), np.float64) for each in sums]),
                (len(self.paths.region), len(sums)),
            )
        return values

    def _add(self, events: Events) -> None:
        host = follow_host(events, self.paths)
        rank, size = _rank_and_size(events)
        if size and self.world_size not in (0, size):
            raise ProfileError(
                f"{events.path} is of {size} ranks, and others of {self.world_size}.", _ONE_RUN
            )
        self.world_size = size or self.world_size
        name = printable(events.header.get("host_name", ""))[:255]
        process = self._found.setdefault(
            (rank, name, str(host.process)), Process(len(self._found), rank, name)
        )
        base_ns = events.header.get("baseTimeNanoseconds")
        origin = events.origin_us + (
            base_ns / 1000 if isinstance(base_ns, int) and 0 < base_ns < 2**63 else 0
        )
        start, end = origin + events.start / 1000, origin + events.end / 1000
        process.windows.append(Window(events.path, start, end, frozenset(events.steps)))
        seconds = np.bincount(host.paths, np.diff(host.bounds) / 1e9)
        visits = np.bincount(host.visited[host.visited >= 0])
        for measure, sums in ((Measure.TIME, seconds), (Measure.VISITS, visits)):
            process.sums[measure].update({int(path): sums[path] for path in np.flatnonzero(sums)})
        self.devices.add(process.number, events, host)
        self._note_coverage(events, host)

    def _note_coverage(self, events: Events, host: HostTimes) -> None:
        self.categories.update(events.categories)
        self.operations += len(events.on_devices)
        self.issued_elsewhere += host.elsewhere
        names = [region.name for region in events.regions]
        self.uses_devices |= host.has_backward_thread or any(name.startswith("nccl:") for name in names)
        launches = any(
            "Launch" in region.name and region.kind is Kind.ACCELERATOR_API for region in events.regions
        )
        is_cut_off = "Exceeded max GPU buffer count" in str(events.header.get("WARNING"))
        if is_cut_off or (launches and not events.categories.keys() & {"kernel", "Kernel"}):
            self.lost_kernels = events.path


class _DistributedInfo(BaseModel):
    rank: int | None = Field(None, ge=0, lt=_MAX_RANKS)
    world_size: int = Field(0, ge=0, le=_MAX_RANKS)


def _rank_and_size(events: Events) -> tuple[int | None, int]:
    with suppress(ValidationError):
        stated = _DistributedInfo.model_validate(events.header.get("distributedInfo", {}))
        if (stated.rank or 0) < (stated.world_size or _MAX_RANKS):
            return stated.rank, stated.world_size
    raise ProfileError(
        f"{events.path} is damaged: its distributedInfo has an impossible rank or world_size.",
        "Copy the file again.",
    )


def _by_rank(processes: list[Process]) -> dict[int, Process]:
    """Processes that state no rank are one job's if they ran at the same time."""
    ranks: dict[int, Process] = {}
    for process in processes:
        process.windows.sort(key=lambda window: window.start)
        for earlier, later in pairwise(process.windows):
            if later.start < (earlier.start + earlier.end) / 2 or earlier.steps & later.steps - {0}:
                raise ProfileError(
                    f"{earlier.path} and {later.path} cover the same steps of a rank.", _ONE_RUN
                )
        first, own = processes[0].windows, process.windows
        rank = process.number if process.rank is None else process.rank
        is_apart = own[0].start > first[-1].end or own[-1].end < first[0].start
        if rank in ranks or (process.rank is None and is_apart):
            other = ranks.get(rank, processes[0]).windows[0].path
            raise ProfileError(f"{other} and {own[0].path} are from different runs.", _ONE_RUN)
        ranks[rank] = process
    return dict(sorted(ranks.items()))
