"""Traces as profiles."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from otf2 import MetricMode, MetricOccurrence, Paradigm, RegionRole, Type
from pytest import approx  # noqa: PT013

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.metrics import assess
from popassess.metrics.focus import select
from popassess.profiles.cube import read_cube
from popassess.profiles.otf2 import read_trace
from popassess.profiles.otf2.callbacks import BATCH
from popassess.profiles.otf2.definitions import read_definitions
from popassess.profiles.otf2.parts import split_ranks
from tests.helpers.paths import PUBLIC, RECORDED, ROOT, needs_public
from tests.helpers.traces import TICKS, Run, both_engines  # noqa: F401

CASES = json.loads((PUBLIC / "expected.json").read_text())["cases"] if PUBLIC.is_dir() else []


def by_path(profile, measure=Measure.TIME):
    """Each thread's value on each call path, named from below the root."""
    tree, names, found = profile.tree, [], {}
    for path, (region, parent) in enumerate(zip(tree.region, tree.parent, strict=True)):
        names.append(f"{names[parent]}/{tree.regions[region].name}" if parent >= 0 else "")
        if (values := profile.values[measure].total(np.array([path]))).any():
            found[names[path]] = values.tolist()
    return found


def by_kind(profile, kind, measure=Measure.TIME):
    selection = select(profile, "whole")
    return profile.values[measure].total(selection.paths[selection.of(kind)])


@pytest.mark.parametrize(
    "name",
    [
        "hybrid/2x2",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in (
                "halo/6x1-small",
                "alternating/4x1-nonblocking",
                "hybrid_master/2x2",
                "two_nodes/4x2",
                "omp_tasks/1x4",
                "omp_critical/1x4-lock",
                "fileio/2x1-runtime-wrap",
                "opencl/2x1-mpi",
                "preload/4x1",
                "failures/trace-flush/experiment",
            )
        ),
    ],
)
def test_a_trace_gives_the_profile_that_score_p_wrote_beside_it(name):
    traced, profiled = (
        read_trace(RECORDED / name / "traces.otf2"),
        read_cube(RECORDED / name / "profile.cubex"),
    )
    assert (traced.rank.tolist(), traced.thread.tolist()) == (
        profiled.rank.tolist(),
        profiled.thread.tolist(),
    )
    assert traced.hosts == profiled.hosts
    for kind in Kind:
        assert by_kind(traced, kind) == approx(by_kind(profiled, kind), abs=0.002), kind
    for measure in {Measure.VISITS, Measure.BYTES_SENT, Measure.BYTES_RECEIVED} & profiled.values.keys():
        assert by_kind(traced, Kind.MPI, measure) == approx(by_kind(profiled, Kind.MPI, measure)), measure


@needs_public
@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [case for case in CASES if case["kind"] == "otf2"], ids=lambda case: case["file"]
)
def test_public_traces_agree_with_their_references(case):
    profile, expected = read_trace(PUBLIC / case["file"]), case["values"]
    assert (profile.ranks, profile.threads) == (expected["ranks"], expected["threads_per_rank"])
    assert by_kind(profile, Kind.USEFUL).sum() == approx(expected["useful_sum_s"])
    assert by_kind(profile, Kind.MPI_STARTUP).sum() == approx(expected["mpi_init_finalize_sum_s"])
    assert by_kind(profile, Kind.ACCELERATOR_API).sum() == approx(expected["accelerator_api_sum_s"])
    assert sum(device.kernel_s for device in profile.devices) == approx(
        expected["accelerator_busy_sum_s"] or 0
    )
    if expected["counters"]:
        assert by_kind(profile, Kind.USEFUL, Measure.CYCLES).sum() == expected["counters"]["useful_cycles"]
    point = assess([profile]).to_dict()["points"][0]
    window = expected["without_init_finalize"]
    assert point["runtime_s"] == approx(window["runtime_s"])
    for metric in ("load_balance", "communication_efficiency", "parallel_efficiency"):
        assert point["metrics"][metric]["value"] == approx(window[metric], abs=1e-5)
    if profile.ranks > 1:
        split = [
            point["metrics"][f"{factor}_efficiency"]["value"] for factor in ("serialisation", "transfer")
        ]
        assert np.prod(split) == approx(window["mpi_communication_efficiency"], abs=1e-5)


@pytest.mark.usefixtures("both_engines")
def test_workers_hang_below_the_call_path_that_forked_them(tmp_path):
    run = Run(tmp_path, 1, threads=3)
    main, second, third = run.threads[0]
    outer, inner = run.team([main, second]), run.team([second, third])
    for caller, seconds in (("first", 1), ("second", 2)):
        with main.inside(caller), main.parallel(outer, "outer"):
            main.work(seconds)
        with second.idle(0.5).parallel(outer, "outer"), second.parallel(inner, "inner"):
            second.work(seconds / 2)
        with third.idle(0.5).parallel(inner, "inner"):
            third.work(seconds / 4)
    assert by_path(run.read()) == {
        "/first/outer/compute": [1, 0, 0],
        "/second/outer/compute": [2, 0, 0],
        "/first/outer/inner/compute": [0, 0.5, 0.25],
        "/second/outer/inner/compute": [0, 1, 0.5],
    }


@pytest.mark.usefixtures("both_engines")
def test_a_flush_is_taken_out_of_the_region_that_it_interrupts(tmp_path):
    run = Run(tmp_path, 1)
    run.ranks[0].work(1, "before").event("buffer_flush", 4 * TICKS).work(5, "interrupted")
    profile = run.read()
    assert by_path(profile) == {"/before": [1], "/TRACE BUFFER FLUSH": [3], "/interrupted": [2]}
    assert "buffer_flush" in [warning["code"] for warning in assess([profile]).to_dict()["warnings"]]


@pytest.mark.usefixtures("both_engines")
def test_counters_go_to_the_region_in_which_they_advanced(tmp_path):
    run = Run(tmp_path, 1)
    names = ("PAPI_L2_TCM", "PAPI_TOT_CYC", "PAPI_TOT_INS")
    members = [
        run.define.metric_member(name, value_type=Type.UINT64, metric_mode=MetricMode.ACCUMULATED_START)
        for name in names
    ]
    counters = run.define.metric_class(members, occurrence=MetricOccurrence.SYNCHRONOUS_STRICT)
    rank = run.ranks[0]
    with rank.event("metric", counters, [1, 10, 20]).inside("outer"):
        with rank.idle(1).event("metric", counters, [2, 110, 220]).inside("inner"):
            rank.idle(1).event("metric", counters, [3, 140, 310])
        rank.idle(1).event("metric", counters, [4, 141, 312])
    profile = run.read()
    assert by_path(profile, Measure.CYCLES) == {"/outer": [101], "/outer/inner": [30]}
    assert by_path(profile, Measure.INSTRUCTIONS) == {"/outer": [202], "/outer/inner": [90]}


@pytest.mark.usefixtures("both_engines")
@pytest.mark.parametrize("devices", [("0", "0", "1"), (None, None, None)], ids=["Score-P 8", "Score-P 7"])
def test_the_streams_of_a_device_are_merged(tmp_path, devices):
    run = Run(tmp_path, 1)
    run.ranks[0].work(10)
    first, second, other = map(run.stream, ("CUDA[0:1]", "CUDA[0:2]", "CUDA[1:1]"), devices)
    window = run.define.rma_win("copies", comm=run.world)
    first.work(3, "$scale", paradigm=Paradigm.CUDA).work(5, "COMPUTE IDLE", region_role=RegionRole.ARTIFICIAL)
    second.idle(1).work(3, "$scale", paradigm=Paradigm.CUDA)
    first.event("rma_get", window, 0, 64, 7).idle(1).event("rma_op_complete_blocking", window, 7)
    second.idle(4.5).work(1, "sum", paradigm=Paradigm.CUDA)
    other.work(2, "sum", paradigm=Paradigm.CUDA)
    profile = run.read()
    assert [(d.kernel_s, d.transfer_s, d.exposed_transfer_s, d.transfer_bytes) for d in profile.devices] == [
        (5, 1, 0.5, 64),
        (2, None, None, None),
    ]
    assert [(k.name, k.time_s, k.calls) for k in profile.kernels] == [("scale", 6, 2), ("sum", 3, 2)]
    assert by_path(profile) == {"/compute": [10]}


def test_ranks_that_may_share_an_opencl_device_are_pointed_out():
    profile = read_trace(RECORDED / "opencl/2x1-mpi/traces.otf2")
    assert profile.kernels[0].time_s == approx(0.59351 + 0.6185, abs=1e-4)
    assert [notice.code for notice in profile.notices] == ["devices_merged"]


@pytest.mark.slow
def test_nothing_is_lost_between_batches(tmp_path):
    run = Run(tmp_path, 2)
    turns = BATCH // 5 + 1  # 5 events a turn, so that the batch ends inside a call
    for _ in range(turns):
        run.ranks[0].work(1).send(1, 2)
        run.ranks[1].receive(0, 2).work(1)
    profile = run.read()
    assert by_path(profile) == {
        "/compute": [turns, turns],
        "/MPI_Send": [2 * turns, 0],
        "/MPI_Recv": [0, 2 * turns],
    }
    assert by_path(profile, Measure.BYTES_RECEIVED) == {"/MPI_Recv": [0, 8 * turns]}
    assert profile.trace.ranks[1].receives.step.tolist() == list(range(0, 4 * turns, 4))


@pytest.mark.parametrize("sample", ["hybrid/2x2", "opencl/2x1-mpi"])
def test_locations_may_be_selected_a_few_at_a_time(monkeypatch, sample):
    at_once = read_trace(RECORDED / sample / "traces.otf2")
    monkeypatch.setattr("popassess.profiles.otf2.library.SELECTED_AT_ONCE", 1)
    in_turn = read_trace(RECORDED / sample / "traces.otf2")
    assert (by_path(in_turn), in_turn.devices) == (by_path(at_once), at_once.devices)


def in_python(code, *arguments, **variables):
    prelude = "import pathlib, sys; from popassess.profiles.otf2 import read_trace\n"
    command = [sys.executable, "-c", prelude + code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables}, cwd=ROOT)
    assert done.stderr == ""
    return done.stdout.strip()


@pytest.mark.slow
def test_more_ranks_than_open_files_are_read_and_a_small_trace_loads_no_compiler(tmp_path):
    run = Run(tmp_path, 64)
    for rank in run.ranks:
        rank.work(1).collective("Barrier")
    run.read()
    code = """
import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))
from popassess.metrics.replay import replay
profile = read_trace(pathlib.Path(sys.argv[1]))
print(profile.ranks, replay(profile.trace).ideal_runtime_s, "numba" in sys.modules)
"""
    assert in_python(code, run.anchor) == "64 1.0 False"


def test_spaces_and_accents_in_the_path_do_not_matter(tmp_path):
    folder = shutil.copytree(RECORDED / "imbalance/2x1", tmp_path / "día de 100%s")
    assert read_trace(folder / "traces.otf2").ranks == 2


def test_ranks_that_are_read_side_by_side_give_the_same_run(tmp_path, monkeypatch):
    run = Run(tmp_path, 3)
    for number, rank in enumerate(run.ranks):  # each finds the call paths in another order
        if number:
            rank.receive(number - 1, 1)
        rank.work(number + 1)
        if number < 2:
            rank.send(number + 1, 1)
        rank.collective("Barrier")
    run.read()
    anchors = [run.anchor, RECORDED / "hybrid/2x2/traces.otf2", RECORDED / "opencl/2x1-mpi/traces.otf2"]
    in_turn = [assess([read_trace(anchor)]).points for anchor in anchors]
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1, 2})
    monkeypatch.setattr("popassess.profiles.otf2.parts.PART_EVENTS", 1)
    monkeypatch.setattr("popassess.profiles.otf2.storage.RESIDENT_BYTES", 0)
    assert split_ranks(read_definitions(anchors[1])) == [range(1), range(1, 2)]
    assert [assess([read_trace(anchor)]).points for anchor in anchors] == in_turn


def test_a_full_temporary_folder_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **options: open("/dev/full", "r+b", **options))  # noqa: PTH123, SIM115
    with pytest.raises(ProfileError, match=r"(?s)temporary folder: No space left.*TMPDIR"):
        read_trace(RECORDED / "hybrid/2x2/traces.otf2")
