"""The built-in profiler on Debian's LAMMPS and GROMACS: its overhead, and its times beside LAMMPS's own.

Two runs on a shared machine differ by far more than 2%, so their times are not compared. Instead perf finds
the share of a run that lies in the collector or in what it calls, less the same share of a plain run.
"""

import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.measure import Comparison
from benchmarks.recordings import record
from popassess.core.profile import Measure, Profile
from popassess.metrics.focus import select
from popassess.profiles import read

_PAIRS = 3
_TWO_RANKS = ("mpiexec", "--bind-to", "core", "-n", "2")
_OUTSIDE_PROGRAM = re.compile(r"libpopassess|kernel\.kallsyms|/ld-linux|\[vdso\]")
_OWN_CORES = {"OMPI_MCA_mpi_yield_when_idle": "0", "OMP_NUM_THREADS": "1", "GMX_MAXBACKUP": "-1"}
_TIMERS = {"Pair": "LAMMPS_NS::PairLJCut::compute", "Neigh": "LAMMPS_NS::Neighbor::build"}
_WATER = {
    "md.mdp": "coulombtype = PME\ngen-vel = yes\ngen-seed = 1\nconstraints = h-bonds\n",
    "topol.top": '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n'
    "[ system ]\nwater\n[ molecules ]\n",
}


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from _beside_timers(folder)
        yield _overhead("LAMMPS", folder, lammps(folder, steps=10_000))
        yield _overhead("GROMACS", folder, gromacs(folder))


def lammps(folder: Path, steps: int) -> Sequence[str]:
    melt = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    (folder / "in.melt").write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", melt))
    return ("lmp", "-in", "in.melt", "-log", "none")


def gromacs(folder: Path) -> Sequence[str]:
    for name, text in _WATER.items():
        (folder / name).write_text(text)
    for step in ("solvate -cs spc216 -box 4 -p topol.top -o conf.gro", "grompp -f md.mdp -maxwarn 2"):
        subprocess.run(["gmx", *step.split()], cwd=folder, check=True, capture_output=True)
    return ("gmx_mpi", "mdrun", "-notunepme", "-dlb", "no", "-nsteps", "3000")


def _overhead(name: str, folder: Path, command: Sequence[str]) -> Comparison:
    added = [
        _share_outside_program(folder / f"{name}-{number}", command, ())
        - _share_outside_program(folder / f"{name}-{number}-plain", command, ("env", "-u", "LD_PRELOAD"))
        for number in range(_PAIRS)
    ]
    return Comparison(f"built-in profiler on {name}", "%", 100 * statistics.median(added), "budget", 2, 1)


def _share_outside_program(out: Path, command: Sequence[str], switch: Sequence[str]) -> float:
    """Of the ranks' CPU time: that in the collector, the kernel, the loader and the clock."""
    samples = out.with_suffix(".perf")
    perf = ("perf", "record", "--quiet", "--freq=3001", "--no-buildid", "--output", samples)
    record(out, *switch, *perf, *_TWO_RANKS, *command, variables=_OWN_CORES)
    script = ["perf", "script", "--input", str(samples), "--comms", command[0], "--fields", "ip,dso"]
    lines = subprocess.run(script, capture_output=True, text=True, check=True).stdout.splitlines()
    return sum(bool(_OUTSIDE_PROGRAM.search(line)) for line in lines) / len(lines)


def _beside_timers(folder: Path) -> Iterator[Comparison]:
    log = record(folder / "timers", *_TWO_RANKS, *lammps(folder, steps=20_000), variables=_OWN_CORES).stdout
    profile = read(folder / "timers")
    for timer, function in _TIMERS.items():
        theirs = float(re.findall(rf"(?m)^{timer} +\| +\S+ +\| +(\S+)", log)[0])
        error = 100 * abs(_inclusive_s(profile, function) / theirs - 1)
        yield Comparison(f"{function} beside LAMMPS's {timer} timer", "% apart", error, "budget", 5, 1)


def _inclusive_s(profile: Profile, function: str) -> float:
    return float(np.mean(profile.values[Measure.TIME].total(select(profile, function).paths)))
