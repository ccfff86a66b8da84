"""A real Slurm with hardware threads, several partitions, outages and suspended jobs."""

import pwd
from pathlib import Path
from types import SimpleNamespace

import pytest

from popassess.core.errors import PopassessError
from popassess.experiments.schedulers import slurm
from popassess.experiments.state.journal import Journal
from tests.conftest import running_sandbox
from tests.helpers.cli import popassess
from tests.helpers.studies import SLURM_SITE, Case, eventually, slurm_command

pytestmark = [pytest.mark.slow, pytest.mark.slurm]


@pytest.fixture(scope="module")
def env():
    conf = "PartitionName=spare Nodes=n[1-4] State=DOWN"
    with running_sandbox(SANDBOX_THREADS_PER_CORE="2", SANDBOX_EXTRA_CONF=conf) as (_, variables):
        yield {name: value for name, value in variables.items() if not name.startswith("SANDBOX_")}


def test_a_job_waits_while_any_of_its_partitions_fits(env, tmp_path):
    busy = slurm_command(env, "sbatch", "--parsable", "-N4", "--exclusive", "-o/dev/null", "--wrap=sleep 600")
    points = [{"ranks": 1, "time_limit": "1h"}, {"nodes": 3}, {"ranks": 2, "time_limit": "5h"}]
    case = Case(tmp_path, SLURM_SITE | {"partition": "compute,debug"}, env, points=points)

    def make_room(progress):
        if progress.failed and any(attempt.detail == "waiting for compute" for attempt in case.attempts()):
            case.slurm("scancel", busy.strip())

    outcome = case.run(make_room)
    assert [run.context.shape.ranks for run in outcome.runs] == [1, 12]
    assert [failure.code for failure in outcome.failures] == ["never_starts"]


def test_a_partition_that_is_down_is_reported_after_patience_and_no_job_is_lost(env, tmp_path):
    case = Case(
        tmp_path, SLURM_SITE | {"patience": "1s"}, env, points=[1, {"ranks": 2, "partition": "spare"}]
    )
    with pytest.raises(PopassessError, match=r"after 1 s.*partition spare is down") as error:
        case.run()
    assert "another `partition`" in error.value.fix
    assert len(case.starts()) == 1
    case.slurm("scontrol", "update", "partition=spare", "state=up")
    assert len(case.run().runs) == len(case.attempts()) == 2


def test_a_run_that_was_suspended_while_no_process_watched_is_repeated(env, tmp_path):
    case = Case(tmp_path, SLURM_SITE, env, behaviour="wait_for go")
    driver = case.start()
    job = eventually(lambda: case.starts() and case.attempts()[0].job_id)
    driver.kill()
    driver.wait()
    case.slurm("scontrol", "suspend", job)
    # A resume that overtakes the suspension on its way to the node leaves the job stopped for good.
    (rank,) = case.out.glob("runs/*/attempt-1/ranks/*")
    eventually(lambda: Path(f"/proc/{rank.name}/stat").read_text().rpartition(") ")[2].startswith("T"))
    case.slurm("scontrol", "resume", job)
    case.release()
    eventually(lambda: not case.slurm("squeue", "-h", "-j", job))
    (run,) = case.run().runs
    assert case.attempts()[0].failure.code == "suspended"
    assert run.path.parent.name == "attempt-2"


def test_a_run_whose_ranks_were_stopped_is_no_result(env, tmp_path):
    case = Case(tmp_path, SLURM_SITE | {"retries": 0}, env, behaviour="wait_for go")
    driver = case.start()
    job = eventually(lambda: case.starts() and case.attempts()[0].job_id)
    case.slurm("scancel", "--signal=STOP", job)
    eventually(lambda: "Slurm state STOPPED" in case.progress())
    case.slurm("scancel", "--signal=CONT", job)
    case.release()
    assert driver.wait(120) == 1
    assert [attempt.failure.code for attempt in case.attempts()] == ["suspended"]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"exclusive": False},
        {"sbatch_options": "--export=NONE --ntasks-per-core=1 --quiet"},
        {"srun_options": "--ntasks-per-core=1", "pinning": "cores"},
    ],
    ids=["default", "shared", "sbatch", "srun"],
)
def test_each_thread_gets_a_core_of_two_hardware_threads(env, tmp_path, keys):
    show = "scontrol -o show step $SLURM_JOB_ID.$SLURM_STEP_ID"
    setup = f"export SLURM_CONF={env['SLURM_CONF']}"
    case = Case(tmp_path, SLURM_SITE | keys, env, behaviour=show, points=["1x3"], setup=setup)
    (run,) = case.run().runs
    assert " CPUs=6 " in (run.path.parent / "job.log").read_text()


def test_hardware_threads_counted_as_cores_are_named(env, tmp_path):
    case = Case(tmp_path, SLURM_SITE | {"cores_per_node": 8}, env, points=[8])
    (failure,) = case.run().failures
    assert "`cores_per_node` is sockets times cores" in failure.message
    doctor = popassess("doctor", "--site", case.site_file, cwd=tmp_path, env=env)
    assert "have 4 cores, but `cores_per_node` is 8" in doctor.stdout


def test_a_colleague_sees_the_jobs_of_a_shared_folder(env, tmp_path, monkeypatch):
    case = Case(tmp_path, SLURM_SITE | {"sbatch_options": "--hold"}, env)
    driver = case.start()
    job = eventually(lambda: case.study_folder.has_study and case.attempts() and case.attempts()[0].job_id)
    driver.kill()
    driver.wait()
    colleague = SimpleNamespace(getuid=lambda: pwd.getpwnam("nobody").pw_uid)
    monkeypatch.setattr(slurm, "os", colleague)
    ticket = Journal(case.study_folder).ticket(case.attempts()[0])
    seen = case.attempts()[0].cluster.connect().observe([ticket])
    case.slurm("scancel", job)
    assert (seen[ticket.name].job_id, seen[ticket.name].detail) == (job, "JobHeldUser")
