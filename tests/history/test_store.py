import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from popassess import metrics
from popassess.core.errors import InputError, PopassessError
from popassess.core.settings import Branding
from popassess.history import Filter, History, UnknownAssessmentError, store
from popassess.history.ordering import in_version_order, natural_key
from popassess.history.tables import metadata
from tests.helpers.stores import PASSWORD, everything, recorded


def write_folder(folder, notes="# Summary\nFine.\n", pdf=b"%PDF one"):
    folder.mkdir(exist_ok=True)
    (folder / "notes.md").write_text(notes)
    (folder / "report.pdf").write_bytes(pdf)
    return folder


def test_the_migrations_make_the_tables_that_the_code_uses(history):
    with history.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_an_assessment_comes_back_whole_and_can_be_recomputed(history, tmp_path):
    assessment = recorded("imbalance/1x1", "imbalance/4x1", code="Strömung 유체")
    key = history.record(assessment, write_folder(tmp_path / "out"), recipients=["a@example.org"])
    assert history.get(key) == history.get(key[:5].upper()) == assessment
    assert history.file(key, "report.pdf") == b"%PDF one"
    assert history.entry(key).recipients == ("a@example.org",)
    strong = history.get(key).points[1].value("computation_scaling")
    weak = metrics.recompute(history.get(key), scaling="weak").points[1].value("computation_scaling")
    assert weak == pytest.approx(4 * strong)


def test_recording_again_changes_nothing(history, tmp_path):
    arguments = recorded(), write_folder(tmp_path / "out")
    key = history.record(*arguments, branding=Branding(organisation="HPC"), recipients=["a@example.org"])
    before = everything(history)
    assert history.record(*arguments) == history.record(recorded()) == key
    assert everything(history) == before


def test_a_failed_write_leaves_nothing(history, monkeypatch):
    monkeypatch.setattr(store, "take_from_folder", lambda *_: 1 / 0)  # the last step of recording
    with pytest.raises(ZeroDivisionError):
        history.record(recorded())
    assert not any(everything(history).values())


_WRITERS = """
import multiprocessing, sys
from pathlib import Path
import alembic.command  # once, and not in each writer
from popassess.core.assessment import Assessment
from popassess.history import History

folder, processes = Path(sys.argv[1]), multiprocessing.get_context("fork")
assessment, together = Assessment.load(folder), processes.Barrier(8)

def write(name):
    together.wait()
    with History.open(sys.argv[2]) as history:
        for number in range(4):
            for version in (f"shared {number}", f"{name}.{number}"):
                history.record(assessment.model_copy(update={"version": version}), folder)

writers = [processes.Process(target=write, args=[name]) for name in range(8)]
for writer in writers:
    writer.start()
sys.exit(any([writer.join() or writer.exitcode for writer in writers]))
"""


@pytest.mark.slow
def test_eight_writers_who_also_create_the_store_lose_nothing(url, tmp_path):
    (write_folder(tmp_path) / "assessment.json").write_text(recorded().to_json())
    subprocess.run([sys.executable, "-c", _WRITERS, tmp_path, url], check=True)
    with History.open(url) as history:
        counts = {name: len(rows) for name, rows in everything(history).items() if rows}
    assert counts == {"assessments": 36, "points": 36, "notes": 36, "files": 72}


def test_a_newer_store_is_refused_and_left_untouched(history, url):
    history.record(recorded())
    with history.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    before = everything(history)
    with pytest.raises(InputError, match="newer popassess") as refusal:
        History.open(url)
    with pytest.raises(InputError, match="newer popassess"):
        history.record(recorded(version="2"))
    assert everything(history) == before
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:s3cret@/db?host={folder}",
        "postgres://me@/db?host={folder}&password=s3cret",
        "postgresql://me:a@s3cret@/db?host={folder}",
        "mysql://me:s3cret@/db",
        "s3cret",
    ],
)
def test_an_unusable_address_never_shows_its_password(address, tmp_path):
    with pytest.raises(PopassessError) as refusal:
        History.open(address.format(folder=tmp_path))
    assert "s3cret" not in str(refusal.value)
    assert refusal.value.__cause__ is None


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    (tmp_path / "history.sqlite").write_text("precious " * 200)
    with pytest.raises(PopassessError, match=r"history\.sqlite: file is not a database"):
        History.open()
    assert (tmp_path / "history.sqlite").read_text() == "precious " * 200


def test_a_name_typed_in_another_encoding_is_bad_input(history):
    with pytest.raises(InputError, match="is not UTF-8 text"):
        history.entries(Filter(code=os.fsdecode(b"Str\xf6mung")))


def test_a_name_is_found_however_its_accents_are_stored(history):
    key = history.record(recorded("imbalance/1x1", code="e\u0301tude"))
    assert [entry.id for entry in history.entries(Filter(code="\xe9tude"))] == [key]


def test_names_sort_naturally():
    names = ["1.2", "1.9", "1.10.dev1", "1.10b2", "v1.10-rc1", "1.10", "1.10b", "1.10.1", "2", "10"]
    keys = [natural_key(name) for name in names]
    assert keys == sorted(set(keys))
    assert sorted(["Node10", "node9", "gpu"], key=natural_key) == ["gpu", "node9", "Node10"]


@pytest.mark.parametrize(
    ("by_date", "ordered"),
    [
        ("f3a9c1d, 9b2e4a0, 1234567, 0012e45, 12a3456", None),
        ("original, faster, 1.0-tuned, 1.0-3fa9c1d, 1.0-0b1c2d3", None),
        ("29 Oct 2020, 2 Aug 2023, 7Feb2024, 24.12.2024, 01.03.2025", None),
        ("1.10, main, v1.9, 1.10rc1", "v1.9, main, 1.10rc1, 1.10"),
        ("2023b, 2023a, r12, r9", "2023a, 2023b, r9, r12"),
        ("v2.1-14-g0a1b2c3, v2.1-3-gf3a9c1d, 2.1-rc.1", "2.1-rc.1, v2.1-3-gf3a9c1d, v2.1-14-g0a1b2c3"),
    ],
)
def test_versions_go_by_date_unless_their_names_have_an_order(by_date, ordered):
    assert ", ".join(in_version_order(by_date.split(", "))) == (ordered or by_date)


def test_measuring_an_old_commit_again_does_not_make_it_new(history):
    for run, version in (("v1-4x1", "f3a9c1d"), ("v2-4x1", "0b1c2d3"), ("v2-2x1", "f3a9c1d")):
        history.record(recorded(f"regression/{run}", version=version))
    assert [entry.version for entry in history.series(Filter())] == ["f3a9c1d", "0b1c2d3"]
    for order in ("version", "machine"):
        for rows in (history.trend(order=order), history.entries(order=order)):
            assert [row.version for row in rows] == ["f3a9c1d", "f3a9c1d", "0b1c2d3"]

    for code in ("a first", "z last"):
        history.record(recorded(code=code, version="1"))
    pages = [history.entries(order="version", limit=2, offset=offset) for offset in (0, 2, 4, 6)]
    versions = [[entry.version for entry in page] for page in pages]
    assert versions == [["1", "f3a9c1d"], ["f3a9c1d", "0b1c2d3"], ["1"], []]


def test_listing_filters_sorts_and_pages(history):
    for version in ("1.10", "1.9", "1.10rc1", "2"):
        history.record(recorded(version=version))
    other = history.record(recorded(code="100% Ärger'; --", machine="beta"))

    def versions(*where, **options):
        return [entry.version for entry in history.entries(*where, **options)]

    ours, soon = Filter(code="imbalance"), datetime.now(UTC) + timedelta(minutes=1)
    assert (
        versions(ours, order="version") == ["1.9", "1.10rc1", "1.10", "2"] == history.names("version", ours)
    )
    assert versions(ours, limit=2, offset=1) == ["1.10rc1", "1.9"]
    for search in ("%", "ärger' BETA", other):
        assert [entry.id for entry in history.entries(Filter(search=search))] == [other]
    for nothing in (Filter(search="_"), Filter(code="a\0"), Filter(state="sent"), Filter(since=soon)):
        assert history.count(nothing) == 0
    assert history.count(Filter(before=soon)) == 5
    for key in ("", "%%%%", "../../x", "a" * 12):
        with pytest.raises(UnknownAssessmentError):
            history.entry(key)


def test_a_series_takes_the_latest_of_each_version_and_never_mixes_machines(history):
    history.record(recorded(version="1.10"))
    first = history.record(recorded(version="1.9"))
    latest = history.record(recorded("regression/v2-4x1", version="1.10"))
    assert [entry.id for entry in history.series(Filter())] == [first, latest]
    history.record(recorded(machine="beta"))
    with pytest.raises(InputError, match="more than one machine: 'alpha', 'beta'"):
        history.series(Filter())


def test_the_frame_has_a_row_for_each_point(history):
    assert history.frame().empty
    history.record(recorded("regression/v2-2x1", "regression/v2-4x1", version="1.10"))
    history.record(recorded(version="1.9"))
    frame = history.frame().sort_values(["version", "cores"])
    assert list(zip(frame.version, frame.cores, strict=True)) == [("1.9", 4), ("1.10", 2), ("1.10", 4)]
    assert list(frame.runtime_s) == pytest.approx([1.28, 2.72, 1.46], rel=0.02)
    assert frame.load_balance[0] == pytest.approx(0.869, abs=0.01)


def test_branding_travels_with_the_assessment(history, tmp_path):
    (tmp_path / "own/mail").mkdir(parents=True)
    (tmp_path / "own/mail/body.txt").write_text("Moi")
    (tmp_path / "mark.svg").write_text("<svg/>")
    own = Branding(organisation="HPC", logo=tmp_path / "mark.svg", templates=tmp_path / "own")
    key = history.record(recorded(), branding=own)
    (tmp_path / "mark.svg").unlink()
    with history.branding(key) as branding:
        assert (branding.organisation, branding.logo.read_text()) == ("HPC", "<svg/>")
        assert (branding.templates / "mail/body.txt").read_text() == "Moi"


def test_a_folder_gives_its_edits_but_does_not_undo_those_made_elsewhere(history, tmp_path):
    key = history.record(recorded(), write_folder(tmp_path / "a", "starter"))
    history.reviews.save_notes(key, "from the portal", author="ada", seen=1)
    for name in ("a", "fresh copy"):
        history.record(recorded(), write_folder(tmp_path / name, "starter"))
    assert (history.reviews.notes(key).text, history.file(key, "report.pdf")) == ("from the portal", None)
    for text in ("edited", "starter"):
        history.record(recorded(), write_folder(tmp_path / "a", text, text.encode()))
        assert (history.reviews.notes(key).text, history.file(key, "report.pdf")) == (text, text.encode())
    assert len(history.reviews.revisions(key)) == 4
