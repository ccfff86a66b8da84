"""Sends approved reports and notices to staff. Imports no Prefect."""

from collections.abc import Sequence
from datetime import timedelta

from popassess.core.errors import PopassessError
from popassess.history import History
from popassess.history.deliveries import Delivery, Parcel
from popassess.history.recording import checksum
from popassess.reports import mail

MAX_ATTEMPTS = 78  # about three days
_LONGEST_WAIT_MINUTES = 60


def deliver_pending(history: History, key: str | None = None) -> list[Delivery]:
    """Try each delivery that is due, of one assessment or all, and give the outcomes.

    Any number of processes may do this at once. Without a mail server the deliveries keep waiting.
    """
    if not mail.is_configured():
        return []
    server = mail.configured_server()
    parcels = map(history.deliveries.claim, history.deliveries.due(key))
    return [_deliver(history, server, parcel) for parcel in parcels if parcel]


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


def _deliver(history: History, server: mail.MailServer, parcel: Parcel) -> Delivery:
    if checksum(parcel.pdf) != parcel.pdf_sha256:
        return history.deliveries.settle(parcel, "failed", "The stored PDF is not the one that was approved.")
    attempts = parcel.delivery.attempts
    try:
        mail.send(server, parcel.delivery.recipient, parcel.subject, parcel.message, parcel.pdf)
    except mail.MailError as error:
        if error.outlook == "uncertain":
            return history.deliveries.settle(parcel, "uncertain", error.cause)
        if error.outlook == "permanent" or attempts >= MAX_ATTEMPTS:
            return history.deliveries.settle(parcel, "failed", error.cause)
        wait = timedelta(minutes=min(2 ** (attempts - 1), _LONGEST_WAIT_MINUTES))
        return history.deliveries.settle(parcel, "pending", error.cause, wait)
    try:
        return history.deliveries.settle(parcel, "sent")
    except PopassessError as error:
        raise PopassessError(
            f"The report was sent to {parcel.delivery.recipient}, but that was not recorded. {error.cause}",
            f"{error.fix} This delivery will show as uncertain, and is not repeated.",
        ) from error
