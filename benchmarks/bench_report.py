"""A six-point series with its findings and forecast, from assessment.json to the PDF in a new process."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Comparison, fastest_in_turns, measure
from popassess import metrics
from popassess.core.call_tree import CallTree, Region
from popassess.core.kind import Kind
from popassess.core.profile import DenseValues, Measure, Profile

_RANKS = (32, 64, 128, 256, 512, 1024)
_FUNCTIONS = 200
_ROUNDS = 4  # the first also compiles the templates and creates the history
_RENDER = """
import pathlib, sys
from popassess.core.assessment import Assessment
from popassess.reports import write_report
folder = pathlib.Path(sys.argv[1])
assert write_report(Assessment.load(folder), folder).pdf
"""


def run() -> list[Comparison]:
    assessment = metrics.assess(map(_profile, _RANKS), scaling="strong")
    assert len(assessment.findings) >= 4, "a report with few findings would flatter the figure"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "assessment.json").write_text(assessment.to_json(), encoding="utf-8")
        own_home = ["env", "-u", "POPASSESS_DATABASE_URL", f"POPASSESS_HOME={folder}/home", sys.executable]
        commands = (
            ["-c", _RENDER, folder],
            ["-m", "popassess", "report", folder],
            ["-m", "weasyprint", "-q", f"{folder}/report.html", f"{folder}/peer.pdf"],
        )
        attempts = [partial(measure, [*own_home, *words]) for words in commands]
        ours, command, peer = fastest_in_turns(*attempts, rounds=_ROUNDS)
    alone = "WeasyPrint on its finished HTML"
    return [
        Comparison("Six-point report", "s", ours.cpu_s, alone, peer.cpu_s, 1.3, (ours.wall_s, peer.wall_s)),
        Comparison("Six-point report, CPU time", "s", ours.cpu_s, "budget", 3, 1),
        Comparison("Six-point report, wall time", "s", ours.wall_s, "budget", 3, 1),
        Comparison("Six-point report, memory", "MB", ours.peak_mb, "budget", 400, 1),
        Comparison(
            "`report`, with the history",
            "s",
            command.cpu_s,
            alone,
            peer.cpu_s,
            1.5,
            (command.wall_s, peer.wall_s),
        ),
    ]


def _profile(ranks: int) -> Profile:
    """A solver with uneven work, replicated set-up, communication and file output."""
    functions = np.outer(4000 / ranks / np.arange(1, _FUNCTIONS + 1), np.ones(ranks))
    functions[0] *= np.linspace(1, 2, ranks)
    waiting = functions[0].max() - functions[0] + 2
    times = np.vstack([np.zeros(ranks), functions, np.full(ranks, 3), waiting, np.full(ranks, 1.5)])
    regions = (
        Region("main"),
        *(Region(f"kernel_{n}", file="solver.c", line=10 * n + 1) for n in range(_FUNCTIONS)),
        Region("read_mesh"),
        Region("MPI_Allreduce", Kind.MPI),
        Region("MPI_File_write_all", Kind.MPI_IO_DATA),
    )
    return Profile(
        source=Path(f"runs/{ranks}"),
        tool="scorep",
        rank=np.arange(ranks),
        thread=np.zeros(ranks, dtype=np.int64),
        tree=CallTree(regions, np.arange(len(regions)), np.array([-1] + [0] * (len(regions) - 1))),
        values={Measure.TIME: DenseValues(times)},
    )
