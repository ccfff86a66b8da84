"""A study folder that the first release wrote. `tests/data/released-study/make` says how."""

import json
import subprocess

import pytest
from pypdf import PdfReader

from popassess.app.cli import main
from popassess.core.assessment import Assessment
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.runner import run_study
from tests.helpers.cli import popassess
from tests.helpers.paths import ROOT

SECRETS = ("tok-5f3a9c1e", "hunter2222")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    subprocess.run(["tar", "-xf", ROOT / "tests/data/released-study/study.tar.xz"], cwd=tmp_path, check=True)
    return tmp_path


@pytest.fixture
def cli(capsys):
    def call(*words):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert end.value.code == 0, err
        return out

    return call


def measured(assessment):
    """What must not depend on the release that reads the folder."""
    keys = ("parallel_efficiency", "load_balance", "communication_efficiency", "computation_scaling")
    numbers = {}
    for point in assessment.points:
        numbers |= {(point.label, key): point.value(key) for key in keys}
        numbers |= {(point.label, "runtime"): point.runtime_s, (point.label, "overhead"): point.overhead}
        numbers |= {(point.label, f"job {run.context.job_id}"): run.context.wall_s for run in point.runs}
    return numbers


def assert_same(new, old):
    assert measured(new) == pytest.approx(measured(old))
    assert (new.code, new.version, new.case, new.machine) == ("heat", "1.0", "plate", "sandbox")
    assert new.provenance["question"] == "Is a second rank worth it?"
    assert [secret for secret in SECRETS if secret in new.to_json()] == []


def attempts(study):
    return sorted(study.glob("out/*/*/attempt-*"))


def test_status_lists_the_same_jobs(study, cli):
    released = (study / "status.json").read_text().replace("/tmp/released-study/study", str(study))
    now = json.loads(cli("status", study / "out", "--format", "json"))
    assert now == json.loads(released)
    assert [job["state"] for job in now["jobs"]] == 6 * ["done"]


def test_metrics_gives_the_same_numbers(study, cli):
    new = Assessment.model_validate_json(cli("metrics", study / "out", "--format", "json"))
    assert_same(new, Assessment.load(study / "out"))
    assert any("burn_fuel" in region.name for region in new.points[0].regions)


@pytest.mark.slow
def test_analyse_writes_a_report_without_the_secrets_that_the_journal_holds(study, cli):
    assert all(secret in (study / "out/journal/study.json").read_text() for secret in SECRETS)
    cli("analyse", study / "out", "--out", study / "again")
    assert_same(Assessment.load(study / "again"), Assessment.load(study / "out"))
    text = "".join(page.extract_text() for page in PdfReader(study / "again/report.pdf").pages)
    assert "burn_fuel" in text
    assert [secret for secret in SECRETS if secret in text + (study / "again/report.html").read_text()] == []


@pytest.mark.slow
@pytest.mark.slurm
def test_it_resumes_without_new_jobs_and_keeps_the_notes(study, slurm):
    old, before = Assessment.load(study / "out"), attempts(study)
    notes = study / "out/notes.md"
    notes.write_text("# Summary\nThe fuel lies at one end.\n")

    done = popassess("run", "study.yaml", "--site", "site.yaml", "--out", "out", cwd=study)

    assert done.returncode == 0, done.stderr
    assert attempts(study) == before
    assert_same(Assessment.load(study / "out"), old)
    assert "The fuel lies at one end." in notes.read_text()


@pytest.mark.slow
@pytest.mark.slurm
def test_a_job_that_ended_during_the_upgrade_is_taken_over(study, slurm):
    (file,) = study.glob("out/journal/jobs/2x1-profiled-2-*.json")
    record = json.loads(file.read_text())
    record["attempts"][0] |= {"stage": "running", "result": "", "wall_s": None, "core_hours": None}
    file.write_text(json.dumps(record))
    before = attempts(study)

    outcome = run_study(
        load_study(study / "study.yaml"), load_site(study / "site.yaml"), StudyFolder(study / "out")
    )

    assert (outcome.failures, len(outcome.runs), attempts(study)) == ((), 4, before)
