"""`popassess analyse`."""

from pathlib import Path
from typing import Annotated

import typer

from popassess.app import options


def command(
    paths: options.Paths,
    out: options.Out,
    scaling: options.Scaling = None,
    focus: options.Focus = None,
    model: options.Model = None,
    reference: options.Reference = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    opt_reports: options.OptReports = None,
    code: Annotated[str, typer.Option(help="The name of the program.")] = "",
    code_version: Annotated[str, typer.Option(help="Its version.")] = "",
    machine: Annotated[str, typer.Option(help="Where it ran. Default: the machine of --site.")] = "",
    case: Annotated[str, typer.Option(help="The input that it ran.")] = "",
    question: Annotated[str, typer.Option(help="What its owner asked. Page one answers it.")] = "",
    site: options.SiteFile = None,
    quote_source: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Print each finding's lines from the source in this folder."),
    ] = None,
) -> None:
    """Turn existing profiles into a report, and record it in the history."""
    from popassess.app.results import print_published
    from popassess.app.terminal import while_working
    from popassess.core.settings import Subject
    from popassess.service.reporting import assess_existing

    analysis = options.analysis(scaling, focus, model, reference, ranks, threads, opt_reports)
    subject = Subject(code=code, version=code_version, machine=machine, case=case)
    with while_working("Analysing the profiles and writing the report…"):
        published = assess_existing(paths, out, analysis, subject, site, question, quote_source)
    print_published(published)
