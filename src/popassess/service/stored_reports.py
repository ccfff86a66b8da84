"""Renders an assessment from the history with its notes, as a draft or signed. Imports no Prefect."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from popassess import reports
from popassess.core.approval import Approval
from popassess.core.assessment import Assessment
from popassess.core.comparison import Comparison
from popassess.core.errors import PopassessError
from popassess.core.settings import Branding
from popassess.history import History
from popassess.history.reviews import Notes
from popassess.reports.notes.images import Images
from popassess.support.masking import mask_assessment

rendering = threading.Lock()  # a PDF takes much memory


def report_html(history: History, key: str) -> bytes:
    """The report with the current notes, signed if they are approved."""
    notes = history.reviews.notes(key)
    stored = history.reviews.approval(key, notes.revision)
    approval = Approval(who=stored.signer, when=stored.approved_at) if stored else None

    def render(assessment: Assessment, branding: Branding) -> bytes:
        images = history.reviews.images(key)
        return reports.render_html(
            assessment, notes.text, branding=branding, approval=approval, images=images
        ).encode()

    return _rendered_once(history, key, notes, "report.signed.html" if stored else "report.html", render)


def report_pdf(history: History, key: str) -> bytes:
    """The approved PDF, or else the draft with the current notes."""
    notes = history.reviews.notes(key)
    stored = history.reviews.approval(key, notes.revision)
    if stored and (signed := history.reviews.approved_pdf(key, stored.id)):
        return signed

    def render(assessment: Assessment, branding: Branding) -> bytes:
        return render_pdf(assessment, notes.text, history.reviews.images(key), branding)

    return _rendered_once(history, key, notes, "report.pdf", render)


def comparison_pdf(history: History, comparison: Comparison, old: str, new: str) -> bytes:
    """`old` and `new` are the ids of its two ends, whose notes word the findings."""
    notes = history.reviews.notes(old).text, history.reviews.notes(new).text
    with rendering, history.branding(new) as branding, TemporaryDirectory() as folder:
        return _pdf_of(reports.write_comparison(comparison, Path(folder), branding=branding, notes=notes))


def render_pdf(
    assessment: Assessment, notes: str, images: Images, branding: Branding, approval: Approval | None = None
) -> bytes:
    """The caller holds `rendering`."""
    with TemporaryDirectory() as folder:
        Path(folder, reports.NOTES_FILE).write_text(notes, encoding="utf-8")
        return _pdf_of(
            reports.write_report(
                assessment, Path(folder), branding=branding, approval=approval, images=images
            )
        )


def holds_secrets(assessment: Assessment) -> bool:
    """The first release stored commands with their passwords, and printed them in its reports."""
    return mask_assessment(assessment) != assessment


def _pdf_of(rendered: reports.Rendered) -> bytes:
    if rendered.pdf is None:
        raise PopassessError(rendered.notices[-1].message)
    return rendered.pdf.read_bytes()


def _rendered_once(
    history: History, key: str, notes: Notes, name: str, render: Callable[[Assessment, Branding], bytes]
) -> bytes:
    assessment = history.get(key)
    may_reuse = not holds_secrets(assessment)
    if may_reuse and (stored := history.file(key, name)):
        return stored
    with rendering, history.branding(key) as branding:
        if may_reuse and (stored := history.file(key, name)):  # the lock's last holder has rendered it
            return stored
        content = render(assessment, branding)
        with suppress(PopassessError):  # a history that is full can still be read
            history.reviews.keep_report(key, notes.revision, name, content)
    return content
