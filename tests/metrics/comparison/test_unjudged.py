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
