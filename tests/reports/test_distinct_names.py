"""Kernels that share a launch function can be told apart on the page."""

from popassess.reports.distinct_names import chart_labels, distinct_names
from popassess.reports.formats import NAME_WIDTH
from popassess.reports.tables import detail
from tests.helpers.vendors import nsys_export, point_of


def kokkos(pattern, functor):
    launch = "void Kokkos::Impl::cuda_parallel_launch_local_memory"
    return f"{launch}<Kokkos::Impl::{pattern}<app::{functor}<Kokkos::Cuda>, Kokkos::RangePolicy<int>>>(T1)"


def test_the_table_of_kernels_shows_what_sets_each_apart(tmp_path):
    names = [kokkos("ParallelFor", "Flux"), kokkos("ParallelFor", "Halo"), kokkos("ParallelReduce", "Norm")]
    kernels = [(0, 300 - 100 * place, name) for place, name in enumerate(names)]
    table = detail.kernels(point_of(nsys_export(tmp_path / "a.sqlite", cuda=[(0, 9, "f")], kernels=kernels)))
    shown = [row.cells[0].text for row in table.rows]
    assert [each.partition("<")[2] for each in shown] == ["…Flux…>", "…Halo…>", "…ParallelReduce Norm…>"]
    assert max(map(len, shown)) <= NAME_WIDTH
    assert all(name in table.csv() for name in names)


def test_names_that_differ_anyway_stay_as_they_are():
    assert distinct_names(["scale<float>", "scale<int>"]) == {
        each: each for each in ("scale<float>", "scale<int>")
    }


def test_so_can_the_bars_of_a_chart():
    launch = "void Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<{}>>(T1)"
    names = [*(launch.format(functor) for functor in ("Flux, X", "Flux, Y", "Halo, X")), "solve"]
    labels = chart_labels(names, 30)
    assert [label.partition("<")[2] for label in labels] == ["…Flux X…>", "…Y…>", "…Halo…>", ""]
