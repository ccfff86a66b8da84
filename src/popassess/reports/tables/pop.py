"""The colour-coded POP table, for one assessment or for two side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from popassess.core.assessment import MetricRow
from popassess.core.point import Point
from popassess.core.settings import Thresholds
from popassess.reports import formats
from popassess.support.csv_text import to_csv

MAX_COLUMNS = 10
_BETWEEN_RANKS = ("serialisation_efficiency", "transfer_efficiency")
Grade = Literal["good", "fair", "poor", "doubtful", "missing"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class PopColumn:
    heading: str
    point: Point
    side: str = ""  # the version or machine, in a comparison


@dataclass(frozen=True)
class PopCell:
    text: str
    grade: Grade
    estimated: bool = False


@dataclass(frozen=True)
class PopRow:
    metric: MetricRow
    cells: list[PopCell]

    @property
    def measured(self) -> bool:
        return any(cell.grade != "missing" for cell in self.cells)


@dataclass(frozen=True)
class PopPart:
    """As many columns as fit across a page."""

    columns: Sequence[PopColumn]
    rows: dict[str, list[PopRow]]  # by section


class PopTable:
    """A section of the tree of which nothing was measured is left out."""

    def __init__(
        self, tree: Sequence[MetricRow], columns: Sequence[PopColumn], thresholds: Thresholds
    ) -> None:
        self._columns, self._thresholds = columns, thresholds
        measured = [row for row in tree if any(c.point.value(row.key) is not None for c in columns)]
        self.sections = list(dict.fromkeys(row.section for row in measured))
        self.measured = measured
        self.tree = [row for row in tree if row in measured or row.section in set(self.sections) - {"beside"}]
        self.estimated = any(m.estimated for column in columns for m in column.point.metrics.values())
        self.doubted = any(column.point.doubts for column in columns)

    def __len__(self) -> int:
        return len(self.tree)

    def parts(self, together: int = 1) -> list[PopPart]:
        """Groups of `together` neighbouring columns are never parted."""
        return [
            PopPart(columns, {section: self._rows(section, columns) for section in self.sections})
            for columns in even_parts(self._columns, MAX_COLUMNS, together)
        ]

    def csv(self) -> str:
        points = [column.point for column in self._columns]
        headings = [f"{column.point.label} {column.side}".strip() for column in self._columns]
        doubts = "; ".join(
            f"{heading}: {' '.join(point.doubts)}"
            for heading, point in zip(headings, points, strict=True)
            if point.doubts
        )
        rows = [
            [
                row.label,
                row.key,
                *(point.value(row.key) for point in points),
                self._is_estimate(row.key),
                doubts,
            ]
            for row in self.tree
        ]
        runtimes = ["Runtime (s)", "runtime_s", *(point.runtime_s for point in points), "", doubts]
        return to_csv([["Metric", "Key", *headings, "Estimated", "Doubts"], runtimes, *rows])

    def _is_estimate(self, key: str) -> str:
        metrics = [column.point.metrics.get(key) for column in self._columns]
        return "yes" if any(metric and metric.estimated for metric in metrics) else ""

    def _rows(self, section: str, columns: Sequence[PopColumn]) -> list[PopRow]:
        return [
            PopRow(row, [self._cell(column.point, row.key) for column in columns])
            for row in self.tree
            if row.section == section and (row in self.measured or self._is_missed(row.key))
        ]

    def _is_missed(self, key: str) -> bool:
        return any(could_tell(key, column.point) for column in self._columns)

    def _cell(self, point: Point, key: str) -> PopCell:
        metric = point.metrics.get(key)
        if metric is None or metric.value is None:
            return PopCell("–", "missing")
        text = formats.fine_percent(metric.value).removesuffix("%")
        return PopCell(
            text,
            "doubtful" if point.doubts else grade(metric.value, self._thresholds),
            bool(metric.estimated),
        )


def could_tell(key: str, point: Point) -> bool:
    """False where no measurement is worth making: one rank waits for none, and a reference scales at 100%."""
    if key.endswith(_BETWEEN_RANKS):
        return point.ranks > 1 or not point.size_known
    return not (key.endswith("_scaling") and point.is_reference)


def grade(value: float, thresholds: Thresholds) -> Grade:
    return "good" if value >= thresholds.good else "fair" if value >= thresholds.poor else "poor"


def even_parts(items: Sequence[Item], limit: int, together: int = 1) -> list[Sequence[Item]]:
    groups = len(items) // together
    size = together * math.ceil(groups / math.ceil(len(items) / limit))
    return [items[start : start + size] for start in range(0, len(items), size)]
