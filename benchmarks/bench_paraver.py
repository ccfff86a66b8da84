"""Reading generated Paraver traces, beside a plain pandas read that only splits them into columns."""

import json
import math
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Comparison, Usage, measure
from benchmarks.paraver_writer import EXTRA, STEP, WORK, ParaverTrace, ring_step

RANKS = 64
MEGABYTES = 1000
_PATTERN = 7777  # a step's number that nothing else in its records looks like
_READ = "import sys; from popassess.profiles import read; read(sys.argv[1])"
_PANDAS = """
import sys, pandas
for piece in pandas.read_csv(sys.argv[1], sep=":", names=range(20), skiprows=2, chunksize=1 << 18):
    pass
"""


def generate(path: Path, megabytes: int) -> Path:
    trace, step = ParaverTrace(RANKS), ParaverTrace(RANKS)
    ring_step(step, _PATTERN * STEP, slow=0)
    template = re.sub(rf"\b({_PATTERN}|{_PATTERN + 1})(?=\d{{6}}\b)", r"<\1>", step.records())
    steps = megabytes * 10**6 // len(step.records())

    def pieces() -> Iterator[str]:
        trace.begin(STEP)
        yield trace.header((steps + 2) * STEP) + trace.records()
        for number in range(1, steps + 1):
            yield template.replace(f"<{_PATTERN}>", str(number)).replace(f"<{_PATTERN + 1}>", str(number + 1))
        trace.lines.clear()
        for main in trace.mains:
            main.now = (steps + 1) * STEP
        trace.end((steps + 2) * STEP)
        yield trace.records()

    return trace.write(path, pieces())


def assess(path: Path) -> Usage:
    """The whole command. Its answer is known by construction."""
    usage = measure([sys.executable, "-m", "popassess", "metrics", path, "--format", "json"])
    transfer = json.loads(usage.stdout)["points"][0]["metrics"]["transfer_efficiency"]["value"]
    if transfer is None or not math.isclose(transfer, (WORK + EXTRA) / STEP, rel_tol=1e-5):
        raise SystemExit(f"{path}: the transfer efficiency is wrong: {transfer}")
    return usage


def run() -> list[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        assess(generate(Path(scratch, "small.prv"), 10))  # fills numba's cache
        path = generate(Path(scratch, "large.prv"), MEGABYTES)
        ours, peer = (measure([sys.executable, "-c", script, path]) for script in (_READ, _PANDAS))
        whole = assess(path)
    name = "Paraver trace of 1 GB"
    return [
        Comparison(f"{name}: reading", "s", ours.cpu_s, "100 MB/s", MEGABYTES / 100, 1),
        Comparison(f"{name}: reading", "s", ours.cpu_s, "pandas.read_csv", peer.cpu_s, 1),
        Comparison(f"{name}: `metrics` with the replay", "s", whole.cpu_s, "pandas.read_csv", peer.cpu_s, 2),
        Comparison(f"{name}: memory of `metrics`", "MB", whole.peak_mb, "budget", 1000, 1),
    ]
