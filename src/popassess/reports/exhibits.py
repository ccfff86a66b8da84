"""Every table and figure that an assessment has data for, by the name of its file."""

from dataclasses import dataclass

from popassess.core.assessment import Assessment
from popassess.reports import kinds
from popassess.reports.charts import ranks, series
from popassess.reports.charts.call_tree import call_tree
from popassess.reports.charts.canvas import Panel, to_svg
from popassess.reports.charts.evidence import EvidencePanels
from popassess.reports.facts import Facts
from popassess.reports.findings import WordedFinding
from popassess.reports.tables import detail, file_io, resources
from popassess.reports.tables import series as per_size
from popassess.reports.tables.pop import PopColumn, PopTable
from popassess.reports.tables.table import Table


@dataclass(frozen=True)
class Figures:
    svgs: dict[str, str]
    panels: dict[str, list[str]]  # for the figure of a finding, the kinds of panel that it holds
    see_also: dict[str, list[int]]  # for a figure, the findings that show what it would have repeated


def tables(assessment: Assessment, facts: Facts) -> dict[str, Table | PopTable]:
    sizes, largest = facts.sizes, facts.largest
    sampled = facts.sampled or largest
    columns = [PopColumn(sizes.short(point), point) for point in assessment.points]
    others = (kinds.OPENMP, kinds.LOCKS, kinds.OTHER, *(() if largest.file_io else (kinds.IO,)))
    return {
        "scaling": per_size.job_sizes(assessment, sizes),
        "variants": per_size.variants(assessment),
        "efficiencies": PopTable(assessment.tree, columns, assessment.thresholds),
        "ledger": per_size.ledger(sizes),
        "ledgers": per_size.all_ledgers(assessment),
        "hot_spots": detail.hot_spots(largest),
        "runtime_calls": detail.runtime_calls(largest, *others),
        "loops": detail.loops(assessment, largest),
        "indicators": detail.indicators(sampled),
        "hot_lines": detail.hot_lines(sampled),
        "hot_paths": detail.hot_paths(sampled),
        "devices": detail.devices(facts.accelerated or largest),
        "kernels": detail.kernels(facts.accelerated or largest),
        "accelerator_calls": detail.runtime_calls(facts.accelerated or largest, kinds.ACCELERATOR),
        "mpi_calls": detail.runtime_calls(largest, kinds.MPI),
        "waits": detail.waits(facts.traced or largest),
        "ranks": detail.rank_times(largest),
        "io_operations": file_io.operations(facts.diagnosed),
        "io_files": file_io.files(facts.diagnosed),
        "resources": resources.by_size(assessment, sizes),
        "placement": resources.by_rank(facts.diagnosed),
        "forecast": per_size.forecast(assessment),
        "fits": per_size.fits(assessment),
        "spread": per_size.spread(assessment, sizes),
        "sources": per_size.sources(assessment, sizes),
    }


def figures(assessment: Assessment, facts: Facts, findings: list[WordedFinding]) -> Figures:
    sizes, largest = facts.sizes, facts.largest
    evidence = EvidencePanels(assessment, sizes)
    of_findings = {
        f"finding_{number}": evidence.for_finding(worded.measured, number)
        for number, worded in enumerate(findings, 1)
        if worded.measured
    }
    numbers = {
        each.measured.path: number for number, each in reversed(list(enumerate(findings, 1))) if each.measured
    }
    trace = facts.traced.timeline if facts.traced else None
    panels: dict[str, list[Panel] | Panel | None] = {
        "activities": series.activities(assessment, sizes),
        "scaling": series.scaling(assessment, sizes),
        "ledgers": series.ledgers(assessment, sizes),
        **{name: list(by_kind.values()) for name, by_kind in of_findings.items()},
        "call_tree": call_tree(facts.diagnosed, numbers),
        "ranks": ranks.useful_by_rank(largest),
        "devices": ranks.device_times(facts.accelerated or largest),
        "timeline": ranks.timeline(trace) if trace else None,
        "forecast": series.forecast(assessment),
    }
    see_also = {f"finding_{number}": earlier for number, earlier in evidence.see_also.items()}
    for name, panel in (("ranks", "ranks"), ("devices", "device_times")):
        if panel in evidence.used:
            panels[name], see_also[name] = None, [evidence.used[panel]]
    drawn = {
        name: to_svg(*(some if isinstance(some, list) else [some])) for name, some in panels.items() if some
    }
    return Figures(drawn, {name: list(by_kind) for name, by_kind in of_findings.items()}, see_also)
