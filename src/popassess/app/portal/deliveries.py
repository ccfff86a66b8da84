"""Sending an approved report. Each action says what came of it."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Form, Path, Request, Response

from popassess.app.portal.pages import go_and_say
from popassess.app.portal.security import PathEntry, Store
from popassess.history import History
from popassess.service.delivery import BackgroundSender

router = APIRouter(prefix="/assessments/{key}")
RowId = Annotated[int, Path(ge=0, lt=2**31)]
_OUTCOMES = {
    "had": "Not sent again to {}: they have it already.",
    "sent": "Sent to {}.",
    "sending": "Still sending to {}.",
    "pending": "Not sent yet to {}: the mail waits.",
    "failed": "Not sent to {}: it failed.",
    "uncertain": "It may have reached {}, and is sent again only if you ask.",
    "withdrawn": "Not sent to {}: it was withdrawn.",
}


@router.post("/retry")
def retry(
    request: Request,
    history: Store,
    entry: PathEntry,
    recipient: Annotated[str, Form()],
    uncertain: Annotated[bool, Form()] = False,
) -> Response:
    outcome = send_to(request, history, entry.id, [recipient], uncertain_too=uncertain)
    return go_and_say(request, f"/assessments/{entry.id}", outcome)


@router.post("/deliveries/{delivery_id}/drop")
def drop(request: Request, history: Store, entry: PathEntry, delivery_id: RowId) -> Response:
    is_done = history.deliveries.drop(entry.id, delivery_id)
    outcome = "That mail will not be sent." if is_done else "Nothing was stopped: that mail no longer waits."
    return go_and_say(request, f"/assessments/{entry.id}", outcome)


@router.post("/deliveries/{delivery_id}/confirm")
def confirm(request: Request, history: Store, entry: PathEntry, delivery_id: RowId) -> Response:
    is_done = history.deliveries.confirm(entry.id, delivery_id)
    outcome = "That mail now counts as sent." if is_done else "Nothing changed: that mail is not in doubt."
    return go_and_say(request, f"/assessments/{entry.id}", outcome)


def send_to(
    request: Request, history: History, key: str, recipients: Sequence[str], *, uncertain_too: bool = False
) -> str:
    """Try the current approval's deliveries to these recipients now, and say how they stand."""
    if not (signed := history.reviews.approval(key, history.reviews.notes(key).revision)):
        return "Nothing was sent: the report is a draft again."
    had = {each.id for each in history.deliveries.of(key, signed.id) if each.state == "sent"}
    history.deliveries.retry(key, recipients, uncertain_too=uncertain_too)
    sender: BackgroundSender = request.app.state.sender
    sender.send(key)
    wanted = {recipient.lower() for recipient in recipients}
    by_state: dict[str, list[str]] = {}
    for each in history.deliveries.of(key, signed.id):
        if each.recipient.lower() in wanted:
            by_state.setdefault("had" if each.id in had else each.state, []).append(each.recipient)
    outcomes = (_OUTCOMES[state].format(_listed(names)) for state, names in by_state.items())
    return " ".join(outcomes) or "Nothing was sent: this approval has no such recipient."


def _listed(recipients: Sequence[str]) -> str:
    return ", ".join(recipients) if len(recipients) <= 3 else f"{len(recipients)} recipients"
