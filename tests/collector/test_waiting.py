"""Every way of waiting for another rank is replayed as serialisation, in the call that waits."""

import numpy as np
import pytest

from benchmarks.recordings import constructed_runs, factor_errors, record_constructed
from popassess.collector.recording import rank_files
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.profiles import read
from tests.helpers.profilers import by_region, compiled, mpich_bin, region_named
from tests.helpers.recording import SOURCES, codes, point_of, profile_of

pytestmark = pytest.mark.slow
WAITING_CALLS = {
    "wildcard": "MPI_Recv",
    "synchronous": "MPI_Ssend",
    "persistent": "MPI_Wait",
    "reversed": "MPI_Recv",
    "between": "MPI_Bcast",
    "broadcast": "MPI_Bcast",
    "reduce": "MPI_Reduce",
    "ibarrier": "MPI_Wait",
    "neighbours": "MPI_Neighbor_allgather",
    "fence": "MPI_Win_fence",
    "post": "MPI_Win_wait",
    "waitany": "MPI_Waitany",
    "waitsome": "MPI_Waitsome",
    "cancel": "MPI_Waitall",
    "test": "MPI_Test",
    "polite": "MPI_Test",
    "iprobe": "MPI_Iprobe",
    "mprobe": "MPI_Mprobe",
}
OTHER_INTERFACES = ("wildcard", "waitsome", "between", "neighbours", "cancel")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    programs = {}

    def built(source, mpi="mpicc"):
        if (source, mpi) not in programs:
            compiler = "mpicc" if mpi == "mpicc" else mpich_bin() / mpi.replace("mpich", "mpicc")
            folder = tmp_path_factory.mktemp("build")
            programs[source, mpi] = compiled(
                folder, SOURCES / source, "-O2", "-g", "-pthread", compiler=compiler
            )
        return ("mpiexec" if mpi == "mpicc" else mpich_bin() / "mpiexec", "-n", 2, programs[source, mpi])

    return built


@pytest.mark.parametrize(
    ("pattern", "mpi"),
    [(pattern, "mpicc") for pattern in WAITING_CALLS]
    + [(pattern, mpi) for mpi in ("mpich", "mpich_abi") for pattern in OTHER_INTERFACES],
)
def test_ranks_that_take_turns(tmp_path, build, pattern, mpi):
    point = point_of(profile_of(tmp_path, *build("waits.c", mpi), pattern))
    assert point.value("serialisation_efficiency") == pytest.approx(0.5, abs=0.08)
    assert point.quantities[Quantity.IDEAL_RUNTIME] > 0.99  # all four turns, one after the other
    assert not point.metrics["transfer_efficiency"].estimated
    assert point.waits[0].path == ("main", "await_turn", WAITING_CALLS[pattern])


def test_a_focus_on_a_function_is_replayed_too(tmp_path):
    profile = read(record_constructed(constructed_runs()["alternating/4x1"], "gcc", tmp_path))
    assert point_of(profile, focus="solve").value("serialisation_efficiency") == pytest.approx(
        2 / 3, abs=0.05
    )


@pytest.mark.parametrize(
    ("name", "compiler"),
    [
        ("imbalance/2x1", "gcc"),
        ("hybrid/2x2", "gcc"),
        ("hybrid_master/2x2", "clang"),
        ("omp_critical/1x4", "gcc"),
        ("omp_critical/1x4-lock", "clang"),
        ("omp_tasks/1x4", "gcc"),
    ],
)
def test_constructed_programs_give_their_factors_and_functions(tmp_path, name, compiler):
    """`make bench` holds all of them to 0.02, on a machine that does nothing else."""
    run = constructed_runs()[name]
    point = point_of(read(record_constructed(run, compiler, tmp_path)), model="multiplicative")
    assert max(factor_errors(point, run).values()) < 0.05
    expected = run["by_construction"]["function_total_s"]
    seconds = {region.name: region.time_s for region in point.regions if region.name in expected}
    assert seconds == pytest.approx(expected, rel=0.1, abs=0.03)
    assert (point.ranks, point.threads) == (run["ranks"], run["threads"])


def test_the_timeline_has_a_lane_for_each_thread(tmp_path):
    """A step is serial for 0.1 s. Its region then takes 0.1 s on the main thread and 0.3 s on the worker."""
    run = constructed_runs()["omp_amdahl/1x2"] | {
        "program": "hybrid.c",
        "mpi": True,
        "args": "2 0.1 0.4 0 0.5",
    }
    timeline = point_of(read(record_constructed(run, "gcc", tmp_path))).timeline
    assert (timeline.ranks, timeline.threads) == ((0, 0), (0, 1))
    main, worker = ([timeline.kinds[int(cell, 16)] for cell in lane] for lane in timeline.cells)
    shares = [main.count(Kind.OPENMP_BARRIER), worker.count(Kind.USEFUL), worker.count(Kind.IDLE)]
    assert [bins / len(main) for bins in shares] == pytest.approx([0.5, 0.75, 0.25], abs=0.1)


def test_a_program_without_mpi_has_its_barriers_in_the_trace(tmp_path):
    profile = read(record_constructed(constructed_runs()["omp_amdahl/1x2"], "gcc", tmp_path))
    (steps,) = profile.trace.ranks
    in_barrier = [profile.tree.names(path)[-2:] == ("solve", "omp implicit barrier") for path in steps.path]
    expected = by_region(profile)["omp implicit barrier"][0]
    assert np.diff(steps.time)[in_barrier].sum() == pytest.approx(expected, abs=0.001)
    assert expected > 0.5


def test_a_run_with_too_many_calls_is_replayed_in_parts_and_marked(tmp_path, build):
    profile = profile_of(tmp_path, *build("chatter.c"), 600, 1500)
    point = point_of(profile)
    assert point.metrics["serialisation_efficiency"].estimated
    assert not point.metrics["load_balance"].estimated
    assert 0.02 < point.runs[0].replayed_share < 0.5
    assert point.value("serialisation_efficiency") < 0.65
    assert by_region(profile, Measure.VISITS)["MPI_Barrier"].tolist() == [450_000, 450_000]
    files = rank_files(next((tmp_path / "recording").glob("1-*")))
    assert max(path.stat().st_size for path in files.values()) < 10e6


@pytest.mark.parametrize("mpi", ["mpicc", "mpich", "mpich_abi"])
def test_counts_bytes_and_kinds(tmp_path, build, mpi):
    profile = profile_of(tmp_path, *build("scenes.c", mpi), "traffic")
    sent = {name: list(row) for name, row in by_region(profile, Measure.BYTES_SENT).items() if row.any()}
    assert sent == {"MPI_Isend": [48, 48], "MPI_Allgather": [32, 32], "MPI_Gatherv": [32, 0]}
    calls = {
        name: list(row) for name, row in by_region(profile, Measure.VISITS).items() if name[:4] == "MPI_"
    }
    assert len(calls) == 12  # none of those that MPI-IO makes itself
    assert all(visits == [1, 1] for visits in calls.values())
    assert region_named(profile, "MPI_File_write_at_all").kind is Kind.MPI_IO_DATA
    assert region_named(profile, "MPI_File_open").kind is Kind.MPI_IO_METADATA
    assert region_named(profile, "MPI_Init_thread").kind is Kind.MPI_STARTUP
    assert profile.trace


def test_the_trace_and_the_profile_hold_the_same_time(tmp_path, build):
    profile = profile_of(tmp_path, *build("scenes.c"), "traffic")
    traced = [rank.time[-1] - rank.time[0] for rank in profile.trace.ranks]
    assert sum(by_region(profile).values()) == pytest.approx(traced, abs=1e-4)


def test_pcontrol_chooses_what_is_measured(tmp_path, build):
    profile = profile_of(tmp_path, *build("scenes.c"), "pcontrol")
    assert list(by_region(profile, Measure.VISITS)["MPI_Barrier"]) == [2, 2]
    assert "pcontrol" in codes(profile)
    assert point_of(profile).value("transfer_efficiency")


def test_calls_from_many_threads_give_no_false_efficiency(tmp_path, build):
    profile = profile_of(tmp_path, *build("scenes.c"), "threads")
    assert list(by_region(profile, Measure.VISITS)["MPI_Iprobe"]) == [20_000, 20_000]
    assert "mpi_from_threads" in codes(profile)
    assert point_of(profile).value("parallel_efficiency") is None


def test_fortran_with_mpif_h(tmp_path):
    profile = profile_of(
        tmp_path, "mpiexec", "-n", 2, compiled(tmp_path, SOURCES / "old_style.f90", compiler="mpif90")
    )
    assert list(by_region(profile, Measure.BYTES_SENT)["MPI_Allreduce"]) == [20, 20]
    assert {use.file for use in point_of(profile).file_io.files} == {"named.dat"}


def test_fortrans_calls_with_c_pointers_are_mpi_time(tmp_path):
    profile = profile_of(
        tmp_path, "mpiexec", "-n", 2, compiled(tmp_path, SOURCES / "cptr.f90", compiler="mpif90")
    )
    point = point_of(profile)
    assert point.value("load_balance") == pytest.approx(0.5, abs=0.02)
    assert point.waits[0].path[-1] == "MPI_Win_allocate"
