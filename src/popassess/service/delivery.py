"""Sends approved reports. Imports no Prefect."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from time import monotonic

from popassess.core.errors import PopassessError
from popassess.history import History
from popassess.history.deliveries import Claim, Delivery, DeliveryState
from popassess.reports import mail
from popassess.service.approval import objection

MAX_ATTEMPTS = 78  # about three days
_MAX_WAIT_MINUTES = 60
_PATIENCE_S = 2


@dataclass
class _Attempt:
    claim: Claim
    may_have_left: bool = False

    def give_up(self, history: History) -> None:
        with suppress(PopassessError):
            state: DeliveryState = "uncertain" if self.may_have_left else "pending"
            history.deliveries.settle(self.claim, state, "The sender was interrupted.")


class BackgroundSender:
    """Sends in threads that do not hold up the end of the process, since a mail server can hang for long."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._attempts: dict[int, _Attempt] = {}
        self._changed = threading.Condition()
        self._is_stopped = False

    def send(self, key: str) -> None:
        """Try what is due of one assessment. A quick mail server has answered when this returns."""
        thread = threading.Thread(target=self._send, args=(key,), name="mail", daemon=True)
        thread.start()
        thread.join(_PATIENCE_S)

    def stop(self) -> None:
        """Give back what is still under way, so that it does not count as being sent."""
        with self._changed:
            self._is_stopped = True
            self._changed.wait_for(lambda: not self._attempts, _PATIENCE_S)
            for attempt in self._attempts.values():
                attempt.give_up(self._history)

    def _send(self, key: str) -> None:
        try:
            deliver_pending(self._history, key, self._deliver_one)
        except PopassessError as error:  # the deliveries keep waiting, and their page shows that
            logging.getLogger(__name__).warning("%s", error)

    def _deliver_one(self, history: History, delivery_id: int) -> Delivery | None:
        server = mail.configured_server()
        with self._changed:
            if self._is_stopped or not (claim := history.deliveries.claim(delivery_id)):
                return None
            attempt = self._attempts[delivery_id] = _Attempt(claim)
        try:
            return _deliver(history, server, attempt)
        finally:
            with self._changed:
                self._attempts.pop(delivery_id, None)
                self._changed.notify_all()


def deliver_one(history: History, delivery_id: int) -> Delivery | None:
    """Try one of `history.deliveries.due()`. None if another sender was first, or no mail server is set."""
    if not mail.is_configured():
        return None
    server = mail.configured_server()
    claim = history.deliveries.claim(delivery_id)
    return _deliver(history, server, _Attempt(claim)) if claim else None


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


def _deliver(history: History, server: mail.MailServer, attempt: _Attempt) -> Delivery:
    claim, recipient = attempt.claim, attempt.claim.delivery.recipient
    if problem := claim.damage or _objection(history, claim):
        return history.deliveries.settle(claim, "failed", problem)

    def renew_claim() -> None:
        attempt.may_have_left = True  # first, because another thread may give up at any moment
        if not history.deliveries.renew(claim):
            raise mail.MailError("It was stopped while the mail server kept it waiting.")

    try:
        mail.send(server, recipient, claim.subject, claim.message, claim.pdf, renew_claim)
    except mail.MailError as error:
        return _record_failure(history, claim, error)
    except BaseException:  # such as Ctrl-C during a long wait
        attempt.give_up(history)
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
