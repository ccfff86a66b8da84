"""One assessment: its report, the consultant's notes, the approval and the deliveries."""

import logging
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Depends, Form, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from popassess.app.portal.pages import go_to, page, pdf, status_of
from popassess.app.portal.security import SANDBOX_HEADERS, Staff, Store
from popassess.core.errors import InputError, PopassessError
from popassess.core.record import Notice
from popassess.history import Entry, History
from popassess.history.reviews import ConflictError
from popassess.reports import mail
from popassess.service import approval, stored_reports
from popassess.service.delivery import deliver_pending
from popassess.support.masking import mask_assessment

router = APIRouter(prefix="/assessments/{key}")


def _entry(history: Store, key: str) -> Entry:
    return history.entry(key)


PathEntry = Annotated[Entry, Depends(_entry)]
Seen = Annotated[int, Form()]  # the revision of the notes that the page showed
Text = Annotated[str, Form()]
RowId = Annotated[int, Path(ge=0, lt=2**31)]


@router.get("")
def show(request: Request, history: Store, entry: PathEntry) -> Response:
    return _assessment_page(request, history, entry, recipients=", ".join(entry.recipients))


@router.get("/report.html")
def report_html(history: Store, entry: PathEntry) -> Response:
    try:
        return HTMLResponse(stored_reports.report_html(history, entry.id), headers=SANDBOX_HEADERS)
    except PopassessError as error:  # this is shown in a frame, which our error page forbids
        return PlainTextResponse(str(error), status_of(error), SANDBOX_HEADERS)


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
    request: Request, history: Store, staff: Staff, entry: PathEntry, seen: Seen, text: Text = ""
) -> Response:
    try:
        approval.save_notes(history, entry.id, text, author=staff.name, seen=seen)
    except PopassessError as error:  # the consultant's text stays in the form
        clash = isinstance(error, ConflictError)
        return _notes_page(
            request, history, entry, status=status_of(error), problem=error, text=text, clash=clash
        )
    return go_to(request, f"/assessments/{entry.id}/notes")


@router.post("/approve")
def approve(
    request: Request,
    history: Store,
    staff: Staff,
    entry: PathEntry,
    afterwards: BackgroundTasks,
    seen: Seen,
    recipients: Text = "",
    acknowledge: Annotated[bool, Form()] = False,
) -> Response:
    """For a report that is approved already, this adds recipients."""
    try:
        approval.approve(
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
            request, history, entry, status=status_of(error), problem=error, recipients=recipients
        )
    afterwards.add_task(_deliver, history, entry.id)
    return go_to(request, f"/assessments/{entry.id}")


@router.post("/retry")
def retry(
    request: Request,
    history: Store,
    entry: PathEntry,
    afterwards: BackgroundTasks,
    recipient: Text,
    uncertain: Annotated[bool, Form()] = False,
) -> Response:
    history.deliveries.retry(entry.id, mail.parse_recipients([recipient]), uncertain_too=uncertain)
    afterwards.add_task(_deliver, history, entry.id)
    return go_to(request, f"/assessments/{entry.id}")


@router.post("/deliveries/{delivery_id}/drop")
def drop(request: Request, history: Store, entry: PathEntry, delivery_id: RowId) -> Response:
    history.deliveries.drop(entry.id, delivery_id)
    return go_to(request, f"/assessments/{entry.id}")


@router.post("/deliveries/{delivery_id}/confirm")
def confirm(request: Request, history: Store, entry: PathEntry, delivery_id: RowId) -> Response:
    history.deliveries.confirm(entry.id, delivery_id)
    return go_to(request, f"/assessments/{entry.id}")


def _deliver(history: History, key: str) -> None:
    try:
        deliver_pending(history, key)
    except PopassessError as error:  # the deliveries keep waiting, and the page shows that
        logging.getLogger(__name__).warning("%s", error)


def _mail_problem() -> PopassessError | None:
    try:
        mail.configured_server()
    except InputError as error:
        return error
    return None


def _review(history: History, entry: Entry) -> dict[str, Any]:
    assessment, notes = history.get(entry.id), history.reviews.notes(entry.id)
    try:
        warnings = approval.notes_warnings(history, entry.id, assessment, notes)
    except PopassessError as error:  # the page may be about to give unsaved text back
        warnings = (Notice(code="notes_unchecked", message=f"The notes could not be checked: {error}"),)
    return {"entry": entry, "assessment": assessment, "notes": notes, "notes_warnings": warnings}


def _assessment_page(request: Request, history: History, entry: Entry, **context: Any) -> Response:
    review, approvals = _review(history, entry), history.reviews.approvals(entry.id)
    signed = next((each for each in approvals if each.notes_revision == review["notes"].revision), None)
    return page(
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


def _notes_page(request: Request, history: History, entry: Entry, **context: Any) -> Response:
    review = _review(history, entry)
    earlier = history.reviews.revisions(entry.id)[:-1]
    usual = {"text": review["notes"].text, "clash": False, "earlier": earlier}
    return page(request, "notes", **review, **(usual | context))
