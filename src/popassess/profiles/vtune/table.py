"""A table of a VTune report, whichever format it came in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from popassess.core.errors import ProfileError
from popassess.profiles.report_text import Numbers

EXPORT_THREADS = (
    "Export `vtune -report hotspots -group-by process,process-id,thread,module -format csv` and"
    " `vtune -report summary` from a hotspots, hpc-performance or threading result into one folder."
)
EXPORT_AGAIN = "Export it again with `vtune -report ... -format csv -csv-delimiter tab`."

GROUPINGS = frozenset(
    {
        *("function", "function stack", "source function", "source function stack", "module"),
        *("source file", "source line", "thread", "tid", "process", "pid", "process id"),
        *("package", "core", "physical core", "logical core", "cpu", "computing task", "openmp region"),
    }
)
BY_WORKER = ("thread", "tid", "process", "pid", "process id")
# Each quantity's column names in lower case, newest first.
CPU_TIME = ("cpu time", "cpu time:self")
INSTRUCTIONS = (
    "instructions retired",
    "hardware event count:inst_retired.any",
    "hardware event count:inst_retired.any:self",
)
CYCLES = (
    "clockticks",
    "hardware event count:cpu_clk_unhalted.thread",
    "hardware event count:cpu_clk_unhalted.thread:self",
)
REFERENCE_CYCLES = ("hardware event count:cpu_clk_unhalted.ref_tsc",)
TASK_TIME = ("total time", "computing task:total time")
MEASURES = frozenset({*CPU_TIME, "cpu time:total", *INSTRUCTIONS, *CYCLES, *REFERENCE_CYCLES, *TASK_TIME})
_SECONDS_IN = {"": 1.0, "s": 1.0, "ms": 1e-3, "usec": 1e-6}


TableKind = tuple[frozenset[str], bool]


class Row(NamedTuple):
    line: int
    indent: int  # of the first cell: the depth in a top-down tree
    cells: Sequence[str]


def column_name(cell: str) -> str:
    return " ".join(cell.lower().split())


@dataclass
class Table:
    path: Path
    columns: list[str]
    rows: list[Row] = field(default_factory=list)
    derived: dict[str, list[float]] = field(default_factory=dict)  # columns computed from the others

    @property
    def kind(self) -> TableKind:
        """One result has one table of each kind."""
        return GROUPINGS.intersection(self.columns), self.has(*CPU_TIME)

    @property
    def is_report(self) -> bool:
        """Whether it has something to group by and something measured."""
        measured = any(name in MEASURES or name.startswith("hardware event count:") for name in self.columns)
        return measured and not GROUPINGS.isdisjoint(self.columns)

    def has(self, *names: str) -> bool:
        return any(name in self.columns for name in names)

    def texts(self, *names: str) -> list[str]:
        """The first of these columns that exists; empty cells if none does."""
        index = next((self.columns.index(name) for name in names if name in self.columns), None)
        return ["" if index is None else row.cells[index] for row in self.rows]

    def numbers(self, *names: str) -> list[float]:
        """As `texts`, in seconds or counts. VTune leaves a cell empty where it took no sample."""
        if names[0] in self.derived:
            return self.derived[names[0]]
        if not self.has(*names):
            return [0.0] * len(self.rows)
        known = {"": 0.0}
        values = []
        for row, cell in zip(self.rows, self.texts(*names), strict=True):
            if cell not in known:
                known[cell] = self._number(row, cell, is_time="time" in names[0])
            values.append(known[cell])
        return values

    def _number(self, row: Row, cell: str, *, is_time: bool) -> float:
        value, unit = self._notation.with_unit(cell) or (None, "")
        if value is None or unit.lower() not in _SECONDS_IN:
            raise ProfileError(
                f"{self.path}, line {row.line}: {cell[:40]!r} is not a time or a count"
                f" with {self._notation.mark!r} as its decimal mark.",
                EXPORT_AGAIN,
            )
        if doubt := self._notation.doubt(cell, is_time=is_time):
            raise ProfileError(f"{self.path}, line {row.line}: {doubt}.", EXPORT_AGAIN)
        return value * _SECONDS_IN[unit.lower()]

    @cached_property
    def _notation(self) -> Numbers:
        numeric = [
            index
            for index, name in enumerate(self.columns)
            if name in MEASURES or "time" in name or name == "cpi rate"
        ]
        return Numbers(row.cells[index] for row in self.rows for index in numeric)
