"""Traces that hold only part of a run: cut, circular, switched off or in burst mode."""

import pytest

from benchmarks.paraver_writer import CALL, EXTRA, SOLVE, STEP, WORK, ParaverTrace, ring
from popassess.core.quantity import Quantity
from tests.helpers.paraver import OUTLINED, PARALLEL, seconds, started, team_region


def test_a_cut_trace_is_replayed_from_the_calls_that_all_ranks_hold(assessed):
    trace = ring(4, 9)
    trace.preamble.append('#20240201103000:CUTTER:RUNAPP:"whole.prv":0:1:2')
    # The cut goes through the first step's all-reduce, which only one rank has yet to enter.
    starts = {str(task): 2 * STEP - CALL * (2 if task == 1 else 0) for task in range(1, 5)}
    trace.lines[:] = [(time, line) for time, line in trace.lines if time >= starts[line.split(":")[3]]]
    point, warnings = assessed(trace)
    assert warnings == {"cut_trace"}
    assert point.quantities[Quantity.USEFUL_MEAN] == pytest.approx(8 * (WORK + EXTRA / 4) / 1e9)
    assert point.quantities[Quantity.IDEAL_RUNTIME] == pytest.approx(8 * (WORK + EXTRA) / 1e9)


def test_a_cut_through_a_parallel_region_does_not_make_it_serial(assessed):
    trace = ParaverTrace(1, 2, unit="_ms")
    for thread in trace.teams[0]:
        thread.run(100)
        thread.event({OUTLINED: 0})
    trace.mains[0].event({PARALLEL: 0})
    trace.mains[0].run(150)
    team_region(trace, 0, SOLVE, (400, 400))
    assert assessed(trace)[0].quantities[Quantity.SERIAL_IDLE_MEAN] == pytest.approx(0.05 / 2)


def paused(resumes, events):
    """Ranks whose records resume at different times, and that are balanced in the last two steps."""
    trace = started(2)
    for main, resume in zip(trace.mains, resumes, strict=True):
        main.event(events)
        main.state(14, resume)
        for start in range(resume, 1000, 100):
            main.run(start + (80 if start >= 800 else 10))
            main.mpi("MPI_Allreduce", start + 100)
    trace.end(1010)
    return trace


def test_a_circular_buffer_gives_the_stretch_that_all_recorded(assessed):
    point, warnings = assessed(paused((300, 800), {40000033: 1}))
    assert warnings == {"circular_buffer"}
    assert point.runtime_s == pytest.approx(0.2)
    assert point.value("load_balance") == pytest.approx(1)
    assert point.value("transfer_efficiency") == pytest.approx(0.8)


def test_time_with_tracing_off_is_left_out(assessed):
    point, warnings = assessed(paused((800, 800), {40000012: 0}))
    assert warnings == {"recording_off"}
    assert point.runtime_s == pytest.approx(0.2)
    assert point.value("transfer_efficiency") == pytest.approx(0.8)


def test_a_rank_that_was_not_traced_withholds_the_efficiencies(assessed):
    point, _ = assessed(paused((100, 1000), {40000033: 1}))
    assert "rank 1 recorded far less" in point.metrics["load_balance"].reason


def test_a_rank_that_started_late_is_not_taken_for_untraced(assessed):
    trace = ParaverTrace(2, unit="_ms")
    trace.mains[0].run(900)
    trace.mains[1].state(2, 900)
    trace.begin(910)
    for main in trace.mains:
        main.state(14, 1000, {40000012: 2})
        main.run(1100)
    trace.end(1110)
    assert assessed(trace)[1] == {"recording_off", "start_up_included"}


def test_burst_mode_with_calls_and_no_bursts_gives_no_efficiency(assessed):
    trace = started(2)
    for main in trace.mains:
        main.event({40000018: 2})
        main.now = 100
        main.mpi("MPI_Allreduce", 110)
    trace.end(120)
    assert "detail mode" in assessed(trace)[0].metrics["parallel_efficiency"].reason


@pytest.mark.parametrize(("mpi_type", "useful"), [(54000009, 0.8), (54000006, 0.8), (None, 0.6)])
def test_burst_mode_takes_short_bursts_from_the_time_in_mpi(assessed, mpi_type, useful):
    trace = started(2)
    trace.pcf += f"EVENT_TYPE\n0    {mpi_type}    Elapsed time in MPI\n" if mpi_type else ""
    for main in trace.mains:
        main.event({40000018: 2})
        main.now = 50
        main.event({54000000: 12, mpi_type or 54000009: 20})
        main.run(110)
    trace.end(120)
    trace.lines += [(120, line) for _, line in trace.lines if ":54000000:" in line]  # as Extrae repeats them
    point, warnings = assessed(trace)
    assert warnings == {"burst_mode"}
    assert "(work before MPI_Finalize)" not in seconds(point)
    assert point.value("parallel_efficiency") == pytest.approx(useful)
    assert "burst mode" in point.metrics["transfer_efficiency"].reason
