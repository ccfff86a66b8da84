"""What a deployment's run remembers between its processes."""

import uuid

import pytest

from popassess.core.errors import PopassessError
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.state.lock import locked
from popassess.flows.environment import configure_prefect
from tests.helpers.studies import Case

pytestmark = pytest.mark.slow  # they import Prefect


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    configure_prefect()
    from popassess.flows import open_runs

    assert open_runs.in_this_home() == set()
    opened = open_runs.OpenRun(uuid.uuid4())
    monkeypatch.setattr(open_runs, "current", lambda: opened)
    return opened


def test_both_files_are_read_as_they_were_until_the_run_is_forgotten(run, tmp_path):
    case = Case(tmp_path, {"machine": "old"}, version="1.0")
    first = load_study(case.study_file, run.as_started), load_site(case.site_file, run.as_started)
    case.change(version="2.0")
    case.site_file.unlink()
    assert (load_study(case.study_file, run.as_started), load_site(case.site_file, run.as_started)) == first
    run.forget()
    assert list((tmp_path / "home/open-runs").iterdir()) == []


def test_another_program_is_not_measured_under_the_old_version(run, tmp_path):
    from popassess.flows.study import _StepsAsTasks

    observer = _StepsAsTasks(None, Case(tmp_path).study_folder)
    observer.runs_identified(["1x1-old", "2x1-old"])
    observer.runs_identified(["1x1-old", "2x1-old"])
    with pytest.raises(PopassessError, match="program or an input changed"):
        observer.runs_identified(["1x1-new", "2x1-new"])


def test_a_late_cancel_leaves_the_jobs_to_whoever_took_the_folder_over(run, tmp_path):
    folder = Case(tmp_path).study_folder
    run.folder_note.write_text(str(folder))
    assert not run.was_taken_over()
    with locked(folder):
        assert run.was_taken_over()
        with run.lock.held():
            assert not run.was_taken_over()
