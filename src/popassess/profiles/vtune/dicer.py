"""`sqlite-db/dicer.db`, whose schema is undocumented: only the layout that real results confirm is read."""

import math
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.profiles.database import opened, tables
from popassess.profiles.vtune.modules import Classifier, is_system
from popassess.profiles.vtune.samples import Sample, Thread, code_region, unnamed

NAMES = ("dicer.db", "dicer.db.xz")
_FIX = "Put `vtune` on PATH, or export the result's reports where VTune is installed."
_SCHEMA_KEY, _SCHEMA = "__internal@schemaMinor@version", 225  # VTune 2021.1
_TICKS_PER_SECOND = 1e10
_BY_FUNCTION = "_cache_grouper_data4_dd_thread_detailed_summary"
_BY_MODULE = f"{_BY_FUNCTION}_thread_module"
_CODE = "pmu_data_attr_callsite_bottom_user_cs_code_loc"
_TABLES = frozenset(
    {
        *("dd_context_value", "global_elapsed_time_data", "dd_core_frequency", "dd_hw_node", "dd_process"),
        *("dd_thread", "dd_module_file", "dd_sample_event_type", "dd_sample_event_name", _BY_MODULE),
    }
)
_FUNCTION_TABLES = frozenset({_BY_FUNCTION, "dd_function_instance", "dd_function"})
_CLOCK, _INSTRUCTIONS, _CYCLES = "CPU_CLK_UNHALTED.REF_TSC", "INST_RETIRED.ANY", "CPU_CLK_UNHALTED.THREAD"
_HOST = "SELECT machine_name, context_count FROM dd_hw_node"
_EVENT = """JOIN dd_sample_event_type AS type ON type.rowid = data.pmu_data_attr_event_type
    JOIN dd_sample_event_name AS event ON event.rowid = type.name"""


class UnknownLayoutError(ProfileError):
    """The database is sound, but not one that can be read with confidence."""


@dataclass(frozen=True)
class Database:
    samples: list[Sample]
    elapsed_s: float
    interval_s: float
    host: str
    logical_cpus: int


def read(path: Path) -> Database:
    with opened(path, _FIX) as database:
        if reason := _unconfirmed(database):
            raise UnknownLayoutError(f"{path} has a layout that popassess cannot read: {reason}.", _FIX)
        ((frequency,),) = database.execute("SELECT freq_hz FROM dd_core_frequency")
        ((start, end),) = database.execute("SELECT start_tsc, end_tsc FROM global_elapsed_time_data")
        ((host, cpus),) = database.execute(_HOST)
        (period,) = database.execute(
            "SELECT max(events_per_sample) FROM dd_sample_event_type AS type"
            " JOIN dd_sample_event_name AS event ON event.rowid = type.name WHERE event.value = ?",
            (_CLOCK,),
        ).fetchone()
        hertz, elapsed = _amount(frequency), _amount(end - start) / _TICKS_PER_SECOND
        return Database(_samples(database, hertz), elapsed, _amount(period) / hertz, str(host), int(cpus))


def host_of(path: Path) -> str:
    """Empty for a database that `read` refuses."""
    try:
        with opened(path, _FIX) as database:
            return "" if _unconfirmed(database) else str(database.execute(_HOST).fetchone()[0])
    except ProfileError:
        return ""


def _amount(value: float | str) -> float:
    if not 0 <= float(value) < 1e30:
        raise ValueError(f"{value} is no time or count")
    return float(value)


def _unconfirmed(database: sqlite3.Connection) -> str:
    present = tables(database)
    if missing := _TABLES - present:
        return f"it has no table {min(missing)}"
    schema = database.execute("SELECT value FROM dd_context_value WHERE key = ?", (_SCHEMA_KEY,)).fetchone()
    if schema != (_SCHEMA,):
        return f"its schema is {schema[0] if schema else 'unstated'}, not the {_SCHEMA} of VTune 2021.1"
    for table in ("global_elapsed_time_data", "dd_core_frequency", "dd_hw_node"):
        if database.execute(f"SELECT count(*) FROM {table}").fetchone() != (1,):
            return f"its table {table} does not have exactly one row"
    if any("pause" in name and name.endswith("_data") for name in present):
        return "its collection was paused"
    scales = f"SELECT event.value, max(pmu_data_scale) FROM {_BY_MODULE} AS data {_EVENT} GROUP BY 1"
    events = dict(database.execute(scales))
    if any(events.get(name) != 1 for name in (_CLOCK, _INSTRUCTIONS, _CYCLES)):
        return "it does not hold unscaled hardware samples of cycles and instructions"
    return ""


def _samples(database: sqlite3.Connection, hertz: float) -> list[Sample]:
    """By function where that cache agrees with the one by module. Unsampled threads are listed too."""
    rows = _counts(database, _BY_MODULE, "''", "")
    if tables(database) >= _FUNCTION_TABLES:
        joins = f"""LEFT JOIN dd_function_instance AS instance
            ON instance.rowid = {_CODE}_func_range_func_inst
            LEFT JOIN dd_function AS function ON function.rowid = instance.function"""
        detailed = _counts(database, _BY_FUNCTION, "function.name", joins)
        if all(math.isclose(sum(r[at] for r in rows), sum(r[at] for r in detailed)) for at in (3, 4, 5)):
            rows = detailed
    query = """SELECT thread.rowid, process.name, pid, thread.name, thread_id FROM dd_thread AS thread
        JOIN dd_process AS process ON process.rowid = thread.process WHERE NOT ifnull(ignored, 0)"""
    threads = {row: Thread(*map(str, names)) for row, *names in database.execute(query)}
    classifier = Classifier()
    samples = [Sample(thread, unnamed(Kind.USEFUL), 0.0) for thread in threads.values()]
    for row, module, function, clock, instructions, cycles in rows:
        if row in threads:
            region, unresolved = code_region(str(function), str(module), "", classifier)
            counts = _amount(instructions), _amount(cycles)
            samples.append(
                Sample(
                    threads[row], region, _amount(clock) / hertz, *counts, is_system(str(module)), unresolved
                )
            )
    return samples


def _counts(database: sqlite3.Connection, table: str, function: str, joins: str) -> list[Any]:
    total = "total(CASE event.value WHEN ? THEN pmu_data_count END)"
    return database.execute(
        f"""SELECT data.dd_thread, ifnull(bin_name, '[Unknown]'), ifnull({function}, ''),
        {total}, {total}, {total}
        FROM {table} AS data {_EVENT} {joins}
        LEFT JOIN dd_module_file AS module ON module.rowid = {_CODE}_mod_seg_mod_file
        WHERE event.value IN (?, ?, ?) GROUP BY 1, 2, 3""",
        (_CLOCK, _INSTRUCTIONS, _CYCLES) * 2,
    ).fetchall()
