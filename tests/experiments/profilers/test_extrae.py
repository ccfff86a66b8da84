"""`profiler: extrae`. Real runs need `mpi2prv` on PATH; the rest uses an installation of empty files."""

from xml.etree import ElementTree

import pytest
from pydantic import ValidationError

from popassess.core.errors import InputError, PopassessError
from popassess.experiments.profilers.base import RunSpec
from popassess.experiments.profilers.extrae import ExtraeOptions, config_for_study, library_names
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.profilers import PROGRAMS, Bench, compiled, needs_extrae

CONFIG = """<?xml version='1.0'?>
<trace enabled="yes" initial-mode="detail" type="paraver">
  <mpi enabled="yes"/> <openmp enabled="yes"/>
  <callers enabled="yes"><mpi enabled="yes">1-2</mpi></callers>
  <storage enabled="yes">
    <trace-prefix enabled="yes">mine</trace-prefix><final-directory enabled="yes">mine</final-directory>
  </storage>
  <merge enabled="yes"/>
</trace>
"""


@pytest.fixture
def bench(tmp_path):
    home = tmp_path / "my extrae"
    for name in ("bin/mpi2prv", "lib64/libmpitrace.so", "lib64/libompitrace.so"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch(0o755)
    return Bench(tmp_path, ["sh"], environment={"EXTRAE_HOME": str(home), "EXTRAE_CONFIG_FILE": ""})


def words(bench, threads=1, **options):
    run = RunSpec(bench.root / "run", bench.command, 2, threads)
    return bench.prepared(profiler="extrae", extrae=options).launch(run).command


@pytest.mark.parametrize(
    ("sonames", "imports", "has_threads", "name"),
    [
        ("libmpi.so.40", " U MPI_Init", True, "mpitrace"),
        ("libmpi.so.12 libmpifort.so.12 libgfortran.so.5", " U MPI_Init_thread", False, "mpitrace"),
        ("libmpi.so.40 libgomp.so.1", " U MPI_Init", False, "ompitrace"),
        ("libmpi.so.12 libiomp5.so", " U mpi_init_thread_", True, "ompitracef"),
        ("libmpi.so.40 libgfortran.so.5", " U start_solver_", False, "mpitracef"),
        ("libomp.so.5", "", True, "omptrace"),
        ("", "", False, "mpitrace"),
        ("", "", True, "ompitrace"),
    ],
)
def test_the_library_fits_the_program(sonames, imports, has_threads, name):
    assert library_names(sonames.split(), imports, has_threads=has_threads)[-1] == name


def test_a_launch_traces_from_mpi_init_into_the_runs_folder(bench):
    assert {
        f"{bench.root}/my extrae/lib64/libompitrace.so",
        f"EXTRAE_DIR={bench.root}/run/extrae/intermediate",
        "EXTRAE_SKIP_AUTO_LIBRARY_INITIALIZE=1",
        "EXTRAE_COUNTERS=PAPI_L2_DCM,PAPI_TOT_CYC",
    } <= set(words(bench, 2, counters="PAPI_L2_DCM, PAPI_TOT_CYC"))
    assert not any("COUNTERS" in word for word in words(bench, counters="none"))


def test_a_missing_library_and_a_config_in_the_environment_are_refused(bench):
    with pytest.raises(InputError, match=r"has no libcudampitrace\.so"):
        words(bench, library="libcudampitrace.so")
    bench.environment["EXTRAE_CONFIG_FILE"] = "mine.xml"
    with pytest.raises(InputError, match=r"EXTRAE_CONFIG_FILE names mine\.xml"):
        words(bench)


def test_a_config_keeps_all_but_its_storage_and_merge(tmp_path):
    (path := tmp_path / "extrae.xml").write_text(CONFIG, encoding="utf-8-sig")
    trace = ElementTree.fromstring(config_for_study(path))
    assert [each.tag for each in trace] == ["mpi", "openmp", "callers", "storage"]
    assert [each.text for each in trace.find("storage")] == ["TRACE", "$EXTRAE_DIR$", "$EXTRAE_DIR$"]
    with pytest.raises(ValidationError, match="takes its counters from that file"):
        ExtraeOptions(config=path, counters="none")


@pytest.mark.parametrize(
    ("text", "cause"), [(CONFIG[:150], "cannot be read as XML"), ('<trace enabled="no"/>', "does not switch")]
)
def test_a_config_that_would_record_nothing_is_refused(tmp_path, text, cause):
    (path := tmp_path / "extrae.xml").write_text(text)
    with pytest.raises(InputError, match=cause):
        config_for_study(path)


@pytest.mark.parametrize(("ending", "cause"), [("ttmp", "are unfinished"), ("mpit", "did not merge")])
def test_files_that_gave_no_trace_are_explained_and_kept(bench, ending, cause):
    (left := bench.root / f"extrae/intermediate/set-0/TRACE.{ending}").parent.mkdir(parents=True)
    left.touch()
    with pytest.raises(PopassessError, match=cause):
        bench.prepared(profiler="extrae").result(RunSpec(bench.root, bench.command, 2, 1))
    assert left.exists()


@pytest.mark.slow
@needs_extrae
@pytest.mark.parametrize(
    ("source", "compiler", "arguments", "function"),
    [
        ("imbalance.c", "mpicc -pie -fPIE", "1 1 0 0.6 0 0", "check_residual"),
        ("imbalance.c", "mpicc -no-pie", "1 1 0 0.6 0 0", "check_residual"),
        ("hybrid.c", "mpicc -fopenmp", "1 0 1 0.6 0", "check_residual"),
        ("fortran_mpi.F90", "mpif90", "1 1 0.6", "MAIN__"),
    ],
)
def test_a_real_run_leaves_one_trace_with_its_callers(tmp_path, source, compiler, arguments, function):
    (folder := tmp_path / "a b").mkdir()
    program = compiled(folder, PROGRAMS / source, "-g", compiler=compiler)
    bench = Bench(folder, [program, *arguments.split()], environment={"OMP_NUM_THREADS": "2"})
    trace = bench.measure(profiler="extrae")
    assert sorted(path.name for path in trace.parent.iterdir()) == ["trace.pcf", "trace.prv", "trace.row"]
    assert function in trace.with_suffix(".pcf").read_text()
    assert assess([read(trace)]).points[0].value("load_balance") is not None


@pytest.mark.slow
@needs_extrae
def test_a_cut_trace_and_a_missing_counter_are_failures(tmp_path):
    bench = Bench(tmp_path, [compiled(tmp_path, PROGRAMS / "hot.c"), 1, 1, 0])
    profiler = bench.prepared(profiler="extrae", extrae={"counters": "NO_SUCH_COUNTER"})
    run, _ = bench.run(profiler.launch)
    with pytest.raises(PopassessError, match="lacks the counters NO_SUCH_COUNTER"):
        profiler.result(run)
    trace = run.folder / "extrae/trace.prv"
    trace.write_bytes(trace.read_bytes()[: trace.stat().st_size // 2])
    with pytest.raises(PopassessError, match="cut short"):
        profiler.result(run)
    assert (run.folder / "extrae/intermediate/TRACE.mpits").exists()
