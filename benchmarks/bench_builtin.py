"""What the built-in profiler costs: for one call, at the start, on disk, in memory and for the reader."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Comparison, measure
from benchmarks.recording_writer import Ring
from benchmarks.recordings import record

_HERE = Path(__file__).parent
_MB = 1e6


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        record(folder / "first", "true")  # compiles the library
        yield _start(folder)
        yield _call(folder)
        yield from _size(folder)
        yield from _reading(folder)


def _built(folder: Path, name: str) -> Path:
    subprocess.run(["mpicc", "-O2", "-w", _HERE / f"{name}.c", "-o", folder / name], check=True)
    return folder / name


def _start(folder: Path) -> Comparison:
    delays = []
    for number in range(5):
        start = time.time()
        delays.append(float(record(folder / f"start-{number}", "date", "+%s.%N").stdout) - start)
    return Comparison("record, until its command starts", "s", statistics.median(delays), "budget", 1, 1)


def _call(folder: Path) -> Comparison:
    printed = record(folder / "call", "mpiexec", "-n", 1, _built(folder, "call_cost")).stdout
    added_ns, clocks_ns = map(float, printed.split())
    return Comparison(
        "built-in profiler, added to an MPI call", "ns", added_ns, "two clock readings", clocks_ns, 3
    )


def _size(folder: Path) -> Iterator[Comparison]:
    """With every table full, which no longer run can exceed."""
    program = _built(folder, "endless_variety")
    command = ("mpiexec", "-n", 1, program)
    added_kb = int(record(folder / "full", *command).stdout)
    added_kb -= int(record(folder / "plain", "env", "-u", "LD_PRELOAD", *command).stdout)
    (file,) = folder.glob("full/*/rank-0.profile")
    yield Comparison("built-in profiler, a full rank file", "MB", file.stat().st_size / _MB, "budget", 20, 1)
    yield Comparison("built-in profiler, added memory", "MB", added_kb * 1024 / _MB, "budget", 64, 1)


def _reading(folder: Path) -> Iterator[Comparison]:
    """As many events as the collector keeps, and 2,000 sampled addresses on each rank."""
    (large := folder / "large").mkdir()
    usage = measure([sys.executable, "-m", "popassess", "metrics", Ring(4096, 487, 2000).write(large)])
    yield Comparison("metrics on 4,096 ranks", "s", usage.cpu_s, "budget", 30, 1)
    yield Comparison("metrics on 4,096 ranks, memory", "MB", usage.peak_mb, "budget", 2000, 1)
