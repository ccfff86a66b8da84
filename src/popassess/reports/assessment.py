"""The report on one assessment."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from popassess.core.approval import Approval
from popassess.core.assessment import Assessment
from popassess.core.settings import Branding
from popassess.reports import exhibits
from popassess.reports.advice import advise, open_question
from popassess.reports.charts.figures import draw
from popassess.reports.facts import Facts
from popassess.reports.findings import word, word_findings
from popassess.reports.formats import NBSP, printable
from popassess.reports.notes import markdown
from popassess.reports.notes.file import read_notes, remember, review
from popassess.reports.notes.images import Images, image_key, media_type, read_images
from popassess.reports.notes.parse import Notes, parse_notes
from popassess.reports.notes.size import recommending
from popassess.reports.output import Document, Rendered, publish, writing_into
from popassess.reports.page_one import fit_page_one
from popassess.reports.pdf import garbage_collection_paused
from popassess.reports.plain_text import plain_text
from popassess.reports.templating import UNBRANDED, data_uri, templates
from popassess.support.masking import mask_assessment


@garbage_collection_paused()
def write_report(
    assessment: Assessment,
    folder: Path,
    *,
    branding: Branding = UNBRANDED,
    approval: Approval | None = None,
    acknowledge: bool = False,
    images: Images | None = None,
) -> Rendered:
    """Write report.pdf, report.html, figures/ and tables/, with the notes that the folder holds.

    `acknowledge` confirms that the notes hold for this assessment's numbers.
    `images` stand in for those in the folder.
    """
    notes = parse_notes(read_notes(folder))
    notices, basis = review(assessment, notes, folder, acknowledge=acknowledge)
    if images is None:
        images, unusable = read_images(notes, folder)
        notices += tuple(unusable)
    with templates(branding) as environment:
        document = _compose(assessment, notes, images, approval, environment)
        starter = environment.get_template("notes-starter.md").render(ids=[f.id for f in assessment.findings])
    rendered = publish(document, folder, "report")
    with writing_into(folder):
        remember(basis, starter, folder)
    return replace(
        rendered, notices=(*notices, *open_question(assessment, notes), *rendered.notices), images=images
    )


def render_html(
    assessment: Assessment,
    notes_text: str = "",
    *,
    branding: Branding = UNBRANDED,
    approval: Approval | None = None,
    images: Images | None = None,
) -> str:
    """The whole report as one self-contained page."""
    with templates(branding) as environment:
        return _compose(assessment, parse_notes(notes_text), images or {}, approval, environment).html


def summary_text(assessment: Assessment, notes_text: str = "", *, branding: Branding = UNBRANDED) -> str:
    """The sentences of page one as plain text, a paragraph or list item to a line."""
    with templates(branding) as environment:
        context = _context(assessment, parse_notes(notes_text), lambda _: "data:,", environment)
        html = environment.get_template("summary-text.html").render(context)
    return printable(plain_text(html)).replace(NBSP, " ")


def _context(
    assessment: Assessment, notes: Notes, images: markdown.ImageSource, environment: jinja2.Environment
) -> dict[str, Any]:
    assessment = recommending(notes.size, mask_assessment(assessment))
    facts = Facts(assessment, notes.size.text if notes.size else "")
    findings = word_findings(assessment, notes, environment, images)
    standing = [each.measured for each in findings if each.measured and not each.cause_is_consultants]
    return {
        "assessment": assessment,
        "facts": facts,
        "sizes": facts.sizes,
        "largest": facts.largest,
        "reference": facts.reference,
        "thresholds": assessment.thresholds,
        "findings": findings,
        "fit_page_one": fit_page_one,
        "title_of": lambda finding: word(finding, assessment, environment).title,
        "advice": advise(assessment, facts, standing, environment),
        "prose": {name: markdown.blocks(text, images) for name, text in notes.prose.items()},
    }


def _compose(
    assessment: Assessment,
    notes: Notes,
    images: Images,
    approval: Approval | None,
    environment: jinja2.Environment,
) -> Document:
    def embedded(address: str) -> str | None:
        content = images.get(image_key(address))
        return data_uri(media_type(content), content) if content else None

    context = _context(assessment, notes, embedded, environment)
    tables = exhibits.tables(context["assessment"], context["facts"])
    figures = draw(context["assessment"], context["facts"], context["findings"])
    html = environment.get_template("report.html").render(
        context,
        tables=tables,
        figures=figures.svgs,
        panels=figures.panels,
        see_also=figures.see_also,
        approval=approval,
    )
    return Document.of(html, figures.svgs, tables)
