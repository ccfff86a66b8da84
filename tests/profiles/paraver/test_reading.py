"""Traces whose times are known by construction. They are in ticks of a millisecond, unless they are rings."""

import bz2
import json
import lzma

import numpy as np
import pytest

from benchmarks.paraver_writer import CALL, EXTRA, HALO, IPC, SOLVE, STEP, WORK, ParaverTrace, ring
from popassess.core.file_io import Operation
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.profiles import find_runs, left_out, read
from popassess.profiles.paraver import records, steps
from tests.helpers.cli import refused, run  # noqa: F401
from tests.helpers.paraver import (
    FILE_IO,
    FLUSH,
    OUTLINED,
    USER_FUNCTION,
    seconds,
    started,
    team_region,
)
from tests.helpers.paths import PUBLIC, needs_public


def test_a_ring_gives_its_factors_counters_and_bytes(assessed):
    point, warnings = assessed(ring(4, 8))
    useful = WORK + EXTRA / 4
    assert not warnings
    assert (point.ranks, point.threads, point.nodes, point.runs[0].program) == (4, 1, 2, "app")
    assert point.runtime_s == pytest.approx(8 * STEP / 1e9)
    assert point.value("load_balance") == pytest.approx(1)
    assert point.value("serialisation_efficiency") == pytest.approx(useful / (WORK + EXTRA))
    assert point.value("transfer_efficiency") == pytest.approx((WORK + EXTRA) / STEP)
    assert point.quantities[Quantity.CYCLES] == 32 * useful
    assert point.quantities[Quantity.INSTRUCTIONS] == 32 * useful * IPC
    regions = {region.name: region for region in point.regions}
    assert (regions["MPI_Isend"].visits, regions["MPI_Isend"].bytes_sent) == (32, 32 * 8192)
    assert regions["MPI_Isend"].time_s == pytest.approx(32 * CALL / 1e9)
    assert point.timeline.ranks == (0, 1, 2, 3)


def test_the_cause_is_the_work_before_a_call_with_its_caller_and_rank(tmp_path):
    finding = assess([read(ring(4, 8, moving=False).write(tmp_path / "a.prv"))]).findings[0]
    assert (finding.region, finding.file, finding.line) == ("halo (work before MPI_Irecv)", "grid.f90", 30)
    assert finding.ranks == (3,)


def test_the_numbers_need_no_names_and_survive_any_packing(tmp_path):
    plain = ring(3, 3).write(tmp_path / "plain.prv")
    text, [expected] = plain.read_bytes(), assess([read(plain)]).points
    saved = {
        "a.prv.bz2": bz2.compress(text),
        "b.prv.xz": lzma.compress(text),
        "windows.prv": b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n").rstrip(),
    }
    for name, content in saved.items():
        (tmp_path / name).write_bytes(content)
        assert assess([read(tmp_path / name)]).points[0].quantities == pytest.approx(expected.quantities)


def test_a_folder_or_a_shell_pattern_gives_each_trace_once(tmp_path, run):  # noqa: F811
    traces = [ring(ranks, 2).write(tmp_path / f"app.{ranks}.prv.gz") for ranks in (2, 16)]
    ring(2, 1).write(tmp_path / "app.2.sim.prv")
    assert find_runs([tmp_path]) == traces
    assert find_runs(sorted(tmp_path.glob("app.16.*"))) == traces[1:]
    assert read(tmp_path / "app.2.pcf").source == traces[0]
    assert refused(run("metrics", tmp_path / "app.2.sim.prv"), "Dimemas's simulation")


@pytest.mark.parametrize("types", [{}, {"parallel": 60002, "outlined": 60012}], ids=["4.1", "4.2"])
def test_a_hybrid_run_parts_serial_code_from_imbalance(assessed, types):
    trace = started(2, threads=2)
    trace.pcf = trace.pcf.replace(
        "60000018    Label", f"{types.get('outlined', OUTLINED)}    OpenMP function"
    )
    for rank, main in enumerate(trace.mains):
        main.run(109)
        team_region(trace, rank, SOLVE, (310, 410) if rank else (510, 210), **types)
        main.mpi("MPI_Barrier", 510 + 100)
    trace.end(620)
    point, warnings = assessed(trace)
    assert not warnings
    assert seconds(point) == {
        "solve": 1.0,
        "!$omp implicit barrier": 0.4,
        "MPI_Barrier": 0.3,
        "(work before solve)": 0.198,
        "!$omp fork and scheduling": 0.002,
    }
    assert point.value("mpi_load_balance") == pytest.approx(0.9)
    assert point.value("parallel_efficiency") == pytest.approx(1.198 / 2.4)
    assert point.quantities[Quantity.SERIAL_IDLE_MEAN] == pytest.approx(0.099 / 2)
    assert point.quantities[Quantity.IDEAL_RUNTIME] == pytest.approx(0.5)
    assert point.timeline.threads == (0, 1, 0, 1)


def test_serial_work_is_named_across_locks_and_a_silent_thread_counts(assessed):
    trace = ParaverTrace(1, 3, unit="_ms")
    main, worker, _ = trace.teams[0]
    main.run(100)
    main.state(5, 110, {60000006: 3})
    main.run(199)
    trace.teams[0] = [main, worker]
    team_region(trace, 0, SOLVE, (400, 400))
    main.run(450)
    point, _ = assessed(trace)
    assert point.threads == 3
    assert point.time_by_kind[Kind.OPENMP_LOCK] == pytest.approx(0.01 / 3)
    assert seconds(point)["(work before solve)"] == 0.189
    assert seconds(point)["(work after the last recorded call)"] == 0.05


def test_a_user_function_can_be_the_focus(assessed):
    trace = started(2)
    for rank, main in enumerate(trace.mains):
        main.run(50)
        with main.inside(USER_FUNCTION, SOLVE):
            with main.inside(USER_FUNCTION, HALO):
                main.run(150 + 100 * rank)
            main.mpi("MPI_Allreduce", 300)
    trace.end(310)
    point, _ = assessed(trace, focus="solve")
    assert seconds(point) == {"halo": 0.3, "MPI_Allreduce": 0.2}
    assert point.value("transfer_efficiency") == pytest.approx(0.8)


def test_file_calls_have_their_file_and_bytes(assessed):
    trace = started(1)
    trace.pcf += "EVENT_TYPE\n0    40000059    Filename\nVALUES\n0 Unknown\n1 /data/out.dat\n"
    [main] = trace.mains
    main.run(100)
    main.state(12, 110, {FILE_IO: 11, 40000010: 7, 40000059: 1})
    main.state(12, 150, {FILE_IO: 2, 40000010: 7, 40000011: 4096})
    main.mpi("MPI_File_write_all", 210, {50000110: 100})
    trace.end(220)
    point, _ = assessed(trace)
    assert [(use.file, use.path[-1], use.operation, use.bytes) for use in point.file_io.files] == [
        ("", "MPI_File_write_all", Operation.WRITE, 100),
        ("/data/out.dat", "write", Operation.WRITE, 4096),
        ("/data/out.dat", "open", Operation.METADATA, 0),
    ]
    assert point.quantities[Quantity.IO_DATA_MEAN] == pytest.approx(0.1)


@pytest.mark.parametrize("goes_on", [False, True])
def test_only_a_flush_in_mid_run_is_a_warning(assessed, goes_on):
    trace = started(2)
    for main in trace.mains:
        main.run(1000)
        main.state(12, 1005, {FLUSH: 1})
        if goes_on:
            main.mpi("MPI_Barrier", 1010)
    trace.end(1020)
    assert assessed(trace)[1] == ({"buffer_flush"} if goes_on else set())


def test_the_start_of_mpi_is_never_a_cause_in_the_code(tmp_path):
    trace = ParaverTrace(2, unit="_ms")
    for rank, main in enumerate(trace.mains):
        main.run(100 + 800 * rank)
    trace.begin(1000)
    trace.end(1010)
    assessment = assess([read(trace.write(tmp_path / "a.prv"))])
    assert "start_up_included" in {warning.code for warning in assessment.warnings}
    assert not any(finding.region for finding in assessment.findings)


def test_a_slower_start_of_mpi_is_not_blamed_on_the_processor(tmp_path):
    profiles = []
    for ranks in (1, 4):
        trace = ParaverTrace(ranks, unit="_ms")
        for main in trace.mains:
            main.state(1, 100 * ranks)
            main.event({42000050: 10, 42000059: 10})
        trace.begin(100 * ranks + 1)
        for main in trace.mains:
            main.run(main.now + 1000 // ranks)
        trace.end(trace.mains[0].now + 1)
        profiles.append(read(trace.write(tmp_path / f"{ranks}.prv")))
    assessment = assess(profiles)
    assert assessment.points[1].value("frequency_scaling") < 0.5
    assert not assessment.findings


def test_a_gather_in_a_part_of_the_job_has_the_root_that_receives(assessed):
    trace = started(3)
    trace.mains[0].run(20)
    for main, arrival, details in zip(trace.mains[1:], (310, 110), ({}, {50100002: 8}), strict=True):
        main.run(arrival)
        main.mpi("MPI_Gather", 320, {50100004: 5, 50100001: 4, **details})
    trace.mains[2].run(420)
    trace.end(430)
    [wait] = assessed(trace)[0].waits
    assert (wait.path[-1], wait.time_s) == ("MPI_Gather", pytest.approx(0.2))


def test_a_wait_in_making_a_communicator_is_not_transfer(assessed):
    trace = started(2)
    for rank, main in enumerate(trace.mains):
        main.run(110 + 200 * rank)
        main.mpi("MPI_Comm_split", 310)
        main.run(610 - 200 * rank)
    trace.end(620)
    assert assessed(trace)[0].value("transfer_efficiency") == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "reason"),
    [("MPI_Iallreduce", "MPI_Iallreduce waits"), ("MPI_Put", "one-sided"), ("MPI_Recv", "in MPI_Recv")],
)
def test_communication_that_is_not_recorded_is_not_replayed(assessed, call, reason):
    trace = started(2)
    for main in trace.mains:
        main.run(110)
        main.mpi(call, 210)
    trace.end(220)
    point, _ = assessed(trace)
    assert point.value("parallel_efficiency") == pytest.approx(0.5)
    assert reason in point.metrics["transfer_efficiency"].reason
    assert point.timeline.duration_s == pytest.approx(0.22)


@pytest.mark.parametrize(("polled", "useful", "warnings"), [(70, 30, set()), (120, 0, {"polling"})])
def test_failed_polls_are_time_in_the_call_that_succeeds(assessed, polled, useful, warnings):
    trace = started(2)
    trace.pcf += "EVENT_TYPE\n1    50000308    Elapsed time in MPI_Test\n"
    sender, receiver = trace.mains
    sender.run(110)
    trace.message(sender, 110, receiver, 112)
    sender.mpi("MPI_Send", 112)
    receiver.run(110)
    receiver.mpi("MPI_Test", 112, {50000308: polled}, caller=HALO)
    trace.end(120)
    point, found = assessed(trace)
    assert found == warnings
    assert seconds(point)["MPI_Test"] == (102 - useful) / 1000
    assert point.value("load_balance") == pytest.approx((100 + useful) / 200)
    assert point.value("transfer_efficiency") == pytest.approx(100 / 102)
    assert point.quantities[Quantity.CYCLES] == 100 + useful


def test_an_old_trace_may_have_null_communicators_and_a_state_after_a_ranks_end(assessed):
    trace = started(2)
    trace.preamble.append("c:1:92:1:-1")
    for main in trace.mains:
        main.run(110)
    trace.end(120)
    trace.mains[0].state(2, 150)
    assert assessed(trace)[0].value("parallel_efficiency") == pytest.approx(1)


def test_a_cut_or_filtered_copy_is_no_repeat(tmp_path):
    for name in "a.prv.gz", "a.chop1.prv", "a.filter1.chop2.prv", "b.chop1.prv", "b.chop2.prv":
        ring(2, 2).write(tmp_path / name)
    runs = find_runs([tmp_path])
    assert [each.name for each in runs] == ["a.prv.gz", "b.chop1.prv"]
    [notice] = left_out([tmp_path], runs)
    assert "a.chop1.prv is a cut or filtered copy" in notice.message
    assert "2 more" in notice.message


def test_past_the_limit_only_the_replay_is_lost(assessed, monkeypatch):
    monkeypatch.setattr(steps, "MAX_EVENTS", 50)
    point, _ = assessed(ring(4, 8))
    assert point.value("parallel_efficiency") == pytest.approx((WORK + EXTRA / 4) / STEP)
    assert "past the limit" in point.metrics["transfer_efficiency"].reason


def test_a_counter_that_only_some_sets_hold_is_withheld(assessed):
    trace = started(1)
    trace.mains[0].run(110)
    trace.mains[0].mpi("MPI_Barrier", 120)
    trace.mains[0].state(1, 220)
    trace.mains[0].event({42000059: 100})
    trace.end(230)
    point, _ = assessed(trace)
    assert point.quantities[Quantity.CYCLES] == 200
    assert "only 50%" in point.runs[0].gaps[Quantity.INSTRUCTIONS]


def test_a_gpus_stream_is_not_a_thread(assessed):
    trace = started(1, threads=2)
    main, stream = trace.teams[0]
    main.run(60)
    main.state(5, 110, {63000000: 4})
    stream.state(1, 100, {63100000: 1})
    trace.end(120)
    point, warnings = assessed(trace)
    assert (point.threads, warnings) == (1, {"gpu_streams"})
    assert point.time_by_kind == pytest.approx({Kind.USEFUL: 0.05, Kind.ACCELERATOR_API: 0.05})


@pytest.mark.slow
def test_compiled_code_on_small_pieces_gives_what_plain_python_gives(tmp_path, monkeypatch):
    trace = ring(3, 20)
    hybrid = started(2, threads=2)
    for rank in range(2):
        team_region(hybrid, rank, SOLVE, (300, 400))
    hybrid.end(500)
    paths = trace.write(tmp_path / "ring.prv"), hybrid.write(tmp_path / "hybrid.prv")
    plain = [assess([read(path)]).points[0] for path in paths]
    monkeypatch.setattr(records, "PIECE_BYTES", 200)
    monkeypatch.setattr(records, "_BYTES_PER_TURN", 1e-6)
    assert [assess([read(path)]).points[0] for path in paths] == plain


@needs_public
@pytest.mark.slow
def test_the_published_tables():
    cases = json.loads((PUBLIC / "expected-formats.json").read_text())["cases"]
    for case in (each for each in cases if each["format"] == "paraver"):
        [point] = assess([read(PUBLIC / case["file"])]).points
        for key, value in case["default"].items():
            ours = point.runtime_s if key == "runtime_s" else point.value(key)
            is_replayed = key.startswith(("serialisation", "transfer"))
            assert np.isclose(ours, value, rtol=0, atol=0.003 if is_replayed else 1e-6), (case["file"], key)
        if instructions := case.get("published", {}).get("useful_instructions"):
            assert point.quantities[Quantity.INSTRUCTIONS] == instructions
