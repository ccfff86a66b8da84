"""Forecasts of series whose law is known."""

import math

import pytest

from popassess.metrics import assess
from popassess.metrics.forecast import extrapolate
from tests.helpers.made_profiles import made, mpi_run

SIZES = (1, 2, 4, 8, 16)


def strong(runtime, sizes=SIZES):
    return [mpi_run([16 / size] * size, runtime(size)) for size in sizes]


@pytest.mark.parametrize(
    ("form", "law"),
    [
        ("constant", lambda cores: 0.9),
        ("pipeline", lambda cores: cores / (2 * cores - 1)),
        ("logarithmic", lambda cores: 1 / (1 + 0.1 * math.log2(cores))),
        ("square root", lambda cores: 1 / (1 + 0.1 * math.sqrt(cores))),
        ("Amdahl", lambda cores: 1 / (0.95 + 0.05 * cores)),
    ],
)
def test_held_out_points_choose_the_form(form, law):
    found = extrapolate(SIZES, {"factor": [law(size) for size in SIZES]}, [64])
    assert found.fits[0].form == form
    assert found.efficiency[0] == pytest.approx(law(64))
    assert found.held_out_error == pytest.approx(0, abs=1e-9)


def test_strong_scaling_is_predicted_to_four_times_the_largest_size():
    predictions = assess(strong(lambda size: 16 / size + 0.5)).forecast.predictions
    assert {each.cores: each.runtime_s for each in predictions} == pytest.approx({32: 1.0, 64: 0.75})
    for each in predictions:
        assert each.runtime_low_s < each.runtime_s < each.runtime_high_s
        assert each.efficiency_low < each.global_efficiency < each.efficiency_high <= 1


def test_weak_scaling_keeps_the_work_of_a_core():
    runs = [mpi_run([4] * size, 4 + math.log2(size)) for size in SIZES]
    assert [each.runtime_s for each in assess(runs, scaling="weak").forecast.predictions] == pytest.approx(
        [9, 10]
    )


def test_an_erratic_series_gets_a_larger_error_and_a_wider_interval():
    smooth = assess(strong(lambda size: 16 / size + 0.5)).forecast
    erratic = assess(strong(lambda size: 16 / size + 0.5 + 3 * (size == 8))).forecast
    assert erratic.held_out_error > 0.3 > smooth.held_out_error
    assert erratic.predictions[0].runtime_high_s > 2 * smooth.predictions[0].runtime_high_s


def test_an_efficiency_is_never_predicted_to_rise():
    assert extrapolate(SIZES, {"factor": [0.5, 0.6, 0.7, 0.8, 0.9]}, [64]).efficiency[0] == pytest.approx(0.9)


def test_three_sizes_are_too_few():
    forecast = assess(strong(lambda size: 16 / size, (1, 2, 4, 4))).forecast
    assert not forecast.predictions
    assert "there are 3" in forecast.reason


def test_sizes_of_mixed_shapes_are_no_series():
    shapes = [(1, 1), (2, 1), (2, 2), (2, 4), (4, 4)]
    runs = [made({"main/parallel": [1 / (r * t)] * (r * t)}, threads=t) for r, t in shapes]
    assert "only in ranks or only in threads" in assess(runs).forecast.reason


def test_work_that_follows_no_rule_is_not_forecast():
    runs = [mpi_run([1] * size, context={"work": size**0.5}) for size in SIZES]
    assert "work" in assess(runs).forecast.reason
