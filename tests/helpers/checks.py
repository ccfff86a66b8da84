"""Studies of the small programs with known errors, and results that are made by hand."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import yaml

from benchmarks.recordings import SHARED_CORES
from popassess.core.correctness import Checked, CheckRun, Defect, Place
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.runner import run_checks
from tests.helpers.paths import ROOT

PROGRAMS = ROOT / "tests/experiments/checkers/programs"
MUST_REPORTS = ROOT / "tests/data/must"
ARCHER = CheckRun(check="races", tool="archer", ranks=2, threads=2, complete=True)
MUST = CheckRun(check="mpi", tool="must", ranks=2, threads=1, complete=True)


def line_of(program, comment):
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith((f"/* {comment} */", f"! {comment}")))
    return number


@dataclass
class CheckedStudy:
    folder: Path
    site: Path | None = None

    def write(self, **keys):
        shutil.copytree(PROGRAMS, self.folder / "src", dirs_exist_ok=True)
        self.file.write_text(yaml.safe_dump({"code": "demo", "time_limit": "10m", **keys}))
        return self

    @property
    def file(self):
        return self.folder / "src/study.yaml"

    @property
    def out(self):
        return self.folder / "out"

    def check(self):
        with mock.patch.dict(os.environ, {} if self.site else SHARED_CORES):  # those hold only on one node
            return run_checks(load_study(self.file), load_site(self.site), StudyFolder(self.out))[0]

    def stored(self):
        return json.loads((self.out / "checks.json").read_text())

    def attempts(self):
        return sorted(self.out.glob("checks/*/attempt-*"), key=lambda path: (path / "job.sh").stat().st_mtime)


def race(function="add_up", line=16, **more):
    places = [
        Place(action=action, function=function, file="src/a.c", line=line) for action in ("read", "write")
    ]
    fields = {"tool": "archer", "severity": "error", "kind": "data_race", "message": "Two threads race."}
    fields |= {"file": "src/a.c", "line": line, "function": function, "ranks": (0, 1), "places": places}
    return Defect(**fields | more)


def with_checks(assessment, defects, *runs):
    return assessment.model_copy(update=dict(Checked.of(defects, runs)))
