"""A disk that fills up, and a Prefect that cannot start."""

import errno
import os

import pytest

from popassess import metrics, profiles
from popassess.app.cli import main
from popassess.core.errors import PopassessError
from popassess.core.settings import Branding
from popassess.service.publishing import publish
from tests.helpers.cli import popassess
from tests.helpers.paths import RECORDED

pytestmark = pytest.mark.slow


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def fill_disk_at(monkeypatch, name):
    def fsync(descriptor):
        if f"/.{name}." in os.readlink(f"/proc/self/fd/{descriptor}"):  # noqa: PTH115
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_disk_that_fills_at_the_last_file_leaves_every_earlier_one(tmp_path, monkeypatch):
    earlier, later = (
        metrics.assess([profiles.read(RECORDED / run)]) for run in ("imbalance/4x1", "weak/1x1")
    )
    publish(earlier, tmp_path, Branding())
    before = contents(tmp_path)
    fill_disk_at(monkeypatch, ".notes-basis.json")
    with pytest.raises(PopassessError, match="No space left"):
        publish(later, tmp_path, Branding())
    assert contents(tmp_path) == before


def test_a_full_disk_is_named_with_its_file_and_fix(tmp_path, monkeypatch, capsys):
    fill_disk_at(monkeypatch, "assessment.json")
    with pytest.raises(SystemExit, match="1"):
        main(["analyse", str(RECORDED / "weak/1x1"), "--out", str(tmp_path)])
    assert f"{tmp_path}/assessment.json: No space left on device.\nFree some space" in capsys.readouterr().err


def test_a_prefect_that_cannot_start_is_not_tried_for_minutes(tmp_path):
    (tmp_path / "study.yaml").write_text("code: x\ncommand: sleep 0\npoints: [1]\n")
    (tmp_path / "chosen.db").write_text("not a database " * 100)
    chosen = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{tmp_path}/chosen.db"}
    done = popassess("run", tmp_path / "study.yaml", "--out", tmp_path / "out", env=chosen)
    assert done.returncode == 1
    assert "embedded server did not start" in done.stderr
    assert "file is not a database" in done.stderr
    assert "Traceback" not in done.stderr
