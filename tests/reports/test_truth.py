"""Things that a report must not claim."""

from dataclasses import replace
from pathlib import Path

import pytest

from popassess import metrics, profiles
from popassess.core.node_level import LoopRemark
from popassess.core.record import Notice
from popassess.reports import render_html, summary_text
from popassess.reports.caveats import caveats
from popassess.reports.facts import Facts
from tests.helpers.made_profiles import mpi_run
from tests.helpers.paths import PUBLIC, needs_public
from tests.helpers.reports import Page, recorded, run, series


def warned(assessment, code, *messages):
    notices = [Notice(code=code, message=message) for message in messages]
    return assessment.model_copy(update={"warnings": notices})


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("oversubscribed", "Oversubscribed at 2x1, 4x1: more threads than cores."),
        ("oversubscribed", "runs/4: 4 threads ran on 2 logical CPUs."),
        ("noisy", "At 1x1 the repeats took from 90 to 130 s."),
        ("scaling_mismatch", "That is weak scaling."),
    ],
)
def test_faulty_runs_get_no_firm_verdict(code, message):
    text = summary_text(warned(series(1, 2, 4, skew=0), code, message))
    assert text.startswith("These runs give no firm verdict")
    assert "As measured, the efficiency on 4 cores is 100%." in text
    assert not any(claim in text for claim in ("healthy", "You can use", "Nothing needs to change"))


def test_a_doubtful_larger_run_is_not_said_to_be_missing():
    text = summary_text(metrics.assess([mpi_run([100]), mpi_run([5, 5])], scaling="strong"))
    assert "has sound measurements on one core only" in text


def test_noise_at_a_size_that_page_one_does_not_use_leaves_the_verdict():
    text = summary_text(warned(series(1, 11, 111, skew=0), "noisy", "At 11x1 the repeats differ."))
    assert text.startswith("solver is healthy")
    assert "the figures are rough" in text


def test_the_profilers_own_cost_is_promised_as_no_gain():
    text = summary_text(recorded("hot/2x1-unfiltered"))
    assert text.startswith("These runs give no firm verdict: the profiler’s own cost")
    assert "inflates cell_index (no gain" in text


@pytest.mark.slow
def test_nor_does_its_section_promise_one():
    text = Page(render_html(recorded("hot/2x1-unfiltered"))).text
    assert "inflates cell_index Gain None to count on." in text


@pytest.mark.slow
def test_start_up_is_not_said_to_be_left_out_when_it_is_included():
    claim = "less the start-up and shutdown of MPI"
    assert claim in Page(render_html(series(4))).text
    assert claim not in Page(render_html(warned(series(4), "start_up_included", "MPI_Init counts."))).text


def test_a_difference_within_noise_is_no_slowdown():
    text = summary_text(metrics.assess([run(1, skew=0), run(2, skew=0, slower=2.26)], scaling="strong"))
    assert "from 100 s to 100 s: the larger job is not clearly faster or slower." in text


def test_twice_the_price_is_not_offered_for_one_per_cent():
    runs = [run(1, skew=0), run(4, skew=0, slower=1.5), run(8, skew=0, slower=3.21)]
    text = summary_text(metrics.assess(runs, scaling="strong"))
    assert "If time matters more than cost, 4 cores finish in 35.0 s" in text


def test_a_count_of_further_warnings_is_no_warning_of_its_own():
    assessment = warned(series(2), "few", "Too few samples.", "3 more warnings of this kind are not listed.")
    assert [(caveat.message, caveat.unlisted) for caveat in caveats(assessment)] == [("Too few samples.", 3)]


def test_a_command_in_a_warning_is_set_as_code_and_the_rest_stays_text():
    text = summary_text(warned(series(2), "missing_points", "Run `popassess status` on <b>."))
    assert "Run popassess status on <b>." in text


def test_a_warning_does_not_show_the_sites_folders():
    source = Path("/home/a consultant/secret/study/runs/2")
    text = summary_text(
        warned(
            metrics.assess([replace(run(2), source=source)]),
            "missing_points",
            f"In {source}/profile.cubex, I/O of 3 MB/s. See (/scratch/secret/study/jobs/2/log) or /tmp.",
        )
    )
    assert "In …/study/runs/2/profile.cubex, I/O of 3 MB/s. See (…/jobs/2/log) or /tmp." in text


def test_no_run_is_asked_for_that_could_tell_nothing():
    def missed(*ranks):
        return [(gap.metrics[0], gap.points) for gap in Facts(series(*ranks)).gaps]

    assert missed(1) == []
    assert missed(4) == [("Serialisation efficiency", [])]
    assert missed(1, 4) == [("Serialisation efficiency", []), ("Instruction scaling", [])]


@pytest.mark.slow
def test_one_rank_has_no_rows_about_other_ranks_or_sizes():
    text = Page(render_html(series(1))).text
    assert "With one job size, the scaling is 100% by definition." in text
    assert not any(row in text for row in ("Transfer efficiency", "IPC scaling", "trace"))


@pytest.mark.slow
def test_a_calls_share_is_said_to_leave_out_idle_threads():
    assert "less that in which they are idle" in Page(render_html(recorded("hybrid/2x2"))).text


def test_growth_under_weak_scaling_may_be_more_steps():
    runs = [run(2, skew=0), run(4, skew=0, slower=3.5)]
    advice = "First check whether the larger case takes more steps"
    assert advice in summary_text(metrics.assess(runs, scaling="weak"))
    assert advice not in summary_text(metrics.assess(runs, scaling="strong"))


@pytest.mark.slow
def test_loops_of_no_measured_region_are_not_called_the_hottest():
    loops = [
        LoopRemark(function="other", file="other.c", line=line, vectorised=False, reason=reason)
        for line, reason in [(3, "inner loop was already vectorized"), (9, "vector dependence")]
    ]
    text = Page(render_html(metrics.assess([run(2)], loops=loops))).text
    assert "None of these loops was found in a measured region" in text
    assert "other.c:9" in text
    assert "other.c:3" not in text


@needs_public
def test_more_time_steps_are_not_called_lost_efficiency():
    runs = [profiles.read(PUBLIC / "cube/lulesh-weak" / size) for size in ("p27", "p125")]
    text = summary_text(metrics.assess(runs, scaling="weak"))
    assert text.startswith("These runs give no firm verdict: the larger problems seem to take more steps")


@needs_public
def test_the_ledger_names_serial_code_as_its_finding_does():
    assessment = metrics.assess([profiles.read(PUBLIC / "vtune/pagerank-scaling/t32")])
    greatest = max(assessment.points[0].ledger, key=lambda entry: entry.seconds)
    assert greatest.key == assessment.findings[0].symptom == "serial_region"
    assert greatest.seconds == pytest.approx(assessment.findings[0].loss_s)


@needs_public
@pytest.mark.slow
def test_a_placeholder_is_not_named_as_a_caller():
    text = Page(render_html(metrics.assess([profiles.read(PUBLIC / "nsys/cuda")]))).text
    assert "cudaLaunchKernel" in text
    assert "[application]" not in text


def test_time_that_was_not_attributed_is_no_place_to_start():
    assert "start with solve" in summary_text(sound := series(2, skew=0, hot="solve"))
    assert "start with" not in summary_text(warned(sound, "coverage", "It covers almost nothing."))
    assert "start with" not in summary_text(series(2, skew=0, hot="(outside any region)"))
