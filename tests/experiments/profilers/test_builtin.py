"""The built-in profiler on real programs, with Open MPI and with MPICH."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from popassess.collector.pmpi_format import read_ranks
from popassess.core.errors import InputError, PopassessError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.experiments.profilers.base import RunSpec
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.profilers import HEAT, PROGRAMS, Bench, by_region, compiled, mpich_bin, region_named

pytestmark = pytest.mark.slow
OURS = Path(__file__).parent / "programs"


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("scenes"), OURS / "scenes.c", "-g", "-pthread")


def with_mpich(folder, command):
    return Bench(folder, command, mpicc=str(mpich_bin() / "mpicc"), launcher=(mpich_bin() / "mpiexec",))


def line_of(source, text):
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def test_the_constructed_load_balance_is_measured_and_placed(tmp_path):
    program = compiled(tmp_path, PROGRAMS / "imbalance.c", "-O2", "-g")
    result = Bench(tmp_path, [program, 2, 4, 0.4, 0.5, 0.2, 0.1]).measure(ranks=4)
    program.unlink()
    profile = read(result)
    # Rank 3 works 0.2 + 2 * (1.5 + 0.1); the mean is 0.2 + 2 * (1 + 0.1) + 0.1 / 4.
    assert assess([profile]).points[0].value("load_balance") == pytest.approx(2.425 / 3.4, abs=0.02)
    name = "check_residual (work before MPI_Allreduce)"
    assert by_region(profile)[name] == pytest.approx([1.2, 1.867, 2.533, 3.2], abs=0.2)
    region = region_named(profile, name)
    assert (Path(region.file).name, region.line) == (
        "imbalance.c",
        line_of(Path(region.file), "MPI_Allreduce"),
    )
    assert not profile.sees_threads
    assert len(profile.hosts) == 4


def test_the_demo_solver_gives_one_answer_and_its_imbalance_lands_in_burn_fuel(tmp_path):
    bench = Bench(tmp_path, [compiled(tmp_path, HEAT, "-O2", "-g", "-lm"), 1024, 8])
    profiler = bench.prepared()
    (_, alone), (run, shared) = (bench.run(profiler.launch, ranks) for ranks in (1, 3))
    assert "energy conserved" in alone.stdout
    assert alone.stdout.partition("(")[0] == shared.stdout.partition("(")[0]
    fuelled, _, bare = by_region(read(profiler.result(run)))["burn_fuel (work before MPI_Allreduce)"]
    assert fuelled > 2 * bare


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_counts_bytes_and_kinds(tmp_path, scenes, mpi):
    if mpi == "mpich":
        program = compiled(tmp_path, OURS / "scenes.c", "-pthread", compiler=mpich_bin() / "mpicc")
        bench = with_mpich(tmp_path, [program, "traffic"])
    else:
        bench = Bench(tmp_path, [scenes, "traffic"])
    profile = read(bench.measure())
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


def test_pcontrol_chooses_what_is_measured(tmp_path, scenes):
    profile = read(Bench(tmp_path, [scenes, "pcontrol"]).measure())
    assert list(by_region(profile, Measure.VISITS)["MPI_Barrier"]) == [2, 2]
    assert "pcontrol" in [notice.code for notice in profile.notices]


def test_calls_from_many_threads_are_all_counted_and_give_no_false_efficiency(tmp_path, scenes):
    result = Bench(tmp_path, [scenes, "threads"]).measure()
    assert [record.other_calls for record in read_ranks(result)] == [60_001, 60_001]
    profile = read(result)
    assert list(by_region(profile, Measure.VISITS)["MPI_Iprobe"]) == [20_000, 20_000]
    assert "scorep" in profile.gaps[Quantity.USEFUL_MEAN]
    assert assess([profile]).points[0].value("parallel_efficiency") is None


def test_a_program_that_forks_and_skips_its_exit_handlers_keeps_its_profile(tmp_path, scenes):
    times = by_region(read(Bench(tmp_path, [scenes, "abrupt"]).measure()))
    assert "MPI_Finalize" in times
    assert "(work after MPI_Finalize)" not in times


@pytest.mark.parametrize("flags", [[], ["-DF08"]], ids=["mpi", "mpi_f08"])
def test_fortran_modules(tmp_path, flags):
    program = compiled(tmp_path, PROGRAMS / "fortran_mpi.F90", "-g", *flags, compiler="mpif90")
    profile = read(Bench(tmp_path, [program, 2, 0.3, 0.5]).measure())
    (name,) = (name for name in by_region(profile) if "before MPI_Allreduce" in name)
    assert re.match(r"(physics::)?solve ", name)
    assert by_region(profile)[name] == pytest.approx([0.3, 0.9], abs=0.1)
    assert region_named(profile, name).line == line_of(PROGRAMS / "fortran_mpi.F90", "MPI_Allreduce")
    assert list(by_region(profile, Measure.BYTES_SENT)["MPI_Allreduce"]) == [16, 16]


def test_fortran_with_mpif_h(tmp_path):
    result = Bench(tmp_path, [compiled(tmp_path, OURS / "old_style.f90", compiler="mpif90")]).measure()
    assert (result.parent / "named.dat").exists()
    sent = by_region(read(result), Measure.BYTES_SENT)
    assert list(sent["MPI_Allreduce"]) == [20, 20]
    assert "MPI_Finalize" not in sent


def test_mpi4py_gets_its_python_function_and_line(tmp_path):
    script = PROGRAMS / "py_mpi.py"
    profile = read(with_mpich(tmp_path, [mpich_bin() / "python", script, 2, 0.3, 0.5]).measure())
    name = "solve (work before MPI_Barrier)"
    assert by_region(profile)[name] == pytest.approx([0.3, 0.9], abs=0.1)
    region = region_named(profile, name)
    assert (region.file, region.line) == (str(script), line_of(script, "Barrier"))


@pytest.mark.parametrize(("flags", "function"), [([], "step"), (["-s"], "scenes")])
def test_without_debug_information_names_come_from_symbols_or_the_file(tmp_path, flags, function):
    program = compiled(tmp_path, OURS / "scenes.c", "-pthread", *flags)
    profile = read(Bench(tmp_path, [program, "pcontrol"]).measure())
    assert region_named(profile, f"{function} (work before MPI_Barrier)").line is None


def test_a_stripped_cplusplus_library_gives_its_exported_names(tmp_path):
    melt = ["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"]
    times = by_region(read(Bench(tmp_path, melt).measure()))
    assert "LAMMPS_NS::CommBrick::reverse_comm (work before MPI_Irecv)" in times


def test_a_wrapper_script_in_an_awkward_folder_works_and_keeps_the_sites_preload(tmp_path, scenes):
    folder = tmp_path / "a b:$(c) 'é\""
    folder.mkdir()
    script = folder / "n=1.sh"
    script.write_text('#!/bin/sh\necho "$LD_PRELOAD" > preloaded; "$1" pcontrol; echo done\n')
    script.chmod(0o755)
    bench = Bench(folder, [script, shutil.copy(scenes, folder)], environment={"LD_PRELOAD": "libm.so.6"})
    result = bench.measure()
    assert "step (work before MPI_Barrier)" in by_region(read(result))
    assert (result.parent / "preloaded").read_text().endswith(":libm.so.6\n")


def test_a_program_of_another_mpi_is_refused_with_the_mpicc_that_it_needs(tmp_path):
    program = compiled(tmp_path, OURS / "scenes.c", "-pthread", compiler=mpich_bin() / "mpicc")
    with pytest.raises(InputError, match="another MPI") as refusal:
        Bench(tmp_path, [program]).prepared()
    assert str(mpich_bin() / "mpicc") in refusal.value.fix


def test_another_mpi_behind_a_script_is_stopped_at_its_first_call(tmp_path, scenes):
    bench = with_mpich(tmp_path, ["sh", "-c", 'exec "$0" traffic', scenes])
    _, done = bench.run(bench.prepared().launch, ranks=1)
    assert done.returncode
    assert re.search(r"uses the MPI library \S+libmpi.so.40, but .* built for libmpi.so.12", done.stderr)


def test_a_static_program_is_refused(tmp_path):
    (tmp_path / "alone.c").write_text("int main(void) { return 0; }")
    with pytest.raises(InputError, match="linked statically"):
        Bench(tmp_path, [compiled(tmp_path, tmp_path / "alone.c", "-static", compiler="cc")]).prepared()


def test_a_missing_mpicc_is_named(tmp_path, scenes):
    with pytest.raises(InputError, match=r"(?s)no-mpicc.*Set `mpicc`"):
        Bench(tmp_path, [scenes], mpicc="no-mpicc").prepared()


def test_a_wrong_world_size_stops_the_run_at_once(tmp_path, scenes):
    bench = Bench(tmp_path, [scenes, "traffic"])
    run, done = bench.run(bench.prepared().launch, ranks=4, started=1)
    assert done.returncode
    assert "world size is 1, but 4 ranks were requested" in done.stderr
    assert not (run.folder / "data").exists()


def test_two_mpi_programs_in_one_run_are_not_mixed(tmp_path, scenes):
    bench = Bench(tmp_path, ["sh", "-c", '"$0" none && "$0" none', scenes])
    profiler = bench.prepared()
    done = bench.shell(profiler.launch(RunSpec(tmp_path, bench.command, 1, 1)).command)
    assert done.returncode
    assert "more than one MPI program" in done.stderr


def test_a_program_without_mpi_is_explained(tmp_path):
    with pytest.raises(PopassessError, match="saw no call of MPI_Init"):
        Bench(tmp_path, [sys.executable, "-c", "pass"]).measure()


def test_the_library_is_compiled_once_and_is_not_linked_to_mpi(tmp_path, scenes):
    wrapper = tmp_path / "mpicc"
    wrapper.write_text('#!/bin/sh\necho "$@" >> "$0.calls"; exec mpicc "$@"\n')
    wrapper.chmod(0o755)
    Bench(tmp_path / "first", [scenes]).prepared()
    second = Bench(tmp_path / "second", [scenes], mpicc=str(wrapper))
    second.prepared()
    assert "-shared" not in (tmp_path / "mpicc.calls").read_text()
    assert "libmpi" not in second.shell(["ldd", "./libpopassess.so"]).stdout
