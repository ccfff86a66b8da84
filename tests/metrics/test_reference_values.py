"""Every case of both expected.json files, from the files on disk to the assessment."""

import json
from dataclasses import replace

import numpy as np
import pytest

from popassess.core.errors import ProfileError
from popassess.core.profile import DenseValues, Measure
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.paths import PUBLIC, RECORDED, needs_public

pytestmark = pytest.mark.slow

ON_PROFILES, ON_TRACES = 0.003, 0.01
OURS = json.loads((RECORDED / "expected.json").read_text())
THEIRS = (
    json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.is_dir() else {"cases": [], "series": []}
)
RECORDED_NAMES = {
    "parallel_eff": "parallel_efficiency",
    "load_balance": "load_balance",
    "communication_eff": "communication_efficiency",
    "mpi_parallel_eff": "mpi_parallel_efficiency",
    "mpi_load_balance": "mpi_load_balance",
    "mpi_communication_eff": "mpi_communication_efficiency",
    "omp_parallel_eff": "openmp_parallel_efficiency",
}


# Here a rank spent 9 to 21 ms outside `main`: inside the default focus, but not the recorded window.
OTHER_WINDOW = ("imbalance/8x1", "pipeline/8x1", "fortran_mpi/4x1")


def recorded(name):
    """The run, over the window of its reference values."""
    profile = read(RECORDED / name)
    if name not in OTHER_WINDOW:
        return profile
    rows = np.array([row_of(profile, Measure.TIME, path) for path in range(len(profile.tree.parent))])
    rows[profile.tree.parent < 0] = 0
    return replace(profile, values={**profile.values, Measure.TIME: DenseValues(rows)})


def row_of(profile, measure, path):
    return profile.values[measure].total(np.array([path]))


def agree(point, expected, tolerance):
    assert expected
    assert {key: point.value(key) for key in expected} == pytest.approx(expected, abs=tolerance)


def renamed(measured, has_mpi):
    return {
        ours: measured[theirs]
        for theirs, ours in RECORDED_NAMES.items()
        if theirs in measured and (has_mpi or not ours.startswith("mpi"))
    }


@pytest.mark.parametrize("name", OURS["runs"])
def test_recorded_run(name):
    case = OURS["runs"][name]
    measured, profile = case["measured_profile"], recorded(name)
    model = "multiplicative" if case["mpi"] else None

    (point,) = assess([profile], model=model).points

    assert (point.ranks, point.threads) == (case["ranks"], case["threads"])
    agree(point, renamed(measured, case["mpi"]), ON_PROFILES)
    assert point.runtime_s == pytest.approx(measured["runtime_s"], rel=ON_PROFILES)
    assert sum(point.time_by_kind.values()) == pytest.approx(point.runtime_s)
    regions = {region.name: region for region in point.regions}
    for function, seconds in measured["function_total_s"].items():
        assert regions[function].time_s == pytest.approx(seconds, abs=1e-4)
    assert {function: regions[function].visits for function in measured["visits"]} == measured["visits"]
    if traced := case.get("measured_trace"):
        split = {
            "serialisation_efficiency": traced["mpi_serialisation_eff"],
            "transfer_efficiency": traced["mpi_transfer_eff"],
        }
        agree(assess([profile]).points[0], split, ON_TRACES)
        assert point.metrics["transfer_efficiency"].method == "replay"


@pytest.mark.parametrize(
    "name", [name for name, case in OURS["runs"].items() if "solve_only" in case["measured_profile"]]
)
def test_recorded_run_with_a_named_focus(name):
    case = OURS["runs"][name]
    measured = case["measured_profile"]["solve_only"]

    focus = "__main__:solve" if name.startswith("python") else "solve"

    (point,) = assess([read(RECORDED / name)], focus=focus, model="multiplicative").points

    agree(point, renamed(measured, case["mpi"]), ON_PROFILES)
    assert point.runtime_s == pytest.approx(measured["runtime_s"], abs=1e-4)


@pytest.mark.parametrize(
    "name", [name for name, case in OURS["runs"].items() if "omp_serial_eff" in case["measured_profile"]]
)
def test_recorded_serial_time_in_the_additive_model(name):
    measured = OURS["runs"][name]["measured_profile"]
    outside_mpi = measured.get("mpi_parallel_eff", 1)
    serial_loss = (1 - measured["omp_serial_eff"]) * outside_mpi
    thread_loss = outside_mpi - measured["parallel_eff"]

    (point,) = assess([read(RECORDED / name)], model="additive").points

    expected = {
        "serial_region_efficiency": 1 - serial_loss,
        "openmp_region_efficiency": 1 - thread_loss + serial_loss,
    }
    agree(point, expected, ON_PROFILES)


@pytest.mark.parametrize("name", OURS["series"])
def test_recorded_series(name):
    series = OURS["series"][name]

    assessment = assess(map(recorded, series["runs"]), scaling=series["scaling"])

    points = {point.label: point for point in assessment.points}
    for run, values in series["runs"].items():
        measured, point = values["measured_profile"], points[run.split("/")[1]]
        expected = {
            "computation_scaling": measured["computational_scaling"],
            "global_efficiency": measured["global_eff"],
        }
        agree(point, expected, ON_PROFILES)
        assert point.speedup == pytest.approx(measured["speedup"], rel=ON_PROFILES)
    assert assessment.warnings == ()


@pytest.mark.parametrize("name", OTHER_WINDOW)
def test_the_default_focus_holds_time_outside_main(name):
    profile = read(RECORDED / name)

    whole, inside = (assess([each]).points[0].quantities for each in (profile, recorded(name)))

    outside_main = row_of(profile, Measure.TIME, 0)
    assert outside_main.max() > 0.008
    assert whole[Quantity.USEFUL_MEAN] == pytest.approx(inside[Quantity.USEFUL_MEAN] + outside_main.mean())


def test_tiny_functions_are_reported_until_they_are_filtered():
    (warning,) = assess([read(RECORDED / "hot/2x1-unfiltered")]).warnings

    assert warning.code == "overhead"
    assert "cell_index, limiter ran 12,000,000 times" in warning.message
    assert assess([read(RECORDED / "hot/2x1-filtered")]).warnings == ()


def test_a_flushed_trace_buffer_is_reported_once():
    warnings = assess([read(RECORDED / "failures/trace-flush/experiment")]).warnings

    assert sum("flush" in warning.code for warning in warnings) == 1


@needs_public
@pytest.mark.parametrize("case", THEIRS["cases"], ids=lambda case: case["file"])
def test_public_run(case):
    values = case["values"]
    if values is None:
        with pytest.raises(ProfileError):
            read(PUBLIC / case["file"])
        return
    profile = read(PUBLIC / case["file"])
    for focus, window in (("whole", "whole_program"), (None, "without_init_finalize")):
        expected = values[window]
        has_mpi = expected["mpi_parallel_efficiency"] is not None

        assessment = assess([profile], focus=focus, model="multiplicative" if has_mpi else None)

        (point,) = assessment.points
        assert (point.ranks, point.cores) == (values["ranks"], values["cpu_threads"])
        assert point.runtime_s == pytest.approx(expected["runtime_s"], rel=ON_PROFILES)
        ratios = {
            key: value for key, value in expected.items() if value is not None and not key.endswith("_s")
        }
        agree(point, ratios, ON_PROFILES if case["kind"] == "cube" else ON_TRACES)
        assert not {"bounds", "time_sum"} & {warning.code for warning in assessment.warnings}
    for quantity in (Quantity.INSTRUCTIONS, Quantity.CYCLES):
        count = (values["counters"] or {}).get(f"useful_{quantity}")
        if count and case["kind"] != "cube":
            # The reference leaves out the counts outside any region, although it keeps that time.
            count += row_of(profile, Measure(quantity.value), 0).sum()
        assert point.runs[0].quantities.get(quantity) == (pytest.approx(count, rel=1e-6) if count else None)


@needs_public
@pytest.mark.parametrize("series", THEIRS["series"], ids=lambda series: series["name"])
def test_public_series(series):
    profiles = (read(PUBLIC / run["file"]) for run in series["runs"])

    assessment = assess(profiles, scaling=series["scaling"], focus="whole")

    for point, run in zip(assessment.points, series["runs"], strict=True):
        expected = {
            "computation_scaling": run["computation_scalability"],
            "global_efficiency": run["global_efficiency"],
        }
        agree(point, expected, ON_PROFILES)
        assert point.speedup / point.work == pytest.approx(run["runtime_ratio"])
    assert not {"scaling_mismatch", "lost_work"} & {warning.code for warning in assessment.warnings}
