"""A table whose raw values go to CSV and whose spelt values go to the page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from popassess.reports import formats
from popassess.support.csv_text import to_csv

Item = TypeVar("Item")
Style = Literal["text", "name", "number", "bar"]


@dataclass(frozen=True)
class Column(Generic[Item]):
    heading: str
    value: Callable[[Item], Any]
    spell: Callable[[Any], str] = str
    style: Style = "text"
    unit: str = ""  # of the raw value, for the CSV heading
    below: bool = False  # on the page, in small print under the cell before it


@dataclass(frozen=True)
class Cell:
    text: str
    style: Style
    bar: float = 0.0
    below: str = ""


@dataclass(frozen=True)
class Row:
    cells: list[Cell]
    marked: bool


class Table:
    """Columns without any value are left out. The page shows the first `shown` rows, the CSV all."""

    def __init__(
        self,
        items: Iterable[Item],
        columns: Sequence[Column[Item]],
        *,
        shown: int | None = None,
        marked: Callable[[Item], bool] = lambda _: False,
    ) -> None:
        items = list(items)
        filled = [(column, [column.value(item) for item in items]) for column in columns]
        self._filled = [(column, values) for column, values in filled if set(values) - {None, ""}]
        self._marks = [marked(item) for item in items[:shown]]
        self._on_page = [pair for pair in self._filled if set(pair[1][:shown]) - {None, ""}]
        self.hidden_rows = len(items) - len(self._marks)

    def __len__(self) -> int:
        return len(self._marks)

    @property
    def columns(self) -> list[Column[Any]]:
        return [column for column, _ in self._on_page if not column.below]

    @property
    def rows(self) -> list[Row]:
        return [Row(self._cells(index), marked) for index, marked in enumerate(self._marks)]

    def csv(self) -> str:
        headings = [f"{c.heading} ({c.unit})" if c.unit else c.heading for c, _ in self._filled]
        return to_csv([headings, *zip(*(values for _, values in self._filled), strict=True)])

    def _cells(self, index: int) -> list[Cell]:
        cells: list[Cell] = []
        for column, values in self._on_page:
            value = values[index]
            text = "" if value is None else column.spell(value)
            if column.below:
                cells[-1] = replace(cells[-1], below="" if text in cells[-1].text else text)
            elif column.style == "bar" and value:
                longest = max(abs(other or 0) for other in values[: len(self)])
                cells.append(Cell(text, "bar", abs(value) / longest))
            else:
                cells.append(Cell(text or ("–" if column.style in ("number", "bar") else ""), column.style))
        return cells


def name(heading: str, value: Callable[[Item], str | None]) -> Column[Item]:
    return Column(heading, value, formats.short_name, "name")


def source(value: Callable[[Item], tuple[str, int | None]]) -> Column[Item]:
    return Column("Source", lambda item: formats.place(*value(item)), formats.short_name, below=True)


def seconds(heading: str, value: Callable[[Item], float | None], style: Style = "number") -> Column[Item]:
    return Column(heading, value, formats.seconds, style, "s")


def percent(heading: str, value: Callable[[Item], float | None], style: Style = "number") -> Column[Item]:
    return Column(heading, value, formats.fine_percent, style, "fraction")


def count(heading: str, value: Callable[[Item], float | None]) -> Column[Item]:
    return Column(heading, value, formats.count, "number")


def times(heading: str, value: Callable[[Item], float | None]) -> Column[Item]:
    return Column(heading, value, formats.times, "number")


def data_size(heading: str, value: Callable[[Item], float | None]) -> Column[Item]:
    return Column(heading, value, formats.data_size, "number", "bytes")


def cost(
    heading: str, hours: Callable[[Item], float | None], largest: float, of: str = "core"
) -> Column[Item]:
    factor, unit = formats.cost_unit(largest, of)

    def in_unit(item: Item) -> float | None:
        return None if (value := hours(item)) is None else value * factor

    return Column(f"{heading}, {unit}", in_unit, formats.number, "number")


def span(
    heading: str, ends: Callable[[Item], tuple[float | None, float | None]], spell: Callable[[float], str]
) -> Column[Item]:
    def text(item: Item) -> str | None:
        low, high = ends(item)
        return None if low is None or high is None else f"{spell(low)} to {spell(high)}"

    return Column(heading, text, style="number")
