"""The built-in profiler as a study uses it. tests/collector has what it measures."""

import shutil

import pytest

from popassess.collector.build import LIBRARY_NAME
from popassess.core.context import Shape
from popassess.core.errors import InputError, PopassessError
from popassess.experiments.profilers.base import RunSpec
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.profilers import HEAT, Bench, by_region, compiled, mpich_bin
from tests.helpers.recording import SOURCES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("scenes"), SOURCES / "scenes.c", "-g", "-pthread")


def test_the_demo_solver_gives_one_answer_and_its_imbalance_lands_in_burn_fuel(tmp_path):
    bench = Bench(tmp_path, [compiled(tmp_path, HEAT, "-O2", "-g", "-lm"), 1024, 8])
    profiler = bench.prepared()
    (_, alone), (run, shared) = (bench.run(profiler.launch, ranks) for ranks in (1, 3))
    assert "energy conserved" in alone.stdout
    assert alone.stdout.partition("(")[0] == shared.stdout.partition("(")[0]
    fuelled, _, bare = by_region(read(profiler.result(run)))["burn_fuel"]
    assert fuelled > 2 * bare


def test_a_wrapper_script_in_an_awkward_folder_works_and_keeps_the_sites_preload(tmp_path, scenes):
    folder = tmp_path / "a b:$(c) 'é\""
    folder.mkdir()
    script = folder / "n=1.sh"
    script.write_text('#!/bin/sh\necho "$LD_PRELOAD" > preloaded; "$1" pcontrol; echo done\n')
    script.chmod(0o755)
    bench = Bench(folder, [script, shutil.copy(scenes, folder)], environment={"LD_PRELOAD": "libm.so.6"})
    result = bench.measure()
    assert by_region(read(result))["step"].all()
    assert (result.parent / "preloaded").read_text().endswith(":libm.so.6\n")


def test_one_library_fits_every_mpi_and_is_linked_to_none(tmp_path, scenes):
    program = compiled(tmp_path, SOURCES / "scenes.c", "-pthread", compiler=mpich_bin() / "mpicc")
    bench = Bench(tmp_path, [program, "traffic"], mpicc="no-mpicc", launcher=(mpich_bin() / "mpiexec",))
    assert read(bench.measure()).provenance["mpi"].startswith("MPICH")
    assert "libmpi" not in bench.shell(["ldd", f"./{LIBRARY_NAME}"]).stdout


@pytest.mark.parametrize(
    ("flag", "cause"), [("-static", "linked statically"), ("-fsanitize=thread", "sanitiser")]
)
def test_an_unfit_program_is_refused(tmp_path, flag, cause):
    (tmp_path / "alone.c").write_text("int main(void) { return 0; }")
    with pytest.raises(InputError, match=cause):
        Bench(tmp_path, [compiled(tmp_path, tmp_path / "alone.c", flag, compiler="cc")]).prepared()


def test_a_missing_compiler_is_named(tmp_path, scenes):
    for tool in ("env", "sh"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    with pytest.raises(InputError, match="needs a C compiler: gcc, clang, cc or no-mpicc"):
        Bench(tmp_path, [scenes], mpicc="no-mpicc", environment={"PATH": str(tmp_path)}).prepared()


def test_a_program_with_address_sanitiser_is_measured(tmp_path):
    program = compiled(tmp_path, SOURCES / "scenes.c", "-pthread", "-fsanitize=address")
    bench = Bench(tmp_path, [program, "pcontrol"], environment={"ASAN_OPTIONS": "detect_leaks=0"})
    assert by_region(read(bench.measure()))["MPI_Barrier"].all()


def test_a_wrong_world_size_stops_the_run_at_once(tmp_path, scenes):
    bench = Bench(tmp_path, [scenes, "traffic"])
    run, done = bench.run(bench.prepared().launch, ranks=4, started=1)
    assert done.returncode
    assert "world size is 1, but 4 ranks were requested" in done.stderr
    assert not (run.folder / "data").exists()


def test_of_two_mpi_programs_in_one_run_the_longer_is_assessed(tmp_path, scenes):
    script = '"$0" none && "$1" 1 1 0 0 0 0'
    imbalance = compiled(tmp_path, SOURCES.parents[1] / "data/recorded/programs/imbalance.c")
    bench = Bench(tmp_path, ["sh", "-c", script, scenes, imbalance])
    profiler, run = bench.prepared(), RunSpec(tmp_path, bench.command, 1, 1)
    assert bench.shell(profiler.launch(run).command).returncode == 0
    assert read(profiler.result(run)).provenance["program"] == "imbalance"


def test_threads_that_were_planned_and_never_ran_are_no_cores(tmp_path, scenes):
    assessment = assess(
        [read(Bench(tmp_path, [scenes, "pcontrol"]).measure(ranks=1), Shape(ranks=1, threads=2))]
    )
    assert (assessment.points[0].label, assessment.points[0].cores) == ("1x1", 1)
    assert "1x1 of a planned 1x2" in next(
        each.message for each in assessment.warnings if each.code == "shape"
    )


def test_a_command_that_starts_no_program_is_explained(tmp_path):
    with pytest.raises(PopassessError, match="saw no program"):
        Bench(tmp_path, ["sh", "-c", "exit"]).measure()
