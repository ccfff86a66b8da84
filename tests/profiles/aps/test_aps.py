"""APS text reports: four ranks over 10 s, with 1, 2, 3 and 4 s in MPI."""

import pytest

from popassess.core.errors import ProfileError
from tests.helpers.vendors import aps_metrics, aps_summary, point_of, times_of, write

LIFETIMES = (
    "| MPI Time per Rank\n|-----\n| Rank    LifeTime(sec)    MPI Time(sec)      MPI Time(%)\n|-----\n"
    + "".join(f"  000{rank}     10.00     {rank + 1}.00     {rank + 1}0.00\n" for rank in range(4))
    + "|=====\n| TOTAL     40.00     10.00     25.00\n"
)


@pytest.mark.parametrize("table", [aps_metrics(), LIFETIMES, aps_metrics().replace(".", ",").upper()])
def test_the_ranks_mpi_times_give_the_mpi_factors(tmp_path, table):
    write(tmp_path / "summary.txt", "\ufeff" + aps_summary().replace("\n", "\r\n"))
    write(tmp_path / "table.txt", table)
    point = point_of(tmp_path)
    assert point.value("load_balance") == pytest.approx(7.5 / 9)
    assert point.value("communication_efficiency") == pytest.approx(0.9)
    assert times_of(point) == {"[outside MPI]": 30, "MPI_Wait": 8, "[other MPI]": 2}


@pytest.mark.parametrize("table", ["", aps_metrics((1, 2, 3))])
def test_averages_give_no_split(tmp_path, table):
    point = point_of(write(tmp_path / "job.out", aps_summary() + table))
    assert (point.value("parallel_efficiency"), point.value("load_balance")) == (pytest.approx(0.75), None)


def test_a_damaged_count_of_ranks_per_node_is_passed_over(tmp_path):
    text = aps_summary().replace(": 2\n", ": 1e-320\n")
    assert point_of(write(tmp_path / "summary.txt", text)).nodes is None


def test_a_damaged_count_of_ranks_gives_way_to_the_table(tmp_path):
    assert point_of(write(tmp_path / "job.out", aps_summary(ranks="0.001") + aps_metrics())).ranks == 4


def test_a_threaded_run_gives_only_the_mpi_level(tmp_path):
    point = point_of(write(tmp_path / "summary.txt", aps_summary(threads=2)))
    assert (point.label, point.value("parallel_efficiency")) == ("4x2", None)
    assert point.value("mpi_parallel_efficiency") == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (aps_summary(mpi="5.00") + aps_metrics(), "different runs"),
        (aps_summary(ranks=2) + aps_metrics(), "lists rank 3"),
        (aps_metrics(), "without an elapsed time"),
        (aps_summary().partition("  MPI Time")[0], "MPI time of neither"),
        ("<title>Application Performance Snapshot</title>", "HTML page"),
    ],
)
def test_reports_that_do_not_suffice_are_refused(tmp_path, text, cause):
    with pytest.raises(ProfileError, match=cause):
        point_of(write(tmp_path / "report", text))
