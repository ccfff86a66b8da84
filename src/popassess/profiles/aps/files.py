"""Which files are APS reports, and which of them are of one run."""

import re
from collections import Counter
from pathlib import Path, PurePath

from popassess.core.errors import ProfileError
from popassess.profiles.aps.page import page_entries
from popassess.profiles.aps.report import LEAST_MPI_TIME, Report
from popassess.profiles.aps.text import add_ranks, summary_entries
from popassess.profiles.folders import cached_by_file, children
from popassess.profiles.report_text import head_and_tail, read_text

_SIGNS = {
    "summary": re.compile(rb"\| *summary information[\s\S]{0,2000}?(number of ranks|used statistics)"),
    "metrics": re.compile(rb"metric name[ ;]+node name[ ;]+rank"),
    "ranks": re.compile(rb"rank[^\n]{1,60}(lifetime|elapsed time)\(sec\)[ ;]+mpi time\(sec\)"),
    "page": re.compile(rb"<title>[^<]{0,80}(application performance snapshot|aps report)"),
}
_SAME_S = 0.011  # the reports print two decimals


def kinds_of(path: Path) -> set[str]:
    return _kinds(path) or set()


@cached_by_file
def _kinds(path: Path) -> set[str]:
    text = head_and_tail(path)
    return {kind for kind, sign in _SIGNS.items() if sign.search(text)}


def is_raw(path: Path) -> bool:
    return path.name.startswith("aps_result") and any(path.glob("stat-*.bin"))


def is_one_run(folder: Path) -> bool:
    """At most one text report of each kind, and pages of that run only: each `aps --report` writes one."""
    kinds = {child: kinds_of(child) for child in children(folder)}
    counts = Counter(kind for each in kinds.values() for kind in each - {"page"})
    if not any(kinds.values()):
        return is_raw(folder)
    has_pages = any("page" in each for each in kinds.values())
    if max(counts.values(), default=0) > 1 or (has_pages and len(_distinct(_summaries(folder))) > 1):
        return False
    return not any(
        child.is_dir() and ("result" not in child.name or any(map(kinds_of, children(child))))
        for child in kinds
    )


def runs_among(folder: Path) -> list[Path]:
    """A folder's own entries that are runs, without the pages and raw results that only repeat a summary."""
    summaries = _summaries(folder)
    distinct = {each.path for each in _distinct(summaries)}
    repeats = {each.path for each in summaries if each.path not in distinct and "page" in kinds_of(each.path)}
    reported = {PurePath(each.text("used statistics")).name for each in summaries}
    return [
        child
        for child in children(folder)
        if (is_one_run(child) if child.is_dir() else kinds_of(child))
        and child not in repeats
        and not (child.name in reported and is_raw(child) and not any(map(kinds_of, children(child))))
    ]


def read_report(path: Path) -> Report:
    """The text summary has more than the page, apart from the least MPI time."""
    kinds = {file: kinds_of(file) for file in children(path) or [path]}
    report = Report(path)
    for file in (file for file in kinds if kinds[file] - {"page"}):
        lines = read_text(file).split("\n")
        report.entries += summary_entries(file, lines)
        add_ranks(file, lines, report.table)
    pages = [file for file in kinds if kinds[file] == {"page"}]
    sound = next(filter(None, map(_summary, pages)), None)
    if sound and report.entries:
        report.entries += [entry for entry in sound.entries if entry.name == LEAST_MPI_TIME]
    elif sound:
        report.entries = sound.entries
    elif pages and not report.entries and not report.table.listed:
        report.entries = page_entries(pages[0])  # which says what is wrong with it
    return report


def _summaries(folder: Path) -> list[Report]:
    """Text before pages."""
    kinds = {child: kinds_of(child) for child in children(folder)}
    files = [file for kind in ("summary", "page") for file in kinds if kind in kinds[file]]
    return list(filter(None, map(_summary, files)))


def _summary(file: Path) -> Report | None:
    """None where it is damaged, which reading the run reports."""
    try:
        is_page = kinds_of(file) == {"page"}
        entries = page_entries(file) if is_page else summary_entries(file, read_text(file).split("\n"))
        report = Report(file, entries)
        return report if _figures(report)[0] else None
    except ProfileError:
        return None


def _figures(report: Report) -> list[float]:
    elapsed, mpi, ranks = map(report.number, ("elapsed time", "mpi time", "number of ranks"))
    return [elapsed or 0, mpi or 0, ranks or 1]


def _distinct(summaries: list[Report]) -> list[Report]:
    """The first summary of each run."""
    firsts: list[tuple[Report, list[float]]] = []
    for summary in summaries:
        figures = _figures(summary)
        if not any(
            all(abs(a - b) < _SAME_S for a, b in zip(figures, seen, strict=True)) for _, seen in firsts
        ):
            firsts.append((summary, figures))
    return [summary for summary, _ in firsts]
