"""Runs that do not belong together, and one run given twice."""

import shutil

import pytest

from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.profiles import find_runs, read
from tests.helpers.made_profiles import codes, made, mpi_run
from tests.helpers.paths import RECORDED


def codes_of(*paths):
    return codes(assess(map(read, find_runs(paths))))


@pytest.mark.parametrize(("other", "is_flagged"), [("weak/2x1", True), ("regression/v2-2x1", False)])
def test_runs_in_different_functions_are_flagged(other, is_flagged):
    found = codes_of(RECORDED / "regression/v1-4x1", RECORDED / other)
    assert ("different_programs" in found) == is_flagged


@pytest.mark.parametrize(
    ("region", "other", "expected"),
    [("[application]", "lu.1", ["different_programs"]), ("[application]", "bt.2", []), ("solve", "lu.1", [])],
)
def test_the_commands_decide_where_no_function_is_named(region, other, expected):
    runs = [made({region: [1]}, provenance={"command": f"./{name} -v"}) for name in ("bt.1", other)]
    assert codes(assess(runs)) == expected


def test_a_copy_of_a_run_counts_once(tmp_path):
    run = RECORDED / "regression/v1-4x1"
    copy = shutil.copy(run / "profile.cubex", tmp_path / "again.cubex")
    assessment = assess(map(read, [copy, run, shutil.copy(copy, tmp_path / "third.cubex")]))
    (point,) = assessment.points
    assert (set(codes(assessment)), point.repeats, point.runtime_low_s) == ({"same_run"}, 1, None)
    assert codes_of(run, RECORDED / "regression/v2-4x1") == []


@pytest.mark.parametrize(("seconds", "expected"), [(1, ["lost_work"]), (5, [])])
def test_far_less_work_on_as_many_cores_is_in_doubt(seconds, expected):
    threaded = made({"main/solve": [seconds] * 2}, threads=2)
    assert codes(assess([mpi_run([10, 10]), threaded])) == expected


@pytest.mark.parametrize(("seconds", "expected"), [(20, ["noisy"]), (11, [])])
def test_repeats_without_a_runtime_are_compared_by_useful_time(seconds, expected):
    runs = [made({"solve": [each]}, gaps={Quantity.RUNTIME: "no summary"}) for each in (10, seconds)]
    assert codes(assess(runs)) == expected


def test_no_advice_rests_on_the_scaling_from_one_program_to_another():
    assessment = assess([made({"flux": [8]}), made({"sort": [3, 5]})])

    assert [point.doubts for point in assessment.points] == [(), ("different_programs",)]
    assert assessment.findings == ()
