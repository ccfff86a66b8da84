"""Traces of PyTorch's profiler: written here with known answers, recorded on CPUs, and other people's."""

import gzip
import json
import random

import pytest

from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles import find_runs, read
from popassess.profiles.pytorch import events, stream
from tests.helpers.paths import PUBLIC, ROOT, needs_public
from tests.helpers.pytorch_trace import Trace, training, write_training
from tests.helpers.recording import by_path, codes, point_of

DEVICE_TREE = (
    "device_parallel_efficiency",
    "device_load_balance",
    "device_communication_efficiency",
    "device_orchestration_efficiency",
)
TRAINING = pytest.approx([0.35, 35 / 40, 40 / 60, 0.6])


def device_tree(point):
    return [point.value(key) for key in DEVICE_TREE]


def first_finding(trace, folder):
    return assess([read(trace.write(folder / "trace.json"))]).findings[0]


def test_streams_count_once_and_nccl_is_communication(tmp_path):
    assessment = assess([read(write_training(tmp_path))])
    (point,) = assessment.points
    assert (point.ranks, point.gpus, point.runtime_s) == (2, 2, pytest.approx(0.3))
    assert device_tree(point) == TRAINING
    assert point.value("offload_efficiency") == pytest.approx(0.6, abs=0.001)
    assert point.devices[1].name == "Device 1 NVIDIA A100"
    assert [(each.symptom, each.loss_s) for each in assessment.findings] == [
        ("data_loader", pytest.approx(0.12, rel=0.01)),
        ("device_collectives", pytest.approx(0.06)),
        ("device_imbalance", pytest.approx(0.015)),
    ]
    assert (assessment.findings[2].region, assessment.findings[2].ranks) == ("aten::mm", (1,))


def test_the_backward_thread_works_for_the_main_one(tmp_path):
    profile = read(write_training(tmp_path))
    path = ("backward", "autograd::engine::evaluate_function: MmBackward0", "cudaLaunchKernel")
    assert by_path(profile)[path] == pytest.approx([15e-6, 15e-6])
    assert path in {each.path for each in point_of(profile).device_work.operations}


def test_a_schedules_cycles_are_added_up_without_the_time_between_them(tmp_path):
    for rank in range(2):
        for step in (2, 12):
            training(rank, 2, step, 20 + 10 * rank).write(tmp_path / f"node_{rank}.{step}.pt.trace.json")
    assert find_runs(tmp_path.iterdir()) == [tmp_path / "node_0.12.pt.trace.json"]
    point = point_of(read(tmp_path))
    assert (point.ranks, point.runtime_s, device_tree(point)) == (2, pytest.approx(0.6), TRAINING)
    (tmp_path / "node_1.2.pt.trace.json").unlink()
    with pytest.raises(ProfileError, match="2 traces of rank 0, but 1 of rank 1"):
        read(tmp_path)


def test_a_few_of_many_ranks_give_their_own_device_times_and_findings(tmp_path):
    for rank in range(2):
        training(rank, 64, kernel_ms=20 + 10 * rank).write(tmp_path / f"{rank}.json")
    assessment = assess([read(tmp_path)])
    (point,) = assessment.points
    assert (point.ranks, point.gpus, device_tree(point)) == (64, 64, TRAINING)
    assert point.metrics[DEVICE_TREE[0]].estimated
    assert "only 2 of 64 ranks" in point.metrics["parallel_efficiency"].reason
    assert assessment.findings[0].symptom == "data_loader"
    (tmp_path / "1.json").unlink()
    assert device_tree(point_of(read(tmp_path))) == pytest.approx([0.3, None, 0.5, 0.6])


def test_sizes_in_one_folder_or_in_several_are_separate_runs(tmp_path):
    write_training(tmp_path / "two")
    training(ranks=None).write(tmp_path / "alone.json")
    for rank in range(3):
        training(rank, 3).write(tmp_path / f"three-{rank}.json")
    assert [read(run).ranks for run in find_runs([tmp_path])] == [1, 3, 2]


def test_two_runs_in_a_folder_are_never_added_up(tmp_path):
    for name, pid in (("before", 10), ("after", 20)):
        trace = Trace(pid=pid, start_ms=1000 * pid)
        trace.issue("aten::mm", 0, "gemm", pid)
        assert point_of(read(trace.write(tmp_path / f"{name}.json"))).devices[0].kernel_s == pytest.approx(
            pid / 1e3
        )
    with pytest.raises(ProfileError, match="are from different runs"):
        read(tmp_path)
    training().write(write_training(tmp_path / "copied") / "rank-0 (1).json")
    with pytest.raises(ProfileError, match="cover the same steps"):
        read(tmp_path / "copied")


def test_a_python_function_that_starves_the_device_is_named(tmp_path):
    """A range begins inside the call that enters it, and two functions share a name."""
    trace = Trace()
    trace.event("python_function", "train.py(80): <module>", 0, 100)
    trace.event("python_function", "torch/autograd/profiler.py(731): __enter__", 0.1, 0.2)
    trace.event("user_annotation", "step", 0.2, 99)
    trace.event("python_function", "model/encoder.py(12): forward", 1, 1)
    trace.issue("aten::mm", 1.5, "gemm", 20)
    trace.event("python_function", "model/head.py(30): forward", 2, 97)
    trace.event("python_function", "numpy/linalg/linalg.py(5): svd", 3, 90)
    trace.event("python_function", "<built-in method copy of ndarray object at 0x7f1>", 4, 80)
    first = first_finding(trace, tmp_path)
    assert (first.symptom, first.file, first.line) == ("device_idle", "model/head.py", 30)
    assert first.path == ("train.py", "step", "forward (model/head.py:30)")
    assert first.loss_s == pytest.approx(0.0775, rel=0.01)


def test_tiny_kernels_are_not_mistaken_for_waits_or_host_work(tmp_path):
    trace = Trace()
    trace.event("user_annotation", "Optimizer.step#SGD.step", 0, 6)
    for count in range(200):
        trace.issue("aten::add_", 0.03 * count, "add", 0.002)
        trace.event("cuda_runtime", "cudaEventQuery", 0.03 * count + 0.012, 0.002)
    first = first_finding(trace, tmp_path)
    assert (first.symptom, first.evidence["launches"]) == ("device_launches", 200)
    assert first.path[0] == "Optimizer.step#SGD.step"


def test_a_wait_in_each_of_a_few_steps_is_no_start_up(tmp_path):
    trace = Trace()
    for step in range(3):
        trace.event("user_annotation", f"ProfilerStep#{5 + step}", 10 * step, 10)
        trace.issue("aten::mm", 10 * step, "gemm", 4)
        trace.event("cpu_op", "aten::empty", 10 * step + 4, 6)
        trace.event("cuda_runtime", "cudaHostAlloc", 10 * step + 4, 6)
    first = first_finding(trace, tmp_path)
    assert (first.symptom, first.region) == ("device_allocation", "aten::empty")


def test_a_pageable_copy_has_its_operator_and_bytes(tmp_path):
    trace = Trace()
    trace.issue("aten::copy_", 0, "Memcpy HtoD (Pageable -> Device)", 30, bytes=10**8)
    trace.issue("aten::mm", 1, "gemm", 10, wait=29)
    first = first_finding(trace, tmp_path)
    assert (first.symptom, first.region) == ("device_transfer", "aten::copy_")
    assert (first.evidence["pageable_share"], first.evidence["transfer_bytes"]) == (1, 10**8)
    assert first.evidence["direction"] == "to_device"


def test_ranks_on_cpus_wait_in_gloo_for_the_function_that_is_uneven():
    assessment = assess([read(ROOT / "tests/data/pytorch/gloo")])
    first, (point,) = assessment.findings[0], assessment.points
    assert (first.symptom, first.region, first.line, first.ranks) == ("imbalance", "augment", 10, (1,))
    assert (first.waits_in[-1], first.loss_s) == ("gloo:all_reduce", pytest.approx(0.06, abs=0.01))
    assert (point.gpus, point.value("load_balance")) == (None, pytest.approx(0.73, abs=0.03))


@pytest.mark.parametrize(
    ("kept", "reason", "has_host"),
    [(("cpu_op",), "add ProfilerActivity.CUDA", False), (("cpu_op", "cuda_runtime"), "all kernels", True)],
)
def test_a_gpu_that_was_not_traced_does_not_pass_for_idle(tmp_path, kept, reason, has_host):
    trace = training(ranks=None)
    trace.events = [each for each in trace.events if each["cat"] in kept]
    profile = read(trace.write(tmp_path / "trace.json"))
    point = point_of(profile)
    assert "devices_missed" in codes(profile)
    assert reason in point.metrics[DEVICE_TREE[0]].reason
    assert (point.value("parallel_efficiency") is not None) == has_host


def test_a_main_thread_that_waits_for_threads_with_a_device_each_is_not_blamed(tmp_path):
    trace = Trace()
    trace.event("cpu_op", "Scatter", 0, 100)
    for device in range(2):
        trace.issue("aten::mm", 1, "gemm", 20 + 20 * device, tid=1 + device, device=device)
    assessment = assess([read(trace.write(tmp_path / "trace.json"))])
    assert device_tree(assessment.points[0]) == pytest.approx([0.3, 0.75, 1, 0.4])
    assert not any(finding.region for finding in assessment.findings)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: json.dumps(json.loads(text), sort_keys=True, separators=(",", ":")).encode(),
        lambda text: json.dumps(json.loads(text)["traceEvents"]).encode(),
        lambda text: text.replace('"kernel"', '"Kernel"').replace('"cuda_runtime"', '"Runtime"').encode(),
        lambda text: text.replace("gemm", "ge\tmm\xff").encode("latin-1"),
        lambda text: json.dumps(json.loads(text, parse_int=float)).encode(),
        lambda text: text.replace("gemm", "\\udc80").encode(),
    ],
)
def test_other_ways_to_save_a_trace_give_the_same(tmp_path, monkeypatch, save):
    monkeypatch.setattr(stream, "_CHUNK", 101)
    monkeypatch.setattr(stream, "_LOOK_AHEAD", 30)
    (tmp_path / "trace.json.gz").write_bytes(save(training(ranks=None).text()))
    point = point_of(read(tmp_path))
    assert device_tree(point) == pytest.approx([0.3, 1, 0.5, 0.6])
    assert "relu" in point.model_dump_json()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"\n".join(data.split(b"\n")[:200]), "line 200"),
        (lambda data: data.replace(b'"dur"', b'"dir"', 1), "line 24: the event that ends there has no 'dur'"),
        (lambda data: data.replace(b'"dur": ', b'"dur": NaN, "x": ', 1), "line 24: .* impossible value"),
        (lambda data: data + data, "more text follows"),
        (lambda data: gzip.compress(data)[:-300], "cannot be unpacked"),
        (lambda data: b"", "character 1: the text ends early"),
    ],
)
def test_a_damaged_rank_is_an_error_that_names_the_place(tmp_path, damage, message):
    write_training(tmp_path)
    (tmp_path / "rank-1.json.gz").write_bytes(damage(training(1).text().encode()))
    with pytest.raises(ProfileError, match=f"rank-1.json.gz is cut or damaged at .*{message}"):
        read(tmp_path)


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    with training().write(tmp_path / "huge.json").open("ab") as file:
        file.truncate(stream.MAX_BYTES + 1)
    with pytest.raises(ProfileError, match="limit of 8 GiB"):
        read(tmp_path)
    monkeypatch.setattr(events, "MAX_EVENTS", 10)
    with pytest.raises(ProfileError, match="limit of 10 events"):
        read(training().write(tmp_path / "huge.json"))


def test_a_changed_value_gives_a_result_or_a_message(tmp_path):
    chance, outcomes = random.Random(18), set()
    for _ in range(40):
        trace = training()
        entry = chance.choice([*trace.events, trace.header, trace.header["distributedInfo"]])
        entry[chance.choice(list(entry))] = chance.choice([None, -1, 0, 1e300, 2**70, "", "x", [], {}])
        try:
            outcomes.add(len(assess([read(trace.write(tmp_path / "a.pt.trace.json"))]).points))
        except ProfileError as error:
            outcomes.add("a.pt.trace.json" in error.cause)
    assert outcomes == {True}


@needs_public
@pytest.mark.parametrize("name", ["two-of-128", "alexnet.json.gz", "mi250.json.gz"])
def test_published_traces_give_the_expected_device_tree(name):
    cases = json.loads((PUBLIC / "expected-formats.json").read_text())["cases"]
    (expected,) = (case["default"] for case in cases if case["file"] == f"pytorch/{name}")
    point = point_of(read(PUBLIC / "pytorch" / name))
    found = {"runtime_s": point.runtime_s} | dict(zip(DEVICE_TREE, device_tree(point), strict=True))
    assert found == pytest.approx(expected, rel=0.002)
