"""A failed run is blamed on what happened first, under each real MPI and launcher."""

import subprocess

import pytest

from popassess.core.errors import PopassessError
from popassess.experiments.jobs.exit_causes import cause_despite_status_0, cause_of_exit
from popassess.experiments.runner import run_study
from tests.helpers.paths import RECORDED, ROOT
from tests.helpers.profilers import compiled, mpich_bin, with_stand_ins
from tests.helpers.studies import SLURM_SITE, Case

SOURCE = ROOT / "tests/data/failing_rank.c"
EXPECTED = {
    "abort 0": "called MPI_Abort",
    "abort 9": "called MPI_Abort",
    "signal 11": "SIGSEGV",
    "signal 4": "SIGILL",
    "exit 3": "exit status 3",
    "error 0": "MPI_Send failed",
}


def failures_of(case):
    case.run()
    return [attempt.failure for attempt in case.attempts()]


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["mpiexec", pytest.param("srun", marks=pytest.mark.slurm)])
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_the_first_rank_to_fail_is_the_cause(request, tmp_path, mpi, launcher):
    mpicc, plugin = ("mpicc", "pmix") if mpi == "openmpi" else (str(mpich_bin() / "mpicc"), "pmi2")
    site, expected = {"mpicc": mpicc}, dict(EXPECTED)
    if launcher == "srun":
        request.getfixturevalue("slurm")
        site |= SLURM_SITE | {"mpi_plugin": plugin}
    if (mpi, launcher) == ("openmpi", "mpiexec"):
        del expected["error 0"]  # this launcher can lose the message, and it then reads as an abort
    program = compiled(tmp_path, SOURCE, compiler=mpicc)
    variants = {mode: {"command": f"{program} {mode}"} for mode in expected}
    case = Case(tmp_path, site, variants=variants, points=[2])
    failures = case.run().failures
    # Now and then MPICH's mpiexec drops all that an aborting rank printed, which leaves nothing to read.
    for mode in ("abort 0", "abort 9", "error 0") if (mpi, launcher) == ("mpich", "mpiexec") else ():
        (log,) = case.out.glob(f"runs/*{mode.replace(' ', '-')}*/attempt-1/job.log")
        if not log.read_text():
            del expected[mode]
            failures = [failure for failure in failures if not failure.message.startswith(mode)]
    assert len(failures) == len(expected)
    for failure, (mode, cause) in zip(failures, expected.items(), strict=True):
        headline, *_, fix = failure.message.splitlines()
        assert headline.startswith(mode)
        assert cause in headline, failure.message
        assert "memory" not in headline + fix


@pytest.mark.slow
@pytest.mark.slurm
@pytest.mark.parametrize(
    ("mpi", "keys", "fix"),
    [
        ("openmpi", {"mpi_plugin": "pmi2"}, "srun --mpi=list"),
        ("openmpi", {"mpi_plugin": "pmix_v9"}, "srun --mpi=list"),
        ("mpich", {"mpi_plugin": "pmix"}, "`mpi_plugin` in the site file"),
        ("mpich", {"launcher": "mpiexec"}, "`mpiexec` in the site file"),
        ("openmpi", {"srun_options": "--bogus"}, "`srun_options`"),
        ("openmpi", {"launcher": "mpiexec", "mpiexec_options": "--bogus"}, "`mpiexec_options`"),
    ],
)
def test_a_launcher_that_does_not_fit_is_named(slurm, tmp_path, mpi, keys, fix):
    program = compiled(tmp_path, SOURCE, compiler="mpicc" if mpi == "openmpi" else mpich_bin() / "mpicc")
    (failure,) = failures_of(Case(tmp_path, SLURM_SITE | keys, command=f"{program} none 0", points=[2]))
    assert failure.code == "launcher"
    assert fix in failure.fix


@pytest.mark.slow
@pytest.mark.slurm
def test_a_profilers_trial_passes_on_the_launchers_fix(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", with_stand_ins())
    case = Case(tmp_path, SLURM_SITE | {"mpi_plugin": "pmix_v9"}, profiler="vtune")
    with pytest.raises(PopassessError, match="no MPI plug-in pmix_v9") as error:
        run_study(*case.load(), case.study_folder)
    assert "`mpi_plugin`" in error.value.fix


@pytest.mark.slow
@pytest.mark.parametrize(
    "site", [{}, pytest.param(SLURM_SITE, marks=pytest.mark.slurm)], ids=["local", "slurm"]
)
def test_a_missing_library_a_kill_and_a_failed_allocation_are_told_apart(request, tmp_path, site):
    if site:
        request.getfixturevalue("slurm")
    (tmp_path / "l.c").write_text("int f(void) { return 0; }")
    (tmp_path / "m.c").write_text("int f(void); int main(void) { return f(); }")
    build = "cc -shared -fPIC l.c -o libgone.so && cc m.c -L. -lgone -o app && rm libgone.so"
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    behaviours = {
        "library": "exec $HERE/app",
        "kill": "((rank)) && kill -9 $$; sleep 60",
        "allocation": "ulimit -v 1000000; exec python3 -c 'bytearray(2**32)'",
    }
    variants = {name: {"environment": {"BEHAVIOUR": text}} for name, text in behaviours.items()}
    library, kill, allocation = Case(tmp_path, site, variants=variants, points=[2]).run().failures
    assert (library.code, kill.code, allocation.code) == ("not_found", "exit_status", "out_of_memory")
    assert "the library libgone.so could not be loaded" in library.message
    assert "exit status 137 (SIGKILL" in kill.message
    assert "raise `memory`" in kill.message


def test_score_ps_own_limit_is_not_blamed_on_the_program():
    (log,) = (RECORDED / "failures").glob("*memory*/stderr.txt")
    cause = cause_of_exit(134, log.read_text())
    assert (cause.code, cause.text) == ("profiler", "Score-P ran out of memory")
    assert "`total_memory`" in cause.fix


@pytest.mark.parametrize(
    ("status", "log", "text"),
    [
        (3, "MPI_ABORT was invoked on rank 1 in communicator W\n  Proc: [[1,1],1]\n  Errorcode: 3", "code 3"),
        (255, "= KILLED BY SIGNAL: 9 (Killed)\n= KILLED BY SIGNAL: 11 (Segmentation fault)", "SIGSEGV"),
        (139, "ssh: error while loading shared libraries: libssl.so: cannot open", "SIGSEGV"),
        (137, "srun: Job step aborted\nsrun: error: n1: tasks 0-1: Killed", "Slurm stopped the ranks"),
        (
            143,
            "srun: error: n1: task 7: Bus error (core dumped)\nsrun: error: n2: task 9: Terminated",
            "SIGBUS",
        ),
        (2, "slurmstepd: error: execve(): ./app: No such file or directory", "./app was not found"),
        (70, "popassess: the built-in profiler is out of memory.", "built-in profiler stopped"),
        (200, "", "exit status 200"),
    ],
)
def test_other_launchers_words(status, log, text):
    assert text in cause_of_exit(status, log).text


def test_an_abort_that_a_script_survived_is_no_failure():
    assert cause_despite_status_0("application called MPI_Abort(MPI_COMM_WORLD, 1) - process 0") is None
    assert cause_despite_status_0("application called MPI_Abort(MPI_COMM_WORLD, 256) - process 0")


@pytest.mark.parametrize(
    ("before", "text"),
    [
        ("MPI_ABORT was invoked on rank 0 in communicator W\nwith errorcode 0.", "called MPI_Abort"),
        ("slurmstepd: error:  mpi/pmix_v4: _errhandler: n1 [0]: Error handler invoked", "MPI_Finalize"),
        ("", "it was cancelled"),
    ],
)
def test_a_step_that_mpi_stopped_was_not_cancelled(before, text):
    log = f"{before}\nslurmstepd: error: *** STEP 1.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***"
    assert text in cause_despite_status_0(log).text


@pytest.mark.slow
@pytest.mark.slurm
def test_an_abort_of_every_rank_with_code_0_is_named(slurm, tmp_path):
    """With no rank left to kill, srun can end with status 0."""
    command = f"{compiled(tmp_path, SOURCE)} abort 0"
    (failure,) = failures_of(Case(tmp_path, SLURM_SITE | {"mpi_plugin": "pmix"}, command=command))
    assert failure.cause == "the program called MPI_Abort with error code 0"
