"""Assessing profiles that a user has sent."""

import secrets
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile
from pydantic import ValidationError

from popassess.app.portal.pages import go_and_say, go_to, page, status_of
from popassess.app.portal.security import UPLOAD_PATH, Staff, settings_of
from popassess.core.errors import InputError, PopassessError
from popassess.service import uploads
from popassess.service.uploads import Choices, Upload, UploadRequest
from popassess.support import archives

router = APIRouter(prefix=UPLOAD_PATH)


def _upload(upload_id: str) -> Upload:
    if not (upload := uploads.find_upload(upload_id)):
        raise HTTPException(404, "There is no such upload. It may have been deleted.")
    return upload


PathUpload = Annotated[Upload, Depends(_upload)]


@router.get("")
def overview(request: Request, again: str = "") -> Response:
    """`again` is an upload's id, and fills the form so as to analyse its profiles once more."""
    uploads.delete_old_failures(datetime.now(UTC))
    if not again:
        return _overview(request, {})
    earlier = _upload(again)
    choices = earlier.request.choices.model_dump(exclude_none=True)
    return _overview(request, {"path": earlier.profiles or "", **choices})


@router.post("")
def start(
    request: Request,
    staff: Staff,
    key: Annotated[str, Form()],
    path: Annotated[str, Form()] = "",
    file: UploadFile | None = None,
) -> Response:
    """`key` is new on each form, so a double click starts one analysis."""
    typed, database = request.state.form, settings_of(request).database_url
    sent = file if file and file.filename else None
    try:
        wanted = UploadRequest(
            source=_source(sent, path),
            choices=_choices(typed),
            account=staff.name,
            received_at=datetime.now(UTC),
        )
        variables = {"POPASSESS_DATABASE_URL": database} if database else {}
        upload_id = uploads.start_upload(
            f"{key} {sent and sent.size}", wanted, sent.file if sent else None, variables
        )
    except PopassessError as error:
        return _overview(request, typed, status=status_of(error), problem=error)
    return go_to(request, f"{UPLOAD_PATH}/{upload_id}")


@router.get("/{upload_id}")
def follow(request: Request, upload: PathUpload) -> Response:
    return page(request, "upload", upload=upload, failed_days=uploads.FAILED_KEPT.days)


@router.post("/{upload_id}/delete")
def delete(request: Request, upload: PathUpload) -> Response:
    uploads.delete_upload(upload)
    kept = " Its assessment stays in the history." if upload.state == "completed" else ""
    return go_and_say(request, UPLOAD_PATH, f"The portal's files of this upload are deleted.{kept}")


def _source(file: UploadFile | None, typed: str) -> Path:
    path = typed.strip().strip("\"'")
    if bool(file) == bool(path):
        raise InputError(
            "Choose a file or give a path, but not both." if file else "Choose a file, or give a path."
        )
    if file:
        name = "".join(filter(str.isprintable, PureWindowsPath(file.filename or "").name))
        return Path(name[-60:].lstrip(".") or "upload")  # its end tells its format
    if not path.startswith("/") or not path.isprintable():
        raise InputError(f"{path!r} is not a full path.", "Start it with /, as the portal's machine sees it.")
    return Path(path)


def _choices(form: dict[str, str]) -> Choices:
    given = {name: text for name in Choices.model_fields if (text := " ".join(form.get(name, "").split()))}
    try:
        return Choices.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"The field {first['loc'][-1]} cannot be used: {first['msg']}.") from error


def _overview(request: Request, typed: dict[str, Any], **context: Any) -> Response:
    listed, key = uploads.list_uploads(), secrets.token_hex()
    return page(request, "uploads", typed=typed, uploads=listed, key=key, limits=archives, **context)
