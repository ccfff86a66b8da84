"""What the scheduled check tells staff. `test_service.py` runs it as a deployment."""

import pytest

from popassess import profiles
from popassess.core.settings import Subject
from popassess.history import History
from popassess.metrics import assess, recompute
from tests.helpers.paths import RECORDED


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    from popassess.flows.regression import regression_in

    def record_and_check(run, machine="a", slower=1.0, focus=None):
        profile = profiles.read(RECORDED / run / "profile.cubex")
        assessment = assess([profile], subject=Subject(code="solver", machine=machine), focus=focus)
        (point,) = assessment.points
        (repeat,) = point.runs
        times = {name: slower * seconds for name, seconds in repeat.quantities.items()}
        point = point.model_copy(update={"runs": (repeat.model_copy(update={"quantities": times}),)})
        assessment = recompute(assessment.model_copy(update={"points": (point,)}))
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
