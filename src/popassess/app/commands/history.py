"""`popassess history`."""

import json
from collections.abc import Sequence
from datetime import MAXYEAR, MINYEAR, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from popassess.app import selection
from popassess.app.plain_table import dagger, print_rows, say, shown
from popassess.app.terminal import Format, FormatOption, err
from popassess.core.errors import InputError
from popassess.support.csv_text import to_csv

if TYPE_CHECKING:
    from popassess.history import Entry, History, TrendPoint


class Sort(StrEnum):
    VERSION = "version"
    MACHINE = "machine"
    NEWEST = "newest"
    OLDEST = "oldest"


class Stage(StrEnum):
    DRAFT = "draft"
    APPROVED = "approved"
    SENT = "sent"


def command(
    key: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this assessment.")] = None,
    code: selection.Code = None,
    version: selection.Version = None,
    machine: selection.Machine = None,
    case: selection.Case = None,
    state: Annotated[Stage | None, typer.Option(case_sensitive=False, help="Only in this state.")] = None,
    search: Annotated[str, typer.Option(metavar="WORDS", help="Parts of any name, in any letter case.")] = "",
    since: Annotated[
        datetime | None, typer.Option(metavar="DATE", help="Recorded from YYYY-MM-DD on.")
    ] = None,
    before: Annotated[
        datetime | None, typer.Option(metavar="DATE", help="Recorded before YYYY-MM-DD.")
    ] = None,
    sort: Annotated[Sort, typer.Option(case_sensitive=False, help="The order of the rows.")] = Sort.VERSION,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="The most assessments to list.")] = None,
    trend: Annotated[bool, typer.Option("--trend", help="A row for each point, with its metrics.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the recorded assessments, or show one."""
    from popassess.history import Filter, History

    if any(date and date.year in (MINYEAR, MAXYEAR) for date in (since, before)):  # UTC may not reach it
        raise InputError("A date must lie in the years 2 to 9998.", "Leave the option out for no bound.")
    where = Filter(code, version, machine, case, state.value if state else None, search, since, before)
    with History.open() as history:
        if key is not None:
            _show(history, key, form)
            return
        entries = history.entries(where, order=sort.value, limit=limit)
        if trend:
            listed = {entry.id for entry in entries}
            _print_trend([row for row in history.trend(where, order=sort.value) if row.id in listed], form)
        else:
            _print_entries(entries, form)
        if not entries:
            err.print(f"No assessment matches, of the {history.count()} in {history.database.location}.")


def _print_entries(entries: "Sequence[Entry]", form: Format) -> None:
    from popassess.history import Entry

    if form is not Format.TABLE:
        columns = ["id", *(name for name in Entry.model_fields if name != "id")]
        _print_data(columns, [entry.to_dict() for entry in entries], form)
    elif entries:
        header = [
            "Id",
            "Code",
            "Version",
            "Machine",
            "Case",
            ">Largest",
            ">Runtime (s)",
            ">PE",
            "State",
            "Recorded",
        ]
        rows = (
            [
                *_names(entry),
                entry.largest_point + dagger(entry.doubts),
                shown(entry.runtime_s, ".5g"),
                shown(entry.parallel_efficiency, ".3f"),
                entry.state + (", incomplete" if entry.incomplete else ""),
                f"{entry.recorded_at.astimezone():%Y-%m-%d}",
            ]
            for entry in entries
        )
        print_rows(header, rows)
        _explain_dagger(entries)


def _print_trend(points: "Sequence[TrendPoint]", form: Format) -> None:
    from popassess.history import TrendPoint

    if form is not Format.TABLE:
        columns = [name for name in TrendPoint.model_fields if name != "metrics"]
        columns += dict.fromkeys(key for point in points for key in point.metrics)
        _print_data(columns, [point.to_dict() | point.metrics for point in points], form)
    elif points:
        keys = ("parallel_efficiency", "load_balance", "communication_efficiency")
        rows = (
            [
                *_names(point),
                f"{point.ranks}x{point.threads}{dagger(point.doubts)}",
                shown(point.runtime_s, ".5g"),
                *(shown(point.metrics.get(key), ".3f") for key in keys),
            ]
            for point in points
        )
        print_rows(
            ["Id", "Code", "Version", "Machine", "Case", ">Point", ">Runtime (s)", ">PE", ">LB", ">CommE"],
            rows,
        )
        _explain_dagger(points)


def _explain_dagger(rows: "Sequence[Entry | TrendPoint]") -> None:
    if codes := sorted({code for row in rows for code in row.doubts}):
        say(f"† in doubt ({', '.join(codes)})")


def _names(row: "Entry | TrendPoint") -> list[str]:
    return [row.id, row.code, row.version, row.machine, row.case]


def _print_data(columns: list[str], rows: list[dict[str, object]], form: Format) -> None:
    if form is Format.JSON:
        print(
            json.dumps(
                [{name: row.get(name) for name in columns} for row in rows], indent=1, ensure_ascii=False
            )
        )
        return
    cells = (
        [" ".join(cell) if isinstance(cell, list) else cell for cell in map(row.get, columns)] for row in rows
    )
    print(to_csv([columns, *cells]), end="")


def _show(history: "History", key: str, form: Format) -> None:
    from popassess.app import pop_table
    from popassess.support.masking import mask_assessment

    entry, assessment = history.entry(key), mask_assessment(history.get(key))
    if form is Format.JSON:
        print(assessment.to_json(), end="")
    elif form is Format.CSV:
        print(pop_table.as_csv(assessment), end="")
    else:
        _print_entries([entry], form)
        for name, text in {"folder": entry.folder, **assessment.provenance}.items():
            say(f"{name}: {text}")
        for approval in history.reviews.approvals(entry.id):
            say(f"approved: by {approval.signer} at {approval.approved_at.astimezone():%Y-%m-%d %H:%M}")
        for delivery in history.deliveries.of(entry.id):
            say(f"mail to {delivery.recipient}: {delivery.state} {delivery.error}".rstrip())
        say()
        pop_table.print_table(assessment)
