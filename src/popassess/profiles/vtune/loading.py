"""Fills a Node from a result's exports or its database."""

from dataclasses import replace
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.record import Notice
from popassess.profiles.vtune import dicer, exporting
from popassess.profiles.vtune.added_rows import drop_added_rows
from popassess.profiles.vtune.checks import check
from popassess.profiles.vtune.data_limit import refuse_cut_off
from popassess.profiles.vtune.document import Document, parse
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.results import Result, runs_among
from popassess.profiles.vtune.samples import EFFECTIVE, FUNCTION, SPIN, from_table
from popassess.profiles.vtune.table import (
    CPU_TIME,
    CYCLES,
    EXPORT_THREADS,
    INSTRUCTIONS,
    REFERENCE_CYCLES,
    Table,
)

BY_WORKER = ("thread", "tid", "process", "pid", "process id")


def load(result: Result) -> list[Node]:
    """One node, unless the result is a log with a summary from each node."""
    refuse_cut_off(result)
    node = Node(result.path)
    documents = [parse(file) for file in result.files]
    if not _has_threads(documents) and result.is_raw and (vtune := exporting.program()):
        documents = _exported(vtune, result, node) or documents
    if not _has_threads(documents) and result.database:
        _read_database(result.database, node, has_exports=bool(documents))
    runs = runs_among([summary for document in documents for summary in document.summaries])
    if len(runs) > 1:
        if node.database or _has_threads(documents) or len(documents) > 1:
            raise ProfileError(
                f"{result.path} holds summaries of {len(runs)} runs.", "Keep one run in a folder."
            )
        message = (
            f"{result.path} holds the summaries of {len(runs)} runs, and only the first was read. To assess"
            " them all, read each of popassess.profiles.find_runs([path])."
        )
        node.notices.append(Notice(code="several_summaries", message=message))
    elif not runs or len(runs[0]) == 1:
        node.tables = [table for document in documents for table in document.tables]
    elif any(document.tables for document in documents):
        raise ProfileError(
            f"{result.path} mixes the reports of {len(runs[0])} nodes.",
            "Put each node's exports in a folder of its own, named NAME.<host>.",
        )
    node.summary, *others = runs[0] if runs else [None]
    _choose_tables(node)
    return _checked([node, *(Node(result.path, summary) for summary in others)])


def load_run(log: Result, number: int) -> list[Node]:
    """One of the runs in a log, counted from 1. Nothing says which run a table outside a summary is of."""
    refuse_cut_off(log)
    return _checked([Node(log.path, summary) for summary in runs_among(log.summaries)[number - 1]])


def _checked(nodes: list[Node]) -> list[Node]:
    for node in nodes:
        check(node)
    return nodes


def _has_threads(documents: list[Document]) -> bool:
    return any(table.has(*BY_WORKER) and table.has(*CPU_TIME) for each in documents for table in each.tables)


def _exported(vtune: str, result: Result, node: Node) -> list[Document]:
    try:
        return exporting.export(vtune, result.path)
    except ProfileError as error:
        if not result.database and not result.files:
            raise
        node.notices.append(Notice(code="export_failed", message=error.cause))
        return []


def _read_database(path: Path, node: Node, has_exports: bool) -> None:
    try:
        node.database = dicer.read(path)
    except dicer.UnknownLayoutError as error:
        if not has_exports:
            raise
        message = f"{error.cause} Only the exports beside it were read."
        node.notices.append(Notice(code="database_refused", message=message))


def _choose_tables(node: Node) -> None:
    kinds = [table.kind for table in node.tables]
    if len(set(kinds)) < len(kinds):
        raise ProfileError(
            f"{node.path} holds {len(kinds)} VTune tables, with several of one kind, so it is not one run.",
            "Save each run's table as a file of its own, or better: " + EXPORT_THREADS,
        )
    top = node.summary.table("top hotspots") if node.summary else None
    for table in [*node.tables, *([top] if top else [])]:
        node.notices += drop_added_rows(table, node.summary.number("cpu time") if node.summary else None)
    timed = [_own_rows(table) for table in node.tables if table.has(*CPU_TIME)]
    timed = timed or _timed_by_clock(node)
    if node.database:
        node.by_thread = node.database.samples
    elif by_thread := max((each for each in timed if each.has(*BY_WORKER)), key=_thread_detail, default=None):
        node.by_thread = from_table(by_thread)
        node.knows_modules = by_thread.has("module", *FUNCTION)
        node.knows_spin = by_thread.has(*EFFECTIVE, *SPIN)
    by_code = [
        each for each in timed if each.has("module", "source file", *FUNCTION) and not each.has(*BY_WORKER)
    ]
    if by_code:
        best = max(by_code, key=_code_detail)
        node.by_code, node.code_is_named = from_table(best), best.has("module", *FUNCTION)
    counted = [each for each in node.tables if each.has(*INSTRUCTIONS) and each.has(*CYCLES, "cpi rate")]
    counted = [each for each in counted if each.has("module", *FUNCTION)]
    if counted and not node.database:
        node.events = from_table(_own_rows(max(counted, key=_thread_detail)))


def _timed_by_clock(node: Node) -> list[Table]:
    """A hw-events table has no times, but its reference cycles tick at the CPU's nominal frequency."""
    value, unit = (node.summary and node.summary.notation.with_unit(node.summary.text("frequency"))) or (
        0,
        "",
    )
    hertz = value * {"": 1.0, "ghz": 1e9, "mhz": 1e6}.get(unit.lower(), 0.0)
    clocked = [table for table in node.tables if table.has(*REFERENCE_CYCLES) and hertz > 1e8]
    return [
        replace(table, derived={CPU_TIME[0]: [count / hertz for count in table.numbers(*REFERENCE_CYCLES)]})
        for table in clocked
    ]


def _thread_detail(table: Table) -> tuple[bool, ...]:
    return table.has("thread", "tid"), table.has("module", *FUNCTION), table.has(*FUNCTION)


def _code_detail(table: Table) -> tuple[bool, ...]:
    is_flat = not table.has("function stack", "source function stack")
    return table.has(*FUNCTION), table.has("module"), table.has(*EFFECTIVE, *SPIN), is_flat


def _own_rows(table: Table) -> Table:
    """In a report of call stacks, the callers' rows repeat the time of the function above them."""
    if not (table.has("function") and table.has("function stack")):
        return table
    rows = [row for row, name in zip(table.rows, table.texts("function"), strict=True) if name]
    return Table(table.path, table.columns, rows)
