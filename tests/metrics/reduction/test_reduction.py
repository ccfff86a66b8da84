"""The focus, and what is kept of one profile."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from popassess.core.errors import InputError, ProfileError
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from tests.helpers.made_profiles import made, mpi_run, values_of

RUN = made(
    {
        "main": [1, 1],
        "main/MPI_Init": [3, 1],
        "main/MPI_Init/open": [1, 0],
        "main/solve": [2, 1],
        "main/solve/solve": [2, 1],
        "main/solve/solve/MPI_Recv": [0, 2],
        "main/MPI_File_write": [1, 1],
        "main/MPI_File_write/write": [2, 2],
    },
    measures={
        Measure.VISITS: {"main/MPI_File_write": [1, 1], "main/MPI_File_write/write": [50, 50]},
        Measure.BYTES_RECEIVED: {"main/solve/solve/MPI_Recv": [0, 64]},
    },
)


def regions_of(point):
    return {region.name: region for region in point.regions}


@pytest.mark.parametrize(("focus", "runtime", "useful"), [(None, 8, 4), ("whole", 12, 4), ("solve", 4, 3)])
def test_the_focus_sets_the_runtime_and_recursion_counts_once(focus, runtime, useful):
    (point,) = assess([RUN], focus=focus).points

    assert (point.runtime_s, point.value("parallel_efficiency")) == (runtime, pytest.approx(useful / runtime))
    assert ("MPI_Init" in regions_of(point)) == (focus == "whole")


def test_time_below_an_mpi_call_belongs_to_it_but_visits_do_not():
    regions = regions_of(assess([RUN]).points[0])

    assert list(regions) == ["solve", "MPI_File_write", "main", "MPI_Recv"]
    assert (regions["MPI_File_write"].time_s, regions["MPI_File_write"].visits) == (6, 2)
    assert (regions["MPI_Recv"].caller, regions["MPI_Recv"].bytes_received) == ("solve", 64)
    assert regions["solve"].caller == "main"


@pytest.mark.parametrize("typed", ["slove", "SOLVE", "olv"])
def test_an_unknown_focus_gets_suggestions(typed):
    with pytest.raises(InputError, match=rf"run has no region named '{typed}'\.\nDid you mean 'solve'"):
        assess([RUN], focus=typed)


def test_a_focus_needs_elapsed_time_by_region():
    with pytest.raises(InputError, match="holds no elapsed time by region"):
        assess([made({"f": [1]}, stated={Quantity.RUNTIME: 2})], focus="f")


def test_a_focus_without_computation_gives_reasons_not_zeros():
    (point,) = assess([RUN], focus="MPI_Recv").points

    assert point.runtime_s == 2
    assert {metric.value for metric in point.metrics.values()} == {None}


def test_a_focus_inside_parallel_code_lasts_as_long_as_its_slowest_thread():
    (point,) = assess([made({"main/parallel/work": [1, 4]}, threads=2)], focus="work").points

    assert (point.runtime_s, point.value("parallel_efficiency")) == (4, 0.625)


def test_regions_say_where_imbalance_and_serial_time_arise():
    run = made(
        {
            "main/pack": [1, 0, 3, 0],
            "main/parallel/pack": [1, 1, 1, 1],
            "main/parallel/work": [2, 4, 6, 2],
            "main/parallel/barrier": [2, 0, 0, 4],
            "main/MPI_Wait": [4, 0, 0, 0],
        },
        threads=2,
        places={"work": ("flux.c", 12)},
    )

    regions = regions_of(assess([run]).points[0])

    work, pack = regions["work"], regions["pack"]
    assert (work.max_s, work.slowest_rank, work.file, work.line) == (6, 1, "flux.c", 12)
    assert (work.load_balance, work.share) == pytest.approx((3.5 / 6, 14 / 32))
    assert (work.rank_excess_s, work.thread_excess_s, work.serial_s) == (2, 1.5, None)
    assert (pack.rank_excess_s, pack.thread_excess_s, pack.serial_s) == (1, 0, 2)


def test_openmp_management_is_taken_out_of_useful_time():
    run = made({"parallel": [4, 4]}, threads=2, measures={Measure.OPENMP_MANAGEMENT: {"parallel": [2, 0]}})

    (point,) = assess([run]).points

    assert point.time_by_kind == {"useful": 3, "openmp_management": 1}
    assert values_of(point, "parallel_efficiency") == [0.75]


def test_a_large_job_is_cut_down_with_its_extremes_kept():
    useful = np.full(1000, 5.0) + np.arange(1000) % 7 / 100
    useful[[333, 777]] = 1, 9

    (point,) = assess([mpi_run(useful.tolist(), hosts=tuple(f"n{rank // 2}" for rank in range(1000)))]).points

    bands = point.rank_bands
    assert (len(bands), len(point.hosts), point.nodes) == (128, 128, 500)
    assert [rank for band in bands for rank in range(band.first_rank, band.last_rank + 1)] == list(
        range(1000)
    )
    assert (min(band.min_s for band in bands), max(band.max_s for band in bands)) == (1, 9)
    assert all(band.mean_s + band.mpi_s == pytest.approx(9) for band in bands)
    assert {"n166", "n388"} <= {host.name for host in point.hosts}


def test_many_functions_do_not_crowd_out_the_other_kinds():
    run = made({f"f{index}": [index + 1] for index in range(300)} | {"MPI_Send": [0.5]})

    names = list(regions_of(assess([run]).points[0]))

    assert (len(names), names[0], names[-1]) == (201, "f299", "MPI_Send")


def test_each_call_path_is_read_a_bounded_number_of_times():
    run = made({f"main/parallel/f{index}": [1, 2] for index in range(50)}, threads=2)
    asked = []

    class Counted:
        def total(self, paths):
            asked.extend(paths.tolist())
            return run.values[Measure.TIME].total(paths)

    assess([replace(run, values={Measure.TIME: Counted()})])

    assert len(asked) <= 2 * 52 + 1  # by kind, by region, and the serial path


def test_a_profile_is_let_go_before_the_next_is_read():
    alive = []

    def profiles():
        for ranks in (1, 2, 3):
            assert not any(reference() for reference in alive)
            held = [mpi_run([1] * ranks)]
            alive.append(weakref.ref(held[0]))
            yield held.pop()

    gc.disable()
    try:
        assert len(assess(profiles()).points) == 3
    finally:
        gc.enable()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_times_that_are_not_numbers_are_refused(bad):
    with pytest.raises(ProfileError, match="run holds times that are not numbers"):
        assess([made({"main": [1, bad]})])


def test_no_runs_are_refused():
    with pytest.raises(InputError, match="no runs"):
        assess([])


@pytest.mark.parametrize("threads", [2, 3, 8, 12])
def test_the_thread_excess_of_a_job_with_more_ranks_than_threads(threads):
    work = np.random.default_rng(threads).uniform(1, 2, (13, threads))
    run = made({"main/parallel/work": work.ravel()}, threads=threads)
    (region,) = assess([run]).points[0].regions
    assert region.thread_excess_s == pytest.approx(work.max(axis=1).mean() - work.mean())
