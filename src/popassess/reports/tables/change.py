"""Tables of a comparison."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from popassess.core.comparison import Comparison, PointChange
from popassess.reports import formats
from popassess.reports.tables import table as column
from popassess.reports.tables.pop import PopColumn, PopTable
from popassess.reports.tables.table import Column, Style, Table

Item = TypeVar("Item")


def runtimes(pairs: Sequence[PointChange], headings: tuple[str, str], headline: str = "") -> Table:
    old, new = headings
    return Table(
        pairs,
        [
            column.point_label(lambda pair: pair.point),
            column.seconds(old, lambda pair: pair.old.runtime_s),
            column.seconds(new, lambda pair: pair.new.runtime_s),
            Column("Change", lambda pair: pair.change, _signed_percent, "number", "fraction"),
            column.span(
                "Interval", lambda pair: (pair.change_low, pair.change_high), _signed_percent, "fraction"
            ),
            Column(
                "Runs of each",
                lambda pair: f"{pair.old.repeats} and {pair.new.repeats}",
                style="number",
                in_csv=[
                    Column(f"{old} runs", lambda pair: pair.old.repeats),
                    Column(f"{new} runs", lambda pair: pair.new.repeats),
                ],
            ),
            Column("Verdict", lambda pair: pair.verdict),
        ],
        marked=lambda pair: pair.point == headline and len(pairs) > 1,
        doubts=lambda pair: pair.doubts,
    )


def costs(pairs: Sequence[PointChange], headings: tuple[str, str]) -> Table:
    old, new = headings
    both = [cost for pair in pairs for cost in (pair.old, pair.new)]
    core_hours = max((cost.core_hours or 0 for cost in both), default=0)
    node_hours = max((cost.node_hours or 0 for cost in both), default=0)
    return Table(
        pairs,
        [
            column.point_label(lambda pair: pair.point),
            column.cost(old, lambda pair: pair.old.core_hours, core_hours),
            column.cost(new, lambda pair: pair.new.core_hours, core_hours),
            column.cost(old, lambda pair: pair.old.node_hours, node_hours, "node"),
            column.cost(new, lambda pair: pair.new.node_hours, node_hours, "node"),
            Column(f"{old}, kJ", lambda pair: _kilo(pair.old.energy_j), formats.number, "number"),
            Column(f"{new}, kJ", lambda pair: _kilo(pair.new.energy_j), formats.number, "number"),
        ],
        doubts=lambda pair: pair.doubts,
    )


def factors(change: PointChange, headings: tuple[str, str]) -> Table:
    old, new = headings
    return Table(
        change.factors,
        [
            Column("Factor", lambda factor: factor.label),
            column.seconds(old, lambda factor: factor.old_s),
            column.seconds(new, lambda factor: factor.new_s),
            _change(lambda factor: factor.change_s),
        ],
        doubts=lambda _: change.doubts,
    )


def counters(change: PointChange) -> Table:
    return Table(
        change.counters,
        [
            Column("Cause", lambda counter: counter.label),
            column.times("Factor on the time", lambda counter: counter.ratio),
            _change(lambda counter: counter.change_s),
        ],
        doubts=lambda _: change.doubts,
    )


def regions(comparison: Comparison) -> Table:
    old, new = comparison.headings
    least = comparison.lead.old.runtime_s / 2000
    return Table(
        comparison.regions,
        [
            column.name("Region", lambda region: region.name),
            column.source(lambda region: (region.file, region.line)),
            Column("Status", lambda region: None if region.status == "matched" else region.status),
            column.seconds(old, lambda region: region.old_s),
            column.seconds(new, lambda region: region.new_s),
            _change(lambda region: region.change_s, "bar"),
        ],
        shown=min(12, max(3, sum(abs(region.change_s) > least for region in comparison.regions))),
        doubts=lambda _: comparison.lead.doubts,
    )


def side_by_side(comparison: Comparison) -> PopTable:
    old, new = ({point.label: point for point in side.points} for side in (comparison.old, comparison.new))
    before, after = ("old", "new") if comparison.axis == "version" else comparison.headings
    columns = [
        column
        for pair in comparison.points
        for column in (
            PopColumn(formats.shape(pair.point), old[pair.old.point], before),
            PopColumn(formats.shape(pair.point), new[pair.new.point], after),
        )
    ]
    return PopTable(comparison.new.tree, columns, comparison.new.thresholds)


def differences(comparison: Comparison) -> Table:
    old, new = comparison.headings
    return Table(
        comparison.differences,
        [
            Column("What", lambda difference: difference.name),
            Column(old, lambda difference: difference.old or "–"),
            Column(new, lambda difference: difference.new or "–"),
            Column("Why that is unfair", lambda difference: difference.unfair),
        ],
    )


def steps(comparison: Comparison) -> Table:
    return Table(
        comparison.steps,
        [
            Column("From", lambda step: step.old),
            Column("To", lambda step: step.new),
            Column("Size", lambda step: step.point, formats.shape),
            Column("Change", lambda step: step.change, _signed_percent, "number", "fraction"),
            Column("Verdict", lambda step: step.verdict),
            column.name("Led by", lambda step: step.region),
        ],
        doubts=lambda step: step.doubts,
    )


def trends(comparison: Comparison) -> Table:
    return Table(
        [
            (side.name, trend.label, cost)
            for trend in comparison.trends
            for side, cost in zip(comparison.sides, trend.costs, strict=True)
            if cost
        ],
        [
            Column(comparison.axis.capitalize(), lambda row: row[0]),
            Column("Size", lambda row: row[1]),
            column.seconds("Runtime", lambda row: row[2].runtime_s),
            Column("Cost", lambda row: row[2].core_hours, unit="core-hours"),
        ],
        doubts=lambda row: row[2].doubts,
    )


def _change(seconds: Callable[[Item], float], style: Style = "number") -> Column[Item]:
    return Column("Change", seconds, lambda value: formats.signed(formats.seconds(value)), style, "s")


def _signed_percent(value: float) -> str:
    return formats.signed(formats.fine_percent(value))


def _kilo(value: float | None) -> float | None:
    return None if value is None else value / 1000
