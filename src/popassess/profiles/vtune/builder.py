"""The parts of a Profile while they are being worked out."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.device import Device, Kernel
from popassess.core.profile import Measure, PathValues
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.flat import Tally
from popassess.profiles.vtune.samples import Sample

USEFUL = (Quantity.USEFUL_MEAN, Quantity.USEFUL_MAX)
OUTSIDE_MPI = (Quantity.OUTSIDE_MPI_MEAN, Quantity.OUTSIDE_MPI_MAX)
COUNTERS = (Quantity.INSTRUCTIONS, Quantity.CYCLES)
NO_ELAPSED_TIME = "a table has no elapsed time: put `vtune -report summary` of each result beside it"
BY_THREAD = "export `vtune -report hotspots -group-by process,process-id,thread,module` beside the summary"


@dataclass
class ProfileBuilder:
    source: Path
    runtime_s: float | None
    ranks: int = 1
    threads: int = 1
    sampled_ranks: int = 1
    shape_known: bool = True
    hosts: tuple[str, ...] = ()
    tally: Tally = field(default_factory=Tally)
    values: dict[Measure, PathValues] = field(default_factory=dict)
    regions_by_thread: bool = True
    stated: dict[Quantity, float] = field(default_factory=dict)
    gaps: dict[Quantity, str] = field(default_factory=dict)
    devices: list[Device] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    seconds_by_unresolved_row: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, sample: Sample, column: int = 0) -> None:
        path = self.tally.path(sample.region)
        self.tally.add(path, sample.seconds, column)
        self.seconds_by_unresolved_row[sample.unresolved] += sample.seconds
        if sample.instructions or sample.cycles:
            self.tally.add(path, sample.instructions, column, Measure.INSTRUCTIONS)
            self.tally.add(path, sample.cycles, column, Measure.CYCLES)

    def withhold(self, reason: str, *quantities: Quantity) -> None:
        """The first reason given for a quantity stands."""
        for quantity in quantities:
            self.gaps.setdefault(quantity, reason)

    def warn(self, code: str, message: str) -> None:
        self.notices.append(Notice(code=code, message=f"{self.source}: {message}"))
