"""Small studies of a shell program, for testing how jobs are handled.

They use a profiler that only counts ranks, since building the real one takes seconds for each study.
As a program, this module runs a study: `python -m tests.helpers.studies STUDY SITE OUT`.
"""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import yaml

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments import runner
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.profilers.base import Launch
from popassess.experiments.state.journal import Journal
from tests.helpers.paths import ROOT

SLURM_SITE = {
    "machine": "sandbox",
    "scheduler": "slurm",
    "cores_per_node": 4,
    "account": "pop",
    "poll_interval": "1s",
    "file_delay": "2s",
}
# Rank 0 notes each start in a ledger, so that a test can count what was paid for.
PROGRAM = """#!/bin/bash
rank=${SLURM_PROCID:-${OMPI_COMM_WORLD_RANK:-$PMI_RANK}}
((rank)) || printf '%s\\0' "$PWD" >>"$HERE/ledger"
wait_for() { until [[ -e $HERE/$1 ]]; do sleep 0.05; done; }
eval "$BEHAVIOUR"
"""


class RankCounter:
    def __init__(self, *_):
        pass

    def prepare(self):
        pass

    def launch(self, run):
        return Launch(("sh", "-c", 'mkdir -p ranks && touch ranks/$$ && exec "$@"', "sh", *run.command))

    def result(self, run):
        if len(list(run.folder.glob("ranks/*"))) != run.ranks:
            raise PopassessError(f"The run in {run.folder} left no profile.", "Check the program.")
        return run.folder / "ranks"

    def explain(self, run):
        return None


class Case:
    """A folder with a program, a study file and a site file."""

    def __init__(self, folder, site=None, env=None, behaviour="echo finished", **study):
        self.folder, self.out, self.env = folder, folder / "out", env or {}
        self.study_file, self.site_file = folder / "study.yaml", folder / "site.yaml"
        self.program = folder / "program"
        folder.mkdir(parents=True, exist_ok=True)
        self.program.write_text(PROGRAM)
        self.program.chmod(0o755)
        self.site_file.write_text(yaml.safe_dump(site or {"scheduler": "local"}))
        environment = {"HERE": "{study}", "BEHAVIOUR": behaviour, **study.pop("environment", {})}
        self.keys = {"code": "demo", "command": "./program", "points": [1], "repeats": 1, "baselines": 0}
        self.change(**{"time_limit": "2m", "environment": environment, **study})

    def change(self, **keys):
        self.keys |= keys
        self.study_file.write_text(yaml.safe_dump(self.keys, sort_keys=False))

    @property
    def study_folder(self):
        return StudyFolder(self.out)

    def load(self):
        return load_study(self.study_file), load_site(self.site_file)

    def run(self, on_progress=lambda _: None):
        with mock.patch.object(runner, "make_profiler", RankCounter), mock.patch.dict(os.environ, self.env):
            return runner.run_study(*self.load(), self.study_folder, on_progress)

    def start(self, kill_after_writes=0):
        """In another process, whose progress goes to the file `progress`."""
        with (self.folder / "progress").open("w") as progress:
            return subprocess.Popen(
                [sys.executable, "-m", __name__, self.study_file, self.site_file, self.out],
                cwd=ROOT,
                env={**os.environ, **self.env, "KILL_AFTER_WRITES": str(kill_after_writes)},
                stdout=progress,
                stderr=progress,
                start_new_session=True,
            )

    def progress(self):
        return (self.folder / "progress").read_text()

    def release(self, name="go"):
        (self.folder / name).touch()

    def starts(self):
        ledger = self.folder / "ledger"
        return ledger.read_text().split("\0")[:-1] if ledger.exists() else []

    def attempts(self):
        return [
            attempt for record in Journal(self.study_folder).jobs().values() for attempt in record.attempts
        ]

    def slurm(self, *words):
        return slurm_command(self.env, *words)


def compile_library(folder, value):
    (folder / "l.c").write_text(f"int f(void) {{ return {value}; }}")
    subprocess.run(["cc", "-shared", "-fPIC", "l.c", "-o", "libl.so"], cwd=folder, check=True)


def compile_app_with_library(folder):
    compile_library(folder, 1)
    (folder / "m.c").write_text("int f(void); int main(void) { return !f(); }")
    subprocess.run(["cc", "m.c", "-L.", "-ll", f"-Wl,-rpath,{folder}", "-o", "app"], cwd=folder, check=True)


def program_outputs(outcome):
    """What each run printed, without the remarks of srun."""
    assert outcome.failures == ()
    return [re.sub(r"(?m)^srun: .*\n", "", (run.path.parent / "job.log").read_text()) for run in outcome.runs]


def slurm_command(env, *words):
    done = subprocess.run(words, env={**os.environ, **env}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def _die_at_a_write(number):
    """SIGKILL just before (odd numbers) or just after (even ones) a write to a job's record."""
    save, moments = Journal.save, iter(range(1, 10**6))

    def dying_save(journal, record):
        if next(moments) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        save(journal, record)
        if next(moments) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    Journal.save = dying_save


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _die_at_a_write(int(os.environ.get("KILL_AFTER_WRITES", "0")))
    runner.make_profiler = RankCounter
    study_file, site_file, out = map(Path, sys.argv[1:])
    try:
        outcome = runner.run_study(
            load_study(study_file),
            load_site(site_file),
            StudyFolder(out),
            lambda step: print(step.message, flush=True),
        )
    except PopassessError as error:
        sys.exit(str(error))
    sys.exit(bool(outcome.failures))
