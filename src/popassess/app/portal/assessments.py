"""One assessment: its report, the consultant's notes and the approval."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from popassess.app.portal.changes import Seen, changes_since, remember_seen, seen_before
from popassess.app.portal.deliveries import RowId, send_to
from popassess.app.portal.pages import go_and_say, go_to, page, pdf, status_of
from popassess.app.portal.security import SANDBOX_HEADERS, PathEntry, Staff, Store
from popassess.core.errors import InputError, PopassessError
from popassess.core.record import Notice
from popassess.history import Entry, History
from popassess.reports import mail
from popassess.service import approval, stored_reports
from popassess.support.masking import mask_assessment

router = APIRouter(prefix="/assessments/{key}")
Text = Annotated[str, Form()]
_LINK_ELSEWHERE = re.compile(rb'<a (?=href="(?!#))')


@router.get("")
def show(request: Request, history: Store, entry: PathEntry, key: str) -> Response:
    if key != entry.id:  # the browser remembers what it showed under the whole id
        return go_to(request, f"/assessments/{entry.id}")
    return _assessment_page(request, history, entry, recipients=", ".join(entry.recipients))


@router.get("/report.html")
def report_html(history: Store, entry: PathEntry) -> Response:
    try:
        html = stored_reports.report_html(history, entry.id)
    except PopassessError as error:  # this is shown in a frame, which our error page forbids
        return PlainTextResponse(str(error), status_of(error), SANDBOX_HEADERS)
    return HTMLResponse(_LINK_ELSEWHERE.sub(b'<a target="_blank" ', html), headers=SANDBOX_HEADERS)


@router.get("/report.pdf")
def report_pdf(history: Store, entry: PathEntry) -> Response:
    stage = "draft" if entry.state == "draft" else ""
    return pdf(stored_reports.report_pdf(history, entry.id), "assessment", entry.code, entry.version, stage)


@router.get("/assessment.json")
def measurements(history: Store, entry: PathEntry) -> Response:
    return Response(mask_assessment(history.get(entry.id)).to_json(), media_type="application/json")


@router.get("/approvals/{approval_id}.pdf")
def approved_pdf(history: Store, entry: PathEntry, approval_id: RowId) -> Response:
    if not (content := history.reviews.approved_pdf(entry.id, approval_id)):
        raise HTTPException(404, "This assessment has no such approval.")
    return pdf(content, "assessment", entry.code, entry.version)


@router.get("/notes")
def edit_notes(request: Request, history: Store, entry: PathEntry) -> Response:
    return _notes_page(request, history, entry)


@router.post("/notes")
def save_notes(
    request: Request,
    history: Store,
    staff: Staff,
    entry: PathEntry,
    seen: Seen,
    text: Text = "",
    then: Text = "",
) -> Response:
    """With `then`, the editor is left for the approval."""
    here = f"/assessments/{entry.id}"
    try:
        if then and _is_as_seen(history, entry.id, seen, text):
            return remember_seen(request, go_to(request, here), entry.id, seen)
        saved = approval.save_notes(history, entry.id, text, author=staff.name, seen=seen)
    except PopassessError as error:  # the consultant's text stays in the form
        return _notes_page(request, history, entry, seen, status=status_of(error), problem=error, text=text)
    message = "The notes are saved." if saved.revision != seen else "The notes had no changes to save."
    if entry.state != "draft":
        is_draft = history.entry(entry.id).state == "draft"
        message += " The report needs a new approval." if is_draft else " The approval stands."
    response = go_and_say(request, here if then else f"{here}/notes", message)
    return remember_seen(request, response, entry.id, saved.revision)


@router.post("/approve")
def approve(
    request: Request,
    history: Store,
    staff: Staff,
    entry: PathEntry,
    seen: Seen,
    recipients: Text = "",
    acknowledge: Annotated[bool, Form()] = False,
) -> Response:
    """For a report that is approved already, this adds recipients."""
    earlier = history.reviews.approvals(entry.id)
    try:
        signed = approval.approve(
            history,
            entry.id,
            seen=seen,
            account=staff.name,
            signer=staff.signer,
            recipients=[recipients],
            acknowledge=acknowledge,
        )
    except PopassessError as error:
        return _assessment_page(
            request, history, entry, seen, status=status_of(error), problem=error, recipients=recipients
        )
    addresses = mail.parse_recipients([recipients])
    sent = (
        send_to(request, history, entry.id, addresses)
        if addresses
        else "With no recipient, nothing was sent."
    )
    message = f"The approval by {signed.signer} stands." if signed in earlier else "The report is approved."
    response = go_and_say(request, f"/assessments/{entry.id}", f"{message} {sent}")
    return remember_seen(request, response, entry.id, signed.notes_revision)


def _is_as_seen(history: History, key: str, seen: int, text: str) -> bool:
    shown = next((each.text for each in history.reviews.revisions(key) if each.revision == seen), "")
    return text.splitlines() == shown.splitlines()


def _mail_problem() -> PopassessError | None:
    try:
        mail.configured_server()
    except InputError as error:
        return error
    return None


def _review(request: Request, history: History, entry: Entry, seen: int | None) -> dict[str, Any]:
    assessment, notes = history.get(entry.id), history.reviews.notes(entry.id)
    try:
        warnings = approval.notes_warnings(history, entry.id, assessment, notes)
    except PopassessError as error:  # the page may be about to give unsaved text back
        warnings = (Notice(code="notes_unchecked", message=f"The notes could not be checked: {error}"),)
    seen = seen_before(request, notes) if seen is None else seen
    return {
        "entry": entry,
        "assessment": assessment,
        "notes": notes,
        "notes_warnings": warnings,
        "seen": seen,
        "changes": changes_since(history, entry.id, seen, notes),
    }


def _assessment_page(
    request: Request, history: History, entry: Entry, seen: int | None = None, **context: Any
) -> Response:
    review, approvals = _review(request, history, entry, seen), history.reviews.approvals(entry.id)
    signed = next((each for each in approvals if each.notes_revision == review["notes"].revision), None)
    response = page(
        request,
        "assessment",
        **review,
        **context,
        approvals=approvals,
        signed=signed,
        objection=approval.objection(history, entry.id, signed) if signed else "",
        needs_confirming=bool(approval.outdated(review["notes_warnings"])),
        deliveries=history.deliveries.of(entry.id),
        mail_problem=_mail_problem(),
    )
    return remember_seen(request, response, entry.id, review["seen"])


def _notes_page(
    request: Request, history: History, entry: Entry, seen: int | None = None, **context: Any
) -> Response:
    review = _review(request, history, entry, seen)
    earlier = history.reviews.revisions(entry.id)[:-1]
    usual = {
        "text": review["notes"].text,
        "clash": bool(review["changes"] and "text" in context),
        "earlier": earlier,
    }
    response = page(request, "notes", **review, **(usual | context))
    return remember_seen(request, response, entry.id, review["seen"])
