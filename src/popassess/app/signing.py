"""The options and the output that `popassess approve` and `popassess send` share."""

from typing import TYPE_CHECKING, Annotated

import typer

from popassess.app.plain_table import say
from popassess.app.terminal import warn

if TYPE_CHECKING:
    from popassess.history import History
    from popassess.service.signing import Report

Target = Annotated[
    str,
    typer.Argument(metavar="DIR", help="A folder that `run` or `analyse` wrote, or an id in the history."),
]
Signer = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The name on the report. Default: your staff account's, or your login."
    ),
]
Acknowledge = Annotated[
    bool, typer.Option("--acknowledge", help="Confirm that text written for earlier results still fits.")
]


def approve_and_print(history: "History", report: "Report", signer: str | None, acknowledge: bool) -> int:
    """Give the revision of the notes that was signed."""
    from popassess.service.signing import approve_as_user, warnings_on

    warn(warnings_on(history, report))
    signed = approve_as_user(history, report, signer, acknowledge=acknowledge)
    say(f"{report.id} was approved by {signed.signer} at {signed.approved_at.astimezone():%Y-%m-%d %H:%M}.")
    if report.signed_file:
        say(f"Signed report: {report.signed_file}")
    return signed.notes_revision
