"""A table whose raw values go to CSV and whose spelt values go to the page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from popassess.reports import formats
from popassess.reports.distinct_names import distinct_names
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
    in_csv: Sequence["Column[Item]"] = ()  # these replace it there, where its value is numbers within text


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
    in_doubt: bool


class Table:
    """Columns without any value are left out. The page shows the first `shown` rows, the CSV all.

    A table of measurements gives `doubts`. They put a dagger on the row, and are the CSV's last column.
    """

    def __init__(
        self,
        items: Iterable[Item],
        columns: Sequence[Column[Item]],
        *,
        shown: int | None = None,
        marked: Callable[[Item], bool] = lambda _: False,
        doubts: Callable[[Item], Sequence[str]] | None = None,
    ) -> None:
        items = list(items)
        self._on_page = _filled(columns, items[:shown])
        self._in_csv = _filled([part for column in columns for part in column.in_csv or [column]], items)
        codes = [" ".join(doubts(item)) if doubts else "" for item in items]
        if doubts:
            self._in_csv.append((Column("Doubts", str), codes))
        self._marks = [(marked(item), bool(code)) for item, code in zip(items[:shown], codes, strict=False)]
        self.has_doubts = any(codes[:shown])
        self.hidden_rows = len(items) - len(self._marks)

    def __len__(self) -> int:
        return len(self._marks)

    @property
    def columns(self) -> list[Column[Any]]:
        return [column for column, _ in self._on_page if not column.below]

    @property
    def rows(self) -> list[Row]:
        return [Row(self._cells(index), *marks) for index, marks in enumerate(self._marks)]

    def csv(self) -> str:
        headings = [f"{c.heading} ({c.unit})" if c.unit else c.heading for c, _ in self._in_csv]
        return to_csv([headings, *zip(*(values for _, values in self._in_csv), strict=True)])

    def _cells(self, index: int) -> list[Cell]:
        cells: list[Cell] = []
        for column, values in self._on_page:
            value = values[index]
            text = "" if value is None else column.spell(value)
            if column.style == "name" and column.spell is formats.short_name and value:
                text = distinct_names(filter(None, values))[value]
            if column.below:
                cells[-1] = replace(cells[-1], below="" if text in cells[-1].text else text)
            elif column.style == "bar" and value:
                longest = max(abs(other or 0) for other in values)
                cells.append(Cell(text, "bar", abs(value) / longest))
            else:
                cells.append(Cell(text or ("–" if column.style in ("number", "bar") else ""), column.style))
        return cells


def _filled(columns: Sequence[Column[Item]], items: Sequence[Item]) -> list[tuple[Column[Any], list[Any]]]:
    values = [(column, [column.value(item) for item in items]) for column in columns]
    return [(column, cells) for column, cells in values if set(cells) - {None, ""}]


def name(heading: str, value: Callable[[Item], str | None]) -> Column[Item]:
    return Column(heading, value, formats.short_name, "name")


def point_label(value: Callable[[Item], str]) -> Column[Item]:
    return Column("Ranks × threads", value, formats.shape, in_csv=[Column("Point", value)])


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
    heading: str,
    ends: Callable[[Item], tuple[float | None, float | None]],
    spell: Callable[[float], str],
    unit: str,
) -> Column[Item]:
    def text(item: Item) -> str | None:
        low, high = ends(item)
        return None if low is None or high is None else f"{spell(low)} to {spell(high)}"

    in_csv: list[Column[Item]] = [
        Column(f"{heading}, low", lambda item: ends(item)[0], unit=unit),
        Column(f"{heading}, high", lambda item: ends(item)[1], unit=unit),
    ]
    return Column(heading, text, style="number", in_csv=in_csv)
