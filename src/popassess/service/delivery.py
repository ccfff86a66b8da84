"""Sends approved reports. Imports no Prefect."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from time import monotonic

from popassess.core.errors import PopassessError
from popassess.history import History
from popassess.history.deliveries import Claim, Delivery, DeliveryState
from popassess.reports import mail
from popassess.service.approval import objection

MAX_ATTEMPTS = 78  # about three days
_MAX_WAIT_MINUTES = 60


def deliver_one(history: History, delivery_id: int) -> Delivery | None:
    """Try one of `history.deliveries.due()`. None if another sender was first, or no mail server is set."""
    if not mail.is_configured():
        return None
    server = mail.configured_server()
    claim = history.deliveries.claim(delivery_id)
    return _deliver(history, server, claim) if claim else None


def deliver_pending(
    history: History, key: str | None = None, deliver: Callable[[History, int], Delivery | None] = deliver_one
) -> list[Delivery]:
    """Try each delivery that is due, of one assessment or all, and give the outcomes.

    Any number of processes may do this at once. Without a mail server the deliveries keep waiting.
    """
    outcomes = []
    for delivery_id in history.deliveries.due(key) if mail.is_configured() else ():
        started = monotonic()
        if outcome := deliver(history, delivery_id):
            outcomes.append(outcome)
            if outcome.state != "sent" and monotonic() - started >= mail.COMMAND_TIMEOUT_S:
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


def _deliver(history: History, server: mail.MailServer, claim: Claim) -> Delivery:
    if problem := claim.damage or _objection(history, claim):
        return history.deliveries.settle(claim, "failed", problem)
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


def _objection(history: History, claim: Claim) -> str:
    key = claim.assessment_id
    try:
        (signed,) = (each for each in history.reviews.approvals(key) if each.id == claim.delivery.approval_id)
        return objection(history, key, signed)
    except PopassessError as error:
        return error.cause


def _record_failure(history: History, claim: Claim, error: mail.MailError) -> Delivery:
    attempts = claim.delivery.attempts
    if error.outlook == "uncertain":
        return history.deliveries.settle(claim, "uncertain", error.cause)
    if error.outlook == "permanent" or attempts >= MAX_ATTEMPTS:
        return history.deliveries.settle(claim, "failed", error.cause)
    wait = timedelta(minutes=min(2 ** (attempts - 1), _MAX_WAIT_MINUTES))
    return history.deliveries.settle(claim, "pending", error.cause, wait)
