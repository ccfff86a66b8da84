import json

import pytest

from popassess.app.cli import main
from tests.helpers.cli import popassess
from tests.helpers.studies import SLURM_SITE, Case


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        with pytest.raises(SystemExit) as caught:
            main([str(word) for word in words])
        return caught.value.code, *capsys.readouterr()

    return call


def test_init_writes_a_study_that_plans_and_never_overwrites(cli, tmp_path):
    assert cli("init")[0] == 0
    status, out, err = cli("plan", "study.yaml")
    assert status == 0
    assert "18 runs" in out
    assert "my-program` was not found" in err
    (tmp_path / "study.yaml").write_text("mine")
    assert cli("init")[0] == 2
    assert (tmp_path / "study.yaml").read_text() == "mine"


@pytest.mark.parametrize("profiler", ["builtin", "scorep", "extrae", "vtune", "aps", "nsys"])
def test_plan_shows_jobs_scripts_and_cost_and_writes_nothing(cli, tmp_path, profiler):
    Case(tmp_path, SLURM_SITE, points=[8], repeats=2, time_limit="1h", profiler=profiler)
    before = set(tmp_path.rglob("*"))
    status, out, _ = cli("plan", "study.yaml", "--site", "site.yaml")
    assert status == 0
    cost = {"scorep": 32, "vtune": 24}.get(profiler, 16)
    assert all(text in out for text in ("8x1 profiled run 2", "#SBATCH --nodes=2", f"at most {cost}.00 core"))
    assert set(tmp_path.rglob("*")) == before


def test_a_plan_over_budget_is_shown_and_refused(cli, tmp_path):
    Case(tmp_path, budget_core_hours=0.01)
    status, out, err = cli("plan", "study.yaml", "--no-scripts")
    assert (status, "1x1 profiled run 1" in out, "more than the budget" in err) == (2, True, True)


@pytest.mark.slow
def test_an_ascii_locale_keeps_the_commands_accents(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = popassess("plan", Case(tmp_path, command="./program é").study_file, env=ascii_only)
    assert (done.returncode, "é" in done.stdout) == (0, True)


@pytest.mark.slow
def test_status_and_cancel(cli, tmp_path):
    case = Case(tmp_path, behaviour="(({ranks} == 1))", points=[1, 2])
    case.run()
    status, out, _ = cli("status", case.out)
    assert status == 0
    assert all(text in out for text in ("1 done, 1 failed", "exit status 1", "job.log", "resumes"))
    assert [job["state"] for job in json.loads(cli("status", case.out, "--format", "json")[1])["jobs"]] == [
        "done",
        "failed",
    ]
    assert len(cli("status", case.out, "--format", "csv")[1].splitlines()) == 3
    assert "Cancelled 0 jobs" in cli("cancel", case.out)[1]


@pytest.mark.parametrize("command", ["status", "cancel"])
def test_another_folder_is_refused(cli, tmp_path, command):
    status, _, err = cli(command, tmp_path)
    assert (status, "not a study folder" in err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_plan_shows_no_secret(cli, tmp_path):
    environment = {"LICENSE_TOKEN": "tok-5f3a9c1e"}
    keys = {"variables": {"api_key": "k3y-77aa01bc"}, "build": "make FETCH={api_key}"}
    Case(tmp_path, command="./program --password hunter2222", environment=environment, **keys)
    status, out, err = cli("plan", "study.yaml")
    assert status == 0
    assert [secret for secret in ("tok-5f3a9c1e", "k3y-77aa01bc", "hunter2222") if secret in out + err] == []
    assert "--password ***" in out
    assert "The jobs get their real values" in out
