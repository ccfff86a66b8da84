"""Report folders, a history and an export of the first release: see tests/data/version-1/README.md."""

import io
import shutil
import sqlite3
import stat
import tarfile
import zipfile
from contextlib import closing
from datetime import date

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from pypdf import PdfReader

from popassess import reports
from popassess.core.assessment import Assessment
from popassess.core.errors import PopassessError
from popassess.history import History, tables
from popassess.history.exchange import export_archive, import_archive
from popassess.service import stored_reports
from popassess.service.approval import objection
from popassess.service.delivery import deliver_now
from tests.helpers.cli import refused, run
from tests.helpers.disk import room_for
from tests.helpers.mail_server import mail_server
from tests.helpers.paths import ROOT
from tests.helpers.reports import html_for_pdf
from tests.helpers.stores import everything, history, postgresql, url

__all__ = ["history", "html_for_pdf", "mail_server", "postgresql", "run", "url"]

SENT, STALE, WITH_SECRET, IN_DOUBT = "pwr7qhbbud6y", "3dluvu77gppi", "35zqgbblt3ru", "4dvt6yqxadgg"
OWNER, SECRET, SUMMARY = "owner@example.org", "made-up-secret", "The flux loop is unbalanced – split it"


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(ROOT / "tests/data/version-1/signed-reports.tar.xz") as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    (tmp_path / "stored").chmod(0o755)
    return tmp_path / "stored"


@pytest.fixture
def sqlite_url(stored, monkeypatch):
    monkeypatch.setenv("POPASSESS_DATABASE_URL", f"sqlite:///{stored}/history.sqlite")
    return f"sqlite:///{stored}/history.sqlite"


@pytest.fixture
def old_url(url, stored):
    """The history at schema 1, on each database."""
    if url.startswith("sqlite"):
        shutil.copy(stored / "history.sqlite", url.removeprefix("sqlite:///"))
        return url
    engine, config = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:")), Config()
    config.set_main_option("script_location", "popassess.history:migrations")
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "1")
        for name, rows in rows_of(stored / "history.sqlite").items():
            for row in rows:
                columns = (sa.column(column, tables.metadata.tables[name].c[column].type) for column in row)
                connection.execute(sa.table(name, *columns).insert().values(row))
    engine.dispose()
    return url


def rows_of(file):
    """With the columns that this SQLite file has, and without migrating it."""
    engine, found = sa.create_engine(f"sqlite:///{file}"), {}
    with engine.connect() as connection:
        for table in tables.metadata.sorted_tables:
            columns = (table.c[each["name"]] for each in sa.inspect(connection).get_columns(table.name))
            found[table.name] = [dict(row) for row in connection.execute(sa.select(*columns)).mappings()]
    engine.dispose()
    return found


def assert_holds_the_sent_report(history, stored):
    folder = stored / "solver-1.0"
    assert history.get(SENT) == Assessment.load(folder)
    assert history.entry(SENT).state == "sent"
    assert [each.revision for each in history.reviews.revisions(SENT)] == [1, 2]
    assert history.reviews.notes(SENT).text == reports.read_notes(folder)
    signed = history.reviews.approval(SENT, 2)
    assert (signed.signer, signed.approved_at.date()) == ("Ada Example", date(2026, 12, 30))
    assert SUMMARY in signed.message
    assert stored_reports.report_pdf(history, SENT) == (folder / "report-approved.pdf").read_bytes()
    assert SUMMARY in history.file(SENT, "report.html").decode()
    assert [(each.recipient, each.state) for each in history.deliveries.of(SENT)] == [(OWNER, "sent")]


def test_an_assessment_opens_with_its_notes(stored):
    folder = stored / "solver-1.0"
    assessment = Assessment.load(folder)
    assert assessment.points[0].value("parallel_efficiency") == pytest.approx(0.801, abs=0.001)
    assert reports.check_notes(assessment, folder) == ()
    text = reports.summary_text(assessment, reports.read_notes(folder))
    assert (SUMMARY in text, "Uneven flux work" in text, "short of time" in text) == (True, True, False)


def test_notes_that_were_outdated_stay_so(stored):
    summary, finding = reports.check_notes(Assessment.load(stored / "solver-1.1"), stored / "solver-1.1")
    assert "runtime at 4x1 from 1.28 to 1.47" in summary.message
    assert "imbalance:compute_flux" in finding.message


def test_the_migration_keeps_every_value(old_url, stored):
    before = rows_of(stored / "history.sqlite")
    before["files"] = [row for row in before["files"] if row["name"] != "assessment.sha256"]
    with History.open(old_url) as history:
        after = everything(history)
    for name, rows in before.items():
        assert len(after[name]) == len(rows)
        assert all(any(row.items() <= each._asdict().items() for each in after[name]) for row in rows)


def test_the_history_opens_whole_and_can_be_written(old_url, stored, tmp_path):
    with History.open(old_url) as history:
        assert_holds_the_sent_report(history, stored)
        assert history.staff.log_in("ada", "correct horse battery")
        assert [(each.id, each.cores, each.doubts) for each in history.trend() if each.doubts] == [
            (IN_DOUBT, 4, ("lost_work",))
        ]
        assert history.entry(IN_DOUBT).doubts == ("lost_work",)
        export_archive(history, [each.id for each in history.entries()], tmp_path / "all.zip")
        assert history.record(Assessment.load(stored / "solver-1.0"), stored / "solver-1.0") == SENT
        assert (history.count(), history.entry(SENT).state) == (5, "sent")


def test_an_assessment_with_failed_points_is_marked_by_the_migration(stored, sqlite_url):
    warning = '"warnings": [{"code": "missing_points", "message": "None at 8x1."},'
    with closing(sqlite3.connect(stored / "history.sqlite", isolation_level=None)) as connection:
        connection.execute(f"DELETE FROM files WHERE name LIKE '%.sha256' AND assessment_id = '{IN_DOUBT}'")
        connection.execute(
            "UPDATE files SET content = CAST(replace(content, '\"warnings\": [', ?) AS BLOB) "
            f"WHERE name = 'assessment.json' AND assessment_id = '{IN_DOUBT}'",
            [warning],
        )
    with History.open(sqlite_url) as history:
        assert [entry.id for entry in history.entries() if entry.incomplete] == [IN_DOUBT]


def test_migrated_notes_and_drafts_have_checksums(old_url):
    with History.open(old_url) as history:
        with history.database.writing() as connection:
            connection.execute(sa.update(tables.notes).values(text="# Summary\nOther words."))
            connection.execute(sa.update(tables.files).values(content=b"%PDF"))
        for read in (lambda: history.reviews.notes(SENT), lambda: history.file(SENT, "report.pdf")):
            with pytest.raises(PopassessError, match="is damaged"):
                read()


@pytest.mark.parametrize(
    "change",
    [
        "files SET content = CAST(replace(content, '1.46', '7.46') AS BLOB) WHERE name LIKE '%.json' AND",
        "notes SET saved_at = 'never' WHERE",
        "notes SET text = CAST(x'ff' AS TEXT) WHERE",
    ],
)
def test_damage_before_the_migration_is_not_vouched_for_and_spares_the_rest(stored, sqlite_url, change):
    with closing(sqlite3.connect(stored / "history.sqlite", isolation_level=None)) as connection:
        connection.execute(f"UPDATE {change} assessment_id = '{STALE}'")
    with History.open(sqlite_url) as history:
        assert_holds_the_sent_report(history, stored)
        with pytest.raises(PopassessError):
            history.get(STALE), history.reviews.notes(STALE)


def test_a_migration_without_room_changes_nothing(stored, sqlite_url):
    before = rows_of(stored / "history.sqlite")
    with room_for(20_000), pytest.raises(PopassessError, match="free space"):
        History.open(sqlite_url)
    assert rows_of(stored / "history.sqlite") == before


@pytest.mark.parametrize(("folder_mode", "expected"), [(0o755, 0o600), (0o2770, 0o640)])
def test_the_group_keeps_its_access_only_in_a_shared_folder(stored, sqlite_url, folder_mode, expected):
    stored.chmod(folder_mode)
    (stored / "history.sqlite").chmod(0o640)
    History.open(sqlite_url).close()
    assert stat.S_IMODE((stored / "history.sqlite").stat().st_mode) == expected


def test_the_export_imports_whole(history, stored):
    assert sorted(import_archive(history, stored / "export.zip").added) == [STALE, SENT]
    assert_holds_the_sent_report(history, stored)
    assert "other results" in objection(history, STALE, history.reviews.approvals(STALE)[0])


def test_a_sound_approval_can_still_be_sent(stored, sqlite_url, run, mail_server):
    assert run("send", stored / "solver-1.0", "--to=second@example.org")[0] == 0
    assert mail_server.attachments() == [(stored / "solver-1.0/report-approved.pdf").read_bytes()]


@pytest.mark.parametrize(("key", "reason"), [(STALE, "other results"), (WITH_SECRET, "password")])
def test_waiting_mail_with_stale_text_or_a_secret_does_not_leave(sqlite_url, mail_server, key, reason):
    with History.open(sqlite_url) as history:
        (delivery,) = deliver_now(history, key, [OWNER], seen=history.reviews.notes(key).revision)
    assert (delivery.state, reason in delivery.error, mail_server.messages) == ("failed", True, [])


@pytest.mark.slow
def test_stale_text_that_was_signed_is_sent_once_it_is_confirmed(
    stored, sqlite_url, run, mail_server, html_for_pdf
):
    folder = stored / "solver-1.1"
    assert refused(run("send", folder), "written for other results")
    assert refused(run("send", folder, "--approve"), "nothing was signed")
    assert run("send", folder, "--approve", "--acknowledge")[0] == 0
    assert mail_server.recipients == [OWNER]
    assert mail_server.attachments() == [(folder / "report-approved.pdf").read_bytes()]


@pytest.mark.slow
def test_a_secret_that_was_signed_is_masked_by_a_new_approval(sqlite_url, run, mail_server):
    def text_of(pdf):
        return "".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages)

    with History.open(sqlite_url) as history:
        assert SECRET in text_of(stored_reports.report_pdf(history, WITH_SECRET))
    assert refused(run("send", WITH_SECRET), "shows a password")
    assert run("send", WITH_SECRET, "--approve")[0] == 0
    assert "--password ***" in text_of(mail_server.attachments()[0])


def test_a_secret_is_not_exported(sqlite_url, run, history, tmp_path):
    status, output = run("export", WITH_SECRET, "--out", tmp_path / "out.zip")
    assert (status, "secrets_masked" in output) == (0, True)
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert not [name for name in archive.namelist() if SECRET.encode() in archive.read(name)]
        assert not [name for name in archive.namelist() if name.endswith(".pdf")]
    (key,) = import_archive(history, tmp_path / "out.zip").added
    assert history.get(key).provenance == {"command": "./ocean --password ***"}
