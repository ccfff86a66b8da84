"""OpenCL programs on PoCL, whose kernels say themselves when they ran."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks.recordings import record
from popassess.core.device import Direction, OperationKind
from popassess.core.kind import Kind
from popassess.profiles import read
from popassess.profiles.intervals import device_from_intervals
from tests.helpers.profilers import compiled
from tests.helpers.recording import SOURCES, codes, line_of, point_of

pytestmark = pytest.mark.slow
NAPS = SOURCES / "opencl/naps.c"
NATIVE = "(native kernel)"


@pytest.fixture(scope="module")
def pocl(tmp_path_factory):
    return {
        "OCL_ICD_VENDORS": "pocl.icd",
        "POCL_CACHE_DIR": str(tmp_path_factory.mktemp("pocl")),
        "POCL_MAX_PTHREAD_COUNT": "4",
    }


def recorded(folder, pocl, *flags, compiler="gcc", launcher=()):
    program = compiled(folder, NAPS, "-O2", "-g", *flags, compiler=compiler)
    lines = record(folder / "recording", *launcher, program, variables=pocl).stdout.splitlines()
    naps = [[float(time) for time in line.split()[1:]] for line in lines if line.startswith("nap")]
    return SimpleNamespace(
        program=program,
        profile=read(folder / "recording"),
        answers=[line for line in lines if line.startswith("queue")],
        summed_s=sum(end - start for start, end in naps),
        covered_s=device_from_intervals("", naps, None).kernel_s,
    )


@pytest.fixture(scope="module")
def linked(tmp_path_factory, pocl):
    return recorded(tmp_path_factory.mktemp("linked"), pocl, "-lOpenCL")


@pytest.fixture(scope="module")
def opened(tmp_path_factory, pocl):
    return recorded(tmp_path_factory.mktemp("opened"), pocl, "-DOPENED", "-ldl")


def assert_kernel_times(point, run):
    kernels = {kernel.name: kernel for kernel in point.kernels}
    assert kernels[NATIVE].time_s == pytest.approx(run.summed_s, rel=0.02)
    others_s = kernels["increment"].time_s
    assert 0.98 * run.covered_s < point.devices[0].kernel_s < 1.02 * run.covered_s + others_s
    assert run.covered_s < 0.9 * run.summed_s


@pytest.mark.parametrize("way", ["linked", "opened"])
def test_overlapping_queues_count_once(way, request):
    run = request.getfixturevalue(way)
    point = point_of(run.profile)
    assert_kernel_times(point, run)
    assert {kernel.name: kernel.calls for kernel in point.kernels} == {NATIVE: 9, "increment": 5}
    metric = point.metrics["device_parallel_efficiency"]
    assert metric.value == pytest.approx(point.devices[0].kernel_s / point.runtime_s)
    assert not metric.estimated


@pytest.mark.parametrize("way", ["linked", "opened"])
def test_a_program_learns_the_same_about_its_queues(way, request, pocl):
    run = request.getfixturevalue(way)
    plain = subprocess.run([run.program, "ask"], env=pocl, capture_output=True, text=True, check=True)
    assert run.answers == plain.stdout.splitlines()
    assert [answer.split()[-1] for answer in run.answers] == ["-7", "-7", "-7", "0"]


def test_the_host_s_own_cores_are_no_gpu(linked):
    point = point_of(linked.profile)
    assert ([device.is_cpu for device in point.devices], point.gpus) == ([True], None)


def test_the_runtime_s_threads_are_not_the_program_s(linked):
    point = point_of(linked.profile)
    assert point.threads == 1
    assert point.time_by_kind[Kind.ACCELERATOR_API] > 0.5 * linked.covered_s
    assert point.value("offload_efficiency") is not None


@pytest.mark.parametrize("way", ["linked", "opened"])
def test_operations_have_their_call_path_direction_and_size(way, request):
    operations = point_of(request.getfixturevalue(way).profile).device_work.operations
    found = {each.path[1:]: (each.kind, each.direction, each.bytes) for each in operations}
    copy = OperationKind.COPY
    assert found.items() >= {
        ("upload", "clEnqueueWriteBuffer"): (copy, Direction.TO_DEVICE, 2**20),
        ("add_one", "clEnqueueNDRangeKernel"): (OperationKind.KERNEL, None, 0),
        ("add_one", "clEnqueueReadBuffer"): (copy, Direction.TO_HOST, 64),
        ("other_commands", "clEnqueueFillBuffer"): (OperationKind.MEMSET, None, 512),
        ("other_commands", "clEnqueueCopyBuffer"): (copy, Direction.WITHIN_DEVICE, 256),
        ("other_commands", "clEnqueueReadBufferRect"): (copy, Direction.TO_HOST, 40),
        ("other_commands", "clEnqueueMapBuffer"): (copy, Direction.TO_HOST, 128),
        ("other_commands", "clEnqueueUnmapMemObject"): (copy, Direction.TO_DEVICE, 128),
    }.items()  # fmt: skip
    assert ("other_commands", "clEnqueueReadBuffer") not in found  # it failed
    launch = next(each for each in operations if each.name == "increment")
    assert (launch.file, launch.line) == (str(NAPS), line_of(NAPS, "clEnqueueNDRangeKernel"))


def test_idle_time_is_charged_to_what_the_host_did_meanwhile(linked):
    point = point_of(linked.profile)
    work, own = point.device_work, {region.name: region.time_s for region in point.regions}
    idle = {(each.path[-1], each.asleep): each.time_s for each in work.while_idle}
    assert idle["wait_for_input", True] == pytest.approx(own["wait_for_input"], rel=0.02)
    assert idle["prepare", False] == pytest.approx(own["prepare"], rel=0.25)
    assert idle.get(("overlapped", True), 0) < 0.5 * own["overlapped"]
    assert sum(idle.values()) <= work.idle_s * 1.001
    assert work.idle_s == pytest.approx(
        point.runtime_s * (1 - point.value("device_orchestration_efficiency"))
    )


def test_a_focus_has_its_own_device_times(linked):
    solving, waiting = (point_of(linked.profile, focus=name) for name in ("solve", "wait_for_input"))
    assert [(kernel.name, kernel.calls) for kernel in solving.kernels] == [(NATIVE, 6)]
    assert 0.6 <= solving.devices[0].kernel_s * 1.01 < solving.kernels[0].time_s
    assert solving.metrics["device_parallel_efficiency"].estimated
    assert (waiting.devices[0].kernel_s, waiting.kernels) == (0, ())


def test_two_ranks_on_one_device_give_both_trees(tmp_path, pocl):
    run = recorded(tmp_path, pocl, "-DWITH_MPI", "-lOpenCL", compiler="mpicc", launcher=("mpiexec", "-n", 2))
    point = point_of(run.profile)
    assert [device.ranks for device in point.devices] == [(0, 1)]
    assert_kernel_times(point, run)
    assert point.value("device_load_balance") == 1
    assert point.value("serialisation_efficiency") is not None
    assert "devices_missed" not in codes(run.profile)


def test_times_are_those_of_the_program_s_own_events(tmp_path, pocl):
    program = compiled(tmp_path, SOURCES / "opencl/spin.c", "-O2", "-lOpenCL", compiler="gcc")
    kernel_s, copy_s = map(float, record(tmp_path / "recording", program, variables=pocl).stdout.split())
    point = point_of(read(tmp_path / "recording"))
    kernels = {kernel.name: kernel for kernel in point.kernels}
    assert (kernels["spin"].time_s, point.devices[0].transfer_s) == pytest.approx((kernel_s, copy_s))
    assert kernels["tiny"].calls == 2000


def test_a_child_without_the_collector_is_not_measured_through_the_layer(tmp_path, pocl, linked):
    script = (
        "import os, subprocess, sys; del os.environ['LD_PRELOAD']; subprocess.run(sys.argv[1:], check=True)"
    )
    slowly = f"{script}; import time; time.sleep(0.2)"
    done = record(tmp_path / "recording", sys.executable, "-c", slowly, linked.program, "ask", variables=pocl)
    assert done.stdout.splitlines() == linked.answers
    assert read(tmp_path / "recording").devices == ()
