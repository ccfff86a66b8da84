import io

import pypdf
import pytest

from popassess.reports.pdf import to_pdf


@pytest.mark.slow
@pytest.mark.parametrize("end", [" <code>abc</code>", "\n"])
def test_no_line_ends_after_its_first_word(end):
    paragraphs = (f'<p style="width: {width}px">The share of a run.{end}</p>' for width in range(80, 180, 2))
    pdf = to_pdf("<style>p { font: 10pt sans-serif }</style>" + "".join(paragraphs))
    lines = [
        line for page in pypdf.PdfReader(io.BytesIO(pdf)).pages for line in page.extract_text().split("\n")
    ]
    assert sum(line.startswith("The share") for line in lines) == 50
