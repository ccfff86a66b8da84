"""The table of MPI time per rank: four ranks over 10 s, with 6, 3, 2 and 1 s in MPI."""

import re

import pytest

from popassess.core.errors import ProfileError
from tests.helpers.vendors import SAMPLES, point_of, write

TABLE = (SAMPLES / "aps-2020-ranks.txt").read_text()
KEYS = ("parallel_efficiency", "load_balance", "communication_efficiency")
FUNCTIONS = "| Function summary\n| Function  a  b  c  d  e\n|=====\n| TOTAL  1.0  1.0  1.0  1.0  1.0\n"


def without(*ranks, note=True):
    rows = "".join(rf"  000{rank} .*\n" for rank in ranks)
    return re.sub(rows, f"| [filtered out {len(ranks)} lines]\n" if note else "", TABLE)


@pytest.mark.parametrize(
    "text",
    [TABLE, re.sub(r"(?<=\S) {2,}", ";", TABLE), without(2, 1), without(3, 2), without(2, 1) + FUNCTIONS],
)
def test_the_rank_with_least_mpi_time_and_the_totals_give_every_factor(tmp_path, text):
    point = point_of(write(tmp_path / "ranks.txt", text))
    assert (point.label, [point.value(key) for key in KEYS]) == ("4x1", pytest.approx([0.7, 7 / 9, 0.9]))


@pytest.mark.parametrize("text", [without(1, 0), without(3, note=False)])
def test_without_that_rank_for_certain_there_is_no_split(tmp_path, text):
    point = point_of(write(tmp_path / "ranks.txt", text))
    assert (point.label, [point.value(key) for key in KEYS]) == ("4x1", [pytest.approx(0.7), None, None])


def test_a_shortened_table_without_its_totals_is_refused(tmp_path):
    with pytest.raises(ProfileError, match="MPI time of neither"):
        point_of(write(tmp_path / "ranks.txt", without(3, 2).partition("|==")[0]))
