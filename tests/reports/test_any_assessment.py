"""Whatever was measured, every form of the report and of the comparison can be made, and marks its doubts.

POPASSESS_TEST_SEEDS=500 searches for longer.
"""

import csv
import json
import os
import re
from datetime import UTC, datetime

import pypdf
import pytest

from popassess import metrics
from popassess.app import comparison_table, pop_table
from popassess.core.approval import Approval
from popassess.core.assessment import Assessment
from popassess.core.context import Shape
from popassess.core.settings import Branding
from popassess.metrics.comparison import NothingInCommonError, compare
from popassess.reports import mail, output, render_html, summary_text, write_comparison, write_report
from tests.helpers.any_assessment import any_assessments
from tests.helpers.made_profiles import made, mpi_run
from tests.helpers.reports import Page

SEEDS = range(int(os.environ.get("POPASSESS_TEST_SEEDS", "40")))
APPROVAL = Approval(who="Ada", when=datetime(2026, 3, 4, tzinfo=UTC))
NOT_A_VALUE = re.compile(r"\b(None(?! was| of| to)|nan|inf|Undefined)\b")
NUMBERS_IN_TEXT = re.compile(r"[-+−\d.,e]+(†|%|\s\w?s| to .*| and .*|×\d*|,\d{3})")


def rows_of(text):
    rows = list(csv.DictReader(text.splitlines()))
    for cell in (cell for row in rows for cell in row.values()):
        assert not NUMBERS_IN_TEXT.fullmatch(cell)
        assert not NOT_A_VALUE.search(cell)
    return rows


def check_files(rendered):
    assert not NOT_A_VALUE.search(Page(rendered.html.read_text()).text)
    return {file.stem: rows_of(file.read_text()) for file in rendered.html.parent.glob("tables/*.csv")}


def check_report(assessment, folder, capsys):
    assert Assessment.from_dict(json.loads(assessment.to_json())) == assessment
    in_doubt = [bool(point.doubts) for point in assessment.points]
    pop_table.print_table(assessment)
    printed = capsys.readouterr().out
    assert ("†" in printed) == any(in_doubt)
    assert not NOT_A_VALUE.search(printed + " ".join(mail.cover_letter(assessment, "", Branding(), APPROVAL)))
    assert [bool(row["doubts"]) for row in rows_of(pop_table.as_csv(assessment))] == in_doubt
    tables = check_files(write_report(assessment, folder))
    assert {bool(row["Doubts"]) for row in tables.get("efficiencies", ())} <= {any(in_doubt)}
    doubted = {
        (str(point.ranks), str(point.threads))
        for point in assessment.points
        if point.doubts and point.size_known
    }
    assert {
        (row["Ranks"], row["Threads"]) for row in tables["sources"] if row["Doubts"] and row.get("Ranks")
    } == doubted


def check_comparison(assessments, folder, capsys):
    old, new = assessments[0], assessments[-1]
    try:
        comparison = compare(*assessments)
    except NothingInCommonError:
        timed = [{point.label for point in side.points if point.runtime_s} for side in (old, new)]
        assert not {label for label in timed[0] & timed[1] if "(" not in label} or any(
            point.qualifier for side in (old, new) for point in side.points
        )
        return
    if comparison.passes and comparison.basis == "shape":
        judged = {
            (point.ranks, point.threads) for point in new.points if point.runtime_s and not point.doubts
        }
        assert {(point.ranks, point.threads) for point in old.points if point.runtime_s} <= judged
    json.dumps(comparison.to_dict(), allow_nan=False)
    comparison_table.print_comparison(comparison)
    assert not NOT_A_VALUE.search(capsys.readouterr().out)
    doubted = {change.point for change in comparison.points if change.doubts}
    assert {row["point"] for row in rows_of(comparison_table.as_csv(comparison)) if row["doubts"]} == doubted
    tables = check_files(write_comparison(comparison, folder))
    assert {row["Point"] for row in tables["change_in_runtime"] if row["Doubts"]} == doubted


@pytest.fixture
def no_pdf(monkeypatch):
    monkeypatch.setattr(output, "_to_pdf", lambda _: b"%PDF")


@pytest.mark.slow
@pytest.mark.usefixtures("no_pdf")
@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_gives_a_report_and_a_comparison(seed, tmp_path, capsys):
    assessments = any_assessments(seed, 2 + seed % 2)
    check_report(assessments[0], tmp_path / "report", capsys)
    check_comparison(assessments, tmp_path / "comparison", capsys)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[1::25])
def test_and_their_pdfs(seed, tmp_path):
    (assessment,) = any_assessments(seed)
    assert "draft" in pypdf.PdfReader(write_report(assessment, tmp_path).pdf).pages[0].extract_text()
    if any(point.runtime_s for point in assessment.points):
        pdf = write_comparison(compare(assessment, assessment), tmp_path).pdf
        assert "Change in runtime" in pypdf.PdfReader(pdf).pages[0].extract_text()


@pytest.mark.parametrize(
    ("more", "advice"),
    [
        ([], "The efficiency at (1×)?2 .*threads is not known"),
        ([mpi_run([4, 5], 5.1)], r"use 2 cores \(1 rank × 2 threads\)"),
    ],
)
def test_a_finding_about_threads_that_the_profiler_did_not_see(more, advice):
    threaded = mpi_run([4.4], 4.41, sees_threads=False, context={"shape": Shape(ranks=1, threads=2)})
    text = summary_text(metrics.assess([mpi_run([8], 8.01), threaded, *more]))
    assert "from 8.01 s to" in text
    assert "1. " in text
    assert re.search(advice, text)


@pytest.mark.usefixtures("no_pdf")
@pytest.mark.parametrize("useful_s", [9.5, 5])
def test_a_run_of_unknown_size_is_given_no_cores_and_no_cost(useful_s, tmp_path):
    assessment = metrics.assess([mpi_run([useful_s], 10, shape_known=False)])
    for rendered in (
        write_report(assessment, tmp_path),
        write_comparison(compare(assessment, assessment), tmp_path),
    ):
        text = Page(rendered.html.read_text()).text
        assert not re.search(r"\b(1|one)\score|\d\score-(seconds|hours)", text)
    assert not any("core-" in file.read_text() for file in tmp_path.glob("tables/*.csv"))


def test_waiting_for_a_device_is_not_promised_as_a_gain():
    assessment = metrics.assess([made({"main/solve": [0.1], "main/cudaMemcpy": [4]})])
    text = Page(render_html(assessment)).text
    assert "split here as the host sees it" in text
    assert "With no loss" not in text
