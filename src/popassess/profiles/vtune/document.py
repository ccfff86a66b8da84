"""One file of VTune's output: an export, or a job's log with reports inside."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.folders import cached_by_file
from popassess.profiles.report_text import head_and_tail, read_text
from popassess.profiles.vtune import delimited, summary_formats, summary_page
from popassess.profiles.vtune.summary import Summary
from popassess.profiles.vtune.table import EXPORT_THREADS, Table, TableKind

_SIGNS = (b"cpu time", b"elapsed time", b"hardware event count", b"clockticks", b"computing task")
_TOOL_MESSAGE = re.compile(rb"(vtune|amplxe): (warning|error|collection|using result)")
_DATA_LIMIT = re.compile(r"data limit[^\n]{0,80}\b(is|was|has been) (reached|exceeded)")
_GPROF_HEADER = re.compile(r"cpu time:self\W{1,9}cpu time:children")
# Copied from a terminal, it shares a line with the report's first.
_PROGRESS = re.compile(r"(?im)^(?:(?:vtune|amplxe): executing actions +\d+ % .{1,200}? {2,}+)++")
_TASK_LABEL = re.compile(r" *(\d{1,7}): ")


@dataclass(frozen=True)
class Document:
    path: Path
    summaries: list[Summary]
    tables: list[Table]
    is_cut_off: bool  # it says that the collection stopped at its data limit


@dataclass(frozen=True)
class Contents:
    """What finding the runs in a folder needs of a file. It is small, so it is remembered."""

    summaries: tuple[Summary, ...] = ()
    table_kinds: tuple[TableKind, ...] = ()
    is_refused: bool = False  # which is reported when the run is read


@cached_by_file
def contents_of(path: Path) -> Contents | None:
    """None for anything but a file with VTune's output."""
    text = head_and_tail(path)
    if not any(sign in text for sign in _SIGNS) and not _TOOL_MESSAGE.search(text):
        return None
    try:
        document = parse(path, with_rows=False)
    except ProfileError:
        return Contents(is_refused=True)
    kinds = tuple(table.kind for table in document.tables)
    found = Contents(tuple(document.summaries), kinds, document.is_cut_off)
    return None if found == Contents() else found


def parse(path: Path, with_rows: bool = True) -> Document:
    text = read_text(path)
    lowered = text.lower()
    if _GPROF_HEADER.search(lowered):
        raise ProfileError(
            f"{path} is VTune's gprof-cc report, which has no threads, modules or elapsed time.",
            EXPORT_THREADS,
        )
    is_cut_off = _DATA_LIMIT.search(lowered) is not None
    if re.search(r"""class=["']metric-name""", text):
        return Document(path, [summary_page.from_html(path, text)], [], is_cut_off)
    lines = _without_task_labels(_PROGRESS.sub("", text).split("\n"))
    summaries: list[Summary] = []
    tables: list[Table] = []
    if "-  -" in text or "elapsed time:" in lowered:
        summaries, tables = summary_formats.from_text(path, lines)
    for delimiter, columns, body in _own_sections(lines):
        if delimited.SUMMARY_COLUMNS[0] in columns:
            summaries.append(summary_formats.from_csv(path, lines, delimiter, columns, body))
        else:
            tables.append(
                delimited.read_table(path, lines, delimiter, columns, body if with_rows else range(0))
            )
    return Document(path, summaries, tables, is_cut_off)


def _own_sections(lines: list[str]) -> list[tuple[str, list[str], range]]:
    """A header that starts with a hierarchy level heads a table inside a summary, not a report."""
    own: list[tuple[str, list[str], range]] = []
    for delimiter, columns, body in delimited.sections(lines):
        if own and any(name.isdigit() for name in columns[:2]):
            own[-1] = (*own[-1][:2], range(own[-1][2].start, body.stop))
        else:
            own.append((delimiter, columns, body))
    return own


def _without_task_labels(lines: list[str]) -> list[str]:
    """`srun --label` puts the task's number before each line, and the tasks' lines interleave."""
    labels = list(map(_TASK_LABEL.match, lines))
    labelled = (line.lower() for label, line in zip(labels, lines, strict=True) if label)
    if not any("elapsed time:" in line or "cpu time" in line for line in labelled):
        return lines
    tasks = [
        (int(label[1]), line[label.end() :]) if label else (math.inf, line)  # the job script's own come last
        for label, line in zip(labels, lines, strict=True)
    ]
    return [line for _, line in sorted(tasks, key=lambda each: each[0])]
