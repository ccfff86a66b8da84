"""What the scheduled check tells staff. `tests/flows/deployed` runs it as a deployment."""

import itertools

import pytest

from popassess import profiles
from popassess.core.settings import Subject
from popassess.history import History
from popassess.metrics import assess, recompute
from popassess.service.regression import regression_in
from tests.helpers.paths import RECORDED


def slowed(point, factor):
    (repeat,) = point.runs
    times = {name: factor * seconds for name, seconds in repeat.quantities.items()}
    runs = (repeat.model_copy(update={"quantities": times}),)
    return point.model_copy(update={"runs": runs, "runtime_s": factor * point.runtime_s})


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))

    def record_and_check(run, machine="a", slower=1.0, focus=None):
        profile = profiles.read(RECORDED / run / "profile.cubex")
        assessment = assess([profile], subject=Subject(code="solver", machine=machine), focus=focus)
        (point,) = assessment.points
        assessment = recompute(assessment.model_copy(update={"points": (slowed(point, slower),)}))
        with History.open() as history:
            return regression_in(assessment, history.record(assessment), 0.05)

    return record_and_check


@pytest.mark.slow
def test_a_slow_down_since_the_last_run_on_this_machine_is_reported(check):
    assert check("imbalance/4x1") is None
    assert check("regression/v1-4x1") is None
    assert check("regression/v2-4x1", machine="b") is None
    said = check("regression/v2-4x1")
    assert "apply_boundary" in said
    assert "popassess compare" in said


@pytest.mark.slow
def test_a_drift_is_reported_once_each_time_it_passes_the_threshold(check):
    said = [check("imbalance/4x1", slower=1.02**week) for week in range(7)]
    assert [week for week, text in enumerate(said) if text] == [3, 6]


@pytest.mark.slow
def test_staff_are_told_when_the_comparison_is_unfair(check):
    check("imbalance/4x1", focus="compute_flux")
    assert "Different focus" in check("imbalance/4x1")


@pytest.fixture
def check_points(tmp_path, monkeypatch):
    """Takes how much slower each point is, by its ranks."""
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    runs = [profiles.read(RECORDED / f"imbalance/{ranks}x1/profile.cubex") for ranks in (2, 4)]
    whole, weeks = assess(runs, subject=Subject(code="solver")), itertools.count()

    def record_and_check(slower):
        points = tuple(slowed(point, slower[point.ranks]) for point in whole.points if point.ranks in slower)
        assessment = recompute(whole.model_copy(update={"points": points, "version": str(next(weeks))}))
        with History.open() as history:
            return regression_in(assessment, history.record(assessment), 0.05)

    return record_and_check


@pytest.mark.slow
def test_a_point_that_has_gone_is_reported_once_and_keeps_its_baseline(check_points):
    assert check_points({2: 2}) is None
    assert check_points({2: 1}) is None
    assert check_points({2: 1, 4: 1}) is None
    assert "no runtime at 4" in check_points({2: 1})
    assert check_points({2: 1}) is None
    assert "(+50.0%)" in check_points({2: 1, 4: 1.5})
    assert check_points({2: 1, 4: 1.5}) is None
