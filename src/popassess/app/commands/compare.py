"""`popassess compare`."""

import json
import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popassess.app import selection
from popassess.app.terminal import Format, FormatOption, err, warn
from popassess.core.errors import InputError

if TYPE_CHECKING:
    from popassess.core.settings import Branding

GATE_FAILED = 3


class By(StrEnum):
    VERSION = "version"
    MACHINE = "machine"


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="OLD NEW",
            help="Reports' folders, ids in the history, or profiles. More than two are a series.",
        ),
    ] = None,
    by: Annotated[
        By | None,
        typer.Option(case_sensitive=False, help="Take a series from the history: the latest of each."),
    ] = None,
    code: selection.Code = None,
    version: selection.Version = None,
    machine: selection.Machine = None,
    case: selection.Case = None,
    threshold: Annotated[
        str, typer.Option(metavar="SHARE", help="The change that matters: 5% or 0.05.")
    ] = "5%",
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit with 3 on a regression, a new correctness error, or a point that cannot be judged.",
        ),
    ] = False,
    form: FormatOption = Format.TABLE,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the comparison's PDF here.")] = None,
    site: Annotated[
        Path | None, typer.Option(metavar="SITE", help="Take the PDF's branding from here.")
    ] = None,
) -> None:
    """Compare versions of a code, or machines, and explain the difference."""
    from popassess.app import comparison_table
    from popassess.metrics.comparison import compare
    from popassess.service.comparison import load_named, notes_of, series_ids

    share = _share(threshold)
    chosen = {"code": code, "version": version, "machine": machine, "case": case}
    if bool(names) == (by is not None or any(name is not None for name in chosen.values())):
        raise InputError(
            "Name the assessments, or choose a series from the history, but not both.",
            "For example: `popassess compare OLD NEW`, or `popassess compare --by version --code NAME`.",
        )
    if out:
        from popassess import reports

        reports.check_folder(out, "comparison")
        branding = _branding(site)
    names = names or series_ids((by or By.VERSION).value, **chosen)
    comparison = compare(*load_named(names), threshold=share)
    if form is Format.JSON:
        print(json.dumps(comparison.to_dict(), indent=1, ensure_ascii=False))
    elif form is Format.CSV:
        print(comparison_table.as_csv(comparison), end="")
    else:
        comparison_table.print_comparison(comparison)
    warn(comparison.warnings)
    if out:
        notes = notes_of(names[comparison.ends[0]]), notes_of(names[comparison.ends[1]])
        rendered = reports.write_comparison(comparison, out, branding=branding, notes=notes)
        warn(rendered.notices)
        err.print(f"Report: {(rendered.pdf or rendered.html).absolute()}")
    if fail_on_regression and not comparison.passes:
        raise typer.Exit(GATE_FAILED)


def _share(text: str) -> float:
    number = text.strip().removesuffix("%")
    is_percent = number != text.strip()
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not 0 <= value < (math.inf if is_percent else 1):
        raise InputError(f"--threshold {text} is not a percentage or a share below 1.", "Write 5% or 0.05.")
    return value / 100 if is_percent else value


def _branding(site: Path | None) -> "Branding":
    from popassess.core.settings import Branding
    from popassess.experiments.config.site import load_site

    return load_site(site).branding if site else Branding()
