"""Nsight Systems exports. The expected values are worked out by hand."""

import pytest

from benchmarks import sized_inputs
from popassess import profiles
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from tests.helpers.profilers import by_region
from tests.helpers.vendors import between_init_and_finalize, nsys_export, point_of, times_of, write


def two_ranks(folder, name="rank_{}.sqlite", **more):
    waits = [(800, 900, "MPI_Waitall")] * 3  # a row for each request
    for rank, calls in enumerate([waits, [(400, 900, "MPI_Recv")]]):
        nsys_export(folder / name.format(rank), rank, 2, between_init_and_finalize(*calls), **more)
    return folder


def test_the_window_runs_from_init_to_finalize(tmp_path):
    point = point_of(two_ranks(tmp_path))
    assert (point.label, point.runtime_s) == ("2x1", pytest.approx(0.8))
    assert point.value("load_balance") == pytest.approx(5 / 7)
    assert point.value("communication_efficiency") == pytest.approx(7 / 8)


def test_the_ranks_of_a_flat_series_are_grouped(tmp_path):
    two_ranks(tmp_path, "job1_{}.sqlite")
    two_ranks(tmp_path, "job2_{}.sqlite")
    write(tmp_path / "job1_0.nsys-rep", "report")
    for paths in ([tmp_path], tmp_path.glob("*.sqlite")):
        assert [profiles.read(run).ranks for run in profiles.find_runs(paths)] == [2, 2]


def test_a_missing_rank_withholds_the_efficiencies(tmp_path):
    (two_ranks(tmp_path) / "rank_1.sqlite").unlink()
    assert "1 of 2 ranks" in point_of(tmp_path).metrics["load_balance"].reason


def test_a_damaged_rank_is_not_passed_over(tmp_path):
    write(two_ranks(tmp_path) / "rank_1.sqlite", "not a database")
    with pytest.raises(ProfileError, match=r"rank_1\.sqlite is damaged"):
        point_of(tmp_path)


def test_a_rank_that_did_not_finish_is_refused(tmp_path):
    with pytest.raises(ProfileError, match="no MPI_Finalize"):
        point_of(nsys_export(tmp_path / "r.sqlite", 0, 1, [(0, 10, "MPI_Init")]))


def test_overlapping_streams_are_merged(tmp_path):
    file = nsys_export(
        tmp_path / "gpu.sqlite",
        cuda=[(100, 400, "cudaMemcpy_v3020"), (150, 200, "cuMemcpy")],
        kernels=[(100, 300, "a"), (200, 400, "a"), (500, 600, "b")],
        copies=[(350, 450, "copy")],
    )
    point = point_of(file)
    assert point.value("offload_efficiency") == pytest.approx(0.7)
    assert point.value("device_parallel_efficiency") == pytest.approx(0.4)
    assert point.value("device_communication_efficiency") == pytest.approx(0.4 / 0.45)
    assert [(each.name, each.calls) for each in point.kernels] == [("a", 2), ("b", 1)]
    assert "hunter2" not in assess([profiles.read(file)]).to_json()


def test_kernels_that_share_a_short_name_stay_apart(tmp_path):
    kernels = [(0, 300, "launch<Flux>(T1)"), (300, 400, "launch<Halo>(T1)")]
    point = point_of(nsys_export(tmp_path / "gpu.sqlite", cuda=[(0, 400, "cudaFree")], kernels=kernels))
    assert [(each.name, round(each.time_s, 6)) for each in point.kernels] == [
        ("launch<Flux>(T1)", 0.3),
        ("launch<Halo>(T1)", 0.1),
    ]


@pytest.mark.parametrize(
    "name",
    [
        "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<(unsigned long)4096>)",
        "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm *, unsigned long, ncclWork *)",
        "ncclAllReduceRingLLKernel_sum_f32(ncclColl)",
    ],
)
def test_a_gpu_that_waits_in_nccl_does_no_work(tmp_path, name):
    for rank, done in enumerate([800, 300]):
        kernels = [(100, done, "pack_for_nccl"), (done, 900, name)]
        nsys_export(tmp_path / f"{rank}.sqlite", rank, 2, between_init_and_finalize(), kernels=kernels)
    point = point_of(tmp_path)
    assert point.value("device_load_balance") == pytest.approx(4.5 / 7)
    assert point.value("device_communication_efficiency") == pytest.approx(7 / 8)
    assert [each.name for each in point.kernels] == ["pack_for_nccl"]
    assert "NCCL's kernels take 0.7 s" in profiles.read(tmp_path).notices[0].message


def test_a_gpu_that_clears_memory_is_not_idle(tmp_path):
    events = {"cuda": [(0, 10, "cudaMemset")], "kernels": [(300, 500, "k")], "memsets": [(0, 300, "")]}
    point = point_of(nsys_export(tmp_path / "gpu.sqlite", **events))
    assert point.value("device_orchestration_efficiency") == pytest.approx(0.5)
    assert point.devices[0].transfer_bytes == 0


@pytest.mark.parametrize(("uuids", "kernel_s"), [("ab", [0.2, 0.2]), ("aa", [0.3])])
def test_ranks_that_share_a_gpu_are_merged_on_the_wall_clock(tmp_path, uuids, kernel_s):
    for rank, uuid in enumerate(uuids):
        events = {"mpi": between_init_and_finalize(), "kernels": [(200, 400, "k")]}
        nsys_export(tmp_path / f"{rank}.sqlite", rank, 2, **events, uuid=uuid, late_ms=100 * rank)
    assert [device.kernel_s for device in point_of(tmp_path).devices] == pytest.approx(kernel_s)


def test_nvtx_ranges_are_regions_and_can_be_the_focus(tmp_path):
    mpi = between_init_and_finalize((300, 400, "MPI_Recv"), (700, 750, "MPI_Recv"))
    ranges = [(0, 1000, "main"), (200, 600, "step"), (400, 500, "flux")]
    file = nsys_export(tmp_path / "r.sqlite", 0, 1, mpi, ranges=ranges)
    assert times_of(point_of(file)) == {"main": 0.35, "step": 0.2, "flux": 0.1, "MPI_Recv": 0.15}
    (point,) = assess([profiles.read(file)], focus="step").points
    assert point.value("parallel_efficiency") == pytest.approx(0.75)


def test_the_ranks_of_one_export_keep_their_own_events(tmp_path):
    sized_inputs.nsys(tmp_path, ranks=3, steps=2)
    profile = profiles.read(tmp_path)
    nanoseconds = {name: 1e9 * seconds for name, seconds in by_region(profile).items()}
    assert nanoseconds["MPI_Wait"] == pytest.approx([40] * 3)
    assert nanoseconds["step"] == pytest.approx([99 + 90 - 60] * 3)
    assert [(kernel.name, kernel.calls) for kernel in profile.kernels] == [("flux", 6)]


def test_calls_on_other_threads_are_not_hidden(tmp_path):
    mpi = between_init_and_finalize((300, 600, "MPI_Recv", 1))
    point = point_of(nsys_export(tmp_path / "r.sqlite", 0, 1, mpi))
    assert "several threads" in point.metrics["parallel_efficiency"].reason


@pytest.mark.parametrize(
    ("name", "text"), [("r.nsys-rep", "x"), ("s.csv", "Time (%),Total Time (ns),Name\n")]
)
def test_other_files_of_nsys_say_what_to_export(tmp_path, name, text):
    with pytest.raises(ProfileError, match="nsys export --type sqlite"):
        point_of(write(tmp_path / name, text))
