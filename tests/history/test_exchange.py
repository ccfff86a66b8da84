import json
import random
import zipfile

import pytest

from popassess.core.errors import InputError
from popassess.core.settings import Branding
from popassess.history import History, exchange
from popassess.history.exchange import export_archive, import_archive
from tests.helpers.stores import recorded, sign


@pytest.fixture
def source(tmp_path):
    with History.open(f"sqlite:///{tmp_path}/source.sqlite") as history:
        (tmp_path / "own").mkdir()
        (tmp_path / "own/report.html").write_text("{{ code }}")
        (tmp_path / "mark.PNG").write_bytes(b"logo")
        branding = Branding(organisation="HPC", logo=tmp_path / "mark.PNG", templates=tmp_path / "own")
        key = history.record(recorded(), branding=branding)
        history.reviews.save_notes(key, "# Summary\nGood.", author="ada", seen=0)
        sign(history, key, "has@example.org", "waits@example.org")
        history.deliveries.settle(history.deliveries.claim(history.deliveries.due()[0]), "sent")
        export_archive(history, [key, history.record(recorded(version="2"))], tmp_path / "out.zip")
        yield history


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in change(contents).items():
            archive.writestr(name, content)
    return path


def test_assessments_move_with_their_ids_but_without_templates_or_unsent_mail(source, history, tmp_path):
    key, other = import_archive(history, tmp_path / "out.zip").added
    assert history.get(key) == source.get(key)
    assert history.entry(other) == source.entry(other)
    assert history.reviews.revisions(key) == source.reviews.revisions(key)
    assert history.reviews.approved_pdf(key, history.reviews.approval(key, 1).id) == b"%PDF signed"
    assert [(each.recipient, each.state) for each in history.deliveries.of(key)] == [
        ("has@example.org", "sent")
    ]
    with history.branding(key) as branding:
        assert (branding.organisation, branding.logo.read_bytes(), branding.templates) == (
            "HPC",
            b"logo",
            None,
        )
    again = import_archive(history, tmp_path / "out.zip")
    assert (again.added, again.known) == ([], [key, other])


def test_one_assessment_from_a_newer_release_stops_the_whole_import(source, history, tmp_path):
    last = f"{source.entries()[0].id}/assessment.json"
    with pytest.raises(InputError, match="newer popassess"):
        import_archive(
            history, rewritten(tmp_path / "out.zip", lambda held: held | {last: json.dumps({"schema": 2})})
        )
    assert history.count() == 0


def test_an_archive_that_unpacks_too_far_is_refused(source, tmp_path):
    with pytest.raises(InputError, match="times its size"):
        import_archive(source, rewritten(tmp_path / "out.zip", lambda held: held | {"x": bytes(20_000_000)}))


def test_an_archive_past_the_limit_is_neither_read_nor_written(source, tmp_path, monkeypatch):
    with (tmp_path / "huge.zip").open("wb") as sparse:
        sparse.truncate(exchange.MAX_ARCHIVE_GB * 10**9 + 1)
    with pytest.raises(InputError, match="limit of 20 GB"):
        import_archive(source, tmp_path / "huge.zip")
    (tmp_path / "huge.zip").unlink()
    monkeypatch.setattr(exchange, "MAX_ARCHIVE_GB", 1e-6)
    with pytest.raises(InputError, match="Export fewer"):
        export_archive(source, [entry.id for entry in source.entries()], tmp_path / "huge.zip")
    assert not (tmp_path / "huge.zip").exists()


def test_a_logo_whose_name_is_damaged_is_not_left_out_in_silence(source, tmp_path):
    before, _, after = (tmp_path / "out.zip").read_bytes().rpartition(b"logo.png")
    (tmp_path / "out.zip").write_bytes(before + b"logo.pnf" + after)
    with pytest.raises(InputError, match=r"logo\.pnf' is damaged"):
        import_archive(source, tmp_path / "out.zip")


@pytest.mark.slow
def test_a_damaged_archive_gives_a_clear_error_or_the_right_data(source, tmp_path):
    whole, chance, refused = (tmp_path / "out.zip").read_bytes(), random.Random(1), 0
    with History.open(f"sqlite:///{tmp_path}/target.sqlite") as history:
        for attempt in range(120):
            place = chance.randrange(len(whole))
            rest = bytes([whole[place] ^ 0xFF]) + whole[place + 1 :] if attempt % 4 else b""
            (tmp_path / "bad.zip").write_bytes(whole[:place] + rest)
            try:
                added = import_archive(history, tmp_path / "bad.zip").added
            except InputError:
                refused += 1
            else:
                assert all(history.get(key) == source.get(key) for key in added)
    assert refused > 40
