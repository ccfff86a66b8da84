"""Building a planted program and running it under a profiler."""

import os
import shutil
import subprocess
from pathlib import Path

from benchmarks.planted.programs import Answer, generate
from benchmarks.recordings import SHARED_CORES, record

BUILTIN, SCOREP_PROFILE, SCOREP_TRACE = PROFILERS = ("builtin", "scorep-profile", "scorep-trace")
ANSWER = "answer.json"
# A tail call or a merged twin would take a function off the stack, where no profiler could name it.
_COMPILE = ("mpicc", "-O2", "-g", "-w", "-fopenmp", "-fno-optimize-sibling-calls", "-fno-ipa-icf", "app.c")


def available_profilers() -> tuple[str, ...]:
    return PROFILERS if shutil.which("scorep") else (BUILTIN,)


def run_seed(seed: int, profiler: str, parent: Path) -> Path:
    """Returns the recording. The source and the answer lie beside it."""
    text, answer = generate(seed)
    folder = parent.resolve() / answer.name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "app.c").write_text(text)
    (folder / ANSWER).write_text(answer.model_dump_json(indent=1))
    (folder / "input.dat").write_bytes(bytes(1 << 20))
    out = folder / profiler
    if out.exists():
        shutil.rmtree(out)
    (_run_builtin if profiler == BUILTIN else _run_scorep)(answer, out)
    for file in folder.glob("*.dat"):
        file.unlink()
    return out


def _run_builtin(answer: Answer, out: Path) -> None:
    ranks, threads = answer.shape
    subprocess.run([*_COMPILE, "-o", "app"], cwd=out.parent, check=True)
    record(out, "mpiexec", "-n", ranks, "./app", variables={"OMP_NUM_THREADS": str(threads)})


def _run_scorep(answer: Answer, out: Path) -> None:
    ranks, threads = answer.shape
    if not (out.parent / "app-scorep").exists():
        subprocess.run(["scorep", "--io=posix", *_COMPILE, "-o", "app-scorep"], cwd=out.parent, check=True)
    variables = {
        "OMP_NUM_THREADS": str(threads),
        "SCOREP_EXPERIMENT_DIRECTORY": str(out),
        "SCOREP_ENABLE_TRACING": str(out.name == SCOREP_TRACE).lower(),
    }
    command = ["mpiexec", "-n", str(ranks), "./app-scorep"]
    environment = {**SHARED_CORES, **os.environ, **variables}
    subprocess.run(
        command, cwd=out.parent, env=environment, stdin=subprocess.DEVNULL, check=True, timeout=600
    )
