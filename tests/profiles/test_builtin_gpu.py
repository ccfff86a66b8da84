"""Recordings of a real GPU, whose answers are known by construction and from CUDA's events."""

import json
import tarfile
from dataclasses import replace
from functools import cache

import pytest

from popassess.core.context import RunContext
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.paths import ROOT
from tests.helpers.recording import SOURCES, by_path, codes, line_of, point_of

PROGRAMS = SOURCES / "cuda"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    for name in ("cuda", "pytorch"):
        with tarfile.open(ROOT / f"tests/data/gpu/{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def recorded(folder):
    return cache(lambda name: read(folder / name))


def issued(profile, kind):
    return [each for each in profile.device_detail.issued if each.kind == kind]


@pytest.mark.parametrize(
    "name", ["healthy", "starved", "streams", "graph", "copies", "copies-pinned", "shared"]
)
def test_times_agree_with_cudas_events(folder, recorded, name):
    by_rank = [json.loads(line) for line in (folder / f"{name}.out").read_text().splitlines()]
    for kind in ("kernel", "copy"):
        by_events = sum(rank.get(f"{kind}_s", 0) for rank in by_rank)
        assert sum(each.time_s for each in issued(recorded(name), kind)) == pytest.approx(by_events, rel=0.02)


@pytest.mark.parametrize(
    ("name", "busy_s", "ranks"), [("streams", 2, (0,)), ("shared", 3, (0, 1)), ("uneven", 3.05, (0, 1))]
)
def test_streams_and_ranks_that_overlap_count_once(recorded, name, busy_s, ranks):
    (device,) = recorded(name).devices
    assert (device.kernel_s, device.ranks) == (pytest.approx(busy_s, rel=0.02), ranks)


@pytest.mark.parametrize(
    ("name", "path", "text", "count"),
    [
        ("tiny_launches", ("main", "update_cells", "cudaLaunchKernel"), "add_one<<<", 800_000),
        ("starved", ("solver", "main", "solve", "cudaLaunchKernel"), "relax<<<", 100),
        ("graph", ("main", "replay_step", "cudaGraphLaunch"), "cudaGraphLaunch", 2000),
    ],
)
def test_every_kernel_is_tied_to_the_line_that_launched_it(recorded, name, path, text, count):
    profile = recorded(name)
    kernels = issued(profile, "kernel")
    places = {(profile.tree.names(each.site.path)[1:], each.site.line) for each in kernels}
    assert places == {(path, line_of(PROGRAMS / f"{name}.cu", text))}
    assert sum(each.calls for each in kernels) == count


@pytest.mark.parametrize(("name", "pageable"), [("copies", True), ("copies-pinned", False)])
def test_copies_have_their_direction_bytes_and_memory(recorded, name, pageable):
    profile = recorded(name)
    assert {
        (profile.tree.names(each.site.path)[-2], each.direction, each.bytes, each.pageable)
        for each in issued(profile, "copy")
    } == {
        ("upload_field", "to_device", 60 * 256_000_000, pageable),
        ("download_field", "to_host", 60 * 256_000_000, pageable),
    }


@pytest.mark.parametrize(
    ("name", "symptom", "function"),
    [
        ("starved", "device_idle", "assemble_matrix"),
        ("tiny_launches", "device_launches", "update_cells"),
        ("synchronising", "device_sync", "sweep"),
        ("copies", "device_transfer", "upload_field"),
        ("train-slow-loader", "data_loader", "train"),
    ],
)
def test_the_planted_cause_comes_first(recorded, name, symptom, function):
    first = assess([recorded(name)]).findings[0]
    assert (first.symptom, first.region) == (symptom, function)


@pytest.mark.parametrize("name", ["healthy", "streams", "graph"])
def test_a_healthy_program_loses_only_its_start_and_exit(recorded, name):
    assessment = assess([recorded(name)])
    assert [finding.symptom for finding in assessment.findings] == ["device_setup"]
    assert 0 < assessment.points[0].value("offload_efficiency") < 1


def test_all_idle_time_of_a_python_program_is_explained_and_imports_are_start_up(recorded):
    assessment = assess([recorded("train-slow-loader")])
    work = assessment.points[0].device_work
    assert sum(each.time_s for each in work.while_idle) == pytest.approx(work.idle_s)
    assert [finding.symptom for finding in assessment.findings] == ["data_loader", "device_setup"]
    assert sum(finding.loss_s for finding in assessment.findings) > 0.9 * work.idle_s
    backward = {each.line for each in work.operations if "torch._tensor.Tensor.backward" in each.path}
    assert backward == {line_of(PROGRAMS / "train.py", "loss.backward()")}
    first_step = [each for each in work.while_idle if "torch.nn.modules.linear.Linear.forward" in each.path]
    assert sum(each.time_s for each in first_step if each.kind == "useful") < 0.1


def test_a_function_is_not_blamed_for_the_files_that_an_import_opens(recorded):
    findings = assess([replace(recorded("train-slow-loader"), devices=(), device_detail=None)]).findings
    assert [(each.symptom, each.region) for each in findings if each.symptom.startswith("io")] == [
        ("io_imports", None)
    ]


def test_gpus_that_the_job_holds_and_no_rank_uses_count_as_idle(recorded):
    assessment = assess([replace(recorded("shared"), context=RunContext(gpus=2))])
    first = assessment.findings[0]
    assert assessment.points[0].value("device_load_balance") == 0.5
    assert (first.symptom, first.region, first.evidence["unused_devices"]) == ("device_imbalance", None, 1)


def test_a_slow_loader_is_waited_for_on_one_thread(recorded):
    """Two workers that take 120 ms give a batch every 60 ms, and the GPU needs 15 ms for it."""
    profile = recorded("train-slow-loader")
    point = point_of(profile, focus="training")
    assert len(profile.rank) == 1
    assert point.runtime_s == pytest.approx(190 * 0.06, rel=0.02)
    assert point.value("device_orchestration_efficiency") == pytest.approx(0.25, abs=0.02)
    assert point.value("offload_efficiency") is not None
    loader = "torch.utils.data.dataloader._BaseDataLoaderIter.__next__"
    assert sum(time.sum() for path, time in by_path(profile).items() if loader in path) > 200 * 0.045


def test_the_backward_pass_is_below_the_line_that_calls_it(recorded):
    profile = recorded("train-slow-loader")
    paths = [profile.tree.names(each.site.path) for each in issued(profile, "kernel")]
    backward = [path for path in paths if "GeluBackward0" in path or "AddmmBackward0" in path]
    assert backward
    assert all({"train_step", "torch._tensor.Tensor.backward"} <= set(path) for path in backward)


def test_torchruns_ranks_communicate_through_nccl(recorded):
    profile = recorded("torchrun")
    assert profile.rank.tolist() == [0, 1]
    assert not codes(profile)
    collectives = issued(profile, "communication")
    assert sum(each.calls for each in collectives) == 2 * 100
    assert all(profile.tree.names(each.site.path)[-2].endswith("all_reduce") for each in collectives)


def test_the_example_names_its_host_function():
    first = assess([read(ROOT / "examples/gpu/recording")]).findings[0]
    assert (first.symptom, first.region) == ("device_idle", "assemble_matrix")


def test_ranks_that_wait_while_their_shared_gpu_is_busy_lose_nothing(recorded):
    assert [finding.symptom for finding in assess([recorded("shared")]).findings] == ["device_setup"]
