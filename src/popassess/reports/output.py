"""Puts a finished document into its folder, without harm to the user's files there."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from popassess.core.assessment import FILE_NAME, Assessment
from popassess.core.errors import InputError, PopassessError
from popassess.core.record import Notice
from popassess.reports.formats import printable
from popassess.reports.own_files import OwnFiles
from popassess.reports.pdf import to_pdf as _to_pdf
from popassess.reports.tables.pop import PopTable
from popassess.reports.tables.table import Table
from popassess.support.files import together
from popassess.support.permissions import make_folder

_NO_PANGO = Notice(
    code="no_pdf",
    message="No PDF was written, because Pango is not installed; the HTML report is complete. "
    "Install libpango-1.0-0, libpangoft2-1.0-0, libharfbuzz-subset0 and fonts-lato (Debian, Ubuntu) "
    "or pango (Red Hat, SUSE, conda-forge), then render the report again.",
)


@dataclass(frozen=True)
class Document:
    html: str
    figures: Mapping[str, str]  # SVG by name
    tables: Mapping[str, str]  # CSV by name

    @classmethod
    def of(cls, html: str, figures: Mapping[str, str], tables: Mapping[str, Table | PopTable]) -> Self:
        return cls(printable(html), figures, {name: table.csv() for name, table in tables.items() if table})


@dataclass(frozen=True)
class Rendered:
    pdf: Path | None
    html: Path
    notices: tuple[Notice, ...] = ()
    images: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # of the notes, as they were shown


def check_folder(folder: Path, document: Literal["report", "comparison"] = "report") -> None:
    """Refuse a folder that cannot take the document, or only by overwriting a file of the user's.

    Call it before any long work.
    """
    _check_document(folder, document)
    if document == "report":
        OwnFiles(folder, "assessment").require(FILE_NAME)


def write_assessment(assessment: Assessment, folder: Path) -> None:
    """Write assessment.json. One that the user has edited stays as it is, if it holds this assessment."""
    files = OwnFiles(make_folder(folder), "assessment")
    if not (files.is_foreign(FILE_NAME) and _holds(folder / FILE_NAME, assessment)):
        files.require(FILE_NAME)
    files.replace({FILE_NAME: assessment.to_json()})


def publish(document: Document, folder: Path, stem: str) -> Rendered:
    """Nothing is touched until the PDF exists in memory, and no PDF of older data is left behind."""
    content = _to_pdf(document.html)
    pdf, html = folder / f"{stem}.pdf", folder / f"{stem}.html"
    _check_document(folder, stem)
    with writing_into(folder), together():
        notices = [
            *_write_exhibits(folder / "figures", stem, ".svg", document.figures),
            *_write_exhibits(folder / "tables", stem, ".csv", document.tables),
        ]
        OwnFiles(folder, stem).replace({html.name: document.html} | ({pdf.name: content} if content else {}))
    return Rendered(pdf, html, tuple(notices)) if content else Rendered(None, html, (*notices, _NO_PANGO))


@contextlib.contextmanager
def writing_into(folder: Path) -> Iterator[None]:
    try:
        make_folder(folder)
        yield
    except OSError as error:
        raise PopassessError(
            f"Cannot write the report into {folder}: {error.strerror}.",
            "Check the folder's permissions and free space. The earlier files are unchanged.",
        ) from error


def _check_document(folder: Path, stem: str) -> None:
    for wanted in (folder, folder / "figures", folder / "tables"):
        nearest = next(path for path in (wanted, *wanted.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(
                f"{nearest} is a file.", "Move it, or choose another folder, which need not exist yet."
            )
        if not os.access(nearest, os.W_OK):
            raise InputError(f"You cannot write to {nearest}.", "Choose a folder of your own.")
    OwnFiles(folder, stem).require(f"{stem}.pdf", f"{stem}.html")


def _holds(file: Path, assessment: Assessment) -> bool:
    try:
        return Assessment.load(file) == assessment
    except InputError:
        return False


def _write_exhibits(folder: Path, stem: str, suffix: str, contents: Mapping[str, str]) -> list[Notice]:
    """The report embeds its figures and tables, so a user's file of the same name need not stop it."""
    make_folder(folder)
    kept = OwnFiles(folder, stem).replace({name + suffix: printable(text) for name, text in contents.items()})
    return [
        Notice(
            code="file_kept",
            message=f"{folder / name} is not as popassess wrote it, so it was kept and may be out of date. "
            "Move it away and render again to get the current one.",
        )
        for name in kept
    ]
