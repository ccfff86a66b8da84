"""The report on what changed between assessments."""

from pathlib import Path

from popassess.core.comparison import Comparison
from popassess.core.settings import Branding
from popassess.reports.charts import canvas, change
from popassess.reports.masking import masked_comparison
from popassess.reports.notes.parse import parse_notes
from popassess.reports.outcomes import word_outcomes
from popassess.reports.output import Document, Rendered, publish
from popassess.reports.tables import change as change_tables
from popassess.reports.tables.pop import PopTable
from popassess.reports.tables.table import Table
from popassess.reports.templating import UNBRANDED, templates


def write_comparison(
    comparison: Comparison, folder: Path, *, branding: Branding = UNBRANDED, notes: tuple[str, str] = ("", "")
) -> Rendered:
    """Write comparison.pdf, comparison.html, and their figures and tables.

    With the `notes` of the old and the new assessment, the findings are those that their reports show.
    """
    comparison = masked_comparison(comparison)
    old_notes, new_notes = map(parse_notes, notes)
    tables, figures = _tables(comparison), _figures(comparison)
    with templates(branding) as environment:
        outcomes = word_outcomes(comparison, old_notes, new_notes, environment)
        html = environment.get_template("comparison.html").render(
            comparison=comparison,
            lead=comparison.lead,
            tables=tables,
            figures=figures,
            outcomes=outcomes,
        )
    return publish(Document.of(html, figures, tables), folder, "comparison")


def trend_svg(comparison: Comparison) -> str | None:
    """The runtime across the versions or machines; None when they share no job size."""
    panel = change.trend(comparison)
    return canvas.to_svg(panel) if panel else None


def _tables(comparison: Comparison) -> dict[str, Table | PopTable]:
    headings = comparison.headings
    deciding = comparison.headline if comparison.lead.verdict == comparison.verdict else ""
    tables: dict[str, Table | PopTable] = {
        "change_in_runtime": change_tables.runtimes(comparison.points, headings, deciding),
        "change_in_cost": change_tables.costs(comparison.points, headings),
        "change_by_factor": change_tables.factors(comparison.lead, headings),
        "change_by_counter": change_tables.counters(comparison.lead),
        "change_by_region": change_tables.regions(comparison),
        "side_by_side": change_tables.side_by_side(comparison),
        "differences": change_tables.differences(comparison),
        "steps": change_tables.steps(comparison),
        "trends": change_tables.trends(comparison),
    }
    for view in comparison.machines:
        tables[f"runtime_by_{view.basis}"] = change_tables.runtimes(view.pairs, headings)
        tables[f"cost_by_{view.basis}"] = change_tables.costs(view.pairs, headings)
    return tables


def _figures(comparison: Comparison) -> dict[str, str]:
    old, new = comparison.old_side.name, comparison.new_side.name
    names = (f"Old: {old}", f"New: {new}") if comparison.axis == "version" else (old, new)
    worth_a_trend = len(comparison.sides) > 2 or len(comparison.trends) > 1
    panels = {
        "change_by_factor": change.by_factor(comparison.lead, names),
        "change_by_region": change.by_region(comparison.lead, names),
        "trend": change.trend(comparison) if worth_a_trend else None,
    }
    return {name: canvas.to_svg(panel) for name, panel in panels.items() if panel}
