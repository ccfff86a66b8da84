"""`popassess send`."""

from typing import Annotated

import typer

from popassess.app import signing
from popassess.app.plain_table import say
from popassess.core.errors import InputError, PopassessError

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
    resend_uncertain: Annotated[
        bool, typer.Option("--resend-uncertain", help="Also send mail that may have arrived already.")
    ] = False,
) -> None:
    """E-mail the approved report to those who do not have it yet."""
    from popassess.history import History
    from popassess.reports import mail
    from popassess.service.approval import locate
    from popassess.service.delivery import deliver_now

    mail.configured_server()
    with History.open() as history:
        key, notes = locate(history, target, to_approve=approve)
        signed = history.reviews.approval(key, notes.revision)
        if not signed and not approve:
            raise InputError(f"{target} is a draft.", "Read the report, then repeat this with --approve.")
        chosen = history.deliveries.of(key, signed.id) if signed else []
        earlier = [delivery.recipient for delivery in chosen if delivery.state != "withdrawn"]
        recipients = mail.parse_recipients(to or earlier or history.entry(key).recipients)
        if not recipients:
            raise InputError(f"{target} has no recipients.", "Give --to ADDRESS.")
        if approve:
            signing.approve_as_user(history, target, signer)
        outcomes = deliver_now(history, key, recipients, seen=notes.revision, uncertain_too=resend_uncertain)
    for delivery in outcomes:
        when = f" at {delivery.sent_at.astimezone():%Y-%m-%d %H:%M:%S}" if delivery.sent_at else ""
        say(f"{delivery.recipient}: {delivery.state}{when} {delivery.error}".rstrip())
    if unsent := {delivery.state for delivery in outcomes} - {"sent"}:
        advice = (text for states, text in _ADVICE if unsent & states)
        raise PopassessError("The report is not known to have reached every recipient.", " ".join(advice))
