"""The report on a comparison."""

from xml.etree import ElementTree

import pypdf
import pytest

from popassess.metrics.comparison import compare
from popassess.reports import trend_svg, write_comparison
from tests.support.reports import Page, recorded, series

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
    assert "The new machine is faster." in page.text
    assert "Earlier findings resolved: 1 of 1." in page.text
    assert "Core for core" in page.text
    assert "<b>next</b>" in page.text


def test_the_trend_names_every_version_and_size():
    versions = [series(2, 4, slower=1 + n / 10).model_copy(update={"version": f"${n}<"}) for n in range(3)]
    texts = set(ElementTree.fromstring(trend_svg(compare(*versions))).itertext())
    assert {"$0<", "$1<", "$2<", "2×1", "4×1"} <= texts
