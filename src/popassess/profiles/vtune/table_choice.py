"""Which of a node's tables give its times by thread, its functions and its counters."""

from dataclasses import replace

from popassess.core.errors import ProfileError
from popassess.profiles.vtune.added_rows import drop_added_rows
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import EFFECTIVE, FUNCTION, SPIN, from_table
from popassess.profiles.vtune.table import (
    BY_WORKER,
    CPU_TIME,
    CYCLES,
    EXPORT_THREADS,
    INSTRUCTIONS,
    REFERENCE_CYCLES,
    Table,
)


def choose_tables(node: Node) -> None:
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
    frequency = node.summary and node.summary.notation.with_unit(node.summary.text("frequency"))
    value, unit = frequency or (0, "")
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
