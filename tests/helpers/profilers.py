"""A toolchain that starts ranks on this computer, for testing launchers without a study."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from benchmarks.recordings import SHARED_CORES
from popassess.core.profile import Measure
from popassess.experiments.profilers import make_profiler
from popassess.experiments.profilers.base import RunSpec, Trial
from popassess.experiments.profilers.options import ProfilerOptions
from tests.helpers.paths import RECORDED, ROOT

PROGRAMS = RECORDED / "programs"
HEAT = ROOT / "src/popassess/examples/heat/heat.c"

needs_scorep = pytest.mark.skipif(not shutil.which("scorep"), reason="Score-P is not on PATH")
needs_extrae = pytest.mark.skipif(not shutil.which("mpi2prv"), reason="Extrae is not on PATH")


def compiled(folder, source, *flags, compiler="mpicc"):
    program = folder / source.stem
    subprocess.run([*str(compiler).split(), source, "-o", program, *flags], check=True, cwd=folder)
    return program


@dataclass
class Bench:
    root: Path
    command: tuple
    mpicc: str = "mpicc"
    launcher: tuple = ("mpiexec",)
    environment: dict = field(default_factory=dict)
    trials: dict = field(default_factory=dict)
    runs: int = 0

    def __post_init__(self):
        self.command = tuple(map(str, self.command))
        self.folder.mkdir(parents=True, exist_ok=True)

    @property
    def folder(self):
        return self.root / "profiler"

    def shell(self, words, cwd=None, variables=None):
        return subprocess.run(
            ["env", *words],
            cwd=cwd or self.folder,
            env={**SHARED_CORES, **os.environ, **self.environment, **(variables or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=200,
        )

    def trial(self, name, launch):
        if name not in self.trials:
            run, done = self.run(launch)
            self.trials[name] = Trial(run.folder, done.returncode == 0, (done.stdout + done.stderr)[-2000:])
        return self.trials[name]

    def run(self, launching, ranks=2, started=None):
        """Plan `ranks` ranks, and start that many unless `started` says otherwise."""
        self.runs += 1
        run = RunSpec(self.root / f"run-{self.runs}", self.command, ranks, 1)
        run.folder.mkdir()
        launch = launching(run)
        words = [*self.launcher, "-n", str(started or ranks), *launch.command]
        done = self.shell(words, run.folder, launch.environment)
        (run.folder / "job.log").write_text(done.stdout + done.stderr)
        for step in launch.afterwards if done.returncode == 0 else ():
            self.shell(step, run.folder, launch.environment)
        return run, done

    def prepared(self, **options):
        profiler = make_profiler(ProfilerOptions(**options), self)
        profiler.prepare()
        return profiler

    def measure(self, ranks=2, **options):
        profiler = self.prepared(**options)
        run, done = self.run(profiler.launch, ranks)
        assert done.returncode == 0, done.stdout + done.stderr
        return profiler.result(run)


def by_region(profile, measure=Measure.TIME):
    """Each region's exclusive values on the main threads."""
    tree = profile.tree
    return {
        region.name: profile.values[measure].total(np.flatnonzero(tree.region == number))[profile.thread == 0]
        for number, region in enumerate(tree.regions)
        if number in tree.region
    }


def region_named(profile, name):
    (region,) = (region for region in profile.tree.regions if region.name == name)
    return region


def mpich_bin():
    """The PyPI wheel's programs. They stay out of our own environment, where they would hide Open MPI."""
    folder = Path(os.environ.get("POPASSESS_TEST_MPICH", ROOT / "build/mpich")) / "bin"
    if not (folder / "mpicc").exists():
        pytest.skip(f"no second MPI: make a venv with `mpich` and `mpi4py` in {folder.parent}")
    return folder


def with_stand_ins():
    """A PATH on which VTune, APS, nsys and MUST, which no registry has, are stood in for."""
    return os.pathsep.join([str(ROOT / "tests/helpers/stand_ins"), _plain_python(), os.environ["PATH"]])


@functools.cache
def _plain_python():
    """A folder with `python3` for the stand-ins. A version manager's shim takes longer than they do."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    Path(folder, "python3").symlink_to(Path(sys.executable).resolve())
    return folder
