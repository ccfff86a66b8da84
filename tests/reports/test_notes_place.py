"""A finding's place and id in the notes."""

import pytest

from popassess.reports import render_html, summary_text
from popassess.reports.notes.basis import Basis, check_against
from popassess.reports.notes.ids import findings_meant
from popassess.reports.notes.parse import parse_notes
from popassess.reports.notes.place import moved
from tests.helpers.reports import Page, series

ID = "imbalance:compute_flux"


def with_finding(**changes):
    assessment = series(4)
    return assessment.model_copy(update={"findings": (assessment.findings[0].model_copy(update=changes),)})


@pytest.mark.parametrize(
    ("where", "place"),
    [
        ("split in mesh.c:40", ("split", "mesh.c", 40)),
        ("`split` in `src/mesh.F90`, line 40.", ("split", "src/mesh.F90", 40)),
        ("Mesh::split(int, int) (mesh.cpp:7)", ("Mesh::split(int, int)", "mesh.cpp", 7)),
        ("split mesh.c:40", ("split", "mesh.c", 40)),
        ("split in mesh.py", ("split", "mesh.py", None)),
        ("Solver.step", ("Solver.step", "", None)),
        ("mesh.c:40", ("mesh.c:40", "mesh.c", 40)),
        ("flux.c:25", ("compute_flux", "flux.c", 25)),
        ("compute_flux", ("compute_flux", "src/flux.c", 18)),
    ],
)
def test_a_place_is_a_function_a_line_or_both(where, place):
    finding = moved(series(4).findings[0], where)
    assert (finding.region, finding.file, finding.line) == place


def test_a_corrected_place_reaches_page_one_and_takes_no_figures_along():
    assessment = with_finding(path=("main", "advance", "compute_flux"))
    notes = f"# Finding {ID}\nWhere: split in mesh.c:40"
    summary = summary_text(assessment, notes)
    assert "split" in summary
    assert "compute_flux" not in summary
    assert "Called from main › advance" in Page(render_html(assessment)).text
    text = Page(render_html(assessment, notes)).text
    assert "Where split in mesh.c:40 The consultant has corrected" in text
    assert "advance" not in text
    evidence = text.partition(" Evidence ")[2].partition(" Hypothesis ")[0]
    assert "compute_flux" in evidence
    assert "split" not in evidence


@pytest.mark.parametrize(
    ("field", "after"),
    [
        ("Where: split in mesh.c:40", "![The mesh](mesh.png)"),
        ("Where:\nsplit in mesh.c:40", "The partitioner ignores the coast."),
        ("Title: split in\nmesh.c:40", "![The mesh](mesh.png)"),
    ],
)
def test_what_follows_a_place_or_an_image_after_a_title_is_the_comment(field, after):
    note = parse_notes(f"# Finding {ID}\n{field}\n{after}").reworded[ID]
    assert (list(note.fields.values()), note.comment) == (["split in mesh.c:40"], after)


def test_an_added_finding_has_a_place():
    assert "Where fft.c:9" in Page(render_html(series(4), "# Add Use FFTW\nWhere: fft.c:9")).text


@pytest.mark.parametrize("old", ["serialisation:halo", f"{ID}-work-before-MPI_Allreduce"])
def test_notes_apply_under_a_former_id(old):
    assessment = with_finding(former_ids=("serialisation:halo",))
    text = f"# Finding {old}\nTitle: Mine"
    assert "Mine" in summary_text(assessment, text)
    notices, basis = check_against(Basis(), assessment, parse_notes(text))
    assert notices == ()
    assert "Finding 1" not in Page(render_html(assessment, f"# Drop {old}")).text
    changed = with_finding(former_ids=("serialisation:halo",), loss_s=1.0)
    assert [each.code for each in check_against(basis, changed, parse_notes(text))[0]] == ["notes_outdated"]


def test_a_note_follows_a_finding_that_names_no_code_any_more_but_not_one_that_names_other_code():
    notes = parse_notes("# Finding imbalance:assemble\nTitle: Mine")
    assert findings_meant(notes, with_finding(id="imbalance", region=None).findings)
    assert not findings_meant(notes, with_finding(former_ids=("imbalance",)).findings)


def test_a_dropped_symptom_does_not_take_a_reworded_cause_with_it():
    assessment = with_finding(former_ids=("a", "b"))
    notes = parse_notes("# Drop a\n# Finding b\nTitle: Mine")
    assert list(findings_meant(notes, assessment.findings)) == ["b"]
    assert [each.code for each in check_against(Basis(), assessment, notes)[0]] == ["notes_unknown_finding"]
