"""A real Slurm that misbehaves, with and without accounting."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from popassess.core.errors import PopassessError
from popassess.experiments.outcome import load_outcome
from tests.conftest import running_sandbox
from tests.helpers.studies import SLURM_SITE, Case, eventually, slurm_command

pytestmark = [pytest.mark.slow, pytest.mark.slurm]

CONF = """
MessageTimeout=3
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=urgent Nodes=n[1-4] PriorityTier=9 State=UP
"""
SITE = SLURM_SITE | {"exclusive": False, "sbatch_options": "--exclude=n4"}
SLOW_SITE = SLURM_SITE | {"exclusive": False, "sbatch_options": "--nodelist=n4"}


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    """Slurm takes a minute and more to time a job out or to forget one, so those start first, on n4."""
    found = {}
    with contextlib.ExitStack() as stack:
        for name, options in {"plain": (), "accounting": ("--accounting",)}.items():
            conf = CONF + "AccountingStorageEnforce=associations,limits\n" * len(options)
            sandbox = running_sandbox(*options, SANDBOX_EXTRA_CONF=conf, SANDBOX_MIN_JOB_AGE="5")
            folder, env = stack.enter_context(sandbox)
            env = {key: value for key, value in env.items() if not key.startswith("SANDBOX_")}
            base = tmp_path_factory.mktemp(name)
            early_exit = "trap 'exit 0' TERM; echo step 41; sleep 600 & wait"
            slow = Case(base / "slow", SLOW_SITE, env, behaviour=early_exit, time_limit="5s")
            driver = slow.start()
            stack.callback(driver.wait)
            stack.callback(driver.kill)
            found[name] = SimpleNamespace(
                folder=Path(folder), env=env, slow=slow, driver=driver, abandoned=abandon(base / "left", env)
            )
        yield found


def abandon(folder, env):
    """A study whose driver dies. One job ends well, one badly, and one is cancelled before it starts."""
    site = SLOW_SITE | {"sbatch_options": "--nodelist=n4 --hold"}
    case = Case(folder, site, env, behaviour="(({threads} != 2))", points=[1, "1x2", "1x3"])

    def die(progress):
        if progress.queued == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        case.run(die)
    good, bad, cancelled = (attempt.job_id for attempt in case.attempts())
    case.slurm("scontrol", "release", f"{good},{bad}")
    case.slurm("scancel", cancelled)
    return case


@pytest.fixture(params=["plain", "accounting"])
def cluster(request, clusters):
    return clusters[request.param]


def daemon(cluster, name):
    return int((cluster.folder / f"run/{name}.pid").read_text())


def submissions(cluster):
    return (cluster.folder / "log/slurmctld.log").read_text().count("_slurm_rpc_submit_batch_job: JobId=")


def finish(case, driver):
    assert driver.wait(120) == 0, (case.progress(), load_outcome(case.study_folder).failures)


def test_kill_9_around_every_write_neither_loses_nor_repeats_a_run(cluster, tmp_path):
    case = Case(tmp_path, SITE | {"max_queued": 2}, cluster.env, repeats=5)
    eventually(cluster.slow.starts)
    before = submissions(cluster)
    for moment in (1, 2, 1, 3, 4, 2, 5, 6):
        assert case.start(kill_after_writes=moment).wait(120) == -signal.SIGKILL
    outcome = case.run()
    assert (len(outcome.runs), outcome.failures) == (5, ())
    assert len(case.starts()) == submissions(cluster) - before == 5


def test_an_sbatch_that_times_out_yet_makes_a_job_is_not_repeated(cluster, tmp_path):
    case = Case(tmp_path, SITE | {"file_delay": "20s"}, cluster.env)
    eventually(cluster.slow.starts)
    before, controller, messages = submissions(cluster), daemon(cluster, "slurmctld"), []

    def freeze_until_it_fails(progress):
        messages.append(progress.message)
        if progress.message:
            os.kill(controller, signal.SIGSTOP if "Preparing" in progress.message else signal.SIGCONT)

    try:
        assert case.run(freeze_until_it_fails).failures == ()
    finally:
        os.kill(controller, signal.SIGCONT)
    assert any("no answer from Slurm" in message and "timed out" in message for message in messages)
    assert len(case.starts()) == submissions(cluster) - before == 1


def test_requests_that_fail_are_named_and_the_rest_is_kept(cluster, tmp_path):
    hog = f"exec {sys.executable} -c 'import time; x = b\"x\" * 200_000_000; time.sleep(30)'"
    points = [
        1,
        {"ranks": 2, "partition": "nowhere"},
        {"ranks": 3, "partition": "debug", "time_limit": "1h"},
        {"nodes": 3, "partition": "debug"},
        "1x4",
    ]
    site = SLURM_SITE | {"memory": "100M", "exclusive": False}
    case = Case(tmp_path, site, cluster.env, behaviour=f"(({{threads}} == 1)) || {hog}", points=points)
    outcome = case.run()
    assert len(outcome.runs) == 1
    rejected, too_long, memory, too_large = outcome.failures
    assert "nvalid partition" in rejected.message
    assert (too_long.code, too_large.code) == ("never_starts", "never_starts")
    # Slurm says PartitionConfig until its scheduler has looked at the job, and the exact limit from then on.
    assert "PartitionTimeLimit" in too_long.message or "PartitionConfig" in too_long.message
    assert "`time_limit`" in too_long.message
    assert memory.code == "out_of_memory"
    assert "memory limit" in memory.message
    assert case.slurm("squeue", "-h", "-p", "debug") == ""


def fail_node(case, node):
    case.slurm("scontrol", "update", f"nodename={node}", "state=down", "reason=test")
    # Slurm refuses this if the node has already registered again, and so is back by itself.
    resume = ["scontrol", "update", f"nodename={node}", "state=resume"]
    subprocess.run(resume, env={**os.environ, **case.env}, capture_output=True)


def test_node_failure_preemption_and_requeue_retry_in_fresh_folders(cluster, tmp_path):
    site = SITE | {"sbatch_options": "--nodelist=n1", "retries": 4}
    case = Case(tmp_path, site, cluster.env, behaviour="wait_for go")
    driver = case.start()

    def running(number):
        eventually(lambda: len(case.starts()) == number and case.attempts()[-1].job_id)
        return case.attempts()[-1].job_id

    running(1)
    fail_node(case, "n1")
    running(2)
    case.slurm(
        "sbatch", "-p", "urgent", "-A", "pop", "-w", "n1", "-N1", "-n4", "-o", "/dev/null", "--wrap=true"
    )
    job = running(3)
    case.slurm("scontrol", "update", f"jobid={job}", "requeue=1")
    case.slurm("scontrol", "requeue", job)
    eventually(lambda: case.slurm("squeue", "-h", "-j", job, "-o", "%T") == "PENDING\n")
    case.slurm("scontrol", "update", f"jobid={job}", "starttime=now")
    job = running(4)
    case.slurm("scontrol", "suspend", job)
    eventually(lambda: "Slurm state SUSPENDED" in case.progress())
    case.slurm("scontrol", "resume", job)
    case.release()
    finish(case, driver)
    causes = [attempt.failure.code for attempt in case.attempts()[:-1]]
    assert causes == ["node_failure", "preempted", "requeued", "suspended"]
    assert len(set(case.starts())) == 5


def test_a_budget_without_room_forbids_a_retry(clusters, tmp_path):
    site = SITE | {"sbatch_options": "--nodelist=n2"}
    case = Case(
        tmp_path, site, clusters["plain"].env, behaviour="sleep 60", time_limit="1h", budget_core_hours=1
    )
    driver = case.start()
    eventually(case.starts)
    fail_node(case, "n2")
    assert driver.wait(120) == 1
    (failure,) = load_outcome(case.study_folder).failures
    assert "a node failed" in failure.message
    assert "budget leaves no room" in failure.message


def test_polls_are_batched_and_back_off_under_a_cap(clusters, tmp_path):
    (tmp_path / "bin").mkdir()
    spy = tmp_path / "bin/squeue"
    spy.write_text(f'#!/bin/sh\ndate +%s.%N >>{tmp_path}/polls\nexec {shutil.which("squeue")} "$@"\n')
    spy.chmod(0o755)
    env = clusters["plain"].env | {"PATH": f"{spy.parent}:{os.environ['PATH']}"}
    site = SITE | {"max_queued": 4, "poll_interval": "1m", "sbatch_options": "--hold"}
    case, steps = Case(tmp_path, site, env, repeats=9), []

    def watch(progress):
        steps.extend([progress] * bool(progress.total))
        if len(steps) == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        case.run(watch)
    polls = [float(line) for line in (tmp_path / "polls").read_text().split()]
    case.slurm("scancel", *(attempt.job_id for attempt in case.attempts()))
    assert len(polls) == 6
    assert polls[-1] - polls[-2] > 1
    assert {step.queued for step in steps[1:]} == {4}
    assert "JobHeldUser" in steps[-1].message


def test_a_submit_limit_is_waited_out(clusters, tmp_path):
    env = clusters["accounting"].env
    user = slurm_command(env, "id", "-un").strip()
    slurm_command(env, "sacctmgr", "-i", "add", "account", "small")
    slurm_command(env, "sacctmgr", "-i", "add", "user", user, "account=small", "maxsubmitjobs=1")
    eventually(lambda: "small" in slurm_command(env, "scontrol", "show", "assoc_mgr", "flags=assoc"))
    case, messages = Case(tmp_path, SITE | {"account": "small"}, env, repeats=3), []
    assert case.run(lambda progress: messages.append(progress.message)).failures == ()
    assert any("submit limit" in message for message in messages)
    assert len(case.attempts()) == len(case.starts()) == 3


def test_energy_is_taken_from_accounting_for_exclusive_jobs(clusters, tmp_path):
    """The sandbox has no energy counters, so the figure is put where a cluster's plugin would put it."""
    cluster = clusters["accounting"]
    case = Case(tmp_path, SITE | {"exclusive": True}, cluster.env)
    context = case.run().runs[0].context
    assert context.energy_j is None
    eventually(lambda: "COMPLETED" in case.slurm("sacct", "-X", "-j", context.job_id))
    update = f"UPDATE sandbox_job_table SET tres_alloc = '1=4,3=12345,4=1' WHERE id_job = {context.job_id}"
    database = ["mariadb", "--no-defaults", f"--socket={cluster.folder}/run/db.sock", "slurm_acct_db"]

    def recorded():  # each time, since the controller can still send the job's record once more
        case.slurm(*database, "-e", update)
        return case.run().runs[0].context.energy_j

    assert eventually(recorded, 30) == 12345


def test_a_time_out_is_named_even_if_the_program_exits_with_0(cluster):
    assert cluster.driver.wait(200) == 1
    (failure,) = load_outcome(cluster.slow.study_folder).failures
    assert failure.code == "timeout"
    assert all(text in failure.message for text in ("step 41", "DUE TO TIME LIMIT", "Raise `time_limit`"))


def test_forgotten_jobs_are_judged_from_accounting_or_their_own_record(cluster):
    case = cluster.abandoned
    names = ",".join(attempt.name for attempt in case.attempts())
    eventually(lambda: case.slurm("squeue", "-h", "-t", "all", "-n", names) == "", 200)

    def release(progress):
        if progress.queued:
            subprocess.run(["scontrol", "release", case.attempts()[-1].job_id], capture_output=True)

    outcome = case.run(release)
    assert [run.context.shape.threads for run in outcome.runs] == [1, 3]
    assert [failure.code for failure in outcome.failures] == ["exit_status"]
    assert len(case.starts()) == 3


def test_a_controller_that_is_down_is_waited_out_or_reported(cluster, tmp_path):
    cluster.driver.wait(200)
    case = Case(tmp_path / "patient", SITE, cluster.env, behaviour="wait_for go")
    driver = case.start()
    eventually(case.starts)
    controller = daemon(cluster, "slurmctld")
    os.kill(controller, signal.SIGTERM)
    eventually(lambda: not os.access(f"/proc/{controller}/cwd", os.F_OK))
    hasty = Case(tmp_path / "hasty", SITE | {"patience": "1s"}, cluster.env)
    try:
        with pytest.raises(PopassessError, match=r"Stopped waiting.*Unable to contact"):
            hasty.run()
        eventually(lambda: "no answer from Slurm" in case.progress())
        case.release()
    finally:
        env = {**os.environ, **cluster.env, "SLURM_SANDBOX_DIR": str(cluster.folder)}
        subprocess.run([shutil.which("slurmctld", path=f"{env['PATH']}:/usr/sbin")], env=env, check=True)
    finish(case, driver)
    assert hasty.run().failures == ()
    assert len(case.starts()) == len(hasty.starts()) == 1


def test_a_step_that_is_stopped_early_is_no_result_even_with_status_0(slurm, tmp_path):
    case = Case(tmp_path, SLURM_SITE, behaviour="trap 'exit 0' TERM; touch $HERE/ready; sleep 100 & wait")
    driver = case.start()
    eventually(lambda: (tmp_path / "ready").exists() and case.attempts()[0].job_id)
    case.slurm("scancel", "--signal=TERM", f"{case.attempts()[0].job_id}.0")
    assert driver.wait(120) == 1
    assert [failure.code for failure in load_outcome(case.study_folder).failures] == ["cancelled"]
