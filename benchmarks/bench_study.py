"""What a study costs beyond its jobs, which run on the sandbox Slurm with the built-in profiler.

It counts the driving process and all that it starts on the login node (sbatch, squeue, addr2line): for each
job of a long study from the first submission on, and for the whole of `popassess run` on a short one. What
happens once, which is building the profiler and creating Prefect's database, is left out.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import Comparison, measure

_ROOT = Path(__file__).parents[1]
_JOBS = 200
_PROGRAM = """#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }
"""
_STUDY = f"code: barrier\ncommand: ./barrier\npoints: [1, 2]\nrepeats: {_JOBS // 4}\ntime_limit: 5m\n"
_SHORT_STUDY = "code: barrier\ncommand: ./barrier\npoints: [1, 2]\nrepeats: 1\n"
_EMPTY_FLOW = "from prefect import flow; flow(lambda: None)()"  # on Prefect's own temporary server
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
        said = subprocess.run(words, cwd=_ROOT, stdout=subprocess.PIPE, check=True).stdout
    cpu_s, run_s, flow_s, run_wall_s, flow_wall_s, silent_s, import_s = json.loads(said)
    name, walls = "CPU of `run` on four short jobs", (run_wall_s, flow_wall_s)
    return [
        Comparison(f"CPU per job of a {_JOBS}-job study", "ms", 1000 * cpu_s / _JOBS, "budget", 50, 1),
        Comparison(name, "s", run_s, "an empty Prefect flow", flow_s, 1, walls),
        Comparison(name, "s", run_s, "budget", 10, 1),
        Comparison("Wait for the first line of `run`", "s", silent_s, "importing Prefect", import_s, 0.5),
    ]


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


def _short_run(folder: Path) -> list[float]:
    """The CPU time and the wall time of a second run, and the wait for a first line, each with its peer's."""
    from popassess.flows.environment import configure_prefect

    os.environ.pop("PREFECT_API_URL", None)
    os.environ.update(
        PREFECT_HOME=str(folder / "prefect"), POPASSESS_DATABASE_URL=f"sqlite:///{folder}/history.db"
    )
    os.environ.update(PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="600", PREFECT_LOGGING_LEVEL="ERROR")
    configure_prefect()
    (folder / "short.yaml").write_text(_SHORT_STUDY)
    ours = [sys.executable, "-m", "popassess", "run", f"{folder}/short.yaml", "--site", f"{folder}/site.yaml"]
    peer = [sys.executable, "-c", _EMPTY_FLOW]
    silent_s = _wait_for_first_line([*ours, "--out", f"{folder}/first"])
    import_s = _wait_for_first_line([sys.executable, "-c", "from prefect import flow; print()"])
    measure(peer)
    second, flow = measure([*ours, "--out", folder / "second"]), measure(peer)
    return [second.cpu_s, flow.cpu_s, second.wall_s, flow.wall_s, silent_s, import_s]


def _wait_for_first_line(command: list[str]) -> float:
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        times = [time.monotonic() - start for _ in process.stdout or ()]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return times[0]


if __name__ == "__main__":
    print(json.dumps([_drive(Path(sys.argv[1])), *_short_run(Path(sys.argv[1]))]))
