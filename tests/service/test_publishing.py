import pytest

from popassess.core.settings import Branding
from popassess.history import History
from popassess.reports import output
from popassess.service.publishing import publish
from tests.helpers.stores import recorded


@pytest.mark.slow
def test_notes_that_differ_between_the_folder_and_the_portal_are_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    monkeypatch.setattr(output, "_to_pdf", lambda _: b"%PDF")  # which takes most of the time

    def warnings():
        return " ".join(each.message for each in publish(recorded(), tmp_path, Branding()).rendered.notices)

    assert warnings() == ""
    with History.open() as history:
        history.reviews.save_notes(history.entries()[0].id, "# Summary\nTheirs.", author="grace", seen=1)
    assert "lacks the notes that grace wrote" in warnings()
    (tmp_path / "notes.md").write_text("# Summary\nMine.")
    assert "has replaced the notes that grace wrote" in warnings()
