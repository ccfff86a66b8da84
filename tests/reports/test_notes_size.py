"""The job size that the notes recommend, and the form that their text keeps in the mail."""

import pytest

from popassess import metrics, reports
from popassess.reports.notes.basis import Basis, check_against
from popassess.reports.notes.parse import parse_notes
from tests.helpers.reports import SOLVER, run

SERIES = metrics.assess([run(ranks, skew=0.9) for ranks in (1, 2, 4, 8)], subject=SOLVER)


def codes(notes):
    return [notice.code for notice in check_against(Basis(), SERIES, parse_notes(notes))[0]]


@pytest.mark.parametrize(
    "typed", ["8", "8x1", "8 × 1", "**Eight cores**", "Use 8 MPI ranks.", "8 cores (8 ranks x 1 thread)"]
)
def test_the_job_follows_the_size_in_the_notes(typed):
    assert "--ntasks=8" not in reports.summary_text(SERIES)
    text = reports.summary_text(SERIES, f"# Recommended size\n{typed}")
    assert all(part in text for part in ("Use 8 cores. A run then takes", "--ntasks=8"))


@pytest.mark.parametrize(("typed", "has_script"), [("8 cores", True), ("16 nodes", False)])
def test_the_tile_gives_that_size_and_no_script_another(typed, has_script):
    html = reports.render_html(SERIES, f"# Summary\nGo large.\n# Size\n{typed}").replace("\xa0", " ")
    tile = html.partition('class="tiles"')[2].partition("</td>")[0]
    assert all(text in tile for text in (typed, "Recommended size"))
    assert ("#SBATCH" in html) == ("--ntasks=8" in html) == has_script


def test_other_text_under_that_heading_is_never_published():
    notes = "# Size\n8 cores is all that they deserve"
    assert codes(notes) == ["notes_left_out"]
    assert reports.summary_text(SERIES, notes) == reports.summary_text(SERIES)


def test_a_summary_that_names_only_other_sizes_gets_a_warning():
    assert codes("# Summary\nRun on **eight cores**.") == ["notes_other_size"]
    assert codes("# Summary\nRun on eight cores.\n# Size\n8") == []
    assert codes(f"# Summary\nRun on {SERIES.recommendation.point}, not on 8 cores.") == []


@pytest.mark.parametrize(
    ("typed", "mailed"),
    [
        ("3. Pin\n4. Weigh\n   - by level\n   - by rank\n5. Measure", None),
        ("- Pin\n\n- Weigh\n\n  by level", "- Pin\n- Weigh\n  by level"),
        ("Do this:\n1. Pin\n2. Weigh\n\nThen *ask*.", "Do this:\n\n1. Pin\n2. Weigh\n\nThen ask."),
        ("```\nmake\n  srun a < b\n```", "make\n  srun a < b"),
        ("|Ranks|Time|\n|-|-|\n|2|3 s|", "Ranks | Time\n2 | 3 s"),
    ],
)
def test_lists_code_and_tables_keep_their_form_in_the_mail(typed, mailed):
    assert reports.summary_text(SERIES, f"# Summary\n{typed}").startswith(f"{mailed or typed}\n\n")
