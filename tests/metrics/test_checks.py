"""Each check fires on bad data and stays silent on its sound neighbour."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from popassess.core.errors import ProfileError
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.replay import Replay, Wait
from popassess.core.settings import Thresholds
from popassess.metrics import assess, recompute
from popassess.profiles import find_runs, read
from tests.helpers.made_profiles import codes, made, mpi_run, values_of
from tests.helpers.paths import PUBLIC, RECORDED, needs_public


@pytest.mark.parametrize(
    ("wall_s", "limit", "expected"), [(10.4, 0.05, []), (11, 0.05, ["overhead"]), (11, 0.2, [])]
)
def test_overhead_against_the_baseline(wall_s, limit, expected):
    run = mpi_run([9], context={"wall_s": wall_s, "baseline_wall_s": (10, 10, 30)})

    assessment = assess([run], thresholds=Thresholds(overhead=limit))

    assert assessment.points[0].overhead == pytest.approx(wall_s / 10 - 1)
    assert codes(assessment) == codes(recompute(assessment, scaling="weak")) == expected


def test_a_launchers_start_is_not_a_gain_from_profiling():
    run = mpi_run([2], tool="vtune", context={"wall_s": 95, "baseline_wall_s": (3,)})

    assert assess([run]).points[0].overhead is None


def test_finalising_a_result_is_not_overhead():
    run = mpi_run([10.2], tool="vtune", context={"wall_s": 95, "baseline_wall_s": (10,)})

    assert assess([run]).points[0].overhead == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("seconds", "visits", "expected"), [(1, 5e6, ["overhead"]), (50, 5e6, []), (0.1, 5e5, [])]
)
def test_tiny_functions(seconds, visits, expected):
    run = made({"main": [2], "main/f": [seconds]}, measures={Measure.VISITS: {"main/f": [visits]}})

    assert codes(assess([run])) == expected


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (made({"main": [9], "main/TRACE BUFFER FLUSH": [0.1]}), ["buffer_flush"]),
        (made({"main": [9], "TRACE BUFFER FLUSH": [1]}, estimated=True), ["overhead"]),
        (made({"main": [9], "libtpsstool": [1]}), ["overhead"]),
        (made({"main": [9], "libtpsstool": [0.1]}), []),
        (made({"parallel": [4, 5]}, threads=2), ["time_sum", "bounds"]),
        (made({"parallel": [4, 4.1]}, threads=2, estimated=True), []),
        (made({"main": [9], "main/write": [-1]}), ["time_sum", "bounds"]),
        (mpi_run([9], context={"wall_s": 4.5}), ["wall_clock"]),
        (mpi_run([9], 10, ideal=8), ["bounds"]),
    ],
)
def test_one_bad_run(run, expected):
    assessment = assess([run])

    assert codes(assessment) == expected
    doubts = tuple(code for code in expected if code in ("time_sum", "wall_clock", "bounds"))
    assert assessment.points[0].doubts == recompute(assessment).points[0].doubts == doubts


@pytest.mark.parametrize("counts", [[1e9, -5e8], [1e9, 2.0**64 - 5e8]])
def test_a_wrapped_counter_is_not_used(counts):
    run = made(
        {"f": [1, 1]}, measures={Measure.INSTRUCTIONS: {"f": counts}, Measure.CYCLES: {"f": [2e9, 2e9]}}
    )

    assessment = assess([run])

    (point,) = assessment.points
    assert codes(assessment) == ["wrapped_counter"]
    assert values_of(point, "instruction_scaling", "frequency_scaling") == [None, 1]
    assert (point.regions[0].instructions, point.regions[0].cycles) == (None, 4e9)


@pytest.mark.parametrize(("seconds", "right", "wrong"), [(8.2, "weak", "strong"), (2.2, "strong", "weak")])
def test_a_scaling_that_the_data_contradicts(seconds, right, wrong):
    assessment = assess([mpi_run([8]), mpi_run([seconds] * 4)], scaling=wrong)

    assert codes(assessment) == ["scaling_mismatch"]
    assert f"--scaling {right}" in assessment.warnings[0].message
    assert (assessment.scaling, codes(recompute(assessment, scaling=right))) == (wrong, [])


def test_work_declared_at_only_some_points():
    assert codes(assess([mpi_run([8], context={"work": 2}), mpi_run([4, 4])])) == ["work_undeclared"]


@pytest.mark.parametrize(
    ("larger", "doubts"),
    [
        (mpi_run([2] * 4, instructions=8e9), ("lost_work",)),
        (mpi_run([1] * 4, 7, instructions=9.6e9), ()),
        (mpi_run([1] * 4, 7), ("lost_work",)),
        (mpi_run([1] * 4), ()),  # super-linear: the data now fits in cache
    ],
)
def test_lost_work(larger, doubts):
    assessment = assess([mpi_run([8], instructions=10e9), larger])

    assert (assessment.points[1].doubts, tuple(codes(assessment))) == (doubts, doubts)


def test_a_fault_of_every_run_is_not_listed_for_each():
    runs = [
        made({"main": [9 + run / 100], "TRACE BUFFER FLUSH": [1]}, source=f"run{run}") for run in range(20)
    ]

    warnings = assess(runs).warnings

    assert (len(warnings), warnings[-1].message) == (6, "15 more warnings of this kind are not listed.")


def test_the_warnings_that_stay_are_those_of_the_largest_runs():
    sizes = range(9, 0, -1)
    runs = [made({"main": [9 / n] * n, "TRACE BUFFER FLUSH": [1] * n}, source=f"run{n}") for n in sizes]

    named = [warning.message.partition(":")[0] for warning in assess(runs).warnings]

    assert named[:5] == ["run5", "run6", "run7", "run8", "run9"]


@pytest.mark.slow
def test_a_trace_of_another_run_is_not_used():
    run = replace(read(RECORDED / "imbalance/2x1"), trace=read(RECORDED / "imbalance/4x1").trace)

    assessment = assess([run])

    assert codes(assessment) == ["trace_mismatch"]
    assert "covers" in assessment.points[0].metrics["transfer_efficiency"].reason


def test_a_replay_that_is_refused_costs_only_the_split(monkeypatch):
    def refuse(trace, focus):
        raise ProfileError("3 messages have no receive.", "Trace the whole run.")

    monkeypatch.setattr("popassess.metrics.replay.match_and_replay", refuse)

    assessment = assess([mpi_run([4, 2], trace=object())])

    (point,) = assessment.points
    assert (codes(assessment), point.value("load_balance")) == (["replay_failed"], 0.75)
    assert "3 messages have no receive" in point.metrics["transfer_efficiency"].reason


def test_a_replay_divides_the_profiles_own_loss(monkeypatch):
    wait = Wait(path=("main", "MPI_Recv"), pattern="late_sender", time_s=1)
    replayed = Replay(runtime_s=10.1, ideal_runtime_s=7.1, outside_mpi_max_s=6.1, file_io_s=1, waits=(wait,))
    monkeypatch.setattr("popassess.metrics.replay.match_and_replay", lambda trace, focus: (replayed, None))
    monkeypatch.setattr("popassess.metrics.reduction.find_main_loop", lambda *_: None)

    assessment = assess([mpi_run([6, 2], 10, trace=SimpleNamespace(share=1)), mpi_run([6, 2], 10)])

    (point,) = assessment.points
    assert point.quantities[Quantity.IDEAL_RUNTIME] == pytest.approx(7)
    assert (point.waits, codes(assessment)) == ((wait,), ["io_in_transfer"])


@needs_public
@pytest.mark.slow
def test_only_the_faulty_point_of_the_real_vtune_series_is_in_doubt():
    assessment = assess(map(read, find_runs([PUBLIC / "vtune/pagerank-scaling"])))

    points = {point.label: point for point in assessment.points}
    assert {label: point.doubts for label, point in points.items() if point.doubts} == {
        "1x64": ("lost_work",)
    }
    keys = (
        "parallel_efficiency",
        "instruction_scaling",
        "ipc_scaling",
        "frequency_scaling",
        "global_efficiency",
    )
    assert values_of(points["1x8"], *keys) == pytest.approx([0.1849, 0.996, 0.9304, 0.9883, 0.1693], abs=1e-3)


@pytest.mark.parametrize(("baselines", "may_be_noise"), [((8, 8, 8), False), ((8, 8, 10.5), True)])
def test_an_overhead_within_the_spread_of_the_repeats_is_called_so(baselines, may_be_noise):
    (warning,) = assess([mpi_run([9], context={"wall_s": 10, "baseline_wall_s": baselines})]).warnings

    assert (warning.code, "may be noise" in warning.message) == ("overhead", may_be_noise)


def test_the_spread_is_judged_on_the_times_that_gave_the_overhead():
    run = mpi_run([10], tool="vtune", context={"wall_s": 95, "baseline_wall_s": (8, 8, 10.5)})

    assert "may be noise" in assess([run]).warnings[0].message


def failed(useful, **fields):
    return mpi_run(useful, notices=(Notice(code="exit_status", message="It ended with status 3."),), **fields)


def test_one_failed_repeat_puts_its_point_in_doubt():
    assessment = assess([mpi_run([8]), mpi_run([5, 3]), failed([5, 3])])

    assert [point.doubts for point in assessment.points] == [(), ("exit_status",)]
    assert assessment.findings == ()


def test_a_reference_in_doubt_takes_the_other_points_with_it_until_it_is_replaced():
    assessment = assess([failed([8]), mpi_run([4, 4])])

    assert [point.doubts for point in assessment.points] == [("exit_status",), ("reference_in_doubt",)]
    again = recompute(assessment, reference="2x1")
    assert ([point.doubts for point in again.points], codes(again)) == (
        [("exit_status",), ()],
        ["exit_status"],
    )


def test_a_variant_that_was_fast_by_failing_is_not_chosen():
    runs = [failed([1], context={"variant": "fast-math"}), mpi_run([8], context={"variant": "plain"})]

    assessment = assess(runs)

    assert assessment.variant == "plain"
    assert [each.doubts for each in assessment.variants] == [("exit_status",), ()]


@pytest.mark.parametrize(("seconds", "doubts"), [(0.1, ()), (2, ("buffer_flush",))])
def test_a_long_flush_puts_the_point_in_doubt(seconds, doubts):
    run = made({"main": [9, 9], "main/TRACE BUFFER FLUSH": [seconds, 0], "main/MPI_Barrier": [0, seconds]})

    assert assess([run]).points[0].doubts == doubts
