import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.core.errors import InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.placeholders import fill, fill_shell
from popassess.experiments.jobs.job import Job
from popassess.experiments.planning.plan import make_plan
from tests.helpers.studies import SLURM_SITE, Case


@pytest.fixture
def plan(tmp_path):
    return lambda site=SLURM_SITE, **keys: make_plan(
        *Case(tmp_path, site, **keys).load(), StudyFolder(tmp_path / "out")
    )


def test_repeats_and_baselines_are_interleaved(plan):
    titles = [run.title for run in plan(points=[2, 1], repeats=2, baselines=None).runs]
    assert titles == [
        *("1x1 profiled run 1", "1x1 baseline run 1", "2x1 profiled run 1", "2x1 baseline run 1"),
        *("1x1 baseline run 2", "1x1 profiled run 2", "2x1 baseline run 2", "2x1 profiled run 2"),
    ]


def test_the_cost_counts_whole_nodes_unless_they_are_shared(plan):
    keys = {"points": [1, 6], "repeats": 2, "baselines": 1, "time_limit": "30m"}
    assert plan(**keys).core_hours == 3 * (4 + 8) / 2
    assert plan(**keys, exclusive=False).core_hours == 3 * (1 + 6) / 2
    assert plan(**keys, profiler="scorep", analysis="job").core_hours == 18 + 2 * 4 / 2 + 4 / 2


def test_a_budget_refuses_a_dearer_plan(plan):
    assert plan(time_limit="1h", budget_core_hours=4).core_hours == 4
    with pytest.raises(InputError, match=r"4\.00 core-hours, more than the budget of 3\.9"):
        plan(SLURM_SITE | {"budget_core_hours": 3.9}, time_limit="1h")


def test_placeholders_and_per_point_variables(plan):
    points = [{"ranks": 1, "work": 1}, {"nodes": 2, "threads": 2, "work": 8, "variables": {"n": "2.50"}}]
    command = "app {ranks} {threads} {nodes} -w={work} {n} {{n}} ${n}"
    runs = plan(scaling="weak", points=points, variables={"n": "a b"}, command=command).runs
    assert runs[0].recipe.command == ("app", "1", "1", "1", "-w=1", "a b", "{n}", "${n}")
    assert runs[1].recipe.command[:6] == ("app", "4", "2", "2", "-w=8", "2.50")


def test_variants_are_crossed_with_the_sweep(plan):
    variants = {"gcc": None, "intel": {"modules": ["intel"]}}
    runs = plan(variants=variants, sweep={"size": [32, 64]}, command="app {size}").runs
    assert [(r.recipe.variant, r.recipe.command[1], r.recipe.surroundings.modules) for r in runs] == [
        ("gcc size=32", "32", ()),
        ("gcc size=64", "64", ()),
        ("intel size=32", "32", ("intel",)),
        ("intel size=64", "64", ("intel",)),
    ]


def test_arguments_beside_the_study_get_their_path_unless_staged_or_outputs(plan, tmp_path):
    for name in ("mesh", "staged", "run.log"):
        (tmp_path / name).touch()
    (run,) = plan(command="app mesh --in=mesh staged -log run.log . other", inputs="staged").runs
    mesh = tmp_path / "mesh"
    assert run.recipe.command[1:] == (str(mesh), f"--in={mesh}", "staged", "-log", "run.log", ".", "other")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "app {rank}"}, "{rank} has no value (the nearest placeholder is {ranks})"),
        ({"build": "make N={ranks}"}, "A build has no point's values"),
        ({"variables": {"ranks": "1"}}, "hides a built-in"),
        ({"points": [4, "2x2x1"]}, "same ranks and threads (4x1)"),
        ({"reference": "2"}, "not one of the points"),
        ({"points": list(range(1, 12)), "repeats": 1000}, "11,000 runs pass the limit"),
        ({"sweep": {name: list(range(10)) for name in "abcdefghi"}}, "1,000,000,000 variants"),
        ({"sweep": {f"s{n}": [1, 2] for n in range(50)}}, "over a trillion variants"),
        ({"inputs": ["a/in", "b/in"]}, "`in` twice"),
        ({"site": {}, "points": ["2x1x1"]}, "several nodes"),
        ({"site": {"cores_per_node": 2, "oversubscribe": False}, "points": [3]}, "3x1 would oversubscribe"),
        ({"profiler": "scorep", "build": "make", "environment": {"CC": "clang"}}, "sets CC"),
    ],
)
def test_bad_plans(plan, keys, message):
    with pytest.raises(InputError) as caught:
        plan(**keys)
    assert message in str(caught.value)


def test_oversubscription_is_warned_of(plan):
    assert plan({"cores_per_node": 4}, points=["2x2"]).notices == ()
    (notice,) = plan({"cores_per_node": 4}, points=[4, "3x2"]).notices
    assert notice.code == "oversubscribed"
    assert "at 3x2:" in notice.message


def test_the_script_holds_the_whole_request(tmp_path):
    keys = {"qos": "high", "constraint": "a&b", "reservation": "r", "memory": "2G", "pinning": "cores"}
    keys |= {
        "sbatch_options": "--hint=nomultithread",
        "srun_options": "--label",
        "container": "apptainer exec i.sif",
    }
    study, site = Case(
        tmp_path, SLURM_SITE | {"mpi_plugin": "pmi2"}, points=["2x2x2x1"], command="app", **keys
    ).load()
    lines = Job("k", "runs", "", make_plan(study, site).runs[0].recipe).script(site, tmp_path).splitlines()
    assert " ".join(line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH")) == (
        "--nodes=2 --ntasks=4 --ntasks-per-node=2 --cpus-per-task=2 --gpus-per-node=1 --time=00:02:00 "
        "--account=pop --qos=high --constraint='a&b' --reservation=r --mem=2G --open-mode=append --exclusive "
        "--hint=nomultithread"
    )
    assert (
        "srun --ntasks=4 --cpus-per-task=2 --kill-on-bad-exit=1 --mpi=pmi2 --cpu-bind=cores --label "
        "apptainer exec i.sif app </dev/null"
    ) in lines


@given(st.text("a '\"$(`)\\\n{}#*;", max_size=12))
def test_a_value_stays_text_wherever_it_stands_in_shell(value):
    script = fill_shell("# it's {v}\nprintf '%s|' {v} \"<{v}>\" '<{v}>'", {"v": value})
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout
    assert printed == f"{value}|<{value}>|<{value}>|"
    assert fill("{v}", {"v": value}) == value
