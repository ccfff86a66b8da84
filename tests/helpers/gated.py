"""A study of a real MPI program whose jobs wait at a gate, so that a test can act while they run."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.helpers.paths import ROOT

_PROGRAM = """\
#!/bin/bash
# usage: program FOLDER RANKS
[ "$SLURM_PROCID" = 0 ] && echo "$SLURM_JOB_ID" >> "$1/starts"
until [ -e "$1/gate" ]; do sleep 0.2; done
[ -e "$1/fail-$2" ] && { echo "the mesh is too coarse" >&2; exit 7; }
exec "$1/heat" 200 $(cat "$1/steps")
"""


@dataclass
class GatedStudy:
    folder: Path

    @classmethod
    def create(cls, folder, points="[1, 2]", more=""):
        folder.mkdir(exist_ok=True)
        source = ROOT / "src/popassess/examples/heat/heat.c"
        subprocess.run(["mpicc", "-O2", "-g", source, "-o", folder / "heat", "-lm"], check=True)
        (folder / "steps").write_text("20")
        (folder / "program").write_text(_PROGRAM)
        (folder / "program").chmod(0o755)
        (folder / "study.yaml").write_text(
            f"code: {folder.name}\ncommand: ./program {folder} {{ranks}}\npoints: {points}\n"
            f"repeats: 1\nbaselines: 0\ntime_limit: '00:10:00'\n{more}"
        )
        return cls(folder)

    @property
    def file(self):
        return self.folder / "study.yaml"

    @property
    def out(self):
        return self.folder / "out"

    def starts(self):
        """The id of each job that started the program."""
        log = self.folder / "starts"
        return log.read_text().split() if log.exists() else []

    def open_gate(self):
        (self.folder / "gate").touch()

    def job_states(self):
        listed = ["squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={','.join(self.starts())}"]
        return subprocess.run(listed, capture_output=True, text=True, check=True).stdout.split()
