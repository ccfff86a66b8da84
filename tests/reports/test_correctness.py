"""What the report, the mail and a comparison say of the correctness checks."""

import pytest

from popassess.app.comparison_table import as_csv, print_comparison
from popassess.core.assessment import Assessment
from popassess.history import History
from popassess.metrics.comparison import compare
from popassess.reports import render_html, summary_text, write_comparison
from popassess.service.regression import regression_in
from tests.helpers.checks import ARCHER, MUST, race, with_checks
from tests.helpers.reports import HOSTILE, Page, html_for_pdf, series  # noqa: F401 (a fixture)

PLAIN = series(2, skew=0)
TIMED_OUT = ARCHER.model_copy(update={"complete": False, "remark": "it reached its time limit"})


def test_an_assessment_without_checks_is_stored_and_worded_as_before():
    assert not {"correctness", "checks"} & PLAIN.to_dict().keys()
    assert "is healthy" in summary_text(PLAIN)
    assert "error" not in summary_text(PLAIN)


def test_an_error_leads_page_one_even_above_the_consultants_summary():
    assessment = with_checks(PLAIN, [race()], ARCHER)
    assert summary_text(assessment).startswith(
        "The program has an error. Fix it first. Data race in add_up at a.c:16."
    )
    assert "its timings. See the section on correctness.\n" in summary_text(assessment)
    assert "healthy" not in summary_text(assessment)
    assert summary_text(assessment, "# Summary\nAll is well.").startswith("The program has an error")


def test_the_section_explains_each_kind_once_and_keeps_names_as_text():
    defects = [race(HOSTILE, message=HOSTILE), *(race(f"f{n}", 100 + n) for n in range(11))]
    page = Page(render_html(with_checks(PLAIN, defects, ARCHER)))
    assert page.sections[0] == "correctness"
    assert "Read in f0 at src/a.c:100 Write in f0 at src/a.c:100" in page.text
    assert page.text.count("nothing decides which comes first") == 1
    assert "There are 2 more" in page.text
    assert "script" not in {tag for tag, _ in page.tags}


def test_no_error_says_what_was_run():
    assessment = with_checks(PLAIN, [], MUST, ARCHER)
    assert "MUST on 2 ranks and Archer on 2 ranks with 2 threads each found no error." in summary_text(
        assessment
    )
    assert assessment.to_dict()["correctness"] == []
    assert Assessment.from_dict(assessment.to_dict()).checked == assessment.checked


def test_page_one_says_what_limits_a_clean_check():
    alone = MUST.model_copy(update={"ranks": 1, "remark": "no messages were checked"})
    assert "found no error. However, no messages were checked." in summary_text(with_checks(PLAIN, [], alone))


def test_an_incomplete_check_is_never_clean():
    assessment = with_checks(PLAIN, [], MUST, TIMED_OUT)
    text = Page(render_html(assessment)).text
    assert "Correctness is unknown: Archer on 2 ranks with 2 threads each did not check the whole run" in text
    assert "It reached its time limit." in text
    assert "no error" not in text.lower()


def outcomes(old, new):
    return [(each.defect.function, each.status) for each in compare(old, new).correctness]


@pytest.mark.usefixtures("html_for_pdf")
def test_a_comparison_shows_what_is_new_or_fixed_though_lines_move(tmp_path, capsys):
    old = with_checks(PLAIN, [race("stays", 10), race("goes", 20)], ARCHER)
    new = with_checks(PLAIN, [race("stays", 20), race("comes", 30)], ARCHER)
    assert outcomes(old, new) == [("comes", "new"), ("stays", "remains"), ("goes", "fixed")]
    comparison = compare(old, new)
    print_comparison(comparison)
    page = Page(write_comparison(comparison, tmp_path).html.read_text())
    for text in (page.text, capsys.readouterr().out):
        assert "Correctness errors: 1 new, 1 still there, 1 fixed." in text
    assert "Data race in goes at a.c:20 Old fixed" in page.text
    assert "correctness,data_race src/a.c:30,,,,new" in as_csv(comparison)


@pytest.mark.parametrize(
    "runs",
    [
        (),
        (MUST,),
        (TIMED_OUT,),
        (ARCHER.model_copy(update={"ranks": 1}),),
        (ARCHER.model_copy(update={"remark": "the program started no OpenMP threads"}),),
    ],
)
def test_an_error_is_neither_fixed_nor_new_unless_the_other_side_was_checked_alike(runs):
    racy, other = with_checks(PLAIN, [race()], ARCHER), with_checks(PLAIN, [], *runs)
    assert outcomes(racy, other) == outcomes(other, racy) == [("add_up", "unknown")]


@pytest.mark.parametrize(
    ("old", "new", "passes"),
    [
        (([], ARCHER), ([race()], ARCHER), False),
        (([],), ([race()], ARCHER), False),
        (([], ARCHER), ([], TIMED_OUT), False),
        (([race()], ARCHER), ([race()], TIMED_OUT), False),
        (([], ARCHER), ([race(severity="warning")], ARCHER), True),
        (([race()], ARCHER), ([race(line=30)], ARCHER), True),
        (([race()], ARCHER), ([], ARCHER), True),
        (([race()], TIMED_OUT), ([race()], TIMED_OUT), True),
    ],
)
def test_the_gate_fails_on_a_new_error_and_on_a_check_that_could_hide_one(old, new, passes):
    assert compare(with_checks(PLAIN, *old), with_checks(PLAIN, *new)).passes == passes


def test_the_scheduled_check_reports_each_error_once(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))

    def said(version, *errors):
        assessment = with_checks(PLAIN.model_copy(update={"version": version}), errors, ARCHER)
        with History.open() as history:
            return regression_in(assessment, history.record(assessment), 0.05)

    assert "a correctness error (data race at src/a.c:16)" in said("1", race())
    assert "a correctness error (data race at src/a.c:30)" in said("2", race(), race("comes", 30))
    assert said("3", race(), race("comes", 30)) is None
