"""Worked examples, and tables that other POP tools published."""

import json

import pytest

from popassess.core.context import RunContext, Shape
from popassess.core.device import Device
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from tests.helpers.made_profiles import made, mpi_run, values_of
from tests.helpers.paths import PUBLIC, needs_public


def test_strong_scaling_of_an_mpi_code():
    reference = mpi_run([16, 16], 16.5, ideal=16, instructions=160e9, cycles=80e9)
    scaled = made(
        {"main/solve": [6, 4, 4, 3], "main/second": [4, 5, 4, 4], "main/MPI_Allreduce": [2.5, 3.5, 4.5, 5.5]},
        measures={
            Measure.INSTRUCTIONS: {"main/solve": [42e9] * 4, "main/MPI_Allreduce": [9e9] * 4},
            Measure.CYCLES: {"main/second": [83.3e9 / 4] * 4, "main/MPI_Allreduce": [9e9] * 4},
        },
        stated={Quantity.IDEAL_RUNTIME: 11},
    )

    assessment = assess([scaled, reference])

    two, four = assessment.points
    keys = [row.key for row in assessment.tree]
    assert values_of(two, *keys) == pytest.approx(
        [0.9697, 0.9697, 1, 0.9697, 1, 0.9697, 1, 1, 1, 1], abs=5e-5
    )
    assert dict(zip(keys, values_of(four, *keys), strict=True)) == pytest.approx(
        {
            "global_efficiency": 0.64,
            "parallel_efficiency": 0.68,
            "load_balance": 0.85,
            "communication_efficiency": 0.8,
            "serialisation_efficiency": 0.9091,
            "transfer_efficiency": 0.88,
            "computation_scaling": 0.9412,
            "instruction_scaling": 0.9524,
            "ipc_scaling": 1.0084,
            "frequency_scaling": 0.98,
        },
        abs=5e-5,
    )
    assert four.speedup == pytest.approx(1.32)
    assert assessment.warnings == ()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            None,
            {
                "mpi_parallel_efficiency": 0.76,
                "mpi_load_balance": 0.8636,
                "mpi_communication_efficiency": 0.88,
                "openmp_parallel_efficiency": 0.7895,
                "openmp_load_balance": 0.8271,
                "openmp_communication_efficiency": 0.9545,
            },
        ),
        (
            "additive",
            {
                "process_efficiency": 0.76,
                "process_load_balance": 0.88,
                "process_communication_efficiency": 0.88,
                "process_serialisation_efficiency": 0.92,
                "process_transfer_efficiency": 0.96,
                "thread_efficiency": 0.84,
                "serial_region_efficiency": 0.94,
                "openmp_region_efficiency": 0.90,
            },
        ),
    ],
)
def test_a_hybrid_run_in_both_models(model, expected):
    run = made(
        {
            "main/serial": [2, 0, 1, 0],
            "main/parallel/work": [8.5, 6.5, 6.5, 5.5],
            "main/parallel/barrier": [0.5, 2.5, 0.5, 1.5],
            "main/MPI_Waitall": [1.5, 0, 4.5, 0],
        },
        threads=2,
        stated={Quantity.IDEAL_RUNTIME: 12},
    )
    in_every_model = {
        "parallel_efficiency": 0.6,
        "load_balance": 0.7143,
        "communication_efficiency": 0.84,
        "serialisation_efficiency": 0.9167,
        "transfer_efficiency": 0.96,
    }

    (point,) = assess([run], model=model).points

    expected = expected | in_every_model
    assert {key: point.value(key) for key in expected} == pytest.approx(expected, abs=5e-5)


def table(name):
    tables = json.loads((PUBLIC / "published-tables.json").read_text())["tables"]
    return next(each for each in tables if each["id"] == name)


def from_totals(ranks, threads=1, devices=(), **quantities):
    return made(
        {"main": [quantities["useful_mean"]] * (ranks * threads)},
        threads=threads,
        totals_only=True,
        stated={Quantity(name): value for name, value in quantities.items()},
        devices=devices,
        context=RunContext(shape=Shape(ranks=ranks, threads=threads)),
    )


def columns(published, **names):
    """For each column, our quantities from the table's raw rows."""
    rows = zip(*(published["raw"][raw] for raw in names.values()), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def row_of(assessment, key):
    return [point.speedup if key == "speedup" else point.value(key) for point in assessment.points]


@needs_public
def test_epoch():
    epoch = table("epoch-mpi")
    raw = columns(
        epoch,
        runtime="runtime_us",
        ideal_runtime="ideal_runtime_us",
        useful_mean="useful_avg_us",
        useful_max="useful_max_us",
        outside_mpi_mean="useful_avg_us",
        outside_mpi_max="useful_max_us",
        instructions="useful_instructions",
        cycles="useful_cycles",
    )

    assessment = assess(
        from_totals(ranks, **each) for ranks, each in zip(epoch["columns"]["ranks"], raw, strict=True)
    )

    split = ("serialisation_efficiency", "transfer_efficiency")
    for key, published in epoch["published"].items():
        # BasicAnalysis takes the largest useful time from the replayed run; we take the measured one.
        assert row_of(assessment, key) == pytest.approx(published, abs=0.01 if key in split else 1e-6), key
    assert values_of(assessment.points[-1], *split) == pytest.approx([0.9708, 0.9875], abs=5e-5)


@needs_public
def test_the_critical_path_table_of_a_hybrid_code():
    published = table("otfcpt-hybrid")
    raw = columns(
        published,
        runtime="runtime_s",
        ideal_runtime="critical_path_useful_s",
        useful_mean="useful_avg_s",
        useful_max="useful_max_s",
    )
    ranks = published["columns"]["ranks"]

    # Its five unprefixed metrics are the standard model with threads as the units.
    assessment = assess(from_totals(count * 12, **each) for count, each in zip(ranks, raw, strict=True))

    for key, row in published["published"].items():
        if not key.startswith(("mpi_", "omp_")):
            assert row_of(assessment, key) == pytest.approx(row, abs=1e-6), key


@needs_public
def test_talp_host_and_device_trees():
    published = table("talp-gpu")
    raw = {name: row[0] for name, row in published["raw"].items()}
    device = Device(name="0", kernel_s=raw["gpuUsefulTime"], exposed_transfer_s=raw["gpuCommunicationTime"])
    names = {
        "parallelEfficiency": "parallel_efficiency",
        "deviceOffloadEfficiency": "offload_efficiency",
        "gpuParallelEfficiency": "device_parallel_efficiency",
        "gpuLoadBalance": "device_load_balance",
        "gpuCommunicationEfficiency": "device_communication_efficiency",
        "gpuOrchestrationEfficiency": "device_orchestration_efficiency",
    }

    assessment = assess(
        [made({"main": [raw["usefulTime"]], "main/cudaMemcpy": [raw["gpuRuntimeTime"]]}, devices=(device,))]
    )

    for theirs, ours in names.items():
        assert row_of(assessment, ours) == pytest.approx(published["published"][theirs], abs=0.005), ours
