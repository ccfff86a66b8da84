"""A history file or an assessment.json that was cut short or corrupted."""

import random
import sqlite3
from contextlib import closing

import pytest

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError, PopassessError
from popassess.history import History
from popassess.history.exchange import export_archive
from tests.helpers.stores import recorded, sign

PAGE = 4096


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    file = tmp_path_factory.mktemp("whole") / "history.sqlite"
    with History.open(f"sqlite:///{file}") as history:
        key = history.record(recorded())
        history.record(recorded(version="2"))
        history.reviews.save_notes(key, "# Summary\nGood.", author="ada", seen=0)
        sign(history, key, "owner@example.org")
    return file.read_bytes(), key


def spoiled(content, chance):
    """Most of a database's pages are empty, so the damage goes where each has something."""
    start = chance.randrange(0, len(content), PAGE)
    place = chance.choice([start + index for index, byte in enumerate(content[start : start + PAGE]) if byte])
    flipped = bytes([content[place] ^ 1 << chance.randrange(8)])
    middle = chance.choice([b"", bytes(64), flipped, flipped, flipped])
    return content[:place] + (middle and middle + content[place + len(middle) :])


def opened_after(statement, whole, tmp_path):
    file = tmp_path / "history.sqlite"
    file.write_bytes(whole[0])
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute(statement)
    return History.open(f"sqlite:///{file}")


@pytest.mark.slow
def test_a_damaged_history_gives_a_clear_error_or_the_right_measurements(whole, tmp_path):
    (content, key), chance, refused = whole, random.Random(1), 0
    file = tmp_path / "history.sqlite"
    for _ in range(60):
        file.write_bytes(spoiled(content, chance))
        try:
            with History.open(f"sqlite:///{file}") as history:
                assert history.get(key) == recorded()
                history.entries(), history.trend(), history.names("version")
                export_archive(history, [key], tmp_path / "out.zip")
                history.record(recorded())
        except PopassessError:
            refused += 1
    assert refused > 15


def test_a_changed_digit_is_neither_read_nor_exported(whole, tmp_path):
    changed = "CAST(replace(content, '\"runtime_s\": 1.', '\"runtime_s\": 7.') AS BLOB)"
    with opened_after(f"UPDATE files SET content = {changed}", whole, tmp_path) as history:
        with pytest.raises(PopassessError, match=r"is damaged.*\nRestore it from a backup"):
            history.get(whole[1])
        with pytest.raises(PopassessError, match="is damaged"):
            export_archive(history, [whole[1]], tmp_path / "out.zip")


def test_a_changed_signed_pdf_is_not_handed_out(whole, tmp_path):
    history = opened_after("UPDATE approvals SET pdf = x'00'", whole, tmp_path)
    with history, pytest.raises(PopassessError, match="not the one that was approved"):
        history.reviews.approved_pdf(whole[1], 1)


@pytest.mark.parametrize("change", ["state = 'dreft'", "recipients = '['", "recorded_at = 7"])
def test_an_unreadable_row_is_named_and_leaves_no_lock(whole, tmp_path, change):
    with opened_after(f"UPDATE assessments SET {change}", whole, tmp_path) as history:
        with pytest.raises(PopassessError, match="is damaged") as kept_with_its_frames:
            history.entries()
        with closing(sqlite3.connect(history.database.location, timeout=0)) as writer:
            writer.execute("BEGIN EXCLUSIVE")
        assert history.database.location in kept_with_its_frames.value.cause


@pytest.mark.slow
def test_a_damaged_assessment_file_is_named(tmp_path):
    content, chance, refusals = recorded().to_json().encode(), random.Random(1), []
    for _ in range(200):
        (tmp_path / "assessment.json").write_bytes(spoiled(content, chance))
        try:
            Assessment.load(tmp_path)
        except InputError as error:
            refusals.append(error.cause)
    assert len(refusals) > 100
    assert all(f"{tmp_path}/assessment.json" in cause for cause in refusals)
