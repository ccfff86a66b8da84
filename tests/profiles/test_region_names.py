"""MPI calls and OpenMP constructs are recognised in Cube and OTF2 files that do not mark them."""

import numpy as np
import pytest
from otf2 import Paradigm

from benchmarks.cubex_writer import Call, Cubex, Metric
from popassess.core.kind import Kind
from popassess.metrics import assess
from popassess.profiles import read
from popassess.profiles.region_names import mpi_call
from tests.helpers.cubes import edited_recording
from tests.helpers.made_profiles import codes, values_of
from tests.helpers.traces import Run

KINDS = {
    "MPI_Allreduce": Kind.MPI,
    "pmpi_init_thread_": Kind.MPI_STARTUP,
    "mpi_file_write_all_": Kind.MPI_IO_DATA,
    "PMPI_File_open": Kind.MPI_IO_METADATA,
    "MPI_helper": Kind.USEFUL,
    "mpi_setup": Kind.USEFUL,
    "!$omp implicit barrier @a.c:9": Kind.OPENMP_BARRIER,
    "!$omp ibarrier @a.c:9": Kind.OPENMP_BARRIER,
    "!$omp taskwait @a.c:9": Kind.OPENMP_BARRIER,
    "!$omp critical(sum) @a.c:4": Kind.OPENMP_LOCK,
    "!$omp critical sblock @a.c:4": Kind.USEFUL,
    "!$omp create task @a.c:4": Kind.OPENMP_MANAGEMENT,
    "!$omp parallel @a.c:2": Kind.USEFUL,
    "omp_set_nest_lock": Kind.OPENMP_LOCK,
    "omp_my_lock": Kind.USEFUL,
    "OpenMP barrier": Kind.OPENMP_BARRIER,
    "OpenMP barrier test": Kind.USEFUL,
}


@pytest.mark.parametrize(
    "name",
    [
        *("MPI_Send", "PMPI_Send", "MPI_Send_c", "MPI_Send()", "int MPI_Send(const void*, int)"),
        *("mpi_send", "mpi_send_", "mpi_send__", "MPI_SEND", "pmpi_send_", "mpi_send_f08_", "MPI_Send_f08ts"),
    ],
)
def test_every_spelling_of_a_call_is_known(name):
    assert mpi_call(name) == "MPI_Send"


@pytest.mark.parametrize(
    "name",
    ["MPI_helper", "mpi_setup_", "MPI_Send_halo", "MPI_send", "mpi_Init", "my_mpi_send", "grid::mpi_send"],
)
def test_a_function_of_the_program_is_no_call(name):
    assert mpi_call(name) is None


def cube_of(folder, paradigms):
    calls = [Call("main", -1), *(Call(name, 0, paradigm) for name, paradigm in paradigms.items())]
    return read(Cubex(calls, [Metric("time", np.ones((len(calls), 1)))], 1).write(folder / "a.cubex"))


def trace_of(folder, paradigms):
    run = Run(folder, 1)
    for name, paradigm in paradigms.items():
        run.ranks[0].work(1, name, paradigm=getattr(Paradigm, paradigm.upper()))
    return run.read()


def kinds_in(profile, names):
    return {region.name: region.kind for region in profile.tree.regions if region.name in names}


@pytest.mark.parametrize("write", [cube_of, trace_of])
@pytest.mark.parametrize("paradigm", ["user", "compiler", "unknown"])
def test_unmarked_regions_get_the_kind_that_their_names_imply(tmp_path, write, paradigm):
    profile = write(tmp_path, dict.fromkeys(KINDS, paradigm))

    assert kinds_in(profile, KINDS) == KINDS
    assert [region.name for region in profile.tree.regions if region.opens_team] == ["!$omp parallel @a.c:2"]
    assert [notice.code for notice in profile.notices] == ["mpi_by_name"]


@pytest.mark.parametrize("write", [cube_of, trace_of])
def test_beside_marked_calls_a_compiled_function_is_the_programs_own(tmp_path, write):
    profile = write(tmp_path, {"MPI_Barrier": "mpi", "mpi_start": "compiler"})

    assert (kinds_in(profile, ["mpi_start"]), profile.notices) == ({"mpi_start": Kind.USEFUL}, ())


def test_a_recording_with_mpi_marked_as_user_code_keeps_its_efficiencies(tmp_path):
    file = edited_recording("imbalance/4x1", tmp_path, (b"<paradigm>mpi<", b"<paradigm>user<"))

    assessment = assess([read(file)])

    found = values_of(assessment.points[0], "parallel_efficiency", "load_balance", "communication_efficiency")
    assert (found, codes(assessment)) == (pytest.approx([0.801, 0.869, 0.922], abs=1e-3), ["mpi_by_name"])


def test_a_hybrid_recording_without_paradigms_or_roles_keeps_its_efficiencies(tmp_path):
    same = assess([read(edited_recording("hybrid/2x2", tmp_path))]).points[0]
    bare = assess([read(edited_recording("hybrid/2x2", tmp_path, (rb"<(paradigm|role)>.*", b"")))]).points[0]

    assert bare.quantities == pytest.approx(same.quantities)
