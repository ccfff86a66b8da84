"""File calls by rank, call path and file; memory, CPU time and cores."""

import os
import sys
from pathlib import Path

import pytest

from popassess.core.file_io import Operation
from popassess.metrics import assess
from tests.helpers.profilers import PROGRAMS, compiled
from tests.helpers.recording import SOURCES, by_path, codes, point_of, profile_of

pytestmark = pytest.mark.slow
MB = 2**20


def moved(point, operation):
    """Bytes by the calling function and the file's name."""
    sums = {}
    for use in point.file_io.files:
        if use.operation is operation and use.bytes:
            key = use.path[1], Path(use.file).name
            sums[key] = sums.get(key, 0) + use.bytes
    return sums


def test_posix_stdio_and_mpi_io(tmp_path):
    program = compiled(tmp_path, PROGRAMS / "fileio.c", "-g")
    profile = profile_of(tmp_path, "mpiexec", "-n", 2, program, 0.01, MB, 0.3)
    point = point_of(profile)
    assert moved(point, Operation.WRITE) == {
        ("write_shared", "shared.dat"): 2 * MB,
        **{(f"write_{kind}", f"{kind}.{rank}.dat"): MB for kind in ("posix", "stdio") for rank in (0, 1)},
    }
    assert moved(point, Operation.READ)["write_shared", "shared.dat"] == 2 * MB
    (slow,) = (use for use in point.file_io.files if use.path == ("main", "slow_read", "read"))
    assert (slow.slowest_rank, slow.ranks, slow.calls) == (0, 1, 1)
    assert slow.time_s == pytest.approx(0.3, abs=0.1)
    opened = {use.path[-1] for use in point.file_io.files if use.operation is Operation.METADATA}
    assert opened == {"open", "close", "fopen", "fclose", "MPI_File_open", "MPI_File_close"}
    assert {each.rank: each.bytes for each in point.file_io.ranks if each.operation is Operation.WRITE} == {
        0: 3 * MB,
        1: 3 * MB,
    }
    assert point_of(profile, focus="write_stdio").file_io.totals[Operation.WRITE].bytes == 2 * MB


def test_fortrans_own_files(tmp_path):
    point = point_of(profile_of(tmp_path, compiled(tmp_path, SOURCES / "files.f90", "-g", compiler="mpif90")))
    assert moved(point, Operation.WRITE)["storage::checkpoint", "field.bin"] == pytest.approx(4e6, abs=16)
    assert moved(point, Operation.READ)["storage::restart", "field.bin"] == pytest.approx(4e6, abs=16)


def test_peak_memory_cpu_time_and_cores(tmp_path):
    cpu = max(os.sched_getaffinity(0))
    script = "import time; b'x' * (200 << 20)\nwhile time.process_time() < 0.5: pass\n"
    script += "import os; print(time.process_time(), file=open('cpu', 'w'), flush=True); os._exit(0)"
    resources = point_of(profile_of(tmp_path, "taskset", "-c", cpu, sys.executable, "-c", script)).resources
    (rank,), (node,) = resources.ranks, resources.nodes
    assert 200 * MB < rank.peak_memory_bytes == node.peak_memory_bytes < 240 * MB
    assert resources.cpu_s == pytest.approx(float((tmp_path / "cpu").read_text()), abs=0.02)
    assert (rank.cpus, rank.allowed_cpus) == (((cpu,),), 1)


def test_threads_that_share_a_core_are_in_doubt(tmp_path):
    program = compiled(tmp_path, SOURCES / "teams.c", "-fopenmp", compiler="gcc")
    profile = profile_of(tmp_path, "taskset", "-c", max(os.sched_getaffinity(0)), program, "loop")
    point = assess([profile]).points[0]
    assert point.doubts == ("starved",)
    assert point.resources.core_wait_s > 0.3
    assert (point.resources.nodes[0].threads, point.resources.nodes[0].cpus) == (2, 1)


def test_time_in_which_a_thread_is_blocked_unseen_goes_to_no_function(tmp_path):
    script = "import signal, time\ndef busy():\n while time.process_time() < 0.2: pass\nbusy()\n"
    script += "signal.sigtimedwait([signal.SIGUSR1], 3)"
    profile = profile_of(tmp_path, sys.executable, "-c", script)
    assert "blocked" in codes(profile)
    assert by_path(profile)["[not broken down]",][0] > 2.5
