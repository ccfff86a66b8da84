"""`popassess analyse` and `popassess report`."""

import json

import pytest

from tests.helpers.cli import popassess
from tests.helpers.paths import PUBLIC, RECORDED, needs_public

RUN = RECORDED / "weak/2x1"


@pytest.mark.slow
def test_report_again_takes_the_notes_and_keeps_the_branding(tmp_path):
    out, site = tmp_path / "résumé 1", tmp_path / "site.yaml"
    site.write_text("machine: lumi\nbranding:\n  organisation: Laskentakeskus\n")
    home = {"POPASSESS_HOME": str(tmp_path / "home")}

    done = popassess("analyse", RUN, "--out", out, "--site", site, "--code-version", "1.10", env=home)
    assert done.returncode == 0, done.stderr
    stored = json.loads((out / "assessment.json").read_text())
    assert (stored["machine"], stored["version"]) == ("lumi", "1.10")
    assert (out / "report.pdf").read_bytes().startswith(b"%PDF")

    (out / "notes.md").write_text("# Summary\n\nUse two ranks.\n")
    assert popassess("report", out, env=home).returncode == 0
    page = (out / "report.html").read_text()
    assert "Use two ranks." in page
    assert "Laskentakeskus" in page
    assert len(json.loads(popassess("history", "--format", "json", env=home).stdout)) == 1


@pytest.mark.slow
def test_the_report_is_kept_when_the_history_cannot_be_written(tmp_path):
    (tmp_path / "history.db").write_text("not a database " * 100)
    broken = {"POPASSESS_DATABASE_URL": f"sqlite:///{tmp_path}/history.db"}
    done = popassess("analyse", RUN, "--out", tmp_path / "out", env=broken)
    assert done.returncode == 1
    assert "not recorded in the history" in done.stderr
    assert (tmp_path / "out/report.pdf").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("command", [("analyse", RUN), ("demo",)])
def test_an_out_folder_below_a_file_is_bad_input(tmp_path, command):
    (tmp_path / "file").touch()
    done = popassess(*command, "--out", tmp_path / "file/out")
    assert done.returncode == 2
    assert str(tmp_path / "file") in done.stderr


@pytest.mark.slow
def test_report_on_a_folder_without_an_assessment_says_what_is_missing(tmp_path):
    done = popassess("report", tmp_path)
    assert done.returncode == 2
    assert "assessment.json" in done.stderr


@pytest.mark.slow
@needs_public
@pytest.mark.parametrize("name", ["miniweather-strong", "lulesh-weak"])
def test_a_real_series_becomes_a_pdf_with_its_reference_values(name, tmp_path):
    (series,) = (s for s in json.loads((PUBLIC / "expected.json").read_text())["series"] if s["name"] == name)
    files = [PUBLIC / run["file"] for run in series["runs"]]

    done = popassess("analyse", *files, "--scaling", series["scaling"], "--focus", "whole", "--out", tmp_path)

    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    points = json.loads((tmp_path / "assessment.json").read_text())["points"]
    found = [point["metrics"]["global_efficiency"]["value"] for point in points]
    assert found == pytest.approx([run["global_efficiency"] for run in series["runs"]], abs=0.003)
