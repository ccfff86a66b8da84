"""Which tree a series gets, and what is said about values that it cannot give."""

import pytest

from popassess.core.context import RunContext, Shape
from popassess.core.device import Device
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.metrics.models.reasons import REASONS
from tests.helpers.made_profiles import codes, made, mpi_run, values_of

OPENMP = made({"main": [2, 0], "main/parallel": [8, 6], "main/parallel/barrier": [0, 2]}, threads=2)


def children(assessment, parent):
    return [row.key for row in assessment.tree if row.parent == parent]


def planned(ranks, threads):
    return RunContext(shape=Shape(ranks=ranks, threads=threads))


def test_a_single_mpi_point_is_its_own_reference():
    assessment = assess([mpi_run([4, 2], 5)])

    shown = assessment.to_dict()
    metrics = shown["points"][0]["metrics"]
    assert (shown["model"], shown["scaling"], shown["scaling_declared"]) == ("standard", "strong", False)
    assert metrics["computation_scaling"] == {"value": 1.0}
    assert metrics["global_efficiency"] == metrics["parallel_efficiency"] == {"value": 0.6}
    assert metrics["transfer_efficiency"] == {"value": None, "reason": REASONS[Quantity.IDEAL_RUNTIME]}
    assert "counters" in metrics["ipc_scaling"]["reason"]
    assert list(metrics) == [row.key for row in assessment.tree]


def test_every_quantity_has_a_reason_for_being_missing():
    assert REASONS.keys() == set(Quantity)


def test_openmp_alone_has_no_mpi_level():
    plain, additive = assess([OPENMP]), assess([OPENMP], model="additive")

    assert plain.model == "openmp"
    assert children(plain, "parallel_efficiency") == ["load_balance", "communication_efficiency"]
    regions = ["serial_region_efficiency", "openmp_region_efficiency"]
    assert children(additive, "parallel_efficiency") == regions
    assert values_of(additive.points[0], "parallel_efficiency", *regions) == pytest.approx([0.8, 0.9, 0.9])
    assert not any("mpi" in row.key or "process" in row.key for row in (*plain.tree, *additive.tree))


def test_one_rank_that_spends_time_in_mpi_is_hybrid():
    run = made({"main/parallel": [8, 8], "main/MPI_File_write": [2, 0]}, threads=2)

    assert assess([run]).model == "multiplicative"


def test_a_series_with_threads_uses_one_model_throughout():
    hybrid = made({"main/parallel": [2, 2, 2, 1], "main/MPI_Recv": [1, 0, 1, 0]}, threads=2)

    assessment = assess([mpi_run([7]), hybrid])

    assert assessment.model == "multiplicative"
    assert [point.value("openmp_parallel_efficiency") for point in assessment.points] == [1, 0.875]


def test_ranks_count_by_their_threads():
    run = made({"main/parallel": [4, 4, 4, 2], "main/MPI_Recv": [0, 0, 0, 2]}, threads=[3, 1])

    (point,) = assess([run]).points

    assert (point.label, point.cores) == ("2x3", 4)
    assert values_of(point, "mpi_parallel_efficiency", "openmp_parallel_efficiency") == [0.875, 1]


def test_load_balance_splits_between_and_inside_nodes():
    (point,) = assess([mpi_run([8, 2, 4, 2], hosts=("a", "b", "a", "b"))]).points

    assert values_of(point, "load_balance_between_nodes", "load_balance_inside_nodes") == pytest.approx(
        [4 / 6, 6 / 8]
    )
    assert [(host.name, host.ranks, host.useful_mean_s) for host in point.hosts] == [("a", 2, 6), ("b", 2, 2)]
    assert point.nodes == 2


def test_io_is_not_blamed_on_serialisation():
    run = made(
        {"main": [6, 6], "main/write": [3, 0], "main/open": [1, 0], "main/MPI_Barrier": [0, 4]},
        stated={Quantity.IDEAL_RUNTIME: 10},
    )

    assessment = assess([run])

    (point,) = assessment.points
    assert values_of(point, *children(assessment, "communication_efficiency")) == [1, 1, 0.6]
    assert values_of(point, "io_efficiency", "io_data_efficiency", "io_worst_thread_efficiency") == [
        0.75,
        0.8,
        0.6,
    ]


def test_wait_states_give_the_ideal_runtime_by_subtraction():
    run = made(
        {"main": [4, 6], "main/MPI_Recv": [5, 3], "main/MPI_File_write": [1, 1], "main/MPI_Finalize": [0, 9]},
        measures={Measure.MPI_WAIT: {"main/MPI_Recv": [3, 0], "main/MPI_Finalize": [0, 9]}},
    )

    (point,) = assess([run]).points

    assert values_of(point, "serialisation_efficiency", "transfer_efficiency") == [0.75, 0.8]
    assert point.metrics["transfer_efficiency"].method == "wait states"


def test_the_device_tree_says_what_a_profile_cannot_give():
    devices = tuple(Device(name=str(each), kernel_s=each, streams_merged=False) for each in (2, 4))

    assessment = assess([made({"main": [4], "main/cudaMemcpy": [6]}, devices=devices)])

    (point,) = assessment.points
    assert values_of(point, "offload_efficiency", "device_parallel_efficiency", "device_load_balance") == [
        0.4,
        0.3,
        0.75,
    ]
    assert point.metrics["device_load_balance"].estimated
    assert not point.metrics["offload_efficiency"].estimated
    assert "transfers" in point.metrics["device_orchestration_efficiency"].reason
    assert {row.section for row in assessment.tree} == {"host", "beside", "device"}


def test_devices_are_not_set_against_the_runtime_of_one_region():
    run = made({"main": [4], "main/solve": [1]}, devices=(Device(name="0", kernel_s=3),))

    (point,) = assess([run], focus="solve").points

    assert "whole run only" in point.metrics["device_parallel_efficiency"].reason


def test_a_profiler_that_sees_only_mpi_gives_only_the_mpi_factors():
    run = mpi_run([4, 2, 3, 3], 5, sees_threads=False, context={"shape": Shape(ranks=4, threads=2)})

    assessment = assess([run])

    (point,) = assessment.points
    assert (point.label, point.cores, codes(assessment)) == ("4x2", 8, [])
    assert values_of(point, "mpi_load_balance", "mpi_communication_efficiency") == [0.75, 0.8]
    for key in ("parallel_efficiency", "load_balance", "openmp_parallel_efficiency", "computation_scaling"):
        assert "MPI only" in point.metrics[key].reason


def test_planned_threads_that_left_no_trace_are_not_taken_for_idle():
    assessment = assess([mpi_run([4, 2], context={"shape": Shape(ranks=2, threads=4)})])

    assert values_of(assessment.points[0], "mpi_load_balance", "parallel_efficiency") == [0.75, None]
    assert codes(assessment) == ["shape"]


def test_an_instrumented_profile_overrules_the_planned_ranks():
    assessment = assess([mpi_run([4, 2], context={"shape": Shape(ranks=8)})])

    assert (assessment.points[0].label, codes(assessment)) == ("2x1", ["shape"])


def test_threads_without_samples_count_as_idle_and_values_are_estimates():
    run = made({"f": [3, 1]}, threads=2, estimated=True, stated={Quantity.RUNTIME: 4}, context=planned(1, 4))

    assessment = assess([run])

    (point,) = assessment.points
    assert assessment.model == "openmp"
    assert point.metrics["parallel_efficiency"].to_dict() == {
        "value": 0.25,
        "method": "sampling",
        "estimated": True,
    }
    assert point.time_by_kind == {"useful": 1, "idle": 3}
    assert point.rank_bands[0].min_s == 0


def test_a_subset_of_ranks_gives_no_efficiency():
    run = made({"f": [3, 1]}, estimated=True, stated={Quantity.RUNTIME: 4}, context=planned(8, 1))

    (point,) = assess([run]).points

    assert (point.ranks, point.runtime_s, point.rank_bands) == (8, 4, ())
    assert "only 2 of 8 ranks" in point.metrics["load_balance"].reason
    assert {metric.value for metric in point.metrics.values()} == {None}


def test_totals_spread_over_threads_do_not_pass_for_balance():
    (point,) = assess([made({"f": [3, 3]}, totals_only=True, stated={Quantity.RUNTIME: 4})]).points

    assert values_of(point, "parallel_efficiency", "load_balance") == [0.75, None]
    assert (point.regions[0].load_balance, point.rank_bands) == (None, ())


def test_a_bare_table_of_functions_gives_hot_spots():
    run = made({"f": [1], "g": [3]}, totals_only=True, gaps=dict.fromkeys(Quantity, "export the summary"))

    (point,) = assess([run]).points

    assert [(region.name, region.share) for region in point.regions] == [("g", 0.75), ("f", 0.25)]
    assert (point.runtime_s, point.speedup, point.time_by_kind) == (None, None, {})
    assert {metric.reason for metric in point.metrics.values()} == {"export the summary"}


def test_a_gap_at_the_reference_is_named():
    assessment = assess([mpi_run([4]), mpi_run([2, 2], instructions=1e9)])

    assert (
        assessment.points[1].metrics["instruction_scaling"].reason.startswith("at the reference, 1x1: needs")
    )


@pytest.mark.parametrize("ran", [1, 2])
def test_an_instrumented_parallel_region_overrules_the_planned_threads(ran):
    assessment = assess([made({"main/parallel": [3] * ran}, threads=ran, context=planned(1, 4))])

    (point,) = assessment.points
    assert (point.cores, point.value("parallel_efficiency"), codes(assessment)) == (ran, 1, ["shape"])
