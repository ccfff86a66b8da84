"""The collector's side of CUDA, on a mock driver and CUPTI. tests/profiles reads recordings of a real GPU."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.recordings import record
from popassess.collector import build
from popassess.collector.recording import read_index
from popassess.core.quantity import Quantity
from popassess.profiles import read
from tests.helpers.recording import SOURCES, by_path, codes, point_of, profile_of

MOCK = SOURCES / "cuda/mock"
CUPTI = "{built}/toolkit/extras/CUPTI/lib64/libcupti.so.13"
HEADERS = Path("/usr/local/cuda/include")
needs_toolkit = pytest.mark.skipif(not (HEADERS / "cupti.h").exists(), reason="needs the CUDA toolkit")
STEPS = {
    ("upload", "copy", "", "to_device", True): (20, 0.04, 20_000),
    ("solve", "kernel", "relax(float*)", None, False): (20, 0.1, 0),
    ("exchange", "communication", "ncclDevKernel_AllReduce_Sum_f32_RING_LL()", None, False): (20, 0.02, 0),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    (folder / "toolkit/extras/CUPTI/lib64").mkdir(parents=True)
    driver, library, rpath = folder / "libcuda.so.1", ("-shared", "-fPIC"), f"-Wl,-rpath,{folder}"
    for source, made, *options in (
        ("driver.c", driver, *library, "-Wl,-soname,libcuda.so.1"),
        ("cupti.c", CUPTI.format(built=folder), *library, driver, rpath),
        ("scenes.c", folder / "scenes", driver, "-pthread", rpath),
    ):
        subprocess.run(["gcc", "-g", MOCK / source, *options, "-o", made], check=True)
    return folder


@pytest.fixture
def run(built, tmp_path):
    def run(*command, status=0, **variables):
        command = command if len(command) > 1 else (built / "scenes", *command)
        variables = {
            "CUDA_HOME": "{built}/toolkit",
            "LD_LIBRARY_PATH": "",
        } | variables  # or a real driver wins
        variables = {name: value.replace("{built}", str(built)) for name, value in variables.items()}
        done = record(tmp_path / "recording", *command, variables=variables, check=False)
        assert done.returncode == status, done.stderr
        return read(tmp_path / "recording"), done.stdout

    return run


def operations(profile):
    """By the function that called CUDA."""
    return {
        (profile.tree.names(each.site.path)[-2], each.kind, each.name, each.direction, each.pageable): (
            each.calls,
            pytest.approx(each.time_s),
            each.bytes,
        )
        for each in profile.device_detail.issued
    }


def issuing_paths(profile):
    return {profile.tree.names(each.site.path)[1:] for each in profile.device_detail.issued}


@pytest.mark.parametrize(
    ("scene", "status"), [("plain", 0), ("forks", 0), ("quits", 0), ("is_stopped", -signal.SIGTERM)]
)
def test_each_operation_is_tied_to_its_call_however_the_program_ends(run, scene, status):
    profile, _ = run(scene, status=status)
    assert operations(profile) == STEPS
    assert [device.name for device in profile.devices] == ["Device 0 Mock GPU"]
    assert by_path(profile)["main", "steps", "solve", "cuLaunchKernel"].sum() >= 0.1


def test_a_million_launches_are_all_counted_in_a_small_file(run, tmp_path):
    profile, _ = run("many")
    assert operations(profile) == {("main", "kernel", "tiny", None, False): (1_000_000, 1.0, 0)}
    assert next(tmp_path.glob("recording/*/rank-0.profile")).stat().st_size < 1e6


@pytest.mark.parametrize(
    ("variable", "value", "place"),
    [
        ("PATH", "{0}/bin:/usr/bin:/bin", "lib/python3.12/site-packages/nvidia/cuda_cupti/lib"),
        ("CONDA_PREFIX", "{0}", "targets/x86_64-linux/lib"),
        ("LD_LIBRARY_PATH", "{0}/anywhere", "anywhere"),
    ],
)
def test_cupti_is_found_outside_a_toolkit(run, built, tmp_path, variable, value, place):
    prefix = tmp_path / "my [env] {1,2}"
    (prefix / "bin").mkdir(parents=True)
    shutil.copytree(built / "toolkit/extras/CUPTI/lib64", prefix / place)
    assert operations(run("plain", CUDA_HOME="", **{variable: value.format(prefix)})[0]) == STEPS


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"MOCK_IS_OLD": "1"}, "newer than the driver"),
        ({"MOCK_VERSION": "140000", "LD_PRELOAD": CUPTI}, "not from CUDA 11.8 to 13"),
        ({"MOCK_VERSION": "12", "LD_PRELOAD": CUPTI}, "not from CUDA 11.8 to 13"),
        ({"MOCK_HAS_CLIENT": "1"}, "another tool uses CUPTI"),
        ({"CUDA_INJECTION64_PATH": "libm.so.6"}, "another tool uses CUPTI"),
        ({"MOCK_REFUSES": "1"}, "CUPTI refused"),
        ({"MOCK_IS_SILENT": "1"}, "CUPTI reported none of the kernels"),
        ({"MOCK_DROPS": "1"}, "CUPTI dropped records"),
    ],
)
def test_without_a_working_cupti_the_host_is_measured_and_the_reason_given(run, variables, reason):
    profile, _ = run("plain", **variables)
    assert not profile.devices
    assert reason in profile.gaps[Quantity.KERNEL_MEAN]
    assert sum(time.sum() for path, time in by_path(profile).items() if "solve" in path) >= 0.1


def test_an_empty_injection_path_leaves_the_gpu_alone(run):
    profile, _ = run("plain", CUDA_INJECTION64_PATH="")
    assert not profile.devices
    assert "devices_missed" not in codes(profile)


@pytest.mark.parametrize(("scene", "launches"), [("profiles_first", 40), ("profiles_later", 1)])
def test_a_program_that_uses_cupti_gets_it(run, scene, launches):
    profile, printed = run(scene, LD_PRELOAD=CUPTI)
    assert printed.split().count("called") == 2 * launches
    assert "uses CUPTI itself" in profile.gaps[Quantity.KERNEL_MEAN]


def test_nvtx_ranges_nest_lose_their_counters_and_are_bounded(run):
    profile, _ = run("ranges")
    assert issuing_paths(profile) == {
        ("step", "main", "ranges", "upload", "cuMemcpyHtoD"),
        ("step", "solver", "main", "ranges", "solve", "cuLaunchKernel"),
        ("main", "ranges", "exchange", "cuLaunchKernel"),
    }
    assert sum(region.name.endswith(" tiles") for region in profile.tree.regions) == 128 - 2
    focused = point_of(profile, focus="solver")
    assert focused.quantities[Quantity.KERNEL_MEAN] == pytest.approx(0.1)


@needs_toolkit
def test_ranges_from_nvtxs_own_headers(tmp_path):
    subprocess.run(
        ["gcc", "-g", f"-I{HEADERS}", MOCK.parent / "ranges.c", "-o", tmp_path / "app"], check=True
    )
    slept = {
        path for path, time in by_path(profile_of(tmp_path, tmp_path / "app")).items() if time.sum() >= 0.03
    }
    assert slept - {("[not broken down]",)} == {
        ("plain", "wide", "main"),
        ("described", "main", "in_domain"),
        ("registered", "main", "in_domain"),
        ("main", "in_domain"),
    }


@needs_toolkit
def test_the_record_layouts_are_the_toolkits():
    declared = (HEADERS / "cupti_activity.h").read_text()
    newest = {
        kind: max(map(int, re.findall(rf"}} CUpti_Activity{kind}(\d+);", declared)))
        for kind in ("Kernel", "Memcpy", "Memset")
    }
    types = [f"-D{kind.upper()}=CUpti_Activity{kind}{version}" for kind, version in newest.items()]
    folders = ["-iquote", build.SOURCES, f"-I{HEADERS}"]
    subprocess.run(["gcc", "-fsyntax-only", *types, *folders, MOCK.parent / "layouts.c"], check=True)


@needs_toolkit
def test_a_real_cupti_that_has_no_driver_to_work_with_does_no_harm(run):
    profile, _ = run("plain", CUDA_HOME=str(HEADERS.parent))
    assert "CUPTI refused" in profile.gaps[Quantity.KERNEL_MEAN]


def test_the_autograd_thread_works_in_the_main_threads_place(run, tmp_path):
    profile, _ = run("backward")
    assert {path[:3] for path in issuing_paths(profile)} == {("main", "backward", "differentiate")}
    times = by_path(profile)
    assert len(profile.rank) == 1
    assert times["main", "backward", "differentiate", "steps", "solve", "cuLaunchKernel"].sum() >= 0.1
    (program,) = read_index(tmp_path / "recording").programs
    assert sum(times.values()).sum() == pytest.approx(program.seconds, rel=0.02)


AGENT = """
import os, subprocess, sys
ranks = [
    subprocess.Popen(sys.argv[1:], env=os.environ | {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2"})
    for rank in "01"
]
sys.exit(max(rank.wait() for rank in ranks))
"""
TRAINING = """
import ctypes, subprocess, sys
ctypes.CDLL(sys.argv[1] + "/libc10.so")
ctypes.CDLL(sys.argv[1] + "/toolkit/extras/CUPTI/lib64/libcupti.so.13")  # before any in this environment
cuda = ctypes.CDLL(sys.argv[1] + "/libcuda.so.1")
def launch():
    cuda.cuLaunchKernel(b"forward", 5000)
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(0.5)"])
cuda.cuInit(0)
for step in range(10):
    launch()
    cuda.cuLaunchKernel(b"forward", 1000)
worker.wait()
"""


def test_torchruns_ranks_are_the_ranks_and_its_agent_and_their_workers_are_not(run, built, tmp_path):
    subprocess.run(
        ["gcc", "-shared", "-xc", "/dev/null", "-Wl,-soname,libc10.so", "-o", built / "libc10.so"], check=True
    )
    (tmp_path / "torchrun").write_text(AGENT)
    (tmp_path / "train.py").write_text(TRAINING)
    command = (sys.executable, tmp_path / "torchrun", sys.executable, tmp_path / "train.py", built)
    profile, _ = run(*command, SLURM_PROCID="0", SLURM_STEP_NUM_TASKS="1")
    assert [program.ranks for program in read_index(tmp_path / "recording").programs] == [2]
    assert [device.ranks for device in profile.devices] == [(0, 1)]
    seconds = {
        "launch" in profile.tree.names(each.site.path): each.time_s for each in profile.device_detail.issued
    }
    assert seconds == pytest.approx({True: 0.1, False: 0.02})
    assert "no_mpi" not in codes(profile)
    assert Quantity.USEFUL_MEAN in point_of(profile).quantities
