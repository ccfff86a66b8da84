"""Page one answers the owner's question from the measurements, or says that it cannot."""

import pypdf
import pytest

from popassess import metrics
from popassess.core.settings import Subject
from popassess.reports import summary_text, write_report
from tests.helpers.made_profiles import made
from tests.helpers.reports import html_for_pdf, run  # noqa: F401

GAP = "For the consultant to answer"
SIZE = "Use 4 cores"
WHY = "compute_flux"


def asked(question, runs=None):
    runs = runs or [run(1, skew=0), run(4, skew=0.1), run(8, skew=2)]
    return metrics.assess(runs, provenance={"question": question})


def answer(assessment, notes=""):
    question, text, *_ = summary_text(assessment, notes).split("\n\n")
    assert question.startswith("You asked: ")
    return text


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        ("How many nodes should I use?", [SIZE]),
        ("how many MPI ranks for production", [SIZE]),
        ("Why is it so slow?", [WHY]),
        ("Why does it not scale beyond 4 ranks?", [WHY]),
        ("It scales badly. Why?", [WHY]),
        ("How many cores should we ask for, and what limits the scaling?", [SIZE, WHY]),
        (
            "Is it worth running on 8 cores instead of 4?",
            ["On 8 cores a run takes", "On 4 cores a run", SIZE],
        ),
        ("Can we use 1,024 cores?", [SIZE, GAP]),
        ("Where is the bottleneck? Would GPUs help?", [WHY, GAP]),
        ("Should we port it to GPUs?", [GAP]),
        ("Why is it slower than on my laptop?", [GAP]),
        ("It has been slow since the upgrade. Why?", [GAP]),
        ("How many nodes do I need for a larger mesh?", [GAP]),
        ("Why does the pressure oscillate?", [GAP]),
        ("Which compiler is fastest?", [GAP]),
        ("How much memory does it need?", [GAP]),
        ("Wie viele Knoten?", [GAP]),
    ],
)
def test_only_what_was_measured_is_answered(question, parts):
    text = answer(asked(question))
    assert [part for part in dict.fromkeys([*parts, SIZE, WHY, GAP]) if part in text] == parts


def test_one_size_cannot_say_how_many_nodes():
    assert GAP in answer(asked("How many nodes?", [run(4)]))


@pytest.mark.parametrize("question", ["Which compiler is fastest?", "Why is gcc slower than icx?"])
def test_variants_are_ranked_and_the_difference_is_placed(question):
    text = answer(
        asked(question, [run(4, skew=0, variant="gcc"), run(4, skew=0, slower=0.75, variant="icx")])
    )
    assert "icx is the fastest on 4 cores; gcc takes 25% longer" in text
    assert "5.00 s more on computation, mostly in compute_flux" in text


def test_the_variant_that_was_asked_about_is_the_one_explained():
    runs = [
        run(4, skew=0, slower=slower, variant=name) for name, slower in (("O3", 1), ("O2", 1.1), ("O0", 2))
    ]
    assert "O0 takes 80% longer" in answer(asked("Why is O0 so slow?", runs))


def test_a_question_about_threads_is_answered_by_the_layouts():
    layouts = [made({"main/parallel/solve": [seconds] * 4}, threads=n) for n, seconds in ((1, 15), (2, 10))]
    assert "the fastest layout is 2 ranks × 2 threads" in answer(asked("Pure MPI or hybrid?", layouts))


@pytest.mark.slow
@pytest.mark.usefixtures("html_for_pdf")
def test_the_consultant_is_asked_to_fill_the_gap(tmp_path):
    assessment = asked("Should we buy <b>GPUs</b>?")
    assert "open_question" in [notice.code for notice in write_report(assessment, tmp_path).notices]

    (tmp_path / "notes.md").write_text("# Answer\nNot for this solver.\n")
    rendered = write_report(assessment, tmp_path)
    html = rendered.html.read_text()
    assert not rendered.notices
    assert "Not for this solver." in html
    assert "&lt;b&gt;GPUs" in html
    assert GAP not in html


@pytest.mark.slow
def test_a_crowded_page_one_is_still_one_page(tmp_path):
    runs = [
        run(ranks, skew=ranks / 8, slower=slower, variant=name)
        for ranks in (2, 4, 16)
        for name, slower in (("gcc", 1.2), ("icx", 1))
    ]
    question = (
        "Which compiler should we use for our production runs, and why is it slow? Can we use 64 cores?"
    )
    assessment = metrics.assess(
        runs, subject=Subject(code="GROMACS", case="water"), provenance={"question": question}
    )
    text = pypdf.PdfReader(write_report(assessment, tmp_path).pdf).pages[0].extract_text()

    for part in ("You asked", "#SBATCH", "-dlb", "saves up to", "no consultant has approved"):
        assert part in text
