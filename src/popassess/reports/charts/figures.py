"""Every figure that an assessment has data for, by the name of its file."""

from dataclasses import dataclass

from popassess.core.assessment import Assessment
from popassess.reports.charts import ranks, series
from popassess.reports.charts.call_tree import call_tree
from popassess.reports.charts.canvas import Panel, to_svg
from popassess.reports.charts.evidence import EvidencePanels
from popassess.reports.facts import Facts
from popassess.reports.findings import WordedFinding


@dataclass(frozen=True)
class Figures:
    svgs: dict[str, str]
    panels: dict[str, list[str]]  # for the figure of a finding, the kinds of panel that it holds
    see_also: dict[str, list[int]]  # for a figure, the findings that show what it would have repeated


def draw(assessment: Assessment, facts: Facts, findings: list[WordedFinding]) -> Figures:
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
    wanted = [(name, some if isinstance(some, list) else [some]) for name, some in panels.items() if some]
    shown = {name: list(by_kind) for name, by_kind in of_findings.items()}
    return Figures({name: to_svg(*some) for name, some in wanted}, shown, see_also)
