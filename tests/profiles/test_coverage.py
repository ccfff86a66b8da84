"""Profiles and traces that recorded too little of the program."""

import numpy as np
import pytest

from benchmarks.cubex_writer import Call, Cubex, Metric
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.cubes import edited_recording
from tests.helpers.made_profiles import codes
from tests.helpers.traces import Run


def cube_of(folder, ranks, seconds):
    calls = [Call("a.out", -1, "measurement", "artificial")]
    calls += [Call(name, 0, "mpi" if name.startswith("MPI_") else "compiler") for name in seconds]
    time = np.outer([1e-4, *seconds.values()], np.ones(ranks))
    return read(Cubex(calls, [Metric("time", time)], ranks).write(folder / "a.cubex"))


def trace_of(folder, ranks, seconds):
    run = Run(folder, ranks)
    for rank in run.ranks:
        for name, length in seconds.items():
            rank.work(length, name)
    return run.read()


@pytest.mark.parametrize("write", [cube_of, trace_of])
@pytest.mark.parametrize(
    ("ranks", "seconds", "warns", "has_efficiency"),
    [
        (1, {"main": 9}, True, True),
        (1, {"main": 9, "usage": 0.001}, True, True),
        (1, {"main": 1, "solve": 8}, False, True),
        (4, {"main": 9}, True, False),
        (4, {"main": 1, "solve": 8}, True, False),
        (4, {"MPI_Init": 1, "main": 9, "MPI_Finalize": 1}, True, False),
        (4, {"MPI_Init": 1, "main": 1, "solve": 8, "MPI_Finalize": 1}, False, True),  # independent ranks
        (4, {"main": 8, "MPI_Wait": 1}, False, True),
    ],
)
def test_too_little_is_named_and_gives_no_efficiency(tmp_path, write, ranks, seconds, warns, has_efficiency):
    assessment = assess([write(tmp_path, ranks, seconds)])

    (point,) = assessment.points
    assert codes(assessment) == ["coverage"] * warns
    assert (point.ranks, point.runtime_s) == (ranks, pytest.approx(9, abs=0.01))
    assert (point.value("parallel_efficiency") is not None) == has_efficiency
    assert has_efficiency or (point.value("load_balance"), assessment.findings) == (None, ())


def test_a_run_without_point_to_point_calls_in_its_groups_gives_no_efficiency(tmp_path):
    file = edited_recording("imbalance/4x1", tmp_path, (b">MPI_Send<", b">unused<"))

    (point,) = assess([read(file)]).points

    assert "SCOREP_MPI_ENABLE_GROUPS" in point.metrics["parallel_efficiency"].reason
