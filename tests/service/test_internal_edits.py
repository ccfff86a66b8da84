"""An approval lasts as long as the report that was signed stays the same."""

import pytest

from popassess.core.settings import Branding
from popassess.history import History
from popassess.history.exchange import export_archive, import_archive
from popassess.service.approval import save_notes
from popassess.service.publishing import publish
from popassess.service.superseding import SIGNED_FILE
from tests.helpers.reports import html_for_pdf
from tests.helpers.stores import history, postgresql, recorded, sign, url

__all__ = ["history", "html_for_pdf", "postgresql", "url"]
SIGNED = "# Summary\nGood.\n# Add One\n# Add Two\n# Internal\nDull."


@pytest.mark.parametrize(
    ("old", "new", "stands"),
    [
        ("Dull.", "Ring them.", True),
        ("# Add One", "<!-- a remark -->\n# Add One", True),
        ("Good.", "Good!", False),
        ("# Internal\n", "", False),
        ("# Add One\n# Add Two", "# Add Two\n# Add One", False),
        ("# Internal", "# Size\n8\n# Internal", False),
    ],
)
def test_only_an_edit_of_the_report_withdraws_mail(history, old, new, stands):
    key = history.record(recorded())
    save_notes(history, key, SIGNED, author="ada", seen=0)
    sign(history, key, "owner@example.org")
    save_notes(history, key, SIGNED.replace(old, new), author="grace", seen=1)
    claim = history.deliveries.claim(history.deliveries.of(key)[0].id)
    assert history.entry(key).state == ("approved" if stands else "draft")
    assert bool(claim and not claim.damage and history.deliveries.renew(claim)) == stands


@pytest.mark.slow
@pytest.mark.usefixtures("html_for_pdf")
def test_an_internal_edit_in_the_folder_keeps_the_signed_report_also_for_an_export(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    key = publish(recorded(), out := tmp_path / "out", Branding()).id
    with History.open() as own, History.open(f"sqlite:///{tmp_path}/other.sqlite") as other:
        sign(own, key)
        (out / SIGNED_FILE).write_bytes(b"%PDF signed")
        (out / "notes.md").write_text("# Internal\nRing them.")
        publish(recorded(), out, Branding())
        assert (out / SIGNED_FILE).exists()
        export_archive(own, [key], tmp_path / "export.zip")
        import_archive(other, tmp_path / "export.zip")
        assert (other.entry(key).state, other.reviews.notes(key).text) == (
            "approved",
            "# Internal\nRing them.",
        )
