"""Reports as PDF and HTML, with their figures and tables. WeasyPrint loads on first use."""

from popassess.reports.assessment import render_html, summary_text, write_report
from popassess.reports.comparison import trend_svg, write_comparison
from popassess.reports.notes.file import check_notes, read_notes
from popassess.reports.notes.parse import NOTES_FILE
from popassess.reports.output import Rendered, check_folder, write_assessment

__all__ = [
    "NOTES_FILE",
    "Rendered",
    "check_folder",
    "check_notes",
    "read_notes",
    "render_html",
    "summary_text",
    "trend_svg",
    "write_assessment",
    "write_comparison",
    "write_report",
]
