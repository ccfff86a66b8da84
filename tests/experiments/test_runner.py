"""What a study keeps, repeats and refuses, on this computer."""

import hashlib
import json
import os
import shutil
import signal
import subprocess

import pytest

from popassess.core.errors import InputError, PopassessError
from popassess.experiments.jobs.cancel import cancel_study
from popassess.experiments.outcome import load_outcome
from popassess.experiments.runner import run_study
from popassess.experiments.state.lock import FolderInUseError, is_locked
from popassess.experiments.status import study_status
from tests.helpers.paths import RECORDED
from tests.helpers.studies import PROGRAM, Case, compile_app_with_library, compile_library, eventually

pytestmark = pytest.mark.slow


def codes(notices):
    return [notice.code for notice in notices]


def test_more_points_and_repeats_run_only_the_new_ones(tmp_path):
    case = Case(tmp_path / "here", points=[2])
    first = case.run()
    case.change(points=[1, 2], repeats=2, time_limit="9m", version="2", qos="other")
    assert first.runs[0] in case.run().runs
    assert len(case.starts()) == 4


def test_a_moved_study_keeps_its_runs(tmp_path):
    Case(tmp_path / "a").run()
    (tmp_path / "a").rename(tmp_path / "b")
    case = Case(tmp_path / "b")
    assert case.run().runs[0].path.exists()
    assert len(case.starts()) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda case: case.change(command="./program mesh --fast"),
        lambda case: case.program.write_text(PROGRAM + "# rebuilt"),
        lambda case: (case.folder / "mesh").write_text("finer"),
        lambda case: (case.folder / "data/table").write_text("finer"),
        lambda case: case.change(environment=case.keys["environment"] | {"OMP_SCHEDULE": "dynamic"}),
    ],
    ids=["command", "binary", "argument", "input", "environment"],
)
def test_a_change_never_mixes_with_old_results(tmp_path, change):
    case = Case(tmp_path, command="./program mesh", inputs="data")
    (tmp_path / "data").mkdir()
    for name in ("mesh", "data/table"):
        (tmp_path / name).write_text("coarse")
    (old,) = case.run().runs
    change(case)
    outcome = case.run()
    (new,) = outcome.runs
    assert new.path != old.path
    assert old.path.exists()
    assert "superseded" in codes(outcome.notices)


def test_a_changed_library_counts_as_a_changed_binary(tmp_path):
    case = Case(tmp_path, command="./app")
    compile_app_with_library(tmp_path)
    (old,) = case.run().runs
    compile_library(tmp_path, 2)
    assert case.run().runs[0].path != old.path


@pytest.mark.parametrize("name", ["program", "mesh"])
def test_a_file_that_changes_while_runs_wait_fails_them(tmp_path, name):
    case = Case(tmp_path, command="./program mesh", repeats=2)
    (tmp_path / "mesh").write_text("coarse")

    def edit(progress):
        if progress.message.startswith("Preparing"):
            (tmp_path / name).write_text(PROGRAM + "# edited")

    outcome = case.run(edit)
    assert (outcome.runs, codes(outcome.failures)) == ((), ["changed", "changed"])
    assert str(tmp_path / name) in outcome.failures[0].message


@pytest.mark.parametrize("exists", [False, True])
def test_a_file_that_the_runs_write_is_no_change(tmp_path, exists):
    case = Case(tmp_path, behaviour='echo $$ >>"$1"', command="./program {study}/result", repeats=2)
    if exists:
        (tmp_path / "result").touch()
    assert case.run().failures == ()
    case.run()
    assert len(case.starts()) == 2


def test_a_corrected_success_pattern_accepts_runs_without_paying_again(tmp_path):
    case = Case(tmp_path, behaviour="echo Success=1 >report", success_pattern="Sucess", success_file="report")
    assert codes(case.run().failures) == ["success_pattern"]
    case.change(success_pattern="Success=1")
    assert case.run().failures == ()
    assert len(case.starts()) == 1


def test_a_deleted_result_is_run_again(tmp_path):
    case = Case(tmp_path)
    shutil.rmtree(case.run().runs[0].path)
    assert case.run().runs[0].path.exists()


def test_a_failure_under_the_profiler_alone_says_so(tmp_path):
    (failure,) = Case(tmp_path, behaviour="[[ ! -d ranks ]]", baselines=1).run().failures
    assert "ran well without the profiler" in failure.message


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "no-such-program"}, "study.yaml: the command `no-such-program` was not found"),
        ({"command": "./site.yaml"}, "is not executable"),
        ({"inputs": "gone"}, "gone does not exist"),
        ({"inputs": "{study}"}, "holds the study folder"),
        ({"modules": "no-such-module"}, "no-such-module"),
        ({"site": {"mpiexec": "no-such-mpiexec"}}, "`no-such-mpiexec` was not found"),
        ({"budget_core_hours": 0.001}, "more than the budget"),
    ],
)
def test_bad_input_stops_the_study_before_any_job(tmp_path, keys, message):
    case = Case(tmp_path, **keys)
    with pytest.raises(InputError, match=message):
        case.run()
    assert case.attempts() == []


def test_modules_setup_and_container_surround_the_program(tmp_path):
    (tmp_path / "modules/solver").mkdir(parents=True)
    (tmp_path / "modules/solver/2.lua").write_text('setenv("FROM_MODULE", "two")')
    case = Case(
        tmp_path,
        {"setup": f"module use {tmp_path}/modules"},
        behaviour='echo "$FROM_MODULE $FROM_SETUP $INSIDE"',
        modules=["solver"],
        setup="export FROM_SETUP=${FROM_MODULE}fold",
        container="env INSIDE=box",
        success_pattern="^two twofold box$",
    )
    outcome = case.run()
    assert outcome.failures == ()
    assert outcome.provenance["modules"] == "solver/2"
    assert outcome.provenance["binary_sha256"] == hashlib.sha256(PROGRAM.encode()).hexdigest()


def test_ranks_are_pinned_only_on_request(tmp_path):
    def allowed(pinning):
        case = Case(tmp_path / pinning, behaviour="taskset -cp $$ | cut -d: -f2", pinning=pinning)
        return (case.run().runs[0].path.parent / "job.log").read_text()

    ours = subprocess.run(["taskset", "-cp", str(os.getpid())], capture_output=True, text=True).stdout
    assert allowed("default") == ours.partition(":")[2]
    cores = subprocess.run(["lscpu", "-p=core"], capture_output=True, text=True).stdout.splitlines()
    if len({core for core in cores if core.isdecimal()}) > 1:
        assert allowed("cores") != ours.partition(":")[2]


def test_a_node_with_fewer_cpus_than_the_site_says_is_noticed(tmp_path):
    outcome = Case(tmp_path, {"cores_per_node": 9999}, points=[f"1x{os.cpu_count() + 1}"]).run()
    assert codes(outcome.notices) == ["oversubscribed"]


def test_an_interrupt_leaves_the_job_and_a_second_process_is_refused(tmp_path):
    case = Case(tmp_path, behaviour="wait_for go")
    driver = case.start()
    eventually(case.starts)
    with pytest.raises(FolderInUseError, match=f"process {driver.pid}"):
        case.run()
    os.killpg(driver.pid, signal.SIGINT)
    driver.wait()
    assert not is_locked(case.study_folder)
    assert [job.state for job in study_status(case.study_folder, ask_scheduler=True).jobs] == ["running"]
    assert codes(load_outcome(case.study_folder).failures) == ["unfinished"]
    case.release()
    assert case.run().failures == ()
    assert len(case.starts()) == 1


def test_a_failure_that_nobody_saw_is_reported_before_it_is_paid_for_again(tmp_path):
    case = Case(tmp_path, behaviour="exit 1", repeats=2)

    def interrupt(progress):
        if progress.failed:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        case.run(interrupt)
    assert len(case.run().failures) == len(case.starts()) == 2


def test_a_changed_study_cancels_its_old_jobs(tmp_path):
    case = Case(tmp_path, behaviour="[[ $1 ]] || wait_for go")
    driver = case.start()
    eventually(case.starts)
    driver.kill()
    driver.wait()
    case.change(command="./program quick")
    assert case.run().failures == ()
    assert "ended" in (tmp_path / case.starts()[0] / ".job/facts").read_text()


def test_a_newer_or_damaged_journal_is_refused_and_left_alone(tmp_path):
    case = Case(tmp_path)
    case.run()
    for path in (case.out / "journal/study.json", *case.out.glob("journal/jobs/*.json")):
        good = path.read_text()
        for text, message in ((json.dumps({"format": 2}), "newer release"), (good[:40], "is damaged")):
            path.write_text(text)
            with pytest.raises(InputError, match=message):
                case.run()
            assert path.read_text() == text
        path.write_text(good)


def test_variants_are_built_apart_once_and_again_when_the_source_changes(tmp_path):
    source = tmp_path / "src"
    source.mkdir()
    (source / "app.c").write_text('#include <stdio.h>\nint main(void) { printf("n=%d\\n", N); }')
    (source / "Makefile").write_text("app: app.c\n")
    git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm t"
    subprocess.run(f"{git} && make -s CFLAGS=-DN=0", shell=True, cwd=source, check=True)  # leaves a stale app
    build = {"source": "src", "command": ["make CFLAGS=-DN={n}", "echo $MPICC >>{study}/builds"]}
    case = Case(tmp_path, command="./app", build=build, sweep={"n": [1, 2]})
    outcome = case.run()
    assert [(run.context.variant, (run.path.parent / "job.log").read_text()) for run in outcome.runs] == [
        ("n=1", "n=1\n"),
        ("n=2", "n=2\n"),
    ]
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=source, capture_output=True, text=True).stdout
    assert outcome.provenance["git_revision"] == head.strip()
    assert case.run() == outcome
    assert (tmp_path / "builds").read_text() == "mpicc\n" * 2
    (source / "README").write_text("The binary stays the same.")
    assert case.run().runs == outcome.runs
    (source / "app.c").write_text("int main(void) { return oops; }")
    with pytest.raises(PopassessError, match=r"(?s)The build failed.*plain\.log.*oops"):
        case.run()


def test_the_real_profiler_sees_a_launcher_that_starts_the_wrong_world(tmp_path):
    subprocess.run(["mpicc", RECORDED / "programs/imbalance.c", "-o", tmp_path / "app", "-lm"], check=True)
    one_rank = ["sh", "-c", 'shift 2; exec mpiexec -n 1 "$@"', "sh"]
    case = Case(tmp_path, {"mpiexec": one_rank}, command="./app 1 0.01 0.01 0 0 0", points=[1, 2])
    outcome = run_study(*case.load(), case.study_folder)
    assert [run.context.shape.ranks for run in outcome.runs] == [1]
    (failure,) = outcome.failures
    assert "world size" in failure.message


@pytest.mark.skipif(not shutil.which("scorep"), reason="scorep is not on PATH")
def test_a_score_p_build_has_a_plain_twin_and_an_instrumented_program_is_no_baseline(tmp_path):
    build = {"source": str(RECORDED / "programs"), "command": "$CC imbalance.c -o app -lm"}
    keys = {"profiler": "scorep", "scorep": {"counters": "none"}, "baselines": 1}
    case = Case(tmp_path / "built", command="./app 1 0.01 0.01 0 0 0", build=build, points=[2], **keys)
    (run,) = run_study(*case.load(), case.study_folder).runs
    assert (run.path / "profile.cubex").exists()
    assert len(run.context.baseline_wall_s) == 1
    case.change(points=[1, 2])
    assert len(run_study(*case.load(), case.study_folder).runs) == 2
    assert len(list(case.out.glob("trials/*/*"))) == 1

    given = Case(
        tmp_path / "given", command=f"{case.out}/builds/default/scorep/app 1 0.01 0.01 0 0 0", **keys
    )
    outcome = run_study(*given.load(), given.study_folder)
    assert (outcome.runs[0].context.baseline_wall_s, codes(outcome.notices)) == ((), ["no_baseline"])


@pytest.mark.parametrize("was_judged", [True, False])
def test_what_had_failed_before_a_cancel_is_repeated(tmp_path, was_judged):
    behaviour = "wait_for go; (({ranks} == 1)) || wait_for mended; [[ -e $HERE/mended ]]"
    case = Case(tmp_path, behaviour=behaviour, points=[1, 2])
    driver = case.start()
    eventually(case.starts)
    if was_judged:
        case.release()
        eventually(lambda: len(case.starts()) == 2)
    driver.kill()
    driver.wait()
    case.release()
    eventually(lambda: "ended=" in (tmp_path / case.starts()[0] / ".job/facts").read_text())
    cancel_study(case.study_folder)
    case.release("mended")
    outcome = case.run()
    assert (len(outcome.runs), outcome.failures) == (2, ())
