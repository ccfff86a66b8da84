"""Every kind of write to a SQLite history, while the system refuses to let files grow."""

import shutil
from contextlib import ExitStack

import pytest
from sqlalchemy import Engine, event

from popassess.core.errors import PopassessError
from popassess.history import History
from popassess.history.exchange import export_archive, import_archive
from popassess.reports import mail
from popassess.service.delivery import deliver_now, deliver_pending
from tests.helpers.disk import room_for
from tests.helpers.paths import ROOT
from tests.helpers.stores import everything, recorded, sign

FIRST_RELEASE = ROOT / "tests/data/version-1"
OWNER = "owner@example.org"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    file = tmp_path_factory.mktemp("template") / "history.sqlite"
    with History.open(f"sqlite:///{file}") as history:
        return file, history.record(recorded())


@pytest.fixture
def file(template, tmp_path):
    return shutil.copy(template[0], tmp_path / "history.sqlite")


@pytest.fixture
def url(file):
    return f"sqlite:///{file}"


@pytest.fixture
def key(template):
    return template[1]


WRITES = {
    "recording": lambda history, _: history.record(recorded(version="2")),
    "import": lambda history, _: import_archive(history, FIRST_RELEASE / "export.zip"),
    "notes": lambda history, key: history.reviews.save_notes(key, "x" * 20_000, author="ada", seen=0),
    "approval": lambda history, key: sign(history, key, OWNER, pdf=bytes(20_000)),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_that_finds_no_room_changes_nothing_and_works_later(history, file, key, write):
    before, size = everything(history), file.stat().st_size
    for room in (0, 5000, size // 2, size, size + 5000):  # the journal fails first, and then the file
        with room_for(room), pytest.raises(PopassessError, match=r"history\.sqlite.*\n.*free space"):
            write(history, key)
        assert everything(history) == before
    write(history, key)
    assert everything(history) != before


def test_a_full_file_system_is_told_from_other_faults(url, key):
    def no_more_pages(driver, _):
        driver.execute("PRAGMA max_page_count = 1")  # SQLite then answers as it does to ENOSPC

    event.listen(Engine, "connect", no_more_pages)
    try:
        with History.open(url) as history:
            with pytest.raises(PopassessError, match=r"disk is full\.\nFree some space"):
                history.record(recorded(version="2"))
            assert history.get(key) == recorded()
    finally:
        event.remove(Engine, "connect", no_more_pages)


def test_a_migration_that_finds_no_room_is_done_at_the_next_start(template, tmp_path):
    url = f"sqlite:///{tmp_path}/new.sqlite"
    for room in (0, 5000, 40_000):
        with room_for(room), pytest.raises(PopassessError, match="free space"):
            History.open(url)
    with History.open(url) as history:
        assert history.get(history.record(recorded())) == recorded()


def test_an_export_that_finds_no_room_leaves_the_earlier_archive(history, key, tmp_path):
    archive = tmp_path / "out.zip"
    export_archive(history, [key], archive)
    earlier, before = archive.read_bytes(), set(tmp_path.iterdir())
    with room_for(1000), pytest.raises(PopassessError, match=r"Cannot write .*out\.zip.*\n.*free space"):
        export_archive(history, [key], archive)
    assert (archive.read_bytes(), set(tmp_path.iterdir())) == (earlier, before)


def test_no_mail_leaves_before_its_attempt_is_recorded(history, key, mail_server):
    sign(history, key, OWNER)
    with room_for(0), pytest.raises(PopassessError, match="free space"):
        deliver_pending(history)
    assert mail_server.recipients == []
    deliver_pending(history)
    assert mail_server.recipients == [OWNER]


def test_mail_whose_success_cannot_be_recorded_is_not_sent_twice(history, key, mail_server, monkeypatch):
    sign(history, key, OWNER)
    send = mail.send
    with ExitStack() as full:
        monkeypatch.setattr(mail, "send", lambda *parts: send(*parts) or full.enter_context(room_for(0)))
        with pytest.raises(PopassessError, match=f"was sent to {OWNER}, but that was not recorded"):
            deliver_pending(history)
    deliver_now(history, key, [OWNER], seen=0)
    assert mail_server.recipients == [OWNER]
