"""Sends approved reports and notices to staff. Imports no Prefect."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from time import monotonic

from popassess.core.errors import PopassessError
from popassess.history import History
from popassess.history.deliveries import Claim, Delivery, DeliveryState
from popassess.history.recording import checksum
from popassess.reports import mail

MAX_ATTEMPTS = 78  # about three days
_MAX_WAIT_MINUTES = 60


def deliver_pending(history: History, key: str | None = None) -> list[Delivery]:
    """Try each delivery that is due, of one assessment or all, and give the outcomes.

    Any number of processes may do this at once. Without a mail server the deliveries keep waiting.
    """
    if not mail.is_configured():
        return []
    server = mail.configured_server()
    outcomes = []
    for claim in filter(None, map(history.deliveries.claim, history.deliveries.due(key))):
        started = monotonic()
        outcomes.append(_deliver(history, server, claim))
        if outcomes[-1].state != "sent" and monotonic() - started >= mail.COMMAND_TIMEOUT_S:
            break  # a server that hangs would cost as long again for every other recipient
    return outcomes


def deliver_now(
    history: History, key: str, recipients: Sequence[str], *, seen: int, uncertain_too: bool = False
) -> list[Delivery]:
    """Send an approved revision to these recipients without waiting for a retry, and give their states."""
    addresses = mail.parse_recipients(recipients)
    approval_id = history.reviews.address(key, addresses, seen=seen)
    history.deliveries.retry(key, addresses, uncertain_too=uncertain_too)
    deliver_pending(history, key)
    wanted = {address.lower() for address in addresses}
    return [each for each in history.deliveries.of(key, approval_id) if each.recipient.lower() in wanted]


def send_notice(recipients: Sequence[str], subject: str, text: str) -> None:
    """One address that fails does not keep the notice from the others."""
    server, failures = mail.configured_server(), []
    for recipient in mail.parse_recipients(recipients):
        try:
            mail.send(server, recipient, subject, text)
        except mail.MailError as error:
            failures.append(mail.MailError(f"The notice did not reach {recipient}. {error.cause}", error.fix))
    if failures:
        raise failures[0]


def _deliver(history: History, server: mail.MailServer, claim: Claim) -> Delivery:
    if checksum(claim.pdf) != claim.pdf_sha256:
        return history.deliveries.settle(claim, "failed", "The stored PDF is not the one that was approved.")
    recipient, may_have_left = claim.delivery.recipient, False

    def renew_claim() -> None:
        nonlocal may_have_left
        if not history.deliveries.renew(claim):
            raise mail.MailError("It was stopped while the mail server kept it waiting.")
        may_have_left = True

    try:
        mail.send(server, recipient, claim.subject, claim.message, claim.pdf, renew_claim)
    except mail.MailError as error:
        return _record_failure(history, claim, error)
    except BaseException:  # such as Ctrl-C during a long wait
        with suppress(PopassessError):
            state: DeliveryState = "uncertain" if may_have_left else "pending"
            history.deliveries.settle(claim, state, "The sender was interrupted.")
        raise
    try:
        return history.deliveries.settle(claim, "sent")
    except PopassessError as error:
        raise PopassessError(
            f"The report was sent to {recipient}, but that was not recorded. {error.cause}",
            f"{error.fix} This delivery will show as uncertain, and is not repeated.",
        ) from error


def _record_failure(history: History, claim: Claim, error: mail.MailError) -> Delivery:
    attempts = claim.delivery.attempts
    if error.outlook == "uncertain":
        return history.deliveries.settle(claim, "uncertain", error.cause)
    if error.outlook == "permanent" or attempts >= MAX_ATTEMPTS:
        return history.deliveries.settle(claim, "failed", error.cause)
    wait = timedelta(minutes=min(2 ** (attempts - 1), _MAX_WAIT_MINUTES))
    return history.deliveries.settle(claim, "pending", error.cause, wait)
