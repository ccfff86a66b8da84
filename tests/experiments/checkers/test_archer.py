"""`checks: [races]`, with the real Clang and Archer."""

import json
import os
import shutil
import subprocess

import pytest

from benchmarks.recordings import SHARED_CORES
from popassess.core.errors import InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.checkers.archer import Archer
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.runner import run_study
from popassess.reports import summary_text
from popassess.service.study import analysis_request
from popassess.service.study_analysis import analyse_study
from tests.helpers.checks import PROGRAMS, CheckedStudy, line_of
from tests.helpers.cli import popassess, run  # noqa: F401 (a fixture)
from tests.helpers.service import SANDBOX_SITE

pytestmark = pytest.mark.slow
THREADS = {"build": "$CC -O2 -fopenmp threads.c -o app", "points": ["2x2"], "checks": ["races"]}


@pytest.fixture(autouse=True)
def shared_cores(monkeypatch):
    for name, value in SHARED_CORES.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def without_probe(monkeypatch):
    """A check first compiles a program to try Clang. The doctor's test, in its own process, covers that."""
    monkeypatch.setattr(Archer, "require", lambda *_, **__: None)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One folder, so that the program is built once."""
    return CheckedStudy(tmp_path_factory.mktemp("a name's $HOME"))


def test_each_race_is_given_once_with_both_accesses(study, run):  # noqa: F811
    study.write(**THREADS, command="./app racy")
    status, said = run("check", study.file, "--out", study.out)

    assert status == 3
    total, shift = study.stored()["correctness"]
    assert total == total | {
        "tool": "archer",
        "severity": "error",
        "kind": "data_race",
        "file": "threads.c",
        "line": line_of("threads.c", "sum"),
        "function": "add_up",
        "variable": "total",
        "ranks": [0, 1],
    }
    assert {(place["action"], place["function"], place["line"]) for place in shift["places"]} == {
        ("read", "shift", line_of("threads.c", "shift reads")),
        ("write", "shift", line_of("threads.c", "shift writes")),
    }
    assert f"data race at threads.c:{shift['line']} in shift" in said
    assert study.folder.name not in json.dumps(study.stored())

    attempts = study.attempts()
    assert run("check", study.file, "--out", study.out)[0] == 3
    assert study.attempts() == attempts


def test_a_clean_program_has_no_error_and_says_what_ran(study, run):  # noqa: F811
    study.write(**THREADS, command="./app")
    status, said = run("check", study.file, "--out", study.out)
    assert (status, study.stored()["correctness"]) == (0, [])
    assert "Archer on 2 ranks with 2 threads each checked the whole run.\nNo error found." in said


def test_a_crash_is_named_and_the_races_before_it_are_kept(study):
    checked = study.write(**THREADS | {"points": [1]}, command="./app racy crash").check()
    assert [error.function for error in checked.errors] == ["add_up", "shift"]
    assert checked.incomplete[0].remark.startswith("the program crashed (SEGV) at threads.c:")


def test_a_time_limit_is_not_clean(study, run):  # noqa: F811
    study.write(**THREADS | {"points": [1]}, command="./app hang", check_time_limit="2s")
    status, said = run("check", study.file, "--out", study.out)
    assert status == 1
    assert "did not check the whole run: it reached its time limit of 00:00:02" in said
    assert "No error found" not in said
    assert [entry["kind"] for entry in study.stored()["correctness"]] == ["incomplete_check"]


def test_without_archer_nothing_is_blamed_and_nothing_is_clean(study):
    """ThreadSanitizer alone reports races in the correct part of the program."""
    command = ["env", "OMP_TOOL=disabled", "{build}/app"]
    checked = study.write(**THREADS | {"points": [1]}, command=command).check()
    assert not checked.defects
    assert "did not load Archer" in checked.incomplete[0].remark


def test_a_program_that_was_not_built_for_it_is_refused_or_unchecked(tmp_path):
    subprocess.run(["mpicc", "-fopenmp", PROGRAMS / "threads.c", "-o", tmp_path / "app"], check=True)
    study = CheckedStudy(tmp_path)
    with pytest.raises(InputError, match="not built with ThreadSanitizer"):
        study.write(command=str(tmp_path / "app"), points=[1], checks="races").check()
    assert not study.attempts()
    checked = study.write(command=["env", str(tmp_path / "app")], points=[1], checks="races").check()
    assert checked.incomplete[0].remark == "rank 0 did not run under ThreadSanitizer"


def test_a_source_file_that_bypassed_the_wrappers_is_named(tmp_path):
    """The sanitiser starts in such a program, and reports nothing."""
    build = f"{shutil.which('gcc')} -fopenmp -c library.c; cc -fopenmp library.o caller.c -o app"
    study = CheckedStudy(tmp_path).write(build=build, command="./app", points=[1], checks="races")
    with pytest.raises(InputError, match=r"compiled library\.c without ThreadSanitizer"):
        study.check()


def test_a_race_in_a_library_of_a_stripped_program(tmp_path):
    build = "gcc -s -fopenmp -shared -fPIC library.c -o $PWD/libsum.so; gcc -s caller.c $PWD/libsum.so -o app"
    study = CheckedStudy(tmp_path).write(build=build, command="./app", points=[1], checks="races")
    (error,) = study.check().correctness
    assert (error.file, error.line) == ("library.c", line_of("library.c", "sum"))


def test_fortran(tmp_path):
    study = CheckedStudy(tmp_path).write(
        build="$FC -O2 -fopenmp sum.f90 -o app", command="./app", points=[1], checks="races"
    )
    (error,) = study.check().correctness
    assert (error.function, error.file, error.line) == ("add_up", "sum.f90", line_of("sum.f90", "sum"))


@pytest.mark.slurm
def test_a_study_checks_first_and_reports_on_page_one(slurm, tmp_path):
    (site := tmp_path / "site.yaml").write_text(SANDBOX_SITE)
    study = CheckedStudy(tmp_path).write(**THREADS, command="./app racy", repeats=1, baselines=0)
    what, where, folder = load_study(study.file), load_site(site), StudyFolder(study.out)

    assert run_study(what, where, folder).failures == ()

    assessed = analyse_study(folder, analysis_request(what, where, site, folder))
    assessment = assessed.to_dict()
    assert assessment["correctness"] == study.stored()["correctness"]
    assert [(each["function"], each["ranks"]) for each in assessment["correctness"]] == [
        ("add_up", [0, 1]),
        ("shift", [0, 1]),
    ]
    jobs = [json.loads(file.read_text()) for file in (study.out / "journal/jobs").iterdir()]
    check, measured = sorted(jobs, key=lambda job: int(job["attempts"][0]["job_id"]))
    assert (check["kind"], measured["kind"]) == ("checks", "runs")
    (timed,) = assessment["points"][0]["runs"]
    assert os.path.relpath(timed["source"], study.out).startswith("runs/")
    assert assessment["provenance"]["binary"].endswith("/plain/app")
    assert summary_text(assessed).startswith("The program has 2 errors")


def test_the_doctor_tries_the_checks_that_a_study_names_and_looks_for_the_other(tmp_path):
    study = CheckedStudy(tmp_path).write(**THREADS, command="./app")
    said = popassess("doctor", study.file, cwd=tmp_path).stdout
    assert "ok      Archer: It found the known error" in said
    assert ("ok      MUST" if shutil.which("mustrun") else "note    MUST: The check `mpi` needs MUST") in said
