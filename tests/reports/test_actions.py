"""An action rests on what was measured of this code, and is given once."""

import re

import pytest

from popassess import metrics
from popassess.core.diagnosis import Finding
from popassess.core.main_loop import MainLoop
from popassess.core.settings import Subject
from popassess.reports import summary_text
from popassess.reports.templating import UNBRANDED, templates
from tests.helpers.reports import recorded, run, series

LOSS = {"id": "x", "metric": "load_balance", "region": "halo", "loss_s": 1, "share": 0.1, "core_hours": 1}


def said(*findings, code=""):
    made = tuple(Finding(**(LOSS | each)) for each in findings)
    return summary_text(series(2, 4, subject=Subject(code=code)).model_copy(update={"findings": made}))


def test_the_slowest_rank_is_told_how_much_to_hand_over():
    assert "rank 3 has to hand over 19% of its share" in summary_text(series(4))  # 1.6 against a mean of 1.3


def test_a_corrected_place_is_given_no_figure_of_the_measured_one():
    assert "hand over" not in summary_text(series(4), "# Finding imbalance:compute_flux\nWhere: split")


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        ({"symptom": "computation_growth", "evidence": {"region_scaling": 0.5}}, "only its own part of"),
        ({"symptom": "computation_growth", "evidence": {"region_scaling": 0.7}}, "that every rank repeats"),
        ({"symptom": "computation_growth", "region": "pw.x (no symbols)"}, "a build that is not stripped"),
        ({"symptom": "latency", "evidence": {"call": "MPI_Send", "message_bytes": 8}}, "Pack the messages"),
        ({"symptom": "latency", "evidence": {"call": "MPI_Send", "message_bytes": 28e3}}, "Replace MPI_Send"),
        (
            {"symptom": "communication", "region": None, "waits_in": ("main", "norm", "MPI_Allreduce")},
            "MPI_Allreduce in norm",
        ),
    ],
)
def test_the_action_follows_the_evidence(finding, words):
    assert words in said(finding)


@pytest.mark.parametrize("symptom", ["imbalance", "computation_growth", "latency", "io_metadata"])
def test_a_loss_in_start_up_gets_no_advice_about_steps(symptom):
    text = said({"symptom": symptom, "once": True}, code="LAMMPS")
    assert text.count("matters only if production runs are this short") == 1
    assert not re.search("and step|main loop|LAMMPS:", text)


def test_a_step_that_two_findings_call_for_is_given_once():
    crowded = {"symptom": "disturbed", "region": None}
    assert said(crowded, crowded | {"id": "y"}).count("Keep other work off the cores") == 1


def test_a_switch_for_several_ranks_says_so_beside_a_job_of_one():
    assessment = metrics.assess([run(1), run(4, skew=3)], subject=Subject(code="GROMACS"))
    text = summary_text(assessment)
    assert "--ntasks=1 " in text
    assert "GROMACS, if you run 4 ranks: Run mdrun -dlb yes" in text


def test_a_size_is_not_ruled_out_by_its_start_up():
    assessment = metrics.assess([run(1), run(4, skew=3)])
    loop = MainLoop(runtime_s=30, once_s=10, parallel_efficiency=0.9)
    points = (assessment.points[0], assessment.points[1].model_copy(update={"main_loop": loop}))
    assert "Measure a longer case" in summary_text(assessment.model_copy(update={"points": points}))


def test_more_nodes_than_were_measured_are_left_to_the_consultant():
    question = {"question": "Should we use more nodes?"}
    healthy = summary_text(metrics.assess([run(1), run(4, skew=0)], provenance=question))
    assert "Whether a larger job pays was not measured.\n[For the consultant" in healthy
    assert "consultant" not in summary_text(recorded("imbalance").model_copy(update={"provenance": question}))


def test_a_call_path_does_not_repeat_the_one_above_it():
    with templates(UNBRANDED) as environment:
        shown = environment.filters["call_path"]([*"abcde", "MPI_Send"], [*"abcdx"])
    assert shown.striptags() == "… › d › e › MPI_Send"


def test_a_long_run_gets_the_size_that_its_main_loop_warrants():
    assessment = metrics.assess([run(1), run(4, skew=3), run(8, skew=3)])
    loops = (
        MainLoop(runtime_s=9, once_s=9, parallel_efficiency=0.9, global_efficiency=e) for e in (1, 0.85, 0.7)
    )
    points = tuple(point.model_copy(update={"main_loop": next(loops)}) for point in assessment.points)
    text = summary_text(assessment.model_copy(update={"points": points}))
    assert "Use 1 core, the largest" in text
    assert "For a production-length run, use 4 cores: without start-up and shut-down, that keeps 85%." in text
