"""Fills a Node from a result's exports or its database."""

from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.record import Notice
from popassess.profiles.vtune import dicer, exporting
from popassess.profiles.vtune.checks import check
from popassess.profiles.vtune.data_limit import refuse_cut_off
from popassess.profiles.vtune.document import Document, parse
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.results import Result, runs_among
from popassess.profiles.vtune.table import BY_WORKER, CPU_TIME
from popassess.profiles.vtune.table_choice import choose_tables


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
    choose_tables(node)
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
