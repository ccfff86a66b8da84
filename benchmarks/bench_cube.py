"""From a large Score-P profile to the POP table and causes, beside pycubexr's sum of useful time alone."""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cubex_writer import Call, Cubex, Metric
from benchmarks.measure import Comparison, Usage, fastest_in_turns, measure

CALL_PATHS = 329
THREADS = 12
SMALL_PROFILE = Path(__file__).parents[1] / "tests/data/recorded/regression/v1-4x1"

_OURS = """
from popassess.metrics import assess
from popassess.profiles import read

def useful_time(path):
    point = assess([read(path)]).points[0]
    return point.value("parallel_efficiency") * point.runtime_s * point.cores
"""
_PYCUBEXR = """
from pycubexr import CubexParser

def useful_time(path):
    with CubexParser(path) as cube:
        seconds = cube.get_metric_values(cube.get_metric_by_name("time"))
        useful = 0
        for node in cube.all_cnodes():
            if node.region.paradigm != "mpi" and node.region.role != "implicit barrier":
                useful = useful + seconds.cnode_values(node, convert_to_exclusive=True)
    return useful.sum()
"""
# A small profile comes first, so that neither reader is timed while it loads its modules.
_TIMING = """
import sys, time
useful_time(sys.argv[1])
start, wall = time.process_time(), time.monotonic()
print(useful_time(sys.argv[2]), time.process_time() - start, time.monotonic() - wall)
"""
_ROUNDS = 5


def run() -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "profile.cubex"
        write_profile(file, ranks=819)
        ours_once, peer_once = partial(_time, _OURS, file), partial(_time, _PYCUBEXR, file)
        (tenth,) = fastest_in_turns(ours_once, rounds=_ROUNDS)
        write_profile(file, ranks=8192)
        ours, peer = fastest_in_turns(ours_once, peer_once, rounds=_ROUNDS)
    our_useful, peer_useful = float(ours.stdout), float(peer.stdout)
    if not np.isclose(our_useful, peer_useful, rtol=1e-6):
        raise RuntimeError(f"The readers disagree on the useful time: {our_useful} and {peer_useful}")
    small = measure([sys.executable, "-m", "popassess", "metrics", SMALL_PROFILE])
    name = "profile of 98,304 threads"
    return [
        Comparison(
            f"{name}: CPU time", "s", ours.cpu_s, "pycubexr", peer.cpu_s, 1 / 8, (ours.wall_s, peer.wall_s)
        ),
        Comparison(f"{name}: peak memory", "MB", ours.peak_mb, "pycubexr", peer.peak_mb, 1 / 2),
        Comparison(f"{name}: growth of CPU time", "s", ours.cpu_s, "a tenth of the threads", tenth.cpu_s, 12),
        Comparison(
            f"{name}: growth of memory", "MB", ours.peak_mb, "a tenth of the threads", tenth.peak_mb, 12
        ),
        Comparison("popassess metrics on a small profile", "s", small.cpu_s, "budget", 1.0, 1),
    ]


def write_profile(file: Path, ranks: int) -> None:
    """A hybrid solver: functions that each hold a parallel loop and an MPI call."""
    calls = [Call("solver", -1, "measurement", "artificial"), Call("main", 0)]
    calls += [Call("setup", 1), Call("MPI_Allreduce", 1, "mpi", "all2all")]
    for step in range((CALL_PATHS - len(calls)) // 5):
        first = len(calls)
        calls += [
            Call(f"step_{step}", 1),
            Call(f"!$omp parallel @solver.c:{step}", first, "openmp", "parallel"),
            Call(f"!$omp for @solver.c:{step}", first + 1, "openmp", "loop"),
            Call(f"!$omp implicit barrier @solver.c:{step}", first + 2, "openmp", "implicit barrier"),
            Call("MPI_Waitall", first, "mpi"),
        ]
    seconds = np.random.default_rng(1).uniform(0.5, 1.0, (len(calls), ranks * THREADS))
    workers = np.arange(ranks * THREADS) % THREADS > 0
    serial = np.array([call.paradigm != "openmp" for call in calls])
    seconds[np.ix_(serial, workers)] = 0
    Cubex(calls, [Metric("time", seconds)], ranks, THREADS).write(file)


def _time(program: str, file: Path) -> Usage:
    """The process, timed for the large profile alone. Its output is the useful time that it found."""
    usage = measure([sys.executable, "-c", program + _TIMING, SMALL_PROFILE / "profile.cubex", file])
    useful, cpu_s, wall_s = usage.stdout.split()
    return replace(usage, cpu_s=float(cpu_s), wall_s=float(wall_s), stdout=useful)
