"""`popassess demo`, first in an empty home and then again."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Comparison, measure
from popassess.experiments.attempt_folder import AttemptFolder


def run() -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        demo = [
            "env",
            "-u",
            "PREFECT_API_URL",
            "-u",
            "POPASSESS_DATABASE_URL",
            f"POPASSESS_HOME={folder}/home",
        ]
        demo += [sys.executable, "-m", "popassess", "demo", "--out"]
        first, again = (measure([*demo, f"{folder}/{name}"]) for name in ("first", "again"))
        runs = [AttemptFolder(path).facts() for path in Path(folder).glob("again/runs/*/attempt-*")]
    runs_s = sum(float(facts["returned"]) - float(facts["launched"]) for facts in runs)
    return [
        Comparison("The first demo, wall time", "s", first.wall_s, "budget", 30, 1),
        Comparison("A later demo, wall time", "s", again.wall_s, "budget", 30, 1),
        Comparison("A later demo, wall time", "s", again.wall_s, f"its {len(runs)} runs alone", runs_s, 2),
    ]
