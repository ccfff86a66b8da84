"""The report on a comparison."""

from xml.etree import ElementTree

import pypdf
import pytest

from popassess.core.settings import Branding
from popassess.metrics.comparison import compare
from popassess.reports import trend_svg, write_comparison
from popassess.reports.notes.parse import parse_notes
from popassess.reports.outcomes import word_outcomes
from popassess.reports.templating import templates
from tests.helpers.reports import Page, recorded, series

pytestmark = pytest.mark.slow


def test_a_regression_is_traced_to_its_region(tmp_path):
    new = recorded("regression/v2-4x1").model_copy(update={"version": "2.0"})
    rendered = write_comparison(compare(recorded("imbalance/4x1"), new), tmp_path)
    front = pypdf.PdfReader(rendered.pdf).pages[0].extract_text()
    assert "The new version is slower." in front
    assert "DRAFT" not in front
    waterfall = list(ElementTree.parse(tmp_path / "figures/change_by_region.svg").getroot().itertext())
    assert waterfall.index("Old: 1.0") < waterfall.index("apply_boundary") < waterfall.index("New: 2.0")
    assert "Runtime 1.28 s 1.47 s" in Page(rendered.html.read_text()).text


def test_a_cured_finding_is_shown_as_resolved_on_another_machine(tmp_path):
    new = series(2, 4, skew=0).model_copy(update={"machine": "<b>next</b>"})
    page = Page(write_comparison(compare(series(2, 4), new), tmp_path).html.read_text())
    assert "<b>next</b> is faster than cluster." in page.text
    assert "Earlier findings resolved: 1 of 1." in page.text
    assert "Core for core" in page.text
    assert "<b>next</b>" in page.text


def test_the_trend_names_every_version_and_size():
    versions = [series(2, 4, slower=1 + n / 10).model_copy(update={"version": f"${n}<"}) for n in range(3)]
    texts = set(ElementTree.fromstring(trend_svg(compare(*versions))).itertext())
    assert {"$0<", "$1<", "$2<", "2×1", "4×1"} <= texts


def test_different_programs_are_compared_with_the_consultants_findings(tmp_path):
    new = series(4, skew=0).model_copy(update={"code": "other"})
    notes = "# Finding imbalance:compute_flux\nTitle: Uneven *flux*\n# Add Link FFTW\n# Internal\nSECRET"
    text = Page(write_comparison(compare(series(4), new), tmp_path, notes=(notes, "")).html.read_text()).text
    assert "What changed" in text
    assert "resolved: 1 of 1. New findings: none. These data cannot tell what became of 1 finding." in text
    assert "Uneven flux" in text
    assert "Link FFTW The consultant added it" in text
    assert "SECRET" not in text


def test_a_finding_is_left_out_when_neither_report_shows_it():
    dropped, none = parse_notes("# Drop imbalance:compute_flux"), parse_notes("")
    remains, cured = compare(series(4), series(4)), compare(series(4), series(4, skew=0))
    with templates(Branding()) as environment:
        assert word_outcomes(cured, dropped, none, environment) == []
        assert word_outcomes(remains, dropped, dropped, environment) == []
        assert [each.status for each in word_outcomes(remains, dropped, none, environment)] == ["remains"]


def test_the_trend_of_two_machines_draws_each_run_once():
    old = recorded("regression/v2-2x1", "regression/v2-4x1")
    texts = set(
        ElementTree.fromstring(trend_svg(compare(old, old.model_copy(update={"machine": "b"})))).itertext()
    )
    assert {"2 cores", "4 cores"} <= texts
    assert "1 node" not in texts
