"""The study key, the checks' jobs and their cost, and what is refused before any job."""

import os
import shutil

import pytest

from popassess.core.errors import InputError
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.planning.plan import make_plan
from tests.helpers.checks import CheckedStudy
from tests.helpers.cli import refused, run  # noqa: F401 (a fixture)

CLUSTER = Site(scheduler="slurm", cores_per_node=4)


def study_of(**keys):
    return Study.model_validate({"code": "a", "command": "true", "points": [1, 2, 4], **keys})


def layouts(site=CLUSTER, **keys):
    checks = make_plan(study_of(checks=["mpi", "races"], **keys), site).checks
    return [(check.recipe.layout.label, check.recipe.layout.nodes) for check in checks]


@pytest.mark.parametrize("typed", ["mpi, races", "MPI Races", ["mpi", " RACES", "mpi"], ["mpi,races"]])
def test_checks_as_people_type_them(typed):
    assert study_of(checks=typed).checks == ("mpi", "races")


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([1, 2, 4], [("3x1", 1), ("1x2", 1)]),
        ([1], [("2x1", 1), ("1x2", 1)]),
        ([8, 4], [("5x1", 2), ("4x2", 2)]),
        (["4x4", "1x4", "2x1x2"], [("3x2", 2), ("1x4", 1)]),
    ],
)
def test_each_tool_gets_its_smallest_parallel_point_and_room_for_it(points, expected):
    assert layouts(points=points) == expected


def test_this_computer_stays_one_node():
    assert layouts(Site(cores_per_node=2), points=[2]) == [("3x1", 1), ("2x2", 1)]


def test_the_command_is_told_the_programs_ranks_without_musts():
    (check,) = make_plan(study_of(checks="mpi", command="app --parts {ranks}"), CLUSTER).checks
    assert (check.recipe.command, check.run.ranks) == (("app", "--parts", "2"), 2)


def test_checks_count_in_the_cost_and_the_budget():
    plain = make_plan(study_of(points=[4]), CLUSTER).core_hours
    keys = {"points": [4], "checks": "mpi", "check_time_limit": "2h", "variants": {"a": {}, "b": {}}}
    assert make_plan(study_of(**keys), CLUSTER).core_hours == 2 * (plain + 2 * 4 * 2)
    with pytest.raises(InputError, match="more than the budget"):
        make_plan(study_of(**keys, budget_core_hours=2 * plain), CLUSTER)


def test_a_check_has_its_own_build_without_the_profiler():
    plan = make_plan(study_of(checks="mpi races", build="make", profiler="scorep"), CLUSTER)
    assert len({job.recipe.build.folder for job in plan.jobs}) == 4
    assert not any("scorep" in check.recipe.build.exports for check in plan.checks)


def test_plan_shows_the_checks(tmp_path, run):  # noqa: F811
    study = CheckedStudy(tmp_path).write(command="./app", build="make", points=[2], checks="mpi races")
    status, said = run("plan", study.file)
    assert status == 0
    assert all(
        text in said for text in ("2x1 mpi check", "2x2 races check", "mustrun", "6 runs and 2 checks")
    )
    assert "***" not in said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "names no checks"),
        ({"checks": ["race"]}, "races"),
        ({"checks": "mpi", "container": "apptainer exec a.sif"}, "cannot check a program in a `container`"),
    ],
)
def test_what_cannot_be_checked_is_refused(keys, message, tmp_path, run):  # noqa: F811
    study = CheckedStudy(tmp_path).write(command="true", points=[2], **keys)
    assert refused(run("check", study.file, "--out", study.out), message)


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(("check", "tool"), [("mpi", "mustrun"), ("races", "clang")])
def test_a_missing_tool_is_named_before_any_build_or_job(command, check, tool, tmp_path, run):  # noqa: F811
    (tmp_path / "bin").mkdir()
    for name in ("sh", "env"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name, path=os.defpath))
    study = CheckedStudy(tmp_path).write(
        command="./app", build="make", points=[2], checks=check, environment={"PATH": f"{tmp_path}/bin"}
    )
    assert refused(run(command, study.file, "--out", study.out), f"the command {tool} was not found")
    assert not list(study.out.glob("builds")) + study.attempts()
