"""`popassess record`, before a launcher or a whole job script."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from benchmarks.recordings import SHARED_CORES, record, record_command
from popassess.collector.programs import process_files
from popassess.core.errors import ProfileError
from popassess.profiles import read
from tests.helpers.profilers import PROGRAMS, by_region, compiled, mpich_bin
from tests.helpers.recording import SOURCES, codes, point_of, profile_of

pytestmark = pytest.mark.slow
SHORT, LONGER, ENDLESS = (
    ("1", *["0.01"] * 5),
    ("5", "0.2", "0.1", "0.3", "0", "0"),
    ("9999", "0.04", "0", "0.5", "0", "0"),
)


@pytest.fixture(scope="module")
def imbalance(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("program"), PROGRAMS / "imbalance.c", "-O2", "-g")


@pytest.fixture(scope="module")
def recording(tmp_path_factory, imbalance):
    """It is read without its program."""
    folder = tmp_path_factory.mktemp("run")
    program = shutil.copy(imbalance, folder)
    record(folder / "out", "mpiexec", "-n", 2, program, *SHORT)
    os.unlink(program)  # noqa: PTH108
    return folder / "out"


@pytest.fixture
def copy(recording, tmp_path):
    return shutil.copytree(recording, tmp_path / "sent")


def test_the_folder_holds_a_file_for_each_rank_and_is_private(recording):
    files = {str(path.relative_to(recording)) for path in recording.rglob("*") if path.is_file()}
    assert files == {
        "recording.json",
        *(f"1-imbalance/{name}" for name in ("rank-0.profile", "rank-1.profile", "symbols.json")),
    }
    assert recording.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("part", [".", "recording.json", "1-imbalance", "1-imbalance/rank-1.profile"])
def test_any_part_of_a_copy_stands_for_the_run(copy, part):
    assert by_region(read(copy / part))["compute_flux"].all()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: None, "is missing"),
        (lambda content: b"", "is cut off"),
        (lambda content: content[:100], "is cut off"),
        (lambda content: content[:-8], "is cut off"),
        (lambda content: content + b"\n", "is damaged"),
        (lambda content: content[:-200] + bytes([content[-200] ^ 1]) + content[-199:], "checksum"),
        (lambda content: content.replace(b"\n", b"\r\n"), "copied as text"),
        (lambda content: content[:8] + b"\2" + content[9:], "has format 2"),
    ],
)
def test_a_missing_or_damaged_rank_file_is_named(copy, damage, cause):
    path = copy / "1-imbalance/rank-1.profile"
    content = damage(path.read_bytes())
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ProfileError, match=rf"rank-1\.profile.* {cause}"):
        read(copy)


@pytest.mark.parametrize("name", ["recording.json", "1-imbalance/symbols.json"])
def test_a_cut_json_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-20])
    with pytest.raises(ProfileError, match=f"{name} is damaged"):
        read(copy)


def test_a_rank_of_another_run_is_refused(copy, tmp_path, imbalance):
    record(tmp_path / "other", "mpiexec", "-n", 2, imbalance, *SHORT)
    shutil.copy(tmp_path / "other/1-imbalance/rank-1.profile", copy / "1-imbalance")
    with pytest.raises(ProfileError, match="in another run"):
        read(copy)


def test_an_earlier_recording_is_never_replaced(copy):
    done = record(copy, "touch", "ran", check=False)
    assert (done.returncode, "already holds a recording" in done.stderr) == (2, True)
    assert not (copy.parent / "ran").exists()


def test_input_output_status_and_options_belong_to_the_command(tmp_path):
    command = record_command(
        tmp_path / "out", ["sh", "-c", 'cat; echo "$@" >&2; exit 7', "sh", "--out", "--help"]
    )
    done = subprocess.run([word for word in command if word != "--"], input=b"\xff\0", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.splitlines()[0]) == (7, b"\xff\0", b"--out --help")
    assert b"nothing was recorded" in done.stderr


@pytest.mark.parametrize("locale", ["", "C", "C.UTF-8"])
def test_the_command_keeps_its_locale_and_no_thread_takes_its_signals(tmp_path, locale):
    script = 'echo "$LC_CTYPE" $OPENBLAS_NUM_THREADS $(ls /proc/$PPID/task | wc -l)'
    variables = {"LC_ALL": "", "LANG": "C", "LC_CTYPE": locale, "OPENBLAS_NUM_THREADS": "2"}
    assert record(tmp_path / "out", "sh", "-c", script, variables=variables).stdout == f"{locale} 2 1\n"


def test_mistakes_are_named_before_anything_runs(tmp_path):
    assert "./no-such-app was not found" in record(tmp_path / "out", "./no-such-app", check=False).stderr
    done = record(tmp_path / "out", "true", variables={"OMPI_COMM_WORLD_SIZE": "4"}, check=False)
    assert "Put it before the launcher" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_script_keeps_each_parallel_program_and_drops_its_helpers(tmp_path, imbalance, mpi):
    launcher = "mpiexec" if mpi == "openmpi" else mpich_bin() / "mpiexec"
    if mpi == "mpich":
        imbalance = compiled(tmp_path, PROGRAMS / "imbalance.c", "-g", compiler=mpich_bin() / "mpicc")
    run = f"{launcher} -n 2 {imbalance}"
    (tmp_path / "job.sh").write_text(
        f"{mpich_bin() / 'python'} -c 'import time; time.sleep(2)'\n"
        f"{run} {' '.join(SHORT)} & {run} {' '.join(LONGER)}; wait\n{run} {' '.join(SHORT)}\n"
    )
    done = record(tmp_path / "a b", "bash", "job.sh")
    index = json.loads((tmp_path / "a b/recording.json").read_text())
    assert [(program["name"], program["ranks"]) for program in index["programs"]] == [("imbalance", 2)] * 3
    assert f"popassess metrics {tmp_path}/a b/3-imbalance" in done.stderr
    profile = read(tmp_path / "a b")
    assert by_region(profile)["compute_flux"] == pytest.approx([0.35, 0.65], abs=0.1)
    assert profile.trace
    assert "3-imbalance" in next(each.message for each in profile.notices if each.code == "several_programs")
    assert by_region(read(tmp_path / "a b/3-imbalance"))["compute_flux"].max() < 0.1


def test_open_mpi_takes_the_collector_through_ssh(tmp_path, imbalance):
    """A script that clears the environment, as a login does, stands in for ssh."""
    ssh = tmp_path / "remote"
    ssh.write_text('#!/bin/sh\nshift; exec env -i PATH="$PATH" HOME="$HOME" sh -c "$*"\n')
    ssh.chmod(0o755)
    options = (
        "--mca",
        "plm_rsh_agent",
        ssh,
        "--mca",
        "oob_tcp_if_include",
        "lo",
        "--mca",
        "if_base_do_not_resolve",
        1,
    )
    command = ("mpiexec", *options, "--host", "far-node.invalid:2", "-x", "HOME", "-n", 2, imbalance, *SHORT)
    assert profile_of(tmp_path, *command).ranks == 2


@pytest.mark.slurm
@pytest.mark.parametrize("launcher", ["srun --mpi=pmix", "mpiexec"])
def test_a_job_across_nodes(tmp_path, slurm, imbalance, launcher):
    line = subprocess.list2cmdline(record_command(tmp_path / "out", [*launcher.split(), imbalance, *SHORT]))
    job = [
        "sbatch",
        "--wait",
        "--nodes=2",
        "--ntasks=4",
        "--ntasks-per-node=2",
        "--output=log",
        f"--wrap={line}",
    ]
    done = subprocess.run(job, cwd=tmp_path, env=SHARED_CORES | os.environ, timeout=200)
    assert done.returncode == 0, (tmp_path / "log").read_text()
    profile = read(tmp_path / "out")
    assert profile.ranks == 4
    assert point_of(profile).value("serialisation_efficiency")
    if launcher != "mpiexec":
        assert len(set(profile.hosts)) == 2


def start_endless(tmp_path, imbalance):
    """Returns once both ranks have saved a second checkpoint."""
    command = record_command(tmp_path / "out", ["mpiexec", "-n", 2, imbalance, *ENDLESS])
    recorder = subprocess.Popen(command, env=SHARED_CORES | os.environ, start_new_session=True)
    versions, deadline = set(), time.monotonic() + 120
    while len(versions) < 6 and time.monotonic() < deadline:
        versions |= {(path, path.stat().st_mtime_ns) for path in process_files(tmp_path / "out")}
        time.sleep(0.05)
    return recorder


def test_a_run_that_is_terminated_keeps_what_was_measured(tmp_path, imbalance):
    recorder = start_endless(tmp_path, imbalance)
    recorder.terminate()
    assert recorder.wait(60)
    profile = read(tmp_path / "out")
    point = point_of(profile)
    assert "partial" in point.doubts
    assert "stopped by SIGTERM" in next(each.message for each in profile.notices if each.code == "partial")
    assert by_region(profile)["compute_flux"].max() > 0.5
    assert point.value("load_balance")


def test_a_job_that_is_killed_outright_keeps_its_last_checkpoint(tmp_path, imbalance):
    recorder = start_endless(tmp_path, imbalance)
    session = subprocess.check_output(["pgrep", "--session", str(recorder.pid)], text=True).split()
    for process in session:
        os.kill(int(process), signal.SIGKILL)
    recorder.wait(60)
    profile = read(tmp_path / "out")
    assert {"partial", "unfinished_recording"} <= codes(profile)
    assert by_region(profile)["compute_flux"].max() > 0.3
    assert point_of(profile).value("serialisation_efficiency") is None


def test_an_abort_is_named(tmp_path):
    program = compiled(tmp_path, SOURCES / "odd.cpp", compiler="mpicxx")
    record(tmp_path / "out", "mpiexec", "-n", 1, program, "abort", check=False)
    assert any("called MPI_Abort" in notice.message for notice in read(tmp_path / "out").notices)


def test_copies_that_never_call_mpi_give_no_efficiency(tmp_path):
    program = compiled(tmp_path, SOURCES / "kernels.cpp", compiler="g++")
    point = point_of(profile_of(tmp_path, "mpiexec", "-n", 2, program))
    assert point.ranks == 2
    assert "link MPI dynamically" in point.metrics["parallel_efficiency"].reason


def test_a_sites_setup_and_compiler_build_the_library(tmp_path, imbalance, monkeypatch):
    (tmp_path / "site.yaml").write_text("setup: PATH=/no/such/folder\nmpicc: site-cc\n")
    command = record_command(tmp_path / "out", ["true"])
    command[4:4] = ["--site", str(tmp_path / "site.yaml")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "site" in done.stderr
