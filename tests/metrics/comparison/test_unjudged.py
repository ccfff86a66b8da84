"""The gate passes only when every point of the baseline was judged."""

import pytest

from popassess.core.settings import Subject
from popassess.metrics import assess
from popassess.metrics.comparison import compare
from tests.helpers.made_profiles import mpi_run


def study(*sizes, slower=1, machine="", context=None, extra=()):
    runs = [mpi_run([slower * 16 / ranks] * ranks, context=context) for ranks in sizes]
    return assess([*runs, *extra], subject=Subject(machine=machine))


def with_last(assessment, **changes):
    *others, last = assessment.points
    return assessment.model_copy(update={"points": (*others, last.model_copy(update=changes))})


@pytest.mark.parametrize(
    ("slower", "verdict"), [(1, "inconclusive"), (0.5, "inconclusive"), (2, "regression")]
)
@pytest.mark.parametrize(("sizes", "missing"), [((1, 2), "8x1"), ((2, 8, 16), "1x1")])
def test_a_missing_point_is_named_and_fails_the_gate(sizes, missing, slower, verdict):
    result = compare(study(1, 2, 8), study(*sizes, slower=slower))
    assert (result.verdict, result.passes) == (verdict, False)
    assert [each.point for each in result.unjudged] == [missing]
    assert f"{missing} cannot be judged" in result.summary
    assert [(each.code, missing in each.message) for each in result.warnings] == [("missing_points", True)]


def test_a_further_point_is_no_obstacle():
    result = compare(study(1, 2), study(1, 2, 8))
    assert (result.verdict, result.passes, result.warnings) == ("unchanged", True, ())


def test_a_point_without_a_runtime_is_missing():
    result = compare(study(1, 8), with_last(study(1, 8), runtime_s=None))
    assert (result.passes, result.unjudged[0].point) == (False, "8x1")


def test_a_run_that_lost_its_work_is_no_improvement_and_no_baseline():
    sound, cut_short = study(1, 2, 4), study(1, 2, extra=[mpi_run([0.4] * 4)])
    for result in (compare(sound, cut_short), compare(cut_short, sound)):
        assert (result.verdict, result.passes, result.headline) == ("inconclusive", False, "2x1")
        assert [change.verdict for change in result.points] == ["unchanged", "unchanged", "inconclusive"]
        assert "4x1 cannot be judged: it is in doubt" in result.summary


def test_less_work_or_a_narrower_focus_does_not_pass():
    old = study(2, context={"work": 2})
    for new in (study(2, slower=0.5, context={"work": 1}), old.model_copy(update={"focus": "solve"})):
        assert (compare(old, new).verdict, compare(old, new).passes) == ("inconclusive", False)


@pytest.mark.parametrize(("slower", "verdict"), [(1, "inconclusive"), (0.5, "improvement")])
def test_another_machine_does_not_pass_with_fewer_points(slower, verdict):
    result = compare(study(1, 2, 8, machine="a"), study(1, 2, slower=slower, machine="b"))
    assert (result.verdict, result.passes) == (verdict, False)


def test_a_step_of_a_series_that_lacks_a_point_is_not_called_unchanged():
    result = compare(study(1, 8), study(1), study(1, 8))
    assert [step.verdict for step in result.steps] == ["inconclusive", "unchanged"]
    assert result.passes


def test_each_run_of_unknown_size_is_judged_and_has_no_cost():
    def unsized(slow_s):
        runs = {"small": 1, "large": slow_s}
        return assess(mpi_run([runs[name]], source=name, shape_known=False) for name in runs)

    result = compare(unsized(10), unsized(20))
    assert (result.verdict, result.headline) == ("regression", "1x1 (size unknown: large)")
    assert (result.lead.new.cores, result.lead.new.core_hours) == (None, None)
    assert "cost" not in result.summary


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        pytest.param((10, 10), (15, 10), "inconclusive", id="only the overhead grew"),
        pytest.param((15, 10), (15, 15), "inconclusive", id="less overhead hides a regression"),
        pytest.param((15, 10), (15, 10), "unchanged", id="the same overhead"),
        pytest.param((15, 10), (30, 20), "regression", id="slower either way"),
    ],
)
def test_the_profilers_overhead_does_not_decide(old, new, verdict):
    def timed(profiled_s, plain_s):
        return assess([mpi_run([profiled_s], context={"wall_s": profiled_s, "baseline_wall_s": (plain_s,)})])

    result = compare(timed(*old), timed(*new))
    assert (result.verdict, result.passes) == (verdict, verdict == "unchanged")
    assert ("without the profiler's overhead" in result.summary) == (verdict == "inconclusive")


def test_a_layout_in_doubt_does_not_stand_for_its_machine():
    old = study(4, machine="a")
    sound = old.points[0]
    cut_short = sound.model_copy(update={"ranks": 2, "threads": 2, "runtime_s": 0.1, "doubts": ("shape",)})
    new = old.model_copy(update={"machine": "b", "points": (sound, cut_short)})
    by_cores = compare(old, new).machines[1]
    assert [(pair.new.point, pair.verdict) for pair in by_cores.pairs] == [("4x1", "unchanged")]
