"""Programs print the same, and end in the same way, with the collector and without it."""

import os
import re
import subprocess

import pytest

from benchmarks.recordings import SHARED_CORES, record
from popassess.collector.build import compile_library
from popassess.collector.programs import process_files
from popassess.collector.rank_file import read_rank_file
from popassess.collector.tools import LocalTools
from popassess.profiles import read
from tests.helpers.profilers import PROGRAMS, by_region, compiled
from tests.helpers.recording import SOURCES, by_path, codes, point_of, profile_of

pytestmark = pytest.mark.slow
HABITS = (
    "forks",
    "libraries",
    "exceptions",
    "timers",
    "sleeps",
    "masks",
    "descriptors",
    "coroutines",
    "terminated",
    "crash",
)
WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-cast-function-type")


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    return compiled(
        tmp_path_factory.mktemp("habits"), SOURCES / "habits.cpp", "-O1", "-pthread", "-ldl", compiler="g++"
    )


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("odd"), SOURCES / "odd.cpp", "-g", compiler="mpicxx")


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def plainly(*command, cwd=None, **variables):
    environment = SHARED_CORES | os.environ | variables
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=environment, timeout=200
    )


@pytest.mark.parametrize("habit", HABITS)
def test_habits(tmp_path, habits, habit):
    expected = plainly(habits, habit, cwd=tmp_path)
    assert expected.stdout or expected.returncode < 0
    done = record(tmp_path / "recording", habits, habit, check=False)
    assert outcome(done)[:2] == outcome(expected)[:2]
    assert not re.split("popassess: (?:nothing was recorded|the run did not finish)", done.stderr)[0]
    assert ("did not finish" in done.stderr) <= (expected.returncode < 0)


def test_threads_that_block_all_signals_are_sampled(tmp_path, habits):
    record(tmp_path / "recording", habits, "masks", check=False)
    seconds = by_path(read(tmp_path / "recording"))
    assert seconds["main", "masked_work"].sum() > 0.25
    assert seconds["masked_work",].sum() > 0.25  # whether or not that thread takes the main one's place


def test_a_librarys_constructor_can_wait_for_its_threads(tmp_path, habits):
    plugin = compiled(tmp_path, SOURCES / "plugin.c", "-shared", "-fPIC", "-fopenmp", compiler="gcc")
    assert outcome(record(tmp_path / "recording", habits, "plugin", plugin, check=False)) == (
        5,
        "ready 3\n",
        "",
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitiser", ["address", "undefined", "thread"])
def test_sanitiser_builds(tmp_path, compiler, sanitiser):
    program = compiled(
        tmp_path, SOURCES / "teams.c", "-g", "-fopenmp", f"-fsanitize={sanitiser}", compiler=compiler
    )
    command = ("setarch", "-R", program, "pthreads")  # old ThreadSanitizers need a fixed address space
    assert outcome(record(tmp_path / "recording", *command))[:2] == outcome(plainly(*command))[:2] == (0, "")
    if sanitiser != "thread":
        seconds = by_path(read(tmp_path / "recording"))
        assert sum(row.sum() for path, row in seconds.items() if "tile" in path) > 0.3


def test_an_exception_from_an_error_handler_leaves_a_whole_profile(tmp_path, odd):
    profile = profile_of(tmp_path, "mpiexec", "-n", 2, odd, "throw")
    assert by_region(profile)["MPI_Finalize"].all()
    assert "partial" not in codes(profile)


def test_receives_that_bypass_the_collector_give_no_false_replay(tmp_path, odd):
    point = point_of(profile_of(tmp_path, "mpiexec", "-n", 2, odd, "unseen"))
    assert "cannot see them" in point.metrics["serialisation_efficiency"].reason


def test_spawned_ranks_run_and_give_no_false_efficiency(tmp_path, odd):
    profile = profile_of(
        tmp_path, "mpiexec", "-n", 1, odd, "spawn", OMPI_MCA_btl="self,tcp", OMPI_MCA_btl_tcp_if_include="lo"
    )
    assert "spawns ranks" in point_of(profile).metrics["parallel_efficiency"].reason


def test_a_program_that_forks_and_skips_its_exit_handlers_keeps_its_profile(tmp_path):
    program = compiled(tmp_path, SOURCES / "scenes.c", "-pthread")
    assert by_region(profile_of(tmp_path, "mpiexec", "-n", 2, program, "abrupt"))["MPI_Finalize"].all()


def test_clang_compiles_the_collector_without_a_warning():
    sources = sorted((SOURCES.parents[2] / "src/popassess/collector/c").glob("*.c"))
    assert plainly("clang", "-std=gnu11", "-fsyntax-only", *WARNINGS, *sources).stderr == ""


def test_the_collector_is_clean_under_the_address_and_undefined_behaviour_sanitisers(tmp_path, habits):
    checks = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g1")
    library = compile_library(LocalTools(), ["gcc", *WARNINGS, *checks], tmp_path)
    runtime = plainly("gcc", "-print-file-name=libasan.so").stdout.strip()
    (output := tmp_path / "output").mkdir()
    checked = ("env", f"LD_PRELOAD={library}:{runtime}", f"POPASSESS_OUTPUT={output}")
    checked += ("ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0",)
    two = ("mpiexec", "-n", 2, *checked)
    waits = compiled(tmp_path, SOURCES / "waits.c")
    commands = [
        *((*two, waits, pattern) for pattern in ("waitsome", "neighbours", "post", "between", "polite")),
        (*two, compiled(tmp_path, SOURCES / "chatter.c"), 20, 30_000),
        (*two, compiled(tmp_path, SOURCES / "scenes.c", "-pthread"), "traffic"),
        (*two, compiled(tmp_path, PROGRAMS / "fileio.c"), 0.01, 1000, 0.01),
        (*checked, compiled(tmp_path, SOURCES / "teams.c", "-fopenmp", compiler="gcc"), "tasks"),
        (
            *checked,
            compiled(tmp_path, PROGRAMS / "omp_critical.c", "-fopenmp", compiler="clang"),
            2,
            0.01,
            0.01,
        ),
    ]
    for command in commands:
        assert outcome(plainly(*command, cwd=tmp_path, OMP_NUM_THREADS="2")) == (0, "", ""), command
    for habit in ("libraries", "sleeps", "descriptors"):
        assert outcome(plainly(*checked, habits, habit))[::2] == (5, ""), habit
    assert len([read_rank_file(path) for path in process_files(output)]) == 21
