"""One contract for every scheduler, from submitting a script to running a study."""

import os

import pytest

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.jobs import cancel
from popassess.experiments.jobs.cancel import cancel_study
from popassess.experiments.jobs.job import Job
from popassess.experiments.outcome import load_outcome
from popassess.experiments.planning.plan import task_recipe
from popassess.experiments.runner import run_as_job
from popassess.experiments.schedulers import Cluster
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import Journal
from popassess.experiments.state.lock import locked
from popassess.experiments.status import study_status
from tests.helpers.studies import SLURM_SITE, Case, eventually

pytestmark = pytest.mark.slow


@pytest.fixture(params=["local", pytest.param("slurm", marks=pytest.mark.slurm)])
def site(request):
    if request.param == "local":
        return {"scheduler": "local"}
    request.getfixturevalue("slurm")
    return SLURM_SITE


@pytest.fixture
def connect(site):
    """Each call gives a scheduler that remembers nothing, as in a new process."""
    return Cluster.current(site["scheduler"]).connect


@pytest.fixture
def ticket(site, tmp_path):
    def make(script):
        study, where = Case(tmp_path, site).load()
        job = Job("job", "tasks", "", task_recipe(study, where, ["bash", "-c", script]))
        return Journal(StudyFolder(tmp_path)).ticket(job.new_attempt(where, StudyFolder(tmp_path), 1))

    return make


def final_state(connect, ticket):
    eventually(lambda: connect().observe([ticket])[ticket.name].state.is_final)
    return connect().observe([ticket])[ticket.name].state


def test_a_job_is_found_by_name_from_start_to_end(connect, ticket):
    job, unsent = (
        ticket("echo out; echo err >&2; until [[ -e go ]]; do sleep 0.05; done; exit 3"),
        ticket("true"),
    )
    job_id = connect().submit(job, 60)
    eventually(lambda: "launched" in job.folder.facts())
    seen = connect().observe([job, unsent])
    assert {name: (it.job_id, it.state) for name, it in seen.items()} == {job.name: (job_id, State.RUNNING)}
    (job.folder.path / "go").touch()
    assert final_state(connect, job) is State.EXITED
    assert job.folder.facts()["exit_status"] == "3"
    assert job.folder.log.read_text() == "out\nerr\n"
    assert connect().energy_j([job]) == {}


def test_cancel_ends_the_program_and_ignores_other_jobs(connect, ticket):
    job, unsent = ticket("echo $$ >pid.new; mv pid.new pid; sleep 100"), ticket("true")
    connect().submit(job, 200)
    eventually((job.folder.path / "pid").exists)
    connect().cancel([job, unsent])
    assert final_state(connect, job) is State.CANCELLED
    eventually(lambda: not os.access(f"/proc/{(job.folder.path / 'pid').read_text().strip()}/cwd", os.F_OK))
    connect().cancel([job])


def test_an_attempt_runs_once_even_if_it_is_submitted_twice(connect, ticket):
    job = ticket("echo ran")
    for _ in range(2):
        connect().submit(job, 60)
        final_state(connect, job)
    assert job.folder.log.read_text() == "ran\n"


def test_a_study_records_what_ran(site, tmp_path):
    behaviour = 'echo "threads=$OMP_NUM_THREADS"; sleep 0.2'
    case = Case(
        tmp_path, site, behaviour=behaviour, points=[1, "2x2"], baselines=1, success_pattern=r"threads=\d"
    )
    steps = []
    outcome = case.run(steps.append)
    assert outcome.failures == ()
    assert outcome == load_outcome(case.study_folder)
    assert [(run.context.shape.ranks, run.context.shape.threads) for run in outcome.runs] == [(1, 1), (2, 2)]
    last = outcome.runs[-1]
    assert (last.path.parent / "job.log").read_text().count("threads=2") == 2
    assert min(last.context.wall_s, *last.context.baseline_wall_s) > 0.2
    assert last.context.core_hours >= 4 * last.context.wall_s / 3600
    assert last.context.hosts
    assert last.context.job_id in outcome.provenance["job_ids"]
    assert outcome.provenance["cpu_model"]
    assert (steps[-1].total, steps[-1].done) == (4, 4)
    assert case.run() == outcome
    assert len(case.starts()) == 4


def test_failed_points_leave_the_rest_and_are_tried_again(site, tmp_path):
    behaviour = "[[ -e $HERE/mended ]] || case {ranks} in 2) echo bad mesh; exit 3;; 3) touch ranks/x;; esac"
    case = Case(tmp_path, site, behaviour=behaviour, points=[1, 2, 3])
    outcome = case.run()
    crash, missing = outcome.failures
    assert (crash.code, missing.code) == ("exit_status", "profile")
    assert all(text in crash.message for text in ("2x1", "exit status 3", "attempt-1/job.log", "bad mesh"))
    assert len(outcome.runs) == 1
    assert any("2x1, 3x1" in notice.message for notice in outcome.notices if notice.code == "missing_points")
    case.release("mended")
    assert len(case.run().runs) == 3
    assert len(set(case.starts())) == len(case.starts()) == 5


def test_names_and_paths_stay_text(site, tmp_path):
    odd = "a b'c\"d$(touch pwned)`touch pwned`%j;é\n#x"
    case = Case(
        tmp_path / odd,
        site,
        behaviour='printf "%s|" "$1" "$ODD" "$(cat -- "$1")" "$(cat)" >seen',
        code=odd,
        command=["./program", odd],
        inputs=[odd],
        stdin=odd,
        variants={f"../{odd}": {"environment": {"ODD": odd}}},
    )
    (case.folder / odd).write_text("content")
    outcome = case.run()
    assert outcome.failures == ()
    (run,) = outcome.runs
    assert (run.path.parent / "seen").read_text() == f"{odd}|{odd}|content|content|"
    assert run.path.resolve().is_relative_to(case.out / "runs")
    assert run.context.variant == f"../{odd}"
    assert not list(tmp_path.rglob("pwned"))


def test_the_callers_job_and_secrets_do_not_leak(site, tmp_path):
    env = {"SBATCH_PARTITION": "none", "SLURM_NTASKS_PER_NODE": "9", "SQUEUE_PARTITION": "debug"}
    env |= {"SLURM_MEM_PER_NODE": "999999", "PREFECT_API_KEY": "hush", "POPASSESS_SMTP_PASSWORD": "hush"}
    env |= {"POPASSESS_DATABASE_URL": "postgresql://popassess@db.example.org/history", "PGPASSWORD": "hush"}
    assert Case(tmp_path, site, env, behaviour="! env | grep =hus[h]").run().failures == ()


def test_cancel_stops_the_driver_and_the_same_command_resumes(site, tmp_path, monkeypatch):
    case = Case(tmp_path, site | {"max_queued": 2}, behaviour="wait_for go", repeats=3)
    driver = case.start()
    eventually(case.starts)
    assert study_status(case.study_folder, ask_scheduler=True).active
    with monkeypatch.context() as elsewhere:
        elsewhere.delenv("SLURM_CONF", raising=False)
        assert cancel_study(case.study_folder) in (1, 2)
    assert driver.wait(60) == 1
    assert "was cancelled" in case.progress()
    status = study_status(case.study_folder)
    assert (set(status.counts), status.active, status.cancelled) == ({"cancelled", "waiting"}, False, True)
    eventually(lambda: all(seen.state.is_final for seen in observed(case)))
    case.release()
    outcome = case.run()
    assert (len(outcome.runs), outcome.failures) == (3, ())


def test_cancel_counts_the_jobs_that_the_driver_stops_first(tmp_path, monkeypatch):
    case = Case(tmp_path, behaviour="wait_for go")
    driver = case.start()
    eventually(case.starts)
    monkeypatch.setattr(cancel, "make_file", lambda path: (path.touch(), driver.wait(60)))
    assert cancel_study(case.study_folder) == 1


def observed(case):
    attempts = case.attempts()
    return (
        attempts[0]
        .cluster.connect()
        .observe([Journal(case.study_folder).ticket(a) for a in attempts])
        .values()
    )


def test_a_single_task_runs_as_a_job_each_time_it_is_asked_for(site, tmp_path):
    case = Case(tmp_path, site)
    words = ["sh", "-c", 'echo x >>"$0"', str(tmp_path / "count")]
    with locked(case.study_folder):
        for _ in range(2):
            run_as_job(*case.load(), case.study_folder, "analysis", words)
    assert (tmp_path / "count").read_text() == "x\nx\n"
    with pytest.raises(PopassessError, match=r"(?s)The analysis job failed.*exit status 4.*no memory"):
        run_as_job(*case.load(), case.study_folder, "analysis", ["sh", "-c", "echo no memory; exit 4"])


@pytest.mark.parametrize("site", ["local"], indirect=True)
def test_the_end_of_a_local_job_ends_the_wait(connect, ticket):
    scheduler, job = connect(), ticket("until [[ -e go ]]; do sleep 0.05; done")
    scheduler.submit(job, 600)
    assert not scheduler.wait(0.01)
    (job.folder.path / "go").touch()
    assert scheduler.wait(600)
    assert not scheduler.wait(0)


def test_local_runs_never_overlap_and_keep_to_their_limit(tmp_path):
    alone = 'mkdir "$HERE/busy" && sleep 0.2 && rmdir "$HERE/busy"'
    assert Case(tmp_path / "a", behaviour=alone, repeats=3).run().failures == ()
    (failure,) = (
        Case(tmp_path / "b", behaviour="sleep 100; touch $HERE/finished", time_limit="1s").run().failures
    )
    assert failure.code == "timeout"
    assert "time limit of 00:00:01" in failure.message
    assert not (tmp_path / "b/finished").exists()
