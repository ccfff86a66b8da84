"""What every profiler owes a study, and whole studies through a real Slurm."""

import shutil

import pytest

from popassess.core.errors import InputError, PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.profilers import make_profiler
from popassess.experiments.profilers.base import RunSpec
from popassess.experiments.profilers.options import ProfilerOptions
from popassess.experiments.profilers.registry import PROFILERS
from popassess.experiments.runner import run_study
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.profilers import (
    PROGRAMS,
    Bench,
    compiled,
    mpich_bin,
    needs_extrae,
    needs_scorep,
    with_stand_ins,
)

NEEDS = {"scorep": needs_scorep, "extrae": needs_extrae}
every_profiler = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=NEEDS.get(name, ())) for name in PROFILERS]
)


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    monkeypatch.setenv("PATH", with_stand_ins())


@pytest.mark.parametrize("name", PROFILERS)
def test_a_launch_can_be_planned_without_preparing_and_keeps_the_commands_words(tmp_path, name):
    command = ("./my app", "$(x)", "a\nb", "'")
    profiler = make_profiler(ProfilerOptions(profiler=name), Bench(tmp_path, command))
    launch = profiler.launch(RunSpec(tmp_path / "run", command, 4, 2))
    assert launch.command[-4:] == command
    assert [path.name for path in tmp_path.rglob("*")] == ["profiler"]


@pytest.mark.parametrize("name", PROFILERS)
def test_a_missing_result_names_its_folder(tmp_path, name):
    profiler = make_profiler(ProfilerOptions(profiler=name), Bench(tmp_path, ["app"]))
    with pytest.raises(PopassessError) as error:
        profiler.result(RunSpec(tmp_path, ("app",), 2, 1))
    assert str(tmp_path) in error.value.cause
    assert error.value.fix


@pytest.mark.parametrize("name", [name for name, profiler in PROFILERS.items() if profiler.commands])
def test_a_missing_tool_is_named(tmp_path, name):
    for tool in ("env", "sh"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    with pytest.raises(InputError, match=f"The command {PROFILERS[name].commands[0]} was not found"):
        Bench(tmp_path, ["app"], environment={"PATH": str(tmp_path), "EXTRAE_HOME": ""}).prepared(
            profiler=name
        )


@pytest.mark.slow
@every_profiler
def test_the_programs_exit_status_is_passed_on(tmp_path, name):
    bench = Bench(tmp_path, ["sh", "-c", "exit 7"])
    profiler = bench.prepared(profiler=name, scorep={"filter": "none", "counters": "none"})
    assert bench.run(profiler.launch, ranks=1)[1].returncode == 7


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["builtin", "nsys", *(pytest.param(name, marks=NEEDS[name]) for name in NEEDS)]
)
def test_fewer_ranks_than_planned_are_refused(tmp_path, name):
    program = compiled(tmp_path, PROGRAMS / "hot.c", compiler="scorep mpicc" if name == "scorep" else "mpicc")
    bench = Bench(tmp_path, [program, 1, 1, 0])
    profiler = bench.prepared(profiler=name, scorep={"filter": "none", "counters": "none"})
    run, _ = bench.run(profiler.launch, ranks=1)
    assert profiler.result(run) == profiler.result(run)
    with pytest.raises(PopassessError, match=r"world size was 1, not 2|lacks 1 of 2"):
        profiler.result(RunSpec(run.folder, run.command, 2, 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "mpi", "script"),
    [
        ("aps", "openmpi", False),
        ("nsys", "openmpi", True),
        pytest.param("vtune", "mpich", False, marks=pytest.mark.slurm),
    ],
)
def test_separate_one_rank_copies_are_no_parallel_run(request, tmp_path, name, mpi, script):
    if mpi == "openmpi":
        mpicc, site = "mpicc", Site(mpiexec=[str(mpich_bin() / "mpiexec")])
    else:
        request.getfixturevalue("slurm")
        mpicc, site = mpich_bin() / "mpicc", Site(scheduler="slurm", cores_per_node=4, mpi_plugin="none")
    command = f"{'env ' * script}{compiled(tmp_path, PROGRAMS / 'hot.c', compiler=mpicc)} 1 1 0"
    study = Study(code="a", command=command, points=[2], repeats=1, baselines=0, profiler=name)
    outcome = run_study(study, site, StudyFolder(tmp_path / "out"))
    (failure,) = outcome.failures
    assert failure.code == "launcher"
    assert "2x1 profiled run 1 failed: the MPI world size is 1, but 2 ranks" in failure.message


def study_on_two_nodes(folder, **options):
    """Rank R of 4 works for R + 1 units of time, as the stand-ins also say."""
    source = folder / "source"
    source.mkdir(parents=True)
    for name in ("imbalance.c", "work.h"):
        shutil.copy(PROGRAMS / name, source)
    seconds = 5 if options["profiler"] in ("builtin", *NEEDS) else 0
    study = Study(
        code="imbalance",
        build={"command": '"${MPICC:-mpicc}" imbalance.c -o imbalance', "source": source},
        command=f"./imbalance 1 {seconds} 0 0.6 0 0",
        points=["2x2x1"],
        repeats=1,
        baselines=0,
        **options,
    )
    site = Site(scheduler="slurm", cores_per_node=4, mpi_plugin="pmix", poll_interval=1, file_delay=1)
    outcome = run_study(study, site, StudyFolder(folder / "a b $(c) 'é"))
    assert not outcome.failures
    (run,) = outcome.runs
    return run.path, assess([read(run.path, run.context.shape)]).points[0]


@pytest.mark.slow
@pytest.mark.slurm
@every_profiler
def test_a_study_through_slurm_gives_the_load_balance(tmp_path, slurm, name):
    _, point = study_on_two_nodes(tmp_path, profiler=name)
    assert point.ranks == 4
    assert point.value("load_balance") == pytest.approx(2.5 / 4, abs=0.02)


@pytest.mark.slow
@pytest.mark.slurm
def test_vtune_on_one_rank_per_node_gives_no_load_balance(tmp_path, slurm):
    result, point = study_on_two_nodes(tmp_path, profiler="vtune", vtune={"ranks": "one-per-node"})
    assert sorted(path.name for path in result.glob("result.*/data.*")) == ["data.0", "data.2"]
    assert point.value("load_balance") is None
