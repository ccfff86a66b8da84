"""The queue of approved reports, one row for each recipient. A sender claims a row before it sends."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, RowMapping, func, select, update

from popassess.core.errors import InputError
from popassess.core.record import Record
from popassess.history.checksums import DamagedRowError, sha256, verify, with_checksum
from popassess.history.database import Database
from popassess.history.tables import approvals, assessments, deliveries, notes, now

# `uncertain`: the mail may have arrived, so only a person may decide to send it again
DeliveryState = Literal["pending", "sending", "sent", "failed", "uncertain", "withdrawn"]

# Longer than the mail server may take over all commands before the message, or over the message itself.
# The sender renews its claim between the two.
CLAIM_TIMEOUT = timedelta(hours=1)
_ABANDONED = "The sender stopped before it recorded the outcome."


class Delivery(Record):
    id: int
    approval_id: int
    recipient: str
    state: DeliveryState
    attempts: int
    due_at: datetime  # of the next attempt; while sending, the end of the claim
    sent_at: datetime | None
    error: str


@dataclass(frozen=True)
class Claim:
    """A claimed delivery, with all that was approved."""

    delivery: Delivery
    assessment_id: str
    subject: str
    message: str
    pdf: bytes
    damage: str  # empty if all of it is as it was approved


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, key: str, approval_id: int | None = None) -> list[Delivery]:
        wanted = select(deliveries).where(_of_assessment(key)).order_by(deliveries.c.id)
        if approval_id is not None:
            wanted = wanted.where(deliveries.c.approval_id == approval_id)
        return self._database.records(Delivery, wanted, deliveries)

    def due(self, key: str | None = None) -> list[int]:
        """What waits to be sent now. Claims whose sender has died become uncertain."""
        overdue = deliveries.c.due_at <= now()
        wanted = select(deliveries.c.id).where(deliveries.c.state == "pending", overdue)
        with self._database.writing() as connection:
            abandoned = update(deliveries).where(deliveries.c.state == "sending", overdue)
            connection.execute(abandoned.values(state="uncertain", error=_ABANDONED))
            chosen = wanted.where(_of_assessment(key)) if key else wanted
            return list(connection.scalars(chosen.order_by(deliveries.c.id)))

    def claim(self, delivery_id: int) -> Claim | None:
        """None when another sender was first, or the approval was withdrawn."""
        waiting = (
            deliveries.c.id == delivery_id,
            deliveries.c.state == "pending",
            deliveries.c.due_at <= now(),
        )
        claimed = {"state": "sending", "attempts": deliveries.c.attempts + 1, "due_at": now() + CLAIM_TIMEOUT}
        with self._database.writing() as connection:
            if not connection.execute(update(deliveries).where(*waiting).values(claimed)).rowcount:
                return None
            row = (
                connection.execute(select(deliveries).where(deliveries.c.id == delivery_id)).mappings().one()
            )
            held = (
                connection.execute(select(approvals).where(approvals.c.id == row["approval_id"]))
                .mappings()
                .one()
            )
            approved = {name: held[name] for name in ("assessment_id", "subject", "message", "pdf")}
            return Claim(Delivery.model_validate(row), **approved, damage=_damage(row, held))

    def renew(self, claim: Claim) -> bool:
        """Extend a claim. False if it has passed to another sender, or its approval was withdrawn."""
        with self._database.writing() as connection:
            lock_assessment(connection, claim.assessment_id)
            if claim.delivery.approval_id != _current_approval(connection, claim.assessment_id):
                return False
            renewed = update(deliveries).where(*_still_held(claim))
            values = {"state": "sending", "error": "", "due_at": now() + CLAIM_TIMEOUT}
            return connection.execute(renewed.values(values)).rowcount > 0

    def settle(
        self, claim: Claim, state: DeliveryState, error: str = "", wait: timedelta = timedelta()
    ) -> Delivery:
        """Record how an attempt ended. `pending` tries again after `wait`.

        A late failure must not undo what happened since. A late success counts, and stops a repeat.
        """
        key, this = claim.assessment_id, deliveries.c.id == claim.delivery.id
        with self._database.writing() as connection:
            lock_assessment(connection, key)
            if state == "pending" and claim.delivery.approval_id != _current_approval(connection, key):
                state = "withdrawn"
            sent_at = now() if state == "sent" else None
            outcome = {"state": state, "error": error, "sent_at": sent_at, "due_at": now() + wait}
            chosen = (this,) if state == "sent" else _still_held(claim)
            connection.execute(update(deliveries).where(*chosen).values(outcome))
            update_state(connection, key)
            return Delivery.model_validate(
                connection.execute(select(deliveries).where(this)).mappings().one()
            )

    def retry(self, key: str, recipients: Iterable[str], *, uncertain_too: bool = False) -> None:
        """Make the current approval's unsent deliveries to these recipients due now."""
        unsent = deliveries.c.state.in_(["pending", "failed", *["uncertain"] * uncertain_too])
        named = func.lower(deliveries.c.recipient).in_([recipient.lower() for recipient in recipients])
        with self._database.writing() as connection:
            lock_assessment(connection, key)
            current = deliveries.c.approval_id == _current_approval(connection, key)
            chosen = update(deliveries).where(current, unsent, named)
            connection.execute(chosen.values(state="pending", due_at=now()))

    def drop(self, key: str, delivery_id: int) -> bool:
        """Give up one delivery, such as one to a mistyped address. False if it no longer waits."""
        with self._database.writing() as connection:
            lock_assessment(connection, key)
            dropped = withdraw(connection, key, deliveries.c.id == delivery_id)
            update_state(connection, key)
        return dropped > 0

    def confirm(self, key: str, delivery_id: int) -> bool:
        """Record that an uncertain delivery has arrived. False if it is not uncertain."""
        chosen = _of_assessment(key), deliveries.c.id == delivery_id, deliveries.c.state == "uncertain"
        with self._database.writing() as connection:
            lock_assessment(connection, key)
            changed = connection.execute(update(deliveries).where(*chosen).values(state="sent", error=""))
            update_state(connection, key)
            return changed.rowcount > 0


def lock_assessment(connection: Connection, key: str) -> None:
    """Make others who change this assessment wait for the end of the transaction."""
    if not connection.scalar(select(assessments.c.id).where(assessments.c.id == key).with_for_update()):
        raise InputError(f"The history has no assessment {key}.")


def queue(database: Database, connection: Connection, approval_id: int, recipients: Iterable[str]) -> None:
    for recipient in recipients:
        same = (
            deliveries.c.approval_id == approval_id,
            func.lower(deliveries.c.recipient) == recipient.lower(),
        )
        fresh: dict[str, Any] = {"state": "pending", "due_at": now(), "error": ""}
        if connection.scalar(select(deliveries.c.id).where(*same)):
            connection.execute(
                update(deliveries).where(*same, deliveries.c.state == "withdrawn").values(fresh)
            )
        else:
            row = {"approval_id": approval_id, "recipient": recipient, "attempts": 0}
            database.insert_new(connection, deliveries, **with_checksum(deliveries, row | fresh))


def withdraw(connection: Connection, key: str, *conditions: ColumnElement[bool]) -> int:
    unsent = deliveries.c.state.in_(["pending", "failed"])
    chosen = update(deliveries).where(_of_assessment(key), unsent, *conditions)
    return connection.execute(chosen.values(state="withdrawn")).rowcount


def update_state(connection: Connection, key: str) -> None:
    """An assessment is `sent` once every recipient has the approved report."""
    approval_id = _current_approval(connection, key)
    found = connection.scalars(select(deliveries.c.state).where(deliveries.c.approval_id == approval_id))
    state = "sent" if set(found) - {"withdrawn"} == {"sent"} else "approved" if approval_id else "draft"
    connection.execute(update(assessments).where(assessments.c.id == key).values(state=state))


def _damage(delivery: RowMapping, approval: RowMapping) -> str:
    """Not an exception, so that one damaged delivery fails alone and the queue goes on."""
    try:
        verify(deliveries, delivery)
        verify(approvals, approval)
    except DamagedRowError as error:
        return f"The history is damaged: {error}."
    if sha256(approval["pdf"]) != approval["pdf_sha256"]:
        return "The stored PDF is not the one that was approved."
    return ""


def _still_held(claim: Claim) -> tuple[ColumnElement[bool], ...]:
    """A claim that ran out is still the sender's until a person or another sender acts on it."""
    return (
        deliveries.c.id == claim.delivery.id,
        deliveries.c.attempts == claim.delivery.attempts,
        deliveries.c.state.in_(["sending", "uncertain"]),
    )


def _of_assessment(key: str) -> ColumnElement[bool]:
    return deliveries.c.approval_id.in_(select(approvals.c.id).where(approvals.c.assessment_id == key))


def _current_approval(connection: Connection, key: str) -> int | None:
    latest = select(func.coalesce(func.max(notes.c.revision), 0)).where(notes.c.assessment_id == key)
    current = approvals.c.assessment_id == key, approvals.c.notes_revision == latest.scalar_subquery()
    return connection.execute(select(approvals.c.id).where(*current)).scalar()
