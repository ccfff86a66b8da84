"""What is taken from an uploaded archive, and what is left on disk."""

import json
import shutil
import tarfile
from datetime import UTC, datetime, timedelta

import pytest

from popassess.core.errors import InputError
from popassess.core.settings import Subject, Thresholds
from popassess.service import uploads
from popassess.service.analysis import Analysis, assess_paths
from popassess.service.upload_analysis import _unpacked
from popassess.service.uploads import Choices, Outcome, UploadFolder, UploadRequest
from tests.helpers.paths import ROOT

NOW = datetime(2026, 6, 30, tzinfo=UTC)


@pytest.fixture
def sent(tmp_path):
    """A user's folder, with a study folder `out` in it."""
    with tarfile.open(ROOT / "tests/data/released-study/study.tar.xz") as study:
        study.extractall(tmp_path / "sent", filter="data")
    return tmp_path / "sent"


def unpack(sent, folder):
    return _unpacked(folder.received / shutil.make_archive(folder.received / "sent", "tar", sent), folder)


def metrics(study):
    return [point.metrics for point in assess_paths([study], Analysis(), Subject(), Thresholds()).points]


def edit(file, change):
    change(content := json.loads(file.read_text()))
    file.write_text(json.dumps(content))


@pytest.mark.parametrize("packed", [".", "out"])
def test_an_archived_study_gives_its_metrics_and_reads_no_file_outside(sent, tmp_path, packed):
    expected = metrics(sent / "out")
    elsewhere = [str(tmp_path / "on the sender's machine.optrpt")]
    edit(sent / "out/analysis.json", lambda saved: saved["analysis"].update(optimisation_reports=elsewhere))
    study = unpack(sent / packed, UploadFolder(tmp_path / "upload"))
    shutil.rmtree(sent)
    assert metrics(study) == expected
    assert list(study.parent.iterdir()) == [study]


@pytest.mark.parametrize("field", ["folder", "result"])
@pytest.mark.parametrize("path", ["/projects/other", "runs/../../other"])
def test_a_journal_that_leads_outside_is_refused_and_not_kept(sent, tmp_path, field, path):
    edit(min(sent.glob("out/journal/jobs/*.json")), lambda job: job["attempts"][-1].update({field: path}))
    with pytest.raises(InputError, match="outside its folder"):
        unpack(sent, UploadFolder(tmp_path / "upload"))
    assert not list((tmp_path / "upload").iterdir())


def test_one_of_two_studies_is_not_chosen_silently(sent, tmp_path):
    shutil.copytree(sent / "out", sent / "tuned")
    with pytest.raises(InputError, match="holds 2 study folders"):
        unpack(sent, UploadFolder(tmp_path / "upload"))


def test_old_failures_are_deleted_unless_their_profiles_were_used(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))

    def add(digit, days, assessment_id="", source=None):
        folder = UploadFolder(uploads.uploads_folder() / (digit * 16))
        folder.unpacked.mkdir(parents=True)
        folder.lock.touch()
        when = NOW - timedelta(days=days)
        source = source or folder.received / "runs.zip"
        request = UploadRequest(source=source, choices=Choices(), account="ada", received_at=when)
        folder.request.write_text(request.model_dump_json())
        folder.outcome.write_text(Outcome(assessment_id=assessment_id).model_dump_json())
        return folder

    add("0", days=8)
    recent, used = add("1", days=6), add("2", days=9)
    completed = add("3", days=9, assessment_id="abcdefghijkl", source=used.unpacked)
    uploads.delete_old_failures(NOW)
    assert sorted(uploads.uploads_folder().iterdir()) == [recent.path, used.path, completed.path]
