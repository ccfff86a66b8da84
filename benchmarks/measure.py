"""How a benchmark measures a process and states its result."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process does the starting.
_STARTER = """
import os, subprocess, sys, time
start = time.monotonic()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
wall_s = time.monotonic() - start
open(sys.argv[1], "w").write(f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss / 1024} {wall_s}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    peak_mb: float
    stdout: str
    wall_s: float


@dataclass(frozen=True)
class Comparison:
    """Our figure beside a peer's, or beside a fixed budget. The target is `ours / peer <= most`."""

    name: str
    unit: str
    ours: float
    peer_name: str
    peer: float
    most: float
    wall_s: tuple[float, float] | None = None  # ours and the peer's, beside CPU times

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    @property
    def met(self) -> bool:
        return self.ratio <= self.most


def measure(command: Sequence[str | Path]) -> Usage:
    """CPU time, wall time and peak memory of a process and the children that it waits for."""
    with tempfile.NamedTemporaryFile("r") as report:
        starter = [sys.executable, "-S", "-c", _STARTER, report.name]
        done = subprocess.run([*starter, *command], stdout=subprocess.PIPE, text=True, check=True)
        cpu_s, peak_mb, wall_s = map(float, report.read().split())
    return Usage(cpu_s, peak_mb, done.stdout, wall_s)


def fastest_in_turns(*attempts: Callable[[], Usage], rounds: int) -> list[Usage]:
    """The least CPU time of each. They take turns, so that a slow minute of the machine meets them all."""
    usages = [[attempt() for attempt in attempts] for _ in range(rounds)]
    return [min(own, key=lambda usage: usage.cpu_s) for own in zip(*usages, strict=True)]
