"""Who can read the internal remarks: their owner, or the group that a folder is shared with."""

import os
import stat
import zipfile

import pytest

from popassess.core.errors import InputError
from popassess.history import History
from popassess.history.exchange import export_archive
from tests.helpers.cli import run
from tests.helpers.paths import RECORDED
from tests.helpers.reports import html_for_pdf
from tests.helpers.stores import recorded

__all__ = ["html_for_pdf", "run"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder_mode", "umask", "expected"),
    [(0o755, 0o022, 0o600), (0o755, 0o002, 0o600), (0o2770, 0o007, 0o660), (0o2775, 0o002, 0o660)],
    ids=["private", "private-with-a-lax-umask", "shared", "shared-and-listable"],
)
def test_every_file_that_is_written(run, html_for_pdf, tmp_path, monkeypatch, folder_mode, umask, expected):
    tmp_path.chmod(folder_mode)
    monkeypatch.chdir(tmp_path)
    usual = os.umask(umask)
    try:
        assert run("analyse", RECORDED / "weak/4x1", "--out=.")[0] == 0
        assert run("approve", ".")[0] == 0
        assert run("export", "--out=all.zip")[0] == 0
        monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "other-site"))
        assert run("import", "all.zip")[0] == 0
    finally:
        os.umask(usual)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.rglob("*") if file.is_file()}
    assert {"notes.md", "report-approved.pdf", "all.zip", "history.sqlite"} <= modes.keys()
    assert {name: mode for name, mode in modes.items() if mode != expected} == {}


def test_an_export_replaces_only_an_export_of_this_history(history, tmp_path):
    key, archive = history.record(recorded()), tmp_path / "out.zip"
    with zipfile.ZipFile(tmp_path / "own.zip", "w") as own:
        own.writestr("thesis.tex", "Mine.")
    with History.open(f"sqlite:///{tmp_path}/other.sqlite") as other:
        export_archive(other, [other.record(recorded(version="2"))], tmp_path / "theirs.zip")
    for file in (tmp_path / "own.zip", tmp_path / "theirs.zip", tmp_path / "other.sqlite"):
        before = file.read_bytes()
        with pytest.raises(InputError, match="is not an export of this history"):
            export_archive(history, [key], file)
        assert file.read_bytes() == before
    export_archive(history, [key], archive)
    archive.chmod(0o644)
    export_archive(history, [key], archive)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
