"""A changed value in any table is refused, on SQLite and on PostgreSQL."""

import pytest
from sqlalchemy import update

from popassess.core.errors import PopassessError
from popassess.history import tables
from popassess.history.exchange import export_archive
from popassess.service import approval, stored_reports
from popassess.service.delivery import deliver_pending
from tests.helpers.stores import recorded, sign


@pytest.fixture
def folder(tmp_path):
    for name, text in {"notes.md": "# Summary\nGood.", "report.pdf": "%PDF", "report.html": "<p>"}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def key(history, folder):
    return history.record(recorded(), folder)


def change(history, table, *conditions, **values):
    with history.database.writing() as connection:
        connection.execute(update(table).where(*conditions).values(values))


def test_changed_notes_are_not_read_signed_or_exported(history, key, tmp_path):
    change(history, tables.notes, text="# Summary\nGoof.")
    for use in (
        lambda: history.reviews.revisions(key),
        lambda: approval.approve(history, key, seen=1, account="ada", signer="Ada"),
        lambda: export_archive(history, [key], tmp_path / "out.zip"),
    ):
        with pytest.raises(PopassessError, match=f"is damaged: revision 1 of the notes on {key}"):
            use()


@pytest.mark.parametrize("read", [stored_reports.report_pdf, stored_reports.report_html])
def test_a_changed_draft_is_not_shown_until_it_is_recorded_again(history, key, folder, read):
    whole = read(history, key)
    change(history, tables.files, tables.files.c.name.startswith("report."), content=b"other")
    with pytest.raises(PopassessError, match=r"is damaged: report\."):
        read(history, key)
    history.record(recorded(), folder)
    assert read(history, key) == whole


@pytest.mark.parametrize("table", [tables.assessments, tables.points], ids=str)
def test_a_changed_runtime_is_not_listed(history, key, table):
    change(history, table, runtime_s=table.c.runtime_s + 1e-9)
    with pytest.raises(PopassessError, match=f"is damaged: .* of {key}"):
        history.trend()


@pytest.mark.parametrize(
    ("table", "values"),
    [(tables.deliveries, {"recipient": "other@example.org"}), (tables.approvals, {"message": "Other."})],
    ids=["recipient", "message"],
)
def test_changed_mail_is_not_sent(history, key, mail_server, table, values):
    sign(history, key, "owner@example.org")
    change(history, table, **values)
    (outcome,) = deliver_pending(history)
    assert (outcome.state, "is damaged" in outcome.error, mail_server.messages) == ("failed", True, [])
