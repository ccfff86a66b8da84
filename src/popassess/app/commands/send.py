"""`popassess send`."""

from typing import Annotated

import typer

from popassess.app import signing
from popassess.app.plain_table import say
from popassess.core.errors import PopassessError

_ADVICE = (
    ({"pending", "failed"}, "The same command tries the pending and failed ones again."),
    ({"sending"}, "One that another process is sending turns uncertain within an hour if that has stopped."),
    ({"uncertain"}, "If an uncertain one has not arrived, add --resend-uncertain."),
)


def command(
    target: signing.Target,
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="A recipient. Repeatable. Default: the study's `recipients`."),
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Approve the draft first.")] = False,
    signer: signing.Signer = None,
    acknowledge: signing.Acknowledge = False,
    resend_uncertain: Annotated[
        bool, typer.Option("--resend-uncertain", help="Also send mail that may have arrived already.")
    ] = False,
) -> None:
    """E-mail the approved report to those who do not have it yet."""
    from popassess.history import History
    from popassess.reports import mail
    from popassess.service.delivery import deliver_now
    from popassess.service.signing import choose_recipients, find_report

    mail.configured_server()
    with History.open() as history:
        report = find_report(history, target, to_approve=approve)
        recipients = choose_recipients(history, report, to or (), to_approve=approve)
        seen = (
            signing.approve_and_print(history, report, signer, acknowledge)
            if approve
            else report.notes.revision
        )
        outcomes = deliver_now(history, report.id, recipients, seen=seen, uncertain_too=resend_uncertain)
    for delivery in outcomes:
        when = f" at {delivery.sent_at.astimezone():%Y-%m-%d %H:%M:%S}" if delivery.sent_at else ""
        say(f"{delivery.recipient}: {delivery.state}{when} {delivery.error}".rstrip())
    if unsent := {delivery.state for delivery in outcomes} - {"sent"}:
        advice = (text for states, text in _ADVICE if unsent & states)
        raise PopassessError("The report is not known to have reached every recipient.", " ".join(advice))
