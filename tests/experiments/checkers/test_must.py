"""`checks: [mpi]`: the launcher around a stand-in, and around the real MUST where it is installed."""

import os
import shutil

import pytest

from popassess.core.errors import InputError
from tests.helpers.checks import MUST_REPORTS, CheckedStudy, line_of
from tests.helpers.cli import popassess
from tests.helpers.paths import ROOT
from tests.helpers.service import SANDBOX_SITE

pytestmark = pytest.mark.slow
needs_must = pytest.mark.skipif(not shutil.which("mustrun"), reason="MUST is not installed")
MESSAGES = {"build": "mpicc -O2 messages.c -o app", "points": [1, 2], "checks": "mpi"}

REDUCTION = {"build": "mpicc reduction.c -o app", "command": "./app", "points": [3], "checks": "mpi"}


@pytest.fixture(params=["local", pytest.param("slurm", marks=pytest.mark.slurm)])
def study(request, tmp_path):
    if request.param == "local":
        return CheckedStudy(tmp_path / "a name's $HOME")
    request.getfixturevalue("slurm")
    (site := tmp_path / "site.yaml").write_text(SANDBOX_SITE)
    return CheckedStudy(tmp_path, site)


def stood_in(study, report, script="", *arguments, **keys):
    environment = {
        "PATH": f"{ROOT}/tests/helpers/stand_ins:{os.environ['PATH']}",
        "STAND_IN_REPORT": report and str(MUST_REPORTS / f"{report}.json"),
    }
    usual = {"command": ["sh", "-c", script, *arguments], "points": [2], "checks": "mpi"}
    return study.write(**usual | keys, environment=environment).check()


def log_of(study):
    return (study.attempts()[-1] / "job.log").read_text()


def test_must_gets_a_process_more_and_the_program_its_words_and_folder(study):
    checked = stood_in(study, "clean", 'echo "[$0] $(ls job.sh)"', "a  b; $HOME")
    assert log_of(study).count("[a  b; $HOME] job.sh") == 3
    assert (checked.correctness, checked.checks[0].title) == ((), "MUST on 2 ranks")


def test_a_checks_build_may_not_replace_the_timed_program(tmp_path):
    keys = {"build": "cp /bin/true {study}/../app", "command": str(tmp_path / "app")}
    for _ in range(2):  # the refused build does not count as done
        with pytest.raises(InputError, match="would replace the timed program"):
            stood_in(CheckedStudy(tmp_path), "clean", **keys)


def test_non_blocking_collectives_get_the_layout_that_follows_them(study):
    assert not stood_in(study, "clean", **REDUCTION).incomplete
    assert "5 ranks" in log_of(study)


def test_what_must_cannot_follow_is_no_error_of_the_program(tmp_path):
    checked = stood_in(CheckedStudy(tmp_path), "unsupported", "true")
    assert not checked.errors
    assert "cannot follow non-blocking" in checked.incomplete[0].remark


def test_a_deadlock_ends_the_job_and_is_not_run_again(study):
    checked = stood_in(study, "deadlock", "exec sleep 100000")
    assert [error.kind for error in checked.errors] == ["deadlock"]
    assert checked.checks[0].remark == "it ends at the first deadlock"
    assert study.check() == checked
    assert len(study.attempts()) == 1


@pytest.mark.parametrize(
    ("report", "script", "keys", "remark"),
    [
        ("clean", "exit 7", {}, "the program ended with exit status 7"),
        ("clean", "echo 'rank 1 (of 4), pid 9 caught signal nr 11'", {}, "rank 1 crashed (SIGSEGV)"),
        ("clean", "exec sleep 100000", {"check_time_limit": "2s"}, "it reached its time limit of 00:00:02"),
        (
            "clean",
            "true",
            {"success_pattern": "Done"},
            "no line of job.log matches the success pattern 'Done'",
        ),
        (
            "clean",
            "printf 'rank 0 (of 4), pid 9 caught MPI error nr 15\\nMPI_ERR_TRUNCATE\\n'",
            {},
            "rank 0 got an error from MPI (MPI_ERR_TRUNCATE)",
        ),
        ("clean", "echo 'gti::CProt::isend(): Assertion `a < b` failed.'; exit 1", {}, "MUST itself crashed"),
        ("", "true", {}, "MUST wrote no report"),
    ],
)
def test_an_empty_report_alone_is_not_clean(report, script, keys, remark, tmp_path):
    checked = stood_in(CheckedStudy(tmp_path), report, script, **keys)
    assert [run.remark for run in checked.incomplete] == [remark]
    assert [entry.kind for entry in checked.correctness] == ["incomplete_check"]


def test_musts_own_timeout_command_does_not_start_the_job(tmp_path, monkeypatch):
    (tmp_path / "timeout").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "timeout").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert not stood_in(CheckedStudy(tmp_path), "clean", "true").incomplete


@needs_must
def test_the_real_must(study):
    checked = study.write(**MESSAGES, command="./app types overlap leak").check()
    assert [(error.kind, error.function, error.file, error.line) for error in checked.correctness] == [
        ("type_mismatch", "mix_types", "messages.c", line_of("messages.c", "floats")),
        ("buffer_overlap", "overlap", "messages.c", line_of("messages.c", "second buffer")),
        ("leak", "leak", "messages.c", line_of("messages.c", "never freed")),
    ]
    assert "2 ranks got [leak]" in log_of(study)

    (error,) = study.write(**MESSAGES, command="./app deadlock").check().errors
    assert (error.kind, error.line, error.ranks) == (
        "deadlock",
        line_of("messages.c", "both receive"),
        (0, 1),
    )

    assert study.write(**MESSAGES | {"points": [4]}, command="./app").check().correctness == ()
    assert study.write(**REDUCTION | {"points": [2]}).check().correctness == ()
    assert "2 ranks" in log_of(study)


@needs_must
def test_the_doctor_tries_the_real_must(tmp_path):
    study = CheckedStudy(tmp_path).write(**MESSAGES, command="./app")
    assert "ok      MUST: It found the known error" in popassess("doctor", study.file, cwd=tmp_path).stdout
