"""Start-up and shut-down are told from the main loop, or nothing is said."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from popassess.app.pop_table import print_table
from popassess.core.profile import Measure
from popassess.core.trace import Collectives, Communicator, Messages, RankEvents, Trace
from popassess.metrics import assess
from popassess.profiles import read
from popassess.reports import write_report
from tests.helpers.made_profiles import made
from tests.helpers.paths import RECORDED
from tests.helpers.reports import Page, html_for_pdf  # noqa: F401

START_UP = [("main/read_mesh", 6, 0), ("main/share/MPI_Bcast", 0, 6)]
STEP = [("main/step/flux", 1, 0.5), ("main/step/residual/MPI_Allreduce", 0, 0.5)]
SHUT_DOWN = [("main/write_results", 2, 0), ("main/MPI_Barrier", 0, 2)]
OTHER_STEP = [("main/minimise/smooth", 1, 1), ("main/minimise/MPI_Allreduce", 0, 0)]


def traced(script, *, events=True):
    """Each row of the script is a call path and the seconds that each rank then spends in it.

    Callers are called anew for each row, but for `main` and `minimise`.
    """
    times, visits = {}, {}
    for path, *seconds in script:
        times[f"app/{path}"] = times.get(f"app/{path}", 0) + np.array(seconds, float)
        visits[f"app/{path}"] = visits.get(f"app/{path}", 0) + np.ones(len(seconds))
    for path in sorted(visits, key=len, reverse=True):
        while (caller := path.rpartition("/")[0]).count("/") > 1 and "minimise" not in caller:
            visits[caller], path = np.maximum(visits.get(caller, 0), visits[path]), caller
    for path in list(visits):
        while path := path.rpartition("/")[0]:
            visits.setdefault(path, np.ones(len(seconds)))
    profile = made(times, measures={Measure.VISITS: visits})
    if not events:
        return profile
    numbers = {"/".join(profile.tree.names(path)): path for path in range(len(profile.tree.parent))}
    paths = np.array([numbers[f"app/{row[0]}"] for row in script], np.int32)
    calls = np.flatnonzero(["MPI_" in row[0] for row in script]).astype(np.int32)
    none, zeros = np.zeros(0, np.int32), np.zeros_like(calls)
    messages = Messages(none, none, none, none)
    collectives = Collectives(calls, calls, zeros, zeros.astype(np.int8), zeros - 1)
    ranks = tuple(
        RankEvents(np.append(0.0, np.cumsum(seconds)), paths, messages, messages, collectives)
        for seconds in np.array([row[1:] for row in script], float).T
    )
    world = Communicator(np.arange(len(ranks), dtype=np.int32), none)
    return replace(profile, trace=Trace(Path("run"), "app", profile.tree, ranks, (world,)))


def loop_of(script, **options):
    return assess([traced(script, **options)]).points[0].main_loop


either_way = pytest.mark.parametrize("events", [True, False], ids=["events", "visits"])


@either_way
def test_the_loop_has_the_efficiency_that_a_long_run_approaches(events):
    loop = loop_of(START_UP + 10 * STEP + SHUT_DOWN, events=events)
    assert (loop.runtime_s, loop.once_s, loop.parallel_efficiency) == pytest.approx((10, 8, 0.75))
    assert loop.start_up_s == (6 if events else None)
    assert {"read_mesh", "write_results"} <= set(loop.once_functions)
    assert not {"main", "step", "flux"} & set(loop.once_functions)
    (long,) = assess([traced(START_UP + 2000 * STEP + SHUT_DOWN, events=False)]).points
    assert long.value("parallel_efficiency") == pytest.approx(loop.efficiency, abs=0.002)


@either_way
def test_a_rank_may_wait_for_the_start_up_inside_the_loop(events):
    first = [("main/read_mesh", 6, 0), STEP[0], ("main/step/residual/MPI_Allreduce", 0, 6.5)]
    loop = loop_of(first + 9 * STEP, events=events)
    assert (loop.runtime_s, loop.once_s, loop.parallel_efficiency) == pytest.approx((10, 6, 0.75))


def test_a_call_that_start_up_and_loop_share_does_not_join_them():
    barrier = "main/MPI_Barrier"
    before = [(barrier, 0, 0), ("main/read_mesh", 3, 0), (barrier, 0, 3)]
    loop = loop_of(
        before + 30 * [STEP[0], (barrier, 0, 0.5)] + [("main/write_results", 2, 0), (barrier, 0, 2)]
    )
    assert (loop.start_up_s, loop.parallel_efficiency) == pytest.approx((3, 0.75), abs=0.03)


def test_start_up_in_the_function_that_holds_the_loop_is_found_by_its_time():
    script = [("main", 6, 0), *START_UP[1:]] + 10 * [("main", 1, 0.5), ("main/MPI_Allreduce", 0, 0.5)]
    assessment = assess([traced(script)])
    assert assessment.points[0].main_loop.start_up_s == pytest.approx(6)
    assert "main" not in assessment.points[0].main_loop.once_functions


@pytest.mark.parametrize("steps_before", [4, 10, 16])
def test_a_checkpoint_between_steps_is_part_of_the_loop(steps_before):
    checkpoint = [("main/checkpoint", 15, 0), ("main/MPI_Barrier", 0, 15)]
    loop = loop_of(steps_before * STEP + checkpoint + (20 - steps_before) * STEP)
    assert (loop.runtime_s, loop.once_s) == pytest.approx((35, 0))


@either_way
@pytest.mark.parametrize(
    "script",
    [
        pytest.param(START_UP + 3 * STEP + SHUT_DOWN, id="too few steps"),
        pytest.param(10 * STEP + 8 * OTHER_STEP, id="two loops"),
        pytest.param(6 * OTHER_STEP + 10 * STEP, id="a loop before"),
        pytest.param([("main/solve", 100, 100)] + 10 * STEP, id="the work is elsewhere"),
    ],
)
def test_nothing_is_said_without_one_clear_loop(script, events):
    assert loop_of(script, events=events) is None


def test_nothing_is_said_where_the_calls_have_no_named_callers():
    stripped = "app (no symbols)"
    assert loop_of(10 * [(stripped, 1, 0.5), (f"{stripped}/MPI_Allreduce", 0, 0.5)]) is None


def test_samples_without_events_do_not_say_what_ran_once():
    times = {"app/main/flux": [9, 5], "app/main/residual/MPI_Allreduce": [3, 7]}
    sampled = made(times, measures={Measure.VISITS: {"app/main/residual/MPI_Allreduce": [10, 10]}})
    assert assess([sampled]).points[0].main_loop is None


def test_a_larger_one_off_loss_comes_after_what_limits_the_loop():
    first, second = assess(
        [traced([("main/read_mesh", 20, 0), (START_UP[1][0], 0, 20), *10 * STEP])]
    ).findings
    assert [(each.region, each.once) for each in (first, second)] == [("flux", False), ("read_mesh", True)]
    assert second.loss_s > first.loss_s


def test_parallel_regions_mark_the_loop_of_a_program_without_mpi():
    step = [("main/flux/parallel/cell", 0.5), ("main/flux/parallel", 0.25), ("main/boundary", 0.25)]
    loop = loop_of([("main/read_mesh", 6), *10 * step])
    assert (loop.start_up_s, loop.runtime_s) == pytest.approx((6, 10))


@pytest.mark.parametrize(("traced_s", "found"), [(6, True), (12, False)])
def test_events_of_a_part_of_the_run_count_only_if_the_profile_agrees(traced_s, found):
    trace = traced([("main/read_mesh", traced_s, 0), (START_UP[1][0], 0, traced_s), *10 * STEP]).trace
    profile = replace(traced(START_UP + 10 * STEP), trace=replace(trace, share=0.5))
    assert bool(assess([profile]).points[0].main_loop) is found


def test_a_chosen_focus_is_not_divided():
    assert assess([traced(START_UP + 10 * STEP)], focus="main").points[0].main_loop is None


def test_the_loops_of_a_series_are_measured_against_the_reference():
    small = [("main/read_mesh", 6)] + 10 * [("main/step/flux", 1.2), (STEP[1][0], 0.01)]
    assessment = assess([traced(small), traced(START_UP + 10 * STEP)])
    assert assessment.points[1].main_loop.global_efficiency == pytest.approx(12 / 20)


@pytest.mark.parametrize("run", ["imbalance/4x1", "compressed/4x1"])
def test_score_p_shows_the_loop_with_a_trace_and_without(run):
    loop = assess([read(RECORDED / run)]).points[0].main_loop
    assert (loop.once_s, loop.parallel_efficiency) == pytest.approx((0.2, 1 / 1.2), abs=0.01)
    assert {path[-1] for path in loop.once_paths} == {"init", "output"}


@pytest.mark.parametrize("run", ["pipeline/4x1", "pipeline/8x1", "halo/6x1-large"])
def test_filling_a_pipeline_or_a_slow_first_step_is_no_start_up(run):
    assessment = assess([read(RECORDED / run)])
    assert assessment.points[0].main_loop.once_share < 0.01
    assert not any(finding.once for finding in assessment.findings)


@pytest.mark.usefixtures("html_for_pdf")
def test_the_report_and_the_terminal_say_what_a_long_run_would_reach(tmp_path, capsys):
    assessment = assess([traced([("main/read_mesh", 30, 0), (START_UP[1][0], 0, 30), *10 * STEP])])
    text = Page(write_report(assessment, tmp_path).html.read_text()).text
    assert "Start-up and shut-down take 75% of this run" in text
    assert "would approach 75%, that of the main loop" in text
    assert "read_mesh (only in start-up or shut-down)" in text
    print_table(assessment)
    assert "parallel efficiency would approach 0.750." in " ".join(capsys.readouterr().out.split())


def test_a_lone_rank_whose_loop_calls_no_mpi_is_a_reference_for_the_loop():
    alone = [("main/plan", 2), ("main/share/MPI_Bcast", 0)] + 10 * [
        ("main/step/flux", 1),
        ("main/step/move", 1),
    ]
    step = [
        ("main/step/flux", 0.5, 0.5),
        ("main/step/move", 0.5, 0.5),
        ("main/step/MPI_Allreduce", 0.25, 0.25),
    ]
    one, two = assess([traced(alone), traced([("main/plan", 6, 6), *10 * step])]).points

    assert (one.main_loop.runtime_s, one.main_loop.once_functions) == (pytest.approx(20), ("plan",))
    assert two.main_loop.global_efficiency == pytest.approx(0.8)
