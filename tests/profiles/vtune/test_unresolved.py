"""Rows that stand for no function count in the totals, and are never a hot spot."""

import pytest

from popassess import profiles
from popassess.core.kind import Kind
from tests.helpers import vendors as make
from tests.helpers.vendors import SAMPLES, point_of, times_of, write


def explanation(path):
    (message,) = [each.message for each in profiles.read(path).notices if each.code == "not_broken_down"]
    return message


def table(folder, *row):
    return write(
        folder / "t.csv", make.delimited(["Function", "Module", "CPU Time"], [row, ["flux", "app", 4.0]])
    )


def test_the_summarys_remainder_is_not_the_first_region():
    point = point_of(SAMPLES / "vtune-others.txt")
    assert (point.regions[0].name, point.regions[0].share) == ("compute_flux", pytest.approx(0.15))
    assert (len(point.regions), point.value("parallel_efficiency")) == (5, 1)
    message = explanation(SAMPLES / "vtune-others.txt")
    assert "60% of the CPU time is not broken down" in message
    assert "vtune -report hotspots -group-by function" in message


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("[OTHERS]", "only the top functions"),
        ("[Unknown]", "-search-dir"),
        ("[Outside any known module]", "-search-dir"),
        ("[Unknown stack frame(s)]", "-search-dir"),
        ("[libfast.so]", "mostly in libfast.so"),
        ("[Outside any loop]", "-loop-mode"),
    ],
)
def test_no_such_row_is_listed(tmp_path, name, remedy):
    file = table(tmp_path, name, "[Unknown]", 6.0)
    assert [(each.name, each.share) for each in point_of(file).regions] == [("flux", pytest.approx(0.4))]
    assert remedy in explanation(file)


@pytest.mark.parametrize("name", ["[Loop at line 9 in solve]", "[Loop@0x36c2 in main]", "[MKL BLAS]@dgemm"])
def test_code_in_brackets_is_listed(tmp_path, name):
    assert times_of(point_of(table(tmp_path, name, "app", 6.0))) == {name: 6, "flux": 4}


@pytest.mark.parametrize("row", [("[Unknown]", "libmpi.so.40"), ("[libmpi.so.40]", "")])
def test_unresolved_time_in_a_runtime_is_that_runtimes(tmp_path, row):
    first = point_of(table(tmp_path, *row, 6.0)).regions[0]
    assert (first.name, first.kind) == ("[MPI]", Kind.MPI)


@pytest.mark.parametrize("name", ["pthread_spin_lock", "__sched_yield", "__GI___sched_yield"])
def test_spinning_in_the_c_library_is_not_the_programs_computation(tmp_path, name):
    point = point_of(table(tmp_path, name, "libc.so.6", 6.0))
    assert [each.name for each in point.regions if each.kind is Kind.USEFUL] == ["flux"]
