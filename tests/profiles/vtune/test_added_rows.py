"""Rows of sums and means are left out, and functions that only look like them are kept."""

import pytest

from popassess import profiles
from tests.helpers import vendors as make
from tests.helpers.vendors import codes_of, point_of, times_of, write

OWN = [["flux", 10.0], ["update", 6.0]]
COLUMNS = ["Function", "CPU Time"]


def saved(folder, rows, columns=COLUMNS, render=make.delimited, cpu_time=None):
    extra = [(1, "CPU Time", cpu_time)] if cpu_time else []
    write(folder / "summary.csv", make.summary_csv(make.summary_entries(10.0, extra)))
    write(folder / "table.txt", render(columns, rows))
    return folder


@pytest.mark.parametrize("render", [make.delimited, make.aligned])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    "added",
    [
        [["Totaal", 16.0]],
        [["合計", 16.0]],
        [["all of it:", 16.01]],
        [["Gemiddelde", 8.0]],
        [["Razem", 16.0], ["Średnia", 8.0]],
        [["Total", 16.0], ["Keskiarvo", 8.0]],
        [["Razem", 16.0], ["Razem", 16.0]],
    ],
    ids=lambda rows: "+".join(label for label, _ in rows),
)
def test_sums_and_means_are_left_out_whatever_their_label_and_place(tmp_path, added, place, render):
    run = saved(tmp_path, OWN[:place] + added + OWN[place:], render=render)
    point = point_of(run, ranks=4, threads=1)
    assert (times_of(point), point.value("parallel_efficiency")) == (dict(OWN), pytest.approx(0.4))
    assert "added_row" in codes_of(run)


@pytest.mark.parametrize("labels", [("Totaal", "Total"), ("Razem", "Total"), ("Razem", "Ogółem")])
def test_a_sum_that_includes_another_sum_is_left_out(tmp_path, labels):
    run = saved(tmp_path, [*OWN, [labels[0], 16.0], [labels[1], 32.0]])
    assert times_of(point_of(run)) == dict(OWN)


@pytest.mark.parametrize("rows", [[*OWN, ["razem", 16.0]], [["gemiddelde", 8.0], *OWN]])
def test_a_label_like_a_function_is_known_by_its_place(tmp_path, rows):
    assert times_of(point_of(saved(tmp_path, rows))) == dict(OWN)


@pytest.mark.parametrize(("cpu_time", "is_kept"), [(16.0, False), (32.0, True), (None, True)])
def test_a_first_row_with_half_of_the_time_is_decided_by_the_summary_or_named(tmp_path, cpu_time, is_kept):
    run = saved(tmp_path, [["razem", 16.0], *OWN], cpu_time=cpu_time)
    assert ("razem" in times_of(point_of(run))) == is_kept
    doubts = [each.message for each in profiles.read(run).notices if each.code == "possible_sum_row"]
    assert ["line 2: the row 'razem'" in each for each in doubts] == ([] if cpu_time else [True])


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ([["flux", 3.0], ["update", 2.0], ["halo", 1.5], ["total_energy", 1.5]], COLUMNS),
        ([["Flux", 5.0], ["Update", 4.0], ["Halo", 3.0]], COLUMNS),
        ([["Solve", 16.0, "app"], ["flux", 10.0, "app"], ["update", 6.0, "app"]], [*COLUMNS, "Module"]),
        ([["flux", 10.0, "app"], ["update", 6.0, "app"], ["halo", 16.0, "app"]], [*COLUMNS, "Module"]),
    ],
)
def test_functions_with_the_mean_or_half_of_the_time_are_kept(tmp_path, rows, columns):
    run = saved(tmp_path, rows, columns)
    assert times_of(point_of(run)) == {name: seconds for name, seconds, *_ in rows}
    assert not codes_of(run) & {"added_row", "possible_sum_row"}


def test_subtotals_and_a_filled_down_module_are_left_out(tmp_path):
    own = [["flux", 10.0, "app"], ["update", 6.0, "app"], ["dgemm", 3.0, "libblas.so"]]
    subtotals = [*own[:2], ["app razem", 16.0, ""], own[2], ["blas razem", 3.0, ""], ["Razem", 19.0, ""]]
    for name, rows in {"a": subtotals, "b": [*own, ["Razem", 19.0, "app"]]}.items():
        point = point_of(saved(tmp_path / name, rows, [*COLUMNS, "Module"]))
        assert times_of(point) == {"flux": 10, "update": 6, "dgemm": 3}


def test_a_process_with_half_of_the_time_is_a_rank(tmp_path):
    rows = [["app", 11, 2.0], ["app", 12, 2.0], ["app", 13, 4.0]]
    assert point_of(saved(tmp_path, rows, ["Process", "PID", "CPU Time"])).ranks == 3


@pytest.mark.parametrize("added", [[], [["Razem", 8.0]]])
def test_a_sum_is_no_thread_and_a_thread_is_no_sum(tmp_path, added):
    rows = [["a (TID: 1)", 2.0], ["a (TID: 2)", 2.0], ["a (TID: 3)", 4.0]]
    assert point_of(saved(tmp_path, added + rows, ["Thread", "CPU Time"])).threads == 3
