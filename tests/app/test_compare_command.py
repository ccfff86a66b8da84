import csv
import io
import json

import pytest
from pypdf import PdfReader

from popassess.app.cli import main
from popassess.core.settings import Subject
from popassess.history import History
from popassess.metrics import assess
from tests.helpers.made_profiles import mpi_run
from tests.helpers.other_tools import WRITERS, ipm_text, saved
from tests.helpers.reports import series
from tests.helpers.stores import recorded


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Folders `old` and `new`, both also in the history."""
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    for name, data, version in (("new", "regression/v2-4x1", "1.10"), ("old", "regression/v1-4x1", "1.9")):
        assessment = recorded(data, version=version, case="=1+1\x1b[2J")
        (tmp_path / name).mkdir()
        (tmp_path / name / "assessment.json").write_text(assessment.to_json())
        with History.open() as history:
            history.record(assessment)

    def command(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(arguments))
        return end.value.code, *capsys.readouterr()

    return command


def test_the_gate_sets_the_exit_status(run):
    assert run("compare", "old", "new")[0] == 0
    status, table, _ = run("compare", "old", "new", "--fail-on-regression")
    assert (status, table.splitlines()[0]) == (3, "1.10 against 1.9: regression")
    assert run("compare", "new", "old", "--fail-on-regression")[0] == 0
    for threshold, expected in (("20%", 0), ("0.2", 0), ("0.2 %", 3), ("20", 2), ("nan", 2)):
        assert run("compare", "old", "new", "--fail-on-regression", "--threshold", threshold)[0] == expected


def test_profiles_are_compared_without_an_assessment(run, tmp_path):
    WRITERS["ipm"](tmp_path / "before")
    saved(tmp_path / "after.xml", ipm_text().replace('wtime="1.00000e+01"', 'wtime="1.20000e+01"'))
    status, table, _ = run("compare", "before", "after.xml", "--fail-on-regression")
    assert (status, "+20.0%" in table) == (3, True)
    assert "pat_report" in run("compare", "before", str(saved(tmp_path / "after.ap2", "")))[2]


def test_the_gate_names_a_missing_point_in_every_format(run, tmp_path):
    (tmp_path / "both.json").write_text(series(2, 8).to_json())
    (tmp_path / "small.json").write_text(series(2).to_json())
    for form in ("table", "json", "csv"):
        status, output, errors = run(
            "compare", "both.json", "small.json", "--fail-on-regression", f"--format={form}"
        )
        assert (status, "8x1" in output, "8x1" in errors) == (3, True, True)
    assert run("compare", "both.json", "small.json")[0] == 0


def test_a_users_file_in_the_folder_is_refused_before_anything_is_compared(run, tmp_path):
    (tmp_path / "comparison.pdf").write_text("mine")
    status, output, errors = run("compare", "old", "new", "--out=.")
    assert (status, output, (tmp_path / "comparison.pdf").read_text()) == (2, "", "mine")
    assert "comparison.pdf would be overwritten" in errors


def test_folders_ids_and_a_series_give_the_same(run):
    ids = [entry["id"] for entry in json.loads(run("history", "--format=json")[1])]
    ways = (["old", "new/assessment.json"], ids, ["--by=version", "--code=imbalance"])
    (text,) = {run("compare", *way, "--format=json")[1] for way in ways}
    result = json.loads(text)
    assert (result["verdict"], result["regions"][0]["name"]) == ("regression", "apply_boundary")
    rows = list(csv.DictReader(io.StringIO(run("compare", *ids, "--format=csv")[1])))
    factors = sum(float(row["change"]) for row in rows if row["section"] == "factor")
    assert factors == pytest.approx(result["points"][0]["change_s"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "old"], "from 2 to"),
        (["compare"], "Name the assessments"),
        (["compare", "old", "missing"], "There is no folder 'missing'"),
        (["compare", "old", "home"], "Cannot read home/assessment.json"),
        (["compare", "--by=machine", "--code-version=1.9"], "needs two machines"),
        (["history", "zzzz"], "no assessment 'zzzz'"),
        (["import", "old/assessment.json"], "not a whole popassess export"),
        (["export", "--out=x.zip", "--code=none"], "No assessment matches"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, message):
    status, output, errors = run(*arguments)
    assert (status, output) == (2, "")
    assert message in errors


def test_history_lists_in_natural_order_and_names_stay_text(run):
    rows = list(csv.DictReader(io.StringIO(run("history", "--format=csv", "--trend")[1])))
    assert [(row["version"], row["case"][:2]) for row in rows] == [("1.9", "'="), ("1.10", "'=")]
    assert float(rows[0]["load_balance"]) == pytest.approx(0.869, abs=0.01)
    table = run("history", "--code-version=1.9")[1]
    assert (len(table.splitlines()), "\x1b" in table) == (2, False)
    assert "Load balance" in run("history", rows[0]["id"])[1]
    assert json.loads(run("history", "--format=json", "--before=2000-01-01")[1]) == []


def test_export_and_import(run, monkeypatch, tmp_path):
    listing = run("history", "--format=json")[1]
    assert run("export", "--out=all.zip")[0] == 0
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "other site"))
    assert "Imported 2" in run("import", "all.zip")[1]
    assert run("history", "--format=json")[1] == listing


@pytest.mark.slow
def test_out_writes_the_pdf_even_when_the_gate_fails(run, tmp_path):
    assert run("compare", "old", "new", "--out=result", "--fail-on-regression")[0] == 3
    assert "apply_boundary" in PdfReader(tmp_path / "result/comparison.pdf").pages[0].extract_text()


def test_the_history_marks_a_point_in_doubt_in_every_format(run):
    cut_short = assess([mpi_run([16]), mpi_run([8] * 2), mpi_run([0.4] * 4)], subject=Subject(code="cut"))
    with History.open() as history:
        history.record(cut_short)
    rows = csv.DictReader(run("history", "--code=cut", "--trend", "--format=csv")[1].splitlines())
    assert [(row["ranks"], bool(row["doubts"])) for row in rows] == [("1", False), ("2", False), ("4", True)]
    for options in (["--trend"], []):
        printed = run("history", "--code=cut", *options)[1]
        assert "4x1†" in printed
        assert "† in doubt" in printed
