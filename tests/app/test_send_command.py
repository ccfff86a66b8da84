import pytest

from popassess.history import History
from tests.helpers.cli import refused, run
from tests.helpers.mail_server import mail_server
from tests.helpers.stores import recorded

__all__ = ["mail_server", "run"]


@pytest.mark.slow
def test_only_what_was_approved_is_sent_and_only_once(run, mail_server, tmp_path):
    folder, to = tmp_path / "out", "--to=owner@example.org"
    folder.mkdir()
    (folder / "assessment.json").write_text(recorded().to_json())
    assert refused(run("send", folder, to), "popassess report")
    with History.open() as history:
        key = history.record(recorded(), folder)
    assert refused(run("send", folder, to), "is a draft")
    assert refused(run("send", folder, "--approve"), "no recipients")
    mail_server.stop()
    assert run("send", folder, to, "--approve", "--signer=Ada Example")[0] == 1
    mail_server.start()
    assert [run("send", target)[0] for target in (folder, key)] == [0, 0]
    assert mail_server.attachments() == [(folder / "report-approved.pdf").read_bytes()]
    assert "approved: by Ada Example" in run("history", key)[1]

    with History.open() as history:
        history.reviews.save_notes(key, "# Summary\nFrom the portal.", author="grace", seen=0)
    assert refused(run("approve", folder), "other notes than")
    (folder / "notes.md").write_text("# Summary\nNever rendered.")
    assert refused(run("send", folder, to, "--approve"), "has changed since")
    assert len(mail_server.messages) == 1


@pytest.mark.slow
def test_accounts(run):
    assert refused(run("staff", "add", "ada", typed="short\n"), "at least 10")
    assert run("staff", "add", "Ada", "--full-name=Ada Example", typed="correct horse battery\r\n")[0] == 0
    assert refused(run("staff", "add", "ada", "--proxy"), "exists already")
    assert refused(run("staff", "disable", "grace"), "does not exist")
    with History.open() as history:
        assert history.staff.log_in("ada", "correct horse battery")
    run("staff", "disable", "ada")
    run("staff", "change", "ada", "--full-name=Ada Other")
    assert run("staff")[1].splitlines()[1].split() == ["ada", "Ada", "Other", "disabled"]
