"""What `popassess approve` and `popassess send` share."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popassess.app.plain_table import say
from popassess.app.terminal import warn
from popassess.support.files import write_whole

if TYPE_CHECKING:
    from popassess.history import History

SIGNED_FILE = "report-approved.pdf"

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


def approve_as_user(history: "History", target: str, signer: str | None) -> None:
    """Approve in the name of whoever runs the command, and leave the signed PDF in the folder."""
    from popassess.service import approval

    key, notes = approval.locate(history, target, to_approve=True)
    warn(approval.notes_warnings(history, key, history.get(key), notes))
    login = getpass.getuser()
    account = history.staff.find(login)
    name = " ".join((signer or "").split()) or (account.signer if account else login)
    signed = approval.approve(history, key, seen=notes.revision, account=login, signer=name)
    say(f"{key} was approved by {signed.signer} at {signed.approved_at.astimezone():%Y-%m-%d %H:%M}.")
    if Path(target).is_dir() and (pdf := history.reviews.approved_pdf(key, signed.id)):
        write_whole(Path(target, SIGNED_FILE), pdf)
        say(f"Signed report: {Path(target, SIGNED_FILE).absolute()}")
