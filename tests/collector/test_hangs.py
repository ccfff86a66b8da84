"""Real programs that hang or crash. Each is stopped once its checkpoints show the state that a test needs."""

import os
import re
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import yaml

from benchmarks.recordings import SHARED_CORES, record_command
from popassess.app.portal import runs
from popassess.collector.build import cached_library
from popassess.collector.preload import preload_variables
from popassess.collector.programs import process_files
from popassess.collector.rank_file import read_process
from popassess.collector.symbols import Resolver
from popassess.collector.tools import LocalTools
from popassess.core.errors import ProfileError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.jobs.cancel import cancel_study
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.experiments.runner import run_study
from popassess.experiments.status import study_status
from popassess.profiles import read
from popassess.profiles.builtin.hangs import explain_recording
from tests.helpers.profilers import compiled, mpich_bin
from tests.helpers.recording import SOURCES, line_of
from tests.helpers.studies import eventually

pytestmark = pytest.mark.slow
RESOLVER = Resolver(LocalTools())
EACH_OTHER = "ranks 0 and 1 wait for each other."
POLLING = f"Deadlock, unless a polling loop gives up by itself: {EACH_OTHER}"


def at(scene):
    return f"in {scene} (hangs.c:{line_of(SOURCES / 'hangs.c', f'/* {scene} */')})"


SCENES = {
    "ring": ["0 -> 1 -> 2 -> 0", f"rank 2: MPI_Recv from rank 0 (tag 7) {at('ring')}, called from main"],
    "sends": [
        f"Deadlock: {EACH_OTHER}",
        "rank 0: MPI_Send to rank 1 (tag 1)",
        "rank 1: MPI_Ssend to rank 0 (tag 2)",
        "rank 2: MPI_Barrier, waiting for ranks 0, 1,",
    ],
    "requests": [f"Deadlock: {EACH_OTHER}", "rank 1: MPI_Wait on a send to rank 0", "rank 2: MPI_Finalize"],
    "mismatch": ["do not match. Rank 0 called MPI_Barrier in mismatch", "ranks 1, 2 called MPI_Allreduce"],
    "split": ["Deadlock: rank 1 waits for rank 2, which has already called MPI_Finalize."],
    "halo": [
        "Ranks 0, 1 wait for rank 2, which",
        f"rank 1: MPI_Waitall on a receive from rank 2 (tag 0) {at('halo')}",
    ],
}


@pytest.fixture(scope="module", autouse=True)
def bounded_stack():
    """An endless recursion would fill the memory where stacks have no limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (2**23 if soft == resource.RLIM_INFINITY else soft, hard))
    yield
    resource.setrlimit(resource.RLIMIT_STACK, (soft, hard))


@pytest.fixture(scope="module")
def hangs(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("hangs"), SOURCES / "hangs.c", "-g", "-O1", "-fopenmp")


@pytest.fixture(scope="module")
def crashes(tmp_path_factory):
    return compiled(
        tmp_path_factory.mktemp("crashes"), SOURCES / "crashes.c", "-g", "-pthread", compiler="gcc"
    )


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return cached_library(LocalTools(), "mpicc", tmp_path_factory.mktemp("build"))


def started_in(folder, name=""):
    """The processes of a test's own run. MPICH gives each rank a session of its own."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder and (process / "comm").read_text().startswith(name):
                found.append(int(process.name))
    return found


def send(number, processes):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


@contextmanager
def running(command, folder, variables):
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=SHARED_CORES | os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        process.kill()
        send(signal.SIGKILL, started_in(folder))
        process.wait()


@pytest.fixture
def measured(tmp_path, library):
    """As under `record`, without the cost of starting Python."""
    return lambda *command: running(command, tmp_path, preload_variables(library, tmp_path, os.environ))


def text_of(folder):
    explanation = explain_recording(folder, RESOLVER)
    return explanation.text if explanation else ""


def await_text(folder, *parts):
    deadline = time.monotonic() + 120
    while not all(part in text for text in [text_of(folder)] for part in parts):
        assert time.monotonic() < deadline, text_of(folder)
        time.sleep(0.3)


def headers(folder):
    return {process.rank: process for process in map(read_process, process_files(folder))}


def terminate(process, folder):
    """The ranks alone, so that no launcher kills one before it has saved."""
    send(signal.SIGTERM, started_in(folder, "hangs"))
    eventually(lambda: process.poll() is not None or all(each.signal for each in headers(folder).values()))


@pytest.mark.parametrize("scene", SCENES)
def test_checkpoints_and_the_last_record_both_explain_a_hang(tmp_path, measured, hangs, scene):
    with measured("mpiexec", "-n", 3, hangs, scene) as process:
        await_text(tmp_path, *SCENES[scene])
        terminate(process, tmp_path)
    text = text_of(tmp_path)
    assert all(part in text for part in SCENES[scene]), text
    assert ("Deadlock" in text) == (scene != "halo")


def test_mpich_gives_the_same_peers(tmp_path, measured):
    program = compiled(tmp_path, SOURCES / "hangs.c", "-g", "-fopenmp", compiler=mpich_bin() / "mpicc")
    with measured(mpich_bin() / "mpiexec", "-n", 2, program, "requests"):
        await_text(tmp_path, *SCENES["requests"][:2])


def test_polling_loops_and_wildcards(tmp_path, measured, hangs):
    with measured("mpiexec", "-n", 3, hangs, "polls"):
        await_text(
            tmp_path,
            POLLING,
            "rank 0: polling with MPI_Test on a receive from rank 1 (tag 4)",
            "rank 1: polling with MPI_Iprobe from rank 0 (tag 5)",
            "rank 2: MPI_Probe from any rank (any tag)",
        )


@pytest.mark.parametrize("scene", ["overlaps", "slow"])
def test_a_run_that_works_is_no_deadlock(tmp_path, measured, hangs, scene):
    def ranks_past_a_checkpoint():
        return sum(each.end - (each.init_end or each.end) > 9e8 for each in headers(tmp_path).values())

    with measured("mpiexec", "-n", 2, hangs, scene):
        eventually(lambda: ranks_past_a_checkpoint() == 2)
    assert explain_recording(tmp_path, RESOLVER).kind != "deadlock"


def test_a_rank_that_is_killed_in_its_sleep_is_found_there(tmp_path, measured, hangs):
    with measured("mpiexec", "-n", 2, hangs, "sleeps"):
        await_text(tmp_path, "Rank 0 waits for rank 1", f"rank 1: sleep {at('sleeps')}")


def test_threads_that_hold_each_others_locks(tmp_path, measured, hangs):
    with measured("mpiexec", "-n", 2, hangs, "locks") as process:
        rank = eventually(lambda: re.search(r"(?m)^\d+$", (tmp_path / "log").read_text()))[0]
        eventually(
            lambda: all(") S " in path.read_text() for path in Path("/proc", rank).glob("task/*/stat"))
        )
        blocked = time.time_ns()
        eventually(lambda: 0 in (found := headers(tmp_path)) and found[0].end > blocked + 1e9)
        os.kill(int(rank), signal.SIGTERM)
        process.wait(120)
    text = text_of(tmp_path)
    assert "Deadlock: the threads of rank 1 wait for one another." in text
    assert f"the main thread and OpenMP thread 1: omp_set_lock {at('locks')}" in text


def test_fortran(tmp_path, measured):
    program = compiled(tmp_path, SOURCES / "hangs.f90", "-g", compiler="mpif90")
    line = line_of(SOURCES / "hangs.f90", "MPI_Recv")
    with measured("mpiexec", "-n", 2, program):
        await_text(
            tmp_path,
            f"Deadlock: {EACH_OTHER}",
            f"rank 0: MPI_Recv from rank 1 (tag 8) in halo::exchange (hangs.f90:{line})",
            "rank 1: MPI_Wait on a receive from rank 0 (tag 9)",
        )


def test_python(tmp_path, measured):
    script = SOURCES / "hangs.py"
    place = f"from rank 1 (tag 3) in await_neighbour (hangs.py:{line_of(script, 'Iprobe')})"
    with measured(mpich_bin() / "mpiexec", "-n", 2, mpich_bin() / "python", script):
        await_text(tmp_path, POLLING, place)
        # Ctrl-C takes one rank on to MPI_Finalize, which is not why the run hung.
        rank = started_in(tmp_path, "python")[:1]
        send(signal.SIGINT, rank)
        eventually(lambda: "KeyboardInterrupt" in (tmp_path / "log").read_text())
        send(signal.SIGTERM, rank)
        eventually(lambda: any(each.signal for each in headers(tmp_path).values()))
    assert "MPI_Finalize" not in text_of(tmp_path)
    assert text_of(tmp_path).count("in await_neighbour") >= 2


@pytest.mark.parametrize(
    ("scene", "verdict"),
    [
        ("crashes", f"Rank 1 crashed with SIGSEGV (segmentation fault) {at('crashes')}."),
        ("overflows", "Rank 1 crashed with SIGSEGV (stack overflow) in descend"),
        ("aborts", f"Rank 1 called MPI_Abort with error code 3 {at('aborts')}."),
        ("exits", f"Rank 1 exited without MPI_Finalize {at('exits')}."),
    ],
)
def test_the_rank_that_ended_first_is_named_with_its_stack(tmp_path, measured, hangs, scene, verdict):
    with measured("mpiexec", "-n", 2, hangs, scene) as process:
        assert process.wait(120)
    assert text_of(tmp_path).startswith(verdict)
    assert "\n  from main (hangs.c:" in text_of(tmp_path)
    assert ("Signal: Segmentation fault" in (tmp_path / "log").read_text()) == (scene == "crashes")
    process = headers(tmp_path)
    for other in set(process) - {1}:
        process[other].path.unlink()
    with pytest.raises(ProfileError, match=re.escape(verdict)):
        read(tmp_path)


@pytest.mark.parametrize(
    ("way", "verdict"),
    [
        ("handled", "The program crashed with SIGSEGV (segmentation fault) in fault"),
        ("leaves", "The program crashed with SIGSEGV (segmentation fault) in fault"),
        ("overflow", "The program crashed with SIGSEGV (stack overflow) in descend"),
        ("unhandled_overflow", "The program crashed with SIGSEGV (stack overflow) in descend"),
        ("thread", "Thread 1 of the program crashed with SIGSEGV (stack overflow) in descend"),
        ("wild", "The program crashed with SIGSEGV (segmentation fault) in main"),
        ("abort", "The program crashed with SIGABRT (aborted) in main"),
        ("recovers", ""),
    ],
)
def test_a_crash_looks_the_same_to_the_program(tmp_path, measured, crashes, way, verdict):
    plain = subprocess.run([crashes, way], capture_output=True, text=True, cwd=tmp_path)
    with measured(crashes, way) as process:
        assert (process.wait(120), (tmp_path / "log").read_text()) == (plain.returncode, plain.stdout)
    assert text_of(tmp_path).partition(" (crashes.c:")[0] == verdict


def test_record_and_the_profile_say_it(tmp_path, hangs):
    out = tmp_path / "out"
    with running(record_command(out, ["mpiexec", "-n", 2, hangs, "ring"]), tmp_path, {}) as recorder:
        await_text(out, EACH_OTHER)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(120)
    said = f"Deadlock: {EACH_OTHER}\n  rank 0: MPI_Recv from rank 1 (tag 7) {at('ring')}"
    assert said in (tmp_path / "log").read_text()
    assert said in next(notice.message for notice in read(out).notices if notice.code == "deadlock")


def test_a_study_says_it_of_a_job_that_was_killed_and_of_one_that_was_cancelled(tmp_path, hangs):
    study = {"code": "demo", "command": f"{hangs} ring", "points": [2], "repeats": 2, "baselines": 0}
    study |= {"time_limit": "10m", "pinning": "none", "environment": SHARED_CORES}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    (tmp_path / "site.yaml").write_text("scheduler: local\ncores_per_node: 2\n")
    folder = StudyFolder(tmp_path / "out")

    def hung_job(*earlier):
        (job,) = eventually(
            lambda: {path.parent for path in folder.path.glob("runs/*/*/recording")} - {*earlier}
        )
        await_text(job / "recording", EACH_OTHER)
        return job

    with ThreadPoolExecutor() as pool:
        run = pool.submit(
            run_study, load_study(tmp_path / "study.yaml"), load_site(tmp_path / "site.yaml"), folder
        )
        try:
            first = hung_job()
            os.kill(int((first / ".job/process").read_text().split()[1]), signal.SIGTERM)
            hung_job(first)
        finally:
            cancel_study(folder)
        said = f"Deadlock: {EACH_OTHER}\n  rank 0: MPI_Recv from rank 1"
        with pytest.raises(StudyCancelledError, match=said):
            run.result()
    jobs = study_status(folder).jobs
    assert [job.state for job in jobs] == ["failed", "cancelled"]
    assert all(said in job.detail for job in jobs)
    assert runs._failures(jobs) == [[job] for job in jobs]
