"""The Score-P launcher with a real Score-P."""

import os
import shutil
import subprocess

import pytest

from popassess.core.errors import InputError, PopassessError
from popassess.core.profile import Measure
from popassess.experiments.profilers import instrumentation
from popassess.experiments.profilers.options import ProfilerOptions
from popassess.experiments.profilers.scorep.profile import has_counters
from popassess.profiles import read
from tests.helpers.profilers import HEAT, PROGRAMS, Bench, by_region, compiled, needs_scorep

pytestmark = [pytest.mark.slow, needs_scorep]
QUICK = {"counters": "none", "filter": "none"}


@pytest.fixture(scope="module")
def hot(tmp_path_factory):
    program = compiled(tmp_path_factory.mktemp("hot"), PROGRAMS / "hot.c", "-O1", compiler="scorep mpicc")
    return [program, 2, 500_000, 0.02]


@pytest.fixture
def awkward(tmp_path):
    return tmp_path / "a b $(c) 'é"


def measure(bench, **options):
    return bench.measure(profiler="scorep", scorep=options)


def test_the_trial_run_filters_small_functions(awkward, hot):
    bench = Bench(awkward, hot)
    names = by_region(read(measure(bench)))
    assert {"assemble", "factorise"} <= names.keys()
    assert not {"cell_index", "limiter"} & names.keys()
    assert len(bench.trials) == 2


def test_the_studys_patterns_override_the_trial_and_the_trace_is_never_flushed(tmp_path, hot):
    result = measure(Bench(tmp_path, hot), counters="none", trace=True, include="limiter", exclude="fact*")
    profile = read(result)
    visits = by_region(profile, Measure.VISITS)
    assert list(visits["limiter"]) == [500_000, 500_000]
    assert not {"cell_index", "factorise", "TRACE BUFFER FLUSH"} & visits.keys()
    assert profile.trace is not None


def test_a_filter_in_the_environment_is_kept(tmp_path, hot):
    own = tmp_path / "own.filter"
    own.write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE assemble cell_index SCOREP_REGION_NAMES_END\n")
    bench = Bench(tmp_path, hot, environment={"SCOREP_FILTERING_FILE": str(own)})
    names = by_region(read(measure(bench, counters="none")))
    assert ("limiter" in names, "assemble" in names, bench.trials) == (True, False, {})


def test_counters_are_probed(tmp_path, hot):
    result = measure(Bench(tmp_path / "good", hot), filter="none", counters=["ru_utime"], exclude="*")
    assert has_counters(result / "profile.cubex", ["ru_utime"])
    for name in ("no-such-counter", "PAPI_NO_SUCH"):
        with pytest.raises(InputError, match=f"cannot read the counters {name}"):
            measure(Bench(tmp_path / name, hot), counters=[name])


def test_a_probe_whose_job_fails_is_not_taken_for_a_lack_of_counters(tmp_path, hot):
    with pytest.raises(PopassessError, match="probes Score-P's counters failed"):
        Bench(tmp_path, hot, launcher=("false",)).prepared(profiler="scorep", scorep={"filter": "none"})


def test_an_uninstrumented_program_is_refused_unless_it_is_preloaded(tmp_path, awkward):
    command = [compiled(tmp_path, PROGRAMS / "hot.c"), 3, 10, 0.01]
    with pytest.raises(InputError, match="not instrumented"):
        measure(Bench(tmp_path / "direct", command))
    with pytest.raises(PopassessError, match="left no Score-P profile"):
        measure(Bench(tmp_path / "hidden", ["env", *command]), **QUICK)
    profile = read(measure(Bench(awkward, command), mode="preload", counters="none"))
    assert list(by_region(profile, Measure.VISITS)["MPI_Barrier"]) == [3, 3]


def test_the_built_in_profiler_refuses_an_instrumented_program(tmp_path, hot):
    with pytest.raises(InputError, match="instrumented with Score-P"):
        Bench(tmp_path, hot).prepared()


def test_a_failed_trial_shows_its_log(tmp_path):
    with pytest.raises(PopassessError, match=r"(?s)trial run.*no input deck"):
        measure(Bench(tmp_path, ["sh", "-c", "echo no input deck; exit 3"]), counters="none")


def test_python(tmp_path):
    if subprocess.run(
        ["python3", "-c", "import mpi4py, scorep.instrumenter"], capture_output=True
    ).returncode:
        pytest.skip("the python3 on PATH lacks the packages scorep and mpi4py")
    bench = Bench(tmp_path, ["python3", PROGRAMS / "py_mpi.py", 2, 0.3, 0.5])
    visits = by_region(read(measure(bench, counters="none")), Measure.VISITS)
    assert list(visits["__main__:advance"]) == [2, 2]
    (tmp_path / "serial.py").write_text("print('no MPI here')")
    with pytest.raises(PopassessError, match="never initialised MPI"):
        measure(Bench(tmp_path / "serial", ["python3", tmp_path / "serial.py"]), **QUICK)


@pytest.mark.parametrize("script", ["make heat LDLIBS=-lm", "cmake . && cmake --build ."])
@pytest.mark.parametrize("baseline", [False, True])
def test_the_wrappers_instrument_a_build_but_not_its_baseline(tmp_path, script, baseline):
    shutil.copy(HEAT, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(heat C)\nfind_package(MPI REQUIRED)\n"
        "add_executable(heat heat.c)\ntarget_link_libraries(heat MPI::MPI_C m)\n"
    )
    setup = instrumentation(ProfilerOptions(profiler="scorep"), baseline=baseline)
    words = ["bash", "-e", "-c", setup.lookup + script]
    subprocess.run(words, cwd=tmp_path, env=os.environ | setup.variables, check=True)
    assert ("libscorep" in subprocess.check_output(["ldd", tmp_path / "heat"], text=True)) != baseline
