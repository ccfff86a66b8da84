"""Traces of EZTrace, as it recorded them, and of APEX, in the form that its writer gives them."""

import os
import shutil

import _otf2
import pytest
from otf2 import Paradigm

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.made_profiles import codes, values_of
from tests.helpers.paths import RECORDED
from tests.helpers.traces import Run, both_engines  # noqa: F401

EZTRACE = RECORDED.parent / "eztrace"
FACTORS = ("parallel_efficiency", "load_balance", "communication_efficiency")


def point_of(name):
    return assess([read(EZTRACE / name)]).points[0]


@pytest.mark.usefixtures("both_engines")
def test_an_mpi_run_gives_the_sums_of_otf2_print():
    profile = read(EZTRACE / "imbalance")

    assessment = assess([profile])

    (point,) = assessment.points
    assert [point.runtime_s, *values_of(point, *FACTORS)] == pytest.approx(
        [1.367, 0.751, 0.869, 0.864], abs=1e-3
    )
    assert (point.label, point.nodes, profile.tool) == ("4x1", None, "eztrace")
    assert [region.name for region in profile.tree.regions].count("MPI_Allreduce") == 1
    assert {finding.region for finding in assessment.findings} == {None}


def test_fortran_calls_are_mpi_and_the_tracers_start_is_not_transfer():
    point = point_of("fortran")

    assert point.value("load_balance") == pytest.approx(0.5, abs=0.01)
    assert "began to record up to 0.1 s apart" in point.metrics["transfer_efficiency"].reason


def test_messages_without_events_cost_only_the_replay():
    point = point_of("exchange")

    assert point.quantities[Quantity.USEFUL_MEAN] == pytest.approx(0.4, abs=0.01)
    assert {region.name: region.kind for region in point.regions}["fwrite"] is Kind.IO_DATA
    assert point.value("serialisation_efficiency") is None


def test_a_worker_is_idle_outside_its_parallel_regions():
    values = point_of("ompt").quantities

    found = [values[each] for each in (Quantity.USEFUL_MAX, Quantity.USEFUL_MEAN, Quantity.SERIAL_IDLE_MEAN)]
    assert found == pytest.approx([0.7, 0.5, 0.1], abs=0.015)


def test_threads_whose_barriers_were_not_recorded_give_only_the_mpi_factors():
    point = point_of("hybrid")

    assert (point.label, point.value("parallel_efficiency")) == ("2x2", None)
    assert point.value("mpi_load_balance") == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("fault", ["cut", "cut and closed", "missing"])
def test_lost_events_are_still_refused(tmp_path, fault):
    folder = shutil.copytree(EZTRACE / "imbalance", tmp_path / "run")
    file = folder / "eztrace_log/536870911.evt"
    os.truncate(file, 42)
    if fault == "cut and closed":
        file.write_bytes(file.read_bytes() + b"\x02\x01")
    if fault == "missing":
        file.unlink()
    with pytest.raises(ProfileError, match=r"is damaged: eztrace_log/536870911\.evt"):
        read(folder)


def with_counts(run, creator, events):
    if creator:
        _otf2.Archive_SetCreator(run.writer.handle, creator)
    for rank in run.ranks:
        rank.location._number_of_events_written = events
    return run.read()


@pytest.mark.parametrize("declared", [0, 3, 1000])
def test_apex_is_read_by_its_names_whatever_it_declares(tmp_path, declared):
    run = Run(tmp_path, 2)
    for rank, seconds in zip(run.ranks, (1, 2), strict=True):
        with rank.inside("APEX MAIN", paradigm=Paradigm.NONE):
            rank.work(seconds, "compile_stencil", paradigm=Paradigm.MPI)
            rank.work(2 - seconds, "int MPI_Barrier(MPI_Comm)", paradigm=Paradigm.MPI)

    assessment = assess([with_counts(run, "APEX version 2.6.5", declared)])

    (point,) = assessment.points
    assert values_of(point, *FACTORS) == pytest.approx([0.75, 0.75, 1])
    assert [region.name for region in point.regions] == ["compile_stencil", "MPI_Barrier"]
    assert codes(assessment) == ["replay_failed"]


@pytest.mark.parametrize("has_main_timer", [False, True])
def test_a_task_runtime_gives_its_runtime_and_tasks_but_no_efficiency(tmp_path, has_main_timer):
    run = Run(tmp_path, 1, threads=3)
    main, first, second = run.threads[0]
    if has_main_timer:
        main.work(5, "APEX MAIN")
    else:
        main.idle(1).event("metric", run.define.metric("CPU User %", unit="count"), [6.5])
    first.idle(1).work(2, "build_tree").work(0.5, "background_work")
    second.idle(2).work(3, "solve")

    (point,) = assess([with_counts(run, "APEX version 1.0.0", 3)]).points

    assert (point.label, point.runtime_s) == ("1x2", 4)
    assert [(each.name, each.time_s) for each in point.regions if each.kind is Kind.USEFUL] == [
        ("solve", 3),
        ("build_tree", 2),
    ]
    assert "which threads" in point.metrics["parallel_efficiency"].reason


def test_a_thread_for_which_apex_timed_nothing_is_no_idle_core(tmp_path):
    run = Run(tmp_path, 1, threads=3)
    main, sampler, worker = run.threads[0]
    main.work(4, "solve")
    sampler.event("metric", run.define.metric("CPU User %", unit="count"), [6.5])
    worker.work(2, "assemble")

    (point,) = assess([with_counts(run, "APEX version 2.6.5", 3)]).points

    assert (point.label, point.value("parallel_efficiency")) == ("1x2", 0.75)


@pytest.mark.slow
def test_events_are_counted_across_the_chunks_of_a_file(tmp_path):
    run = Run(tmp_path, 1)
    for _ in range(25_000):
        run.ranks[0].work(0.001)

    (point,) = assess([with_counts(run, "APEX version 2.6.5", 1)]).points

    assert (tmp_path / "traces/0.evt").stat().st_size > 256 * 1024
    assert point.regions[0].visits == 25_000


@pytest.mark.parametrize(("creator", "declared"), [("Score-P 8.4", 2), ("Score-P 8.4", 9), ("", 9)])
def test_other_writers_must_hold_what_they_declare(tmp_path, creator, declared):
    run = Run(tmp_path, 1)
    run.ranks[0].work(1).work(1)
    with pytest.raises(ProfileError, match=f"does not hold the {declared} events"):
        with_counts(run, creator, declared)
