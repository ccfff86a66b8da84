"""A cut or damaged trace is an error that names the place, and never a smaller number."""

import gzip
import os
import random
import re

import pytest

from benchmarks.paraver_writer import STEP, ring
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles import read

FUZZ_ROUNDS = int(os.environ.get("POPASSESS_FUZZ_ROUNDS", "40"))


@pytest.fixture
def path(tmp_path):
    return ring(2, 2).write(tmp_path / "app.prv")


def test_a_file_that_lost_its_end_is_refused(path):
    text = path.read_bytes()
    last_step = text.index(f":{4 * STEP}:".encode(), text.index(b"\n"))
    line_ends = [place + 1 for place in range(last_step) if text[place] == ord("\n")]
    for size in (*line_ends[::3], *range(0, last_step, 97)):
        path.write_bytes(text[:size])
        with pytest.raises(ProfileError, match=r"app\.prv.* line \d"):
            read(path)


def test_a_cut_from_paraver_that_lost_its_end_is_refused(path):
    chop = path.with_name("app.chop1.prv")
    chop.write_text("".join(path.read_text().splitlines(keepends=True)[:30]))
    with pytest.raises(ProfileError, match="ends with line 30"):
        read(chop)


def test_a_lost_end_is_noticed_although_the_header_gives_too_short_a_time(path):
    text = re.sub(r":\d+_ns", ":1000_ns", path.read_text())
    path.write_text("".join(text.splitlines(keepends=True)[:30]))
    with pytest.raises(ProfileError, match="ends with line 30"):
        read(path)


def test_a_cut_archive_is_refused(path):
    packed = path.with_name("packed.prv.gz")
    packed.write_bytes(gzip.compress(path.read_bytes())[:-30])
    with pytest.raises(ProfileError, match=r"packed\.prv\.gz is cut short or damaged after line"):
        read(packed)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1:1:1:1:1:1000000:1x00000:1", "not a record of numbers"),
        ("2:1:1:1:1:1000000:50000001", "not a whole"),
        ("1:1:1:3:1:1000000:1600000:1", "does not list"),
        ("1:1:1:1:2:1000000:1600000:1", "does not list"),
        ("1:1:1:1:1:1000000:16:1", "times are impossible"),
        ("1:1:1:1:1:0:900000:1", "states overlap"),
    ],
)
def test_a_damaged_line_is_named(path, line, cause):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines[:11], line + "\n", *lines[11:]]))
    with pytest.raises(ProfileError, match=f"line 12: .*{cause}"):
        read(path)


def test_missing_states_withhold_the_efficiencies(path):
    path.write_text(path.read_text().replace("1:1:1:1:1:1000000:1600000:1\n", ""))
    [point] = assess([read(path)]).points
    assert "rank 0 has no state for 0.0006 s" in point.metrics["load_balance"].reason


@pytest.mark.parametrize("duration", [4, 400 * STEP])
def test_the_records_overrule_the_duration_in_the_header(path, duration):
    path.write_text(path.read_text().replace(f":{4 * STEP}_ns", f":{duration}_ns"))
    assessment = assess([read(path)])
    assert assessment.points[0].runtime_s == pytest.approx(2 * STEP / 1e9)
    assert [warning.code for warning in assessment.warnings] == ["trace_header"]


def test_too_many_threads_are_refused_from_the_header(path):
    path.write_text(path.read_text().replace("(1:1,1:2)", "(1:1,900000000:2)"))
    with pytest.raises(ProfileError, match="past the limit"):
        read(path)


def test_mutations_give_a_result_or_an_error(path):
    text = path.read_text()
    types = (
        60000001,
        60000018,
        60000019,
        50000002,
        50000003,
        40000003,
        40000004,
        40000018,
        50100004,
        42000050,
    )
    for seed in range(FUZZ_ROUNDS):
        chance = random.Random(seed)
        rows = [line.split(":") for line in text.replace("(1:1,", f"({1 + seed % 2}:1,").splitlines()]
        for _ in range(chance.randint(1, 4)):
            row = chance.choice(rows)
            match chance.randrange(4):
                case 0:
                    row[chance.randrange(len(row))] = str(
                        chance.choice((0, 1, 2, 14, -1, 10**16, 10**30, ""))
                    )
                case 1:
                    rows.remove(row)
                case 2:
                    rows.insert(chance.randrange(len(rows)), list(row))
                case _ if row[0] == "2":
                    row[4] = str(chance.randint(1, 1 + seed % 2)) if row[3] == "1" else row[4]
                    row += [str(chance.choice(types)), str(chance.choice((0, 2, 10, 31, 10**30)))]
        path.write_text("".join(":".join(row) + "\n" for row in rows))
        try:
            [point] = assess([read(path)]).points
        except ProfileError as error:
            assert "app.prv" in str(error), seed  # noqa: PT017
        else:
            assert 0 <= (point.value("parallel_efficiency") or 0) <= 1, seed
