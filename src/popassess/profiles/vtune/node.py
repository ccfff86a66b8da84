"""What one node's result says."""

from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.record import Notice
from popassess.profiles.vtune import dicer
from popassess.profiles.vtune.samples import Sample
from popassess.profiles.vtune.summary import Summary
from popassess.profiles.vtune.table import Table


@dataclass
class Node:
    path: Path
    summary: Summary | None = None
    tables: list[Table] = field(default_factory=list)
    database: dicer.Database | None = None
    by_thread: list[Sample] = field(default_factory=list)  # or by process
    by_code: list[Sample] = field(default_factory=list)  # functions, else modules or lines; over all threads
    events: list[Sample] = field(default_factory=list)  # instructions and cycles, by module or function
    knows_modules: bool = True  # False: `by_thread` tells runtimes apart by VTune's spin time alone
    knows_spin: bool = True
    code_is_named: bool = True  # False: `by_code` has source lines alone, which may be a runtime's
    is_partial: bool = False  # `by_code` disagrees with the other reports
    notices: list[Notice] = field(default_factory=list)

    @property
    def runtime_s(self) -> float | None:
        if self.summary is None:
            return self.database.elapsed_s if self.database else None
        return self.summary.elapsed_s - self.summary.paused_s

    @property
    def host(self) -> str:
        stated = self.summary.host if self.summary else ""
        return stated or (self.database.host if self.database else "")

    @property
    def logical_cpus(self) -> float | None:
        if self.database:
            return self.database.logical_cpus
        return self.summary.number("logical cpu count") if self.summary else None
