import pypdf
import pytest

from popassess.reports import write_report
from popassess.support import forked
from tests.helpers.reports import Page, series


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_figures_from_another_process_reach_the_pdf_and_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(forked, "can_fork", lambda: True)
    rendered = write_report(series(2), tmp_path)

    text = "".join(page.extract_text() for page in pypdf.PdfReader(rendered.pdf).pages)
    assert "Time in compute_flux" in text  # which only the chart says
    assert "Time in compute_flux" in (tmp_path / "figures/finding_1.svg").read_text()
    assert "Time in compute_flux" in "".join(Page(rendered.html.read_text()).figures)
