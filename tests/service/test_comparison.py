import pytest

from popassess.app.cli import main
from popassess.history import History
from popassess.reports import output
from tests.helpers.stores import recorded

RETITLED = "# Finding imbalance:compute_flux\nTitle: {}"


@pytest.mark.slow
def test_a_comparison_has_the_titles_from_the_notes_of_a_folder_or_the_history(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    monkeypatch.setattr(output, "_to_pdf", lambda _: b"%PDF")  # which takes most of the time
    old, new = recorded(), recorded(version="2")
    (tmp_path / "assessment.json").write_text(old.to_json())
    (tmp_path / "notes.md").write_text(RETITLED.format("Typed in the folder"))
    with History.open() as history:
        first, second = history.record(old), history.record(new)
        history.reviews.save_notes(first, RETITLED.format("Typed in the portal"), author="ada", seen=0)
    for names, place in (([f"{tmp_path}/assessment.json", second], "folder"), (["--by=version"], "portal")):
        with pytest.raises(SystemExit, match="0"):
            main(["compare", *names, f"--out={tmp_path}/out"])
        assert f"Typed in the {place}" in (tmp_path / "out/comparison.html").read_text()
