"""Our own CPU time for each job of a 200-job study, through the sandbox Slurm with the built-in profiler.

It counts the driving process and all that it starts on the login node (sbatch, squeue, addr2line),
from the first submission on. Building the profiler, which happens once, is left out.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Comparison

_ROOT = Path(__file__).parents[1]
_JOBS = 200
_PROGRAM = """#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }
"""
_STUDY = f"code: barrier\ncommand: ./barrier\npoints: [1, 2]\nrepeats: {_JOBS // 4}\ntime_limit: 5m\n"
_SITE = "scheduler: slurm\ncores_per_node: 4\nmpi_plugin: pmix\n"
_IN_SANDBOX = """
exports=$("$0" start "$1/slurm") || exit
trap '"$0" stop "$1/slurm"' EXIT
eval "$exports"
"$2" -m benchmarks.bench_study "$1"
"""


def run() -> list[Comparison]:
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # Slurm's sockets need a short path
        folder = Path(name)
        for file, text in {"barrier.c": _PROGRAM, "study.yaml": _STUDY, "site.yaml": _SITE}.items():
            (folder / file).write_text(text)
        subprocess.run(["mpicc", "barrier.c", "-o", "barrier"], cwd=folder, check=True)
        words = ["bash", "-c", _IN_SANDBOX, str(_ROOT / "tools/slurm-sandbox"), name, sys.executable]
        cpu_s = float(subprocess.run(words, cwd=_ROOT, stdout=subprocess.PIPE, check=True).stdout)
    return [Comparison(f"CPU per job of a {_JOBS}-job study", "ms", 1000 * cpu_s / _JOBS, "budget", 50, 1)]


def _cpu_s() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _drive(folder: Path) -> float:
    from popassess.core.study_folder import StudyFolder
    from popassess.experiments.config.site import load_site
    from popassess.experiments.config.study import load_study
    from popassess.experiments.runner import run_study
    from popassess.experiments.state.progress import Progress

    starts = []

    def note(progress: Progress) -> None:
        if progress.total and not progress.done + progress.running + progress.queued:
            starts.append(_cpu_s())

    outcome = run_study(
        load_study(folder / "study.yaml"), load_site(folder / "site.yaml"), StudyFolder(folder / "out"), note
    )
    if outcome.failures or len(outcome.runs) != _JOBS // 2:
        sys.exit(f"The study did not complete: {outcome.failures[:1]}")
    return _cpu_s() - starts[0]


if __name__ == "__main__":
    print(_drive(Path(sys.argv[1])))
