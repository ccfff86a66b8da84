import io

import pypdf
import pytest

from popassess.reports import write_report
from popassess.reports.pdf import to_pdf
from popassess.support import forked
from tests.helpers.reports import series


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_figures_from_another_process_give_the_same_report(tmp_path, monkeypatch):
    alone = write_report(series(2), tmp_path / "alone")
    monkeypatch.setattr(forked, "can_fork", lambda: True)
    rendered = write_report(series(2), tmp_path)

    assert rendered.html.read_text() == alone.html.read_text()
    assert rendered.pdf.read_bytes() == alone.pdf.read_bytes()
    text = "".join(page.extract_text() for page in pypdf.PdfReader(rendered.pdf).pages)
    assert "Time in compute_flux" in text  # which only the chart says


@pytest.mark.slow
@pytest.mark.parametrize("end", [" <code>abc</code>", "\n"])
def test_no_line_ends_after_its_first_word(end):
    paragraphs = (f'<p style="width: {width}px">The share of a run.{end}</p>' for width in range(80, 180, 2))
    pdf = to_pdf("<style>p { font: 10pt sans-serif }</style>" + "".join(paragraphs))
    lines = [
        line for page in pypdf.PdfReader(io.BytesIO(pdf)).pages for line in page.extract_text().split("\n")
    ]
    assert sum(line.startswith("The share") for line in lines) == 50
