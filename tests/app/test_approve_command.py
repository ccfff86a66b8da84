"""Text that was written for other results, and signed reports that a folder's new report replaces."""

import shutil

import pytest

from popassess.core.errors import PopassessError
from popassess.core.settings import Branding
from popassess.history import History
from popassess.reports import output
from popassess.service.publishing import publish
from tests.helpers.cli import refused, run
from tests.helpers.mail_server import mail_server
from tests.helpers.paths import RECORDED
from tests.helpers.reports import html_for_pdf
from tests.helpers.stores import recorded

__all__ = ["html_for_pdf", "mail_server", "run"]
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("html_for_pdf")]

SUMMARY = "Stay on four ranks."
FIRST, SLOWER, OTHER_PROGRAM = "regression/v1-4x1", "regression/v2-4x1", "weak/4x1"


class Folder:
    def __init__(self, path, run):
        self.path, self.run = path, run
        self.notes, self.signed = path / "notes.md", path / "report-approved.pdf"

    def analyse(self, profile, *options):
        status, printed = self.run("analyse", RECORDED / profile, "--out", self.path, *options)
        assert status == 0, printed
        return printed

    def sign_first(self, *options, notes=f"# Summary\n{SUMMARY}\n"):
        self.analyse(FIRST, *options)
        self.notes.write_text(notes)
        assert [self.run(command, self.path)[0] for command in ("report", "approve")] == [0, 0]
        return self.signed.read_bytes()

    def set_aside(self, name):
        return [file.read_bytes() for file in self.path.glob(f"superseded/*/{name}")]


@pytest.fixture
def folder(tmp_path, run):
    return Folder(tmp_path / "out", run)


def test_another_code_gets_neither_the_notes_nor_the_signed_report(folder, run):
    first = folder.sign_first("--code=a")
    assert "notes_set_aside" in folder.analyse(OTHER_PROGRAM, "--code=b")
    assert not folder.signed.exists()
    assert folder.set_aside("report-approved.pdf") == [first]
    assert SUMMARY.encode() in folder.set_aside("notes.md")[0]
    assert run("approve", folder.path)[0] == 0
    assert SUMMARY not in folder.signed.read_text()
    folder.analyse(FIRST, "--code=a")
    assert SUMMARY in folder.notes.read_text()


@pytest.mark.parametrize(
    ("profile", "option"), [(SLOWER, "--code=a"), (OTHER_PROGRAM, "--code="), (FIRST, "--code=renamed")]
)
def test_text_for_other_results_is_not_signed_or_sent(folder, run, mail_server, profile, option):
    first = folder.sign_first("--code=a")
    folder.analyse(profile, "--code=a", option)
    with History.open() as history:
        key = history.entries()[0].id
    for command in (
        ["approve", folder.path],
        ["approve", key],
        ["send", key, "--approve", "--to=o@example.org"],
    ):
        assert refused(run(*command), "nothing was signed")
    assert (folder.signed.exists(), folder.set_aside("report-approved.pdf")) == (False, [first])
    assert mail_server.messages == []


@pytest.mark.parametrize("way", ["approve", "report", "edit"])
def test_stale_text_is_signed_once_it_is_confirmed_or_edited(folder, run, way):
    folder.sign_first("--code=a")
    folder.analyse(SLOWER, "--code=a")
    if way == "edit":
        folder.notes.write_text(f"# Summary\n{SUMMARY} It is slower now.")
    assert (run("report", folder.path) if way == "edit" else run(way, folder.path, "--acknowledge"))[0] == 0
    assert run("approve", folder.path)[0] == 0
    assert SUMMARY in folder.signed.read_text()


def test_text_that_was_never_rendered_or_has_lost_its_hidden_file_is_stale_too(folder, run):
    folder.analyse(FIRST, "--code=a")
    folder.notes.write_text(f"# Summary\n{SUMMARY}\n")
    (folder.path / ".notes-basis.json").unlink()
    folder.analyse(SLOWER, "--code=a")
    assert refused(run("approve", folder.path), "nothing was signed")


def test_stale_text_stays_stale_in_a_copy_without_hidden_files(folder, run, tmp_path):
    folder.sign_first("--code=a")
    folder.analyse(SLOWER, "--code=a")
    (tmp_path / "copy").mkdir()
    for name in ("assessment.json", "notes.md"):
        shutil.copy(folder.path / name, tmp_path / "copy")
    assert run("report", tmp_path / "copy")[0] == 0
    assert refused(run("approve", tmp_path / "copy"), "nothing was signed")


@pytest.mark.parametrize(("options", "status"), [(["--code=a"], 0), ([], 2)], ids=["named", "unnamed"])
def test_a_background_outlasts_new_numbers_only_if_the_code_is_known(folder, run, options, status):
    folder.sign_first(*options, notes="# Background\nA flow solver.\n")
    folder.analyse(SLOWER, *options)
    assert run("approve", folder.path)[0] == status


def test_the_signed_report_stays_until_the_notes_are_edited(folder, run):
    first = folder.sign_first("--code=a")
    folder.analyse(FIRST, "--code=a")
    assert folder.signed.read_bytes() == first
    folder.notes.write_text("# Summary\nUse eight ranks.")
    assert "approval_set_aside" in run("report", folder.path)[1]
    assert (folder.signed.exists(), folder.set_aside("report-approved.pdf")) == (False, [first])


def test_a_failed_rendering_moves_nothing(folder, monkeypatch):
    def fail(_):
        raise PopassessError("No fonts.")

    def contents():
        return {file: file.is_file() and file.read_bytes() for file in folder.path.rglob("*")}

    folder.sign_first("--code=a")
    before = contents()
    monkeypatch.setattr(output, "_to_pdf", fail)
    with pytest.raises(PopassessError, match="No fonts"):
        publish(recorded(OTHER_PROGRAM, code="b"), folder.path, Branding())
    assert contents() == before


def test_a_file_of_the_user_is_not_replaced_by_the_signed_report(folder, run):
    folder.analyse(FIRST)
    shutil.copy(folder.notes, folder.signed)
    assert refused(run("approve", folder.path), "would be overwritten")
    assert folder.signed.read_bytes() == folder.notes.read_bytes()
