"""One run's measurements, in the same form whichever tool made them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree
from popassess.core.context import RunContext
from popassess.core.device import Device, DeviceDetail, Kernel
from popassess.core.file_io import FileCalls
from popassess.core.node_level import NodeLevel
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.replay import Timeline
from popassess.core.resources import RankResources
from popassess.core.trace import Trace


class Measure(StrEnum):
    TIME = "time"
    VISITS = "visits"
    BYTES_SENT = "bytes_sent"
    BYTES_RECEIVED = "bytes_received"
    INSTRUCTIONS = "instructions"
    CYCLES = "cycles"
    MPI_WAIT = "mpi_wait"  # wait states from a trace analysis; part of the MPI call's time
    OPENMP_MANAGEMENT = "openmp_management"  # runtime cost that is part of otherwise useful time


class PathValues(Protocol):
    """Exclusive values by call path and CPU thread. They may stay on disk until they are asked for."""

    def total(self, paths: Ints) -> Floats:
        """The sum over the given distinct call paths, for each thread."""


class PathCounts(ABC):
    """PathValues that know these two answers without going through each thread's values again."""

    @abstractmethod
    def sum(self, paths: Ints) -> float:
        """Over the paths and all threads."""

    @abstractmethod
    def main_max(self, path: int) -> float:
        """The most that any main thread has."""


@dataclass(frozen=True)
class DenseValues:
    """PathValues held in memory: a row per call path, a column per thread."""

    matrix: Floats

    def total(self, paths: Ints) -> Floats:
        return np.asarray(self.matrix[paths].sum(axis=0), dtype=np.float64)


@dataclass(frozen=True)
class SparseValues:
    """PathValues without their zeros: those of path `p` are from `bounds[p]` to `bounds[p + 1]`."""

    bounds: Ints
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def from_entries(cls, paths: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> SparseValues:
        order = np.argsort(paths, kind="stable")
        bounds = np.append(0, np.cumsum(np.bincount(paths, minlength=shape[0])))
        return cls(bounds, columns[order], values[order], shape[1])

    def total(self, paths: Ints) -> Floats:
        starts = self.bounds[paths]
        counts = self.bounds[paths + 1] - starts
        entries = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        return np.asarray(np.bincount(self.columns[entries], self.values[entries], self.width), np.float64)


@dataclass(frozen=True)
class Profile:
    """A run. Columns of `values` are CPU threads, by rank and then by thread; thread 0 is the main one.

    Metrics reduce `values` to quantities. A tool that gives some only as totals puts them in `stated`,
    which wins over the reduction. What the data cannot give goes in `gaps`, which wins over both.
    """

    source: Path
    tool: str
    rank: Ints
    thread: Ints
    tree: CallTree
    values: Mapping[Measure, PathValues]  # always holds Measure.TIME
    hosts: tuple[str, ...] = ()  # by rank, when they are known
    stated: Mapping[Quantity, float] = field(default_factory=dict)
    gaps: Mapping[Quantity, str] = field(default_factory=dict)  # the reason, and the run that would supply it
    estimated: bool = False  # from sampling
    sees_threads: bool = True  # False: only MPI was seen; `context.shape.threads` may still say how many ran
    counts_threads: bool = False  # True: a thread that has no column did not run, whatever was planned
    regions_by_thread: bool = True  # False: a thread's total of each kind is measured, but not its regions
    totals_only: bool = False  # True: the tool gave sums over threads, and `values` spread them evenly
    shape_known: bool = True  # False: nothing says how many ranks and threads ran
    # Regions that the tool timed as if each were a run; None where it has no such thing.
    timed_regions: Mapping[str, Callable[[], Profile]] | None = None
    trace: Trace | None = None
    timeline: Timeline | None = None  # of the whole run, where the tool draws one without a trace
    file_calls: FileCalls | None = None
    resources: tuple[RankResources, ...] = ()  # by rank
    devices: tuple[Device, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    device_detail: DeviceDetail | None = None
    node_level: NodeLevel | None = None
    notices: tuple[Notice, ...] = ()
    provenance: Mapping[str, str] = field(default_factory=dict)  # tool version, command, CPU; no environment
    context: RunContext = field(default_factory=RunContext)

    @property
    def ranks(self) -> int:
        return int(np.count_nonzero(self.thread == 0))

    @property
    def threads(self) -> int:
        """Threads per rank: the most that any rank has."""
        return int(self.thread.max()) + 1
