"""A comparison, for a terminal and for a spreadsheet."""

from collections.abc import Iterator, Sequence

from popassess.app.plain_table import dagger, print_rows, say, shown
from popassess.core.comparison import Comparison, PointChange, RegionChange
from popassess.support.csv_text import to_csv

_REGIONS_SHOWN = 10
_STYLES = {"regression": "bold red", "improvement": "bold cyan"}


def as_csv(comparison: Comparison) -> str:
    header = ["point", "section", "name", "old", "new", "change", "verdict", "doubts"]
    rows = (
        [change.point, *row, " ".join(change.doubts)]
        for change in comparison.points
        for row in _csv_rows(change)
    )
    unjudged = (
        [each.point, "unjudged", each.reason, None, None, None, "inconclusive", None]
        for each in comparison.unjudged
    )
    errors = (
        [None, "correctness", f"{each.defect.kind} {each.defect.where}", None, None, None, each.status, None]
        for each in comparison.correctness
    )
    return to_csv([header, *rows, *unjudged, *errors])


def _csv_rows(change: PointChange) -> Iterator[list[object]]:
    for name in ("runtime_s", "core_hours", "node_hours", "energy_j", "parallel_efficiency"):
        old, new = getattr(change.old, name), getattr(change.new, name)
        verdict = change.verdict if name == "runtime_s" else None
        yield ["total", name, old, new, None if None in (old, new) else new - old, verdict]
    for factor in change.factors:
        yield ["factor", factor.key, factor.old_s, factor.new_s, factor.change_s, None]
    for region in change.regions:
        yield ["region", region.name, region.old_s, region.new_s, region.change_s, region.status]
    if change.regions_unmatched:
        yield ["regions_unmatched", change.regions_unmatched, None, None, None, None]


def print_comparison(comparison: Comparison) -> None:
    old, new, lead = comparison.old_side.name, comparison.new_side.name, comparison.lead
    before, after = comparison.headings
    say(f"{new} against {old}: {comparison.verdict}", _STYLES.get(comparison.verdict, "bold"))
    say(comparison.summary)
    say(comparison.method)
    errors = [
        [each.defect.title, each.defect.function, each.defect.where, each.status, each.reason]
        for each in comparison.correctness
    ]
    _section(comparison.correctness_summary, ["Error", "Function", "Place", "Outcome", ""], errors)
    if comparison.basis == "shape":
        _print_points("Runtime and cost", comparison.points)
    for view in comparison.machines:
        title = "Node for node" if view.basis == "nodes" else "Core for core"
        _print_points(title, view.pairs)
        if view.reason:
            say(f"\n{title}: {view.reason}")
    _print_factors(lead, before, after)
    _print_regions(lead, before, after)
    _print_series(comparison)
    findings = [
        [
            each.id,
            shown(each.old_loss_s, ".3g"),
            shown(each.new_loss_s, ".3g"),
            each.status,
            each.reason or "",
        ]
        for each in comparison.findings
    ]
    _section("Findings", ["Finding", f">{before} loss (s)", f">{after} loss (s)", "Outcome", ""], findings)
    others = [
        [each.name, each.old, each.new, "unfair" * bool(each.unfair)] for each in comparison.differences
    ]
    _section("What else differed", ["", before, after, ""], others)
    if any(change.doubts for change in comparison.points):
        say()
        say("† in doubt, and so not judged: see the warnings")


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        say()
        say(title, "bold")
        print_rows(header, rows)


def _print_points(title: str, changes: Sequence[PointChange]) -> None:
    costs = {"core_hours": ">Core-hours", "node_hours": ">Node-hours", "energy_j": ">Energy (J)"}
    known = [
        name for name in costs if any(getattr(each.old, name) and getattr(each.new, name) for each in changes)
    ]
    rows = [
        [
            change.point + dagger(change.doubts),
            f"{change.old.runtime_s:.5g} → {change.new.runtime_s:.5g}",
            f"{change.change:+z.1%}",
            *(
                f"{shown(getattr(change.old, name), '.3g')} → {shown(getattr(change.new, name), '.3g')}"
                for name in known
            ),
            change.verdict + _interval(change),
        ]
        for change in changes
    ]
    _section(title, ["Point", ">Runtime (s)", ">Change", *map(costs.__getitem__, known), "Verdict"], rows)


def _interval(change: PointChange) -> str:
    return "" if change.change_low is None else f" ({change.change_low:+z.1%} to {change.change_high:+z.1%})"


def _print_factors(lead: PointChange, before: str, after: str) -> None:
    rows = [
        [
            each.label,
            f"{each.old_s:z.3f}",
            f"{each.new_s:z.3f}",
            f"{each.change_s:+z.3f}",
            f"{each.ratio:.3f}",
        ]
        for each in lead.factors
    ]
    rows[1:1] = [
        [f"  {each.label}", "", "", f"{each.change_s:+z.3f}", f"{each.ratio:.3f}"] for each in lead.counters
    ]
    if rows:
        old, new = lead.old.runtime_s, lead.new.runtime_s
        rows.append(["Runtime", f"{old:.3f}", f"{new:.3f}", f"{lead.change_s:+z.3f}", f"{new / old:.3f}"])
    _section(
        f"POP factors at {lead.point}{dagger(lead.doubts)}",
        ["Factor", f">{before} (s)", f">{after} (s)", ">Change (s)", ">Time ratio"],
        rows,
    )


def _print_regions(lead: PointChange, before: str, after: str) -> None:
    listed = lead.notable_regions[:_REGIONS_SHOWN]
    listed += [each for each in lead.regions if each.status != "matched" and each not in listed][
        :_REGIONS_SHOWN
    ]
    rows = [
        [
            shown(region.old_s, ".3f"),
            shown(region.new_s, ".3f"),
            f"{region.change_s:+z.3f}",
            _region_name(region),
        ]
        for region in listed
    ]
    rest = lead.change_s - sum(region.change_s for region in listed)
    if rows and abs(rest) >= 0.0005:
        rows.append(["", "", f"{rest:+.3f}", "(other regions and idle threads)"])
    _section(
        f"Regions at {lead.point}{dagger(lead.doubts)}, mean per thread",
        [f">{before} (s)", f">{after} (s)", ">Change (s)", "Region"],
        rows,
    )


def _region_name(region: RegionChange) -> str:
    if region.old_name:
        return f"{region.name} (was {region.old_name})"
    return region.name if region.status == "matched" else f"{region.name} ({region.status})"


def _print_series(comparison: Comparison) -> None:
    if not comparison.steps:
        return
    trends = comparison.trends
    times = [
        [side.name, *(f"{cost.runtime_s:.5g}{dagger(cost.doubts)}" if cost else "-" for cost in costs)]
        for side, *costs in zip(comparison.sides, *(trend.costs for trend in trends), strict=True)
    ]
    _section("Runtime (s) over the series", ["", *(f">{trend.label}" for trend in trends)], times)
    steps = [
        [
            f"{step.old} → {step.new}",
            step.verdict,
            (step.point or "none in common") + dagger(step.doubts),
            shown(step.change, "+z.1%"),
            step.region or "",
        ]
        for step in comparison.steps
    ]
    _section("Step by step", ["Step", "Verdict", "Point", ">Change", "Region"], steps)
