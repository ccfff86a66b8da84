"""Reports as PDF and HTML, with their figures and tables. Matplotlib and WeasyPrint load on first use."""

from .assessment import render_html, summary_text, write_report
from .comparison import trend_svg, write_comparison
from .notes.file import check_notes, read_notes
from .notes.parse import NOTES_FILE
from .output import Rendered

__all__ = [
    "NOTES_FILE",
    "Rendered",
    "check_notes",
    "read_notes",
    "render_html",
    "summary_text",
    "trend_svg",
    "write_comparison",
    "write_report",
]
