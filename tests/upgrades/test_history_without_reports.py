"""Files written by the first release, which every later one must open. They are never made again."""

import shutil

import pytest

from popassess import metrics, reports
from popassess.core.assessment import Assessment
from popassess.history import History
from popassess.history.exchange import import_archive
from popassess.metrics.comparison import compare
from tests.helpers.paths import ROOT
from tests.helpers.stores import history, postgresql, url

__all__ = ["history", "postgresql", "url"]

FILES = ROOT / "tests/data/version-1"
OLD, NEW = "dwc727l22svt", "gdjii6jkkjtf"


def assert_holds_both(history):
    assert [(entry.id, entry.state) for entry in history.entries(order="version")] == [
        (OLD, "sent"),
        (NEW, "draft"),
    ]
    result = compare(history.get(OLD), history.get(NEW))
    assert (result.verdict, result.regions[0].name) == ("regression", "apply_boundary")
    assert history.reviews.notes(OLD).text == "# Summary\nUse two ranks.\n"
    assert history.reviews.approved_pdf(OLD, history.reviews.approval(OLD, 1).id) == b"%PDF signed"
    assert history.record(Assessment.load(FILES)) == OLD


def test_the_store(tmp_path):
    with History.open(f"sqlite:///{shutil.copy(FILES / 'history.sqlite', tmp_path)}") as history:
        assert_holds_both(history)
        assert history.staff.find("ada").signer == "Ada Example"


def test_the_export(history):
    import_archive(history, FILES / "export.zip")
    assert_holds_both(history)


def test_the_assessment():
    assessment = Assessment.load(FILES)
    for version in (assessment, metrics.recompute(assessment)):
        assert version.points[1].value("load_balance") == pytest.approx(0.869, abs=0.005)
        assert "compute_flux" in reports.summary_text(version)
