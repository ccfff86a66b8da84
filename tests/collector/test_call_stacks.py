"""Samples of real programs become their functions, with call paths, files and lines."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.profiles.builtin.frames import Library, library_of
from tests.helpers.profilers import PROGRAMS, by_region, compiled, mpich_bin, region_named
from tests.helpers.recording import SOURCES, by_path, codes, line_of, point_of, profile_of

pytestmark = pytest.mark.slow
KERNELS = SOURCES / "kernels.cpp"


def shares(profile):
    seconds = {path: row.sum() for path, row in by_path(profile).items()}
    return {path: own / sum(seconds.values()) for path, own in seconds.items()}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cplusplus_without_frame_pointers_gives_paths_inlined_frames_and_lines(tmp_path, compiler):
    program = compiled(tmp_path, KERNELS, "-O2", "-g", "-fomit-frame-pointer", compiler=compiler)
    profile = profile_of(tmp_path, program)
    found = shares(profile)
    # The standard library's frames between time_step and the comparison are left out.
    expected = {"physics::Grid<3>::relax": 0.5, "smooth": 0.3, "slowly_less": 0.2}
    assert {name: found["main", "time_step", name] for name in expected} == pytest.approx(expected, abs=0.12)
    relax = region_named(profile, "physics::Grid<3>::relax")
    assert (Path(relax.file), relax.line) == (KERNELS, line_of(KERNELS, "void relax"))
    assert point_of(profile).value("parallel_efficiency") > 0.99


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel is written for x86-64")
def test_assembly_without_unwind_tables_keeps_its_callers(tmp_path):
    found = shares(profile_of(tmp_path, compiled(tmp_path, SOURCES / "assembly.c", "-O2", compiler="gcc")))
    assert {path for path in found if path[-1:] == ("kernel",)} == {
        ("main", "directly", NOT_BROKEN_DOWN, "kernel"),
        ("main", "through_pointer", NOT_BROKEN_DOWN, "kernel"),
    }


def test_a_stripped_program_gives_its_own_name_and_says_so(tmp_path):
    profile = profile_of(tmp_path, compiled(tmp_path, KERNELS, "-O2", "-s", compiler="g++"))
    assert shares(profile)["kernels (no symbols)",] > 0.95
    assert "stripped" in codes(profile)


def test_a_stripped_library_gives_the_names_that_it_exports(tmp_path):
    profile = profile_of(tmp_path, "lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none")
    found = {path: share for path, share in shares(profile).items() if "MPI_Init" not in path}
    assert max(found, key=found.get)[-2:] == ("LAMMPS_NS::Verlet::run", "LAMMPS_NS::PairLJCut::compute")


@pytest.mark.parametrize("flags", [[], ["-DF08"]], ids=["mpi", "mpi_f08"])
def test_fortran_modules(tmp_path, flags):
    program = compiled(tmp_path, PROGRAMS / "fortran_mpi.F90", "-g", *flags, compiler="mpif90")
    profile = profile_of(tmp_path, "mpiexec", "-n", 2, program, 2, 0.3, 0.5)
    assert by_path(profile)["main", "physics::solve", "physics::advance"] == pytest.approx(
        [0.3, 0.9], abs=0.1
    )
    assert region_named(profile, "physics::advance").line == line_of(
        PROGRAMS / "fortran_mpi.F90", "rc = usleep"
    )
    assert list(by_path(profile, Measure.BYTES_SENT)["main", "physics::solve", "MPI_Allreduce"]) == [16, 16]
    assert point_of(profile).value("serialisation_efficiency") > 0.9


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_python_frames_are_joined_with_native_ones(tmp_path, mpi):
    """With Open MPI 4, mpi4py must also not find our wrappers of the functions that only MPI 4 has."""
    script, launcher = SOURCES / "arrays.py", "mpiexec" if mpi == "openmpi" else mpich_bin() / "mpiexec"
    library = subprocess.check_output(["mpicc", "--showme:libdirs"], text=True).split()[0] + "/libmpi.so"
    variables = (
        {"MPI4PY_LIBMPI": library, "MPI4PY_MPIABI": mpi, "LD_LIBRARY_PATH": ""} if mpi == "openmpi" else {}
    )
    profile = profile_of(tmp_path, launcher, "-n", 2, mpich_bin() / "python", script, **variables)
    seconds = by_path(profile)
    native = sum(
        row for path, row in seconds.items() if path[:3] == ("arrays.py", "step", "compress") and path[3:]
    )
    assert native[0] > 0.25
    assert seconds["arrays.py", "step", "slow_loop"][1] > 0.25
    loop = region_named(profile, "slow_loop")
    assert (Path(loop.file), loop.line) == (script, line_of(script, "sum(["))
    assert list(by_path(profile, Measure.VISITS)["arrays.py", "step", "MPI_Gatherv"]) == [1, 1]
    assert profile.trace


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_workers_samples_continue_the_path_that_forked_it(tmp_path, compiler):
    program = compiled(tmp_path, SOURCES / "teams.c", "-O2", "-g", "-fopenmp", compiler=compiler)
    profile = profile_of(tmp_path, program, "loop")
    seconds = by_path(profile)
    assert all(seconds["main", "sweep", "tile"] > [0.15, 0.35])
    assert seconds["main", "serial_part"][1] == 0
    assert seconds["main", "sweep", "omp implicit barrier"].max() > 0
    assert point_of(profile).quantities[Quantity.SERIAL_IDLE_MEAN] > 0.09


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_tasks_that_run_in_a_barrier_are_work(tmp_path, compiler):
    program = compiled(tmp_path, SOURCES / "teams.c", "-O2", "-g", "-fopenmp", compiler=compiler)
    profile = profile_of(tmp_path, program, "tasks")
    assert by_path(profile)["main", "spawn_tasks", "tile"].sum() > 0.55
    assert region_named(profile, "omp taskwait").kind is Kind.OPENMP_BARRIER


def test_a_wait_deep_among_nested_tasks_is_not_work(tmp_path):
    program = compiled(tmp_path, SOURCES / "teams.c", "-O2", "-g", "-fopenmp", compiler="gcc")
    visits = by_path(profile_of(tmp_path, program, "chain"), Measure.VISITS)
    assert sum(row.sum() for path, row in visits.items() if path[-1:] == ("omp taskwait",)) == 200


@pytest.mark.parametrize(
    "path", ["/lib/ld-linux-x86-64.so.2", "/numpy.libs/libgfortran-040039e1-0352e75f.so.5.0.0"]
)
def test_the_loader_and_a_wheels_runtimes_are_not_the_programs_code(path):
    assert library_of(path) is Library.LANGUAGE_RUNTIME


def test_pthreads_are_sampled_and_give_no_efficiency(tmp_path):
    profile = profile_of(
        tmp_path, compiled(tmp_path, SOURCES / "teams.c", "-g", "-fopenmp", compiler="gcc"), "pthreads"
    )
    assert profile.threads == 2  # the main thread only waits
    assert by_path(profile)["worker", "tile"] == pytest.approx([0.2, 0.4], abs=0.06)
    assert "cannot be told from work" in point_of(profile).metrics["parallel_efficiency"].reason


def test_counters_follow_the_useful_time_on_a_core(tmp_path):
    """Two software clocks stand in for instructions and cycles, so each counts a thread's nanoseconds."""
    program = compiled(tmp_path, KERNELS, "-O2", "-g", compiler="g++")
    one_core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    # It takes a quarter of that core, and nothing is executed while the program waits for it.
    with subprocess.Popen([*one_core, "nice", "-n5", "sh", "-c", "while :; do :; done"]) as rival:
        try:
            profile = profile_of(tmp_path, *one_core, program, POPASSESS_COUNTERS="software")
        finally:
            rival.kill()
    if Measure.CYCLES not in profile.values:
        pytest.skip("this kernel allows no perf events")
    assert by_region(profile, Measure.CYCLES)["smooth"] == pytest.approx([0.3e9], rel=0.3)
    point = point_of(profile)
    assert point.quantities[Quantity.INSTRUCTIONS] == pytest.approx(1e9, rel=0.25)
    assert point.value("ipc_scaling") == point.value("frequency_scaling") == 1
