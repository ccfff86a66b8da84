"""What is refused at once, before Prefect starts, a build runs or the study folder is made."""

import shutil

import pytest

from popassess.core.errors import InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.precheck import check_study
from tests.helpers.profilers import mpich_bin
from tests.helpers.studies import SLURM_SITE, Case

pytestmark = pytest.mark.slow


@pytest.fixture
def few_tools(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bin")
    for tool in ("bash", "sh", "env", "grep", "sha256sum"):
        (folder / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(folder))
    return folder


def refusal(case):
    before = set(case.folder.rglob("*"))
    with pytest.raises(InputError) as caught:
        check_study(*case.load(), StudyFolder(case.out / "deeper"))
    assert set(case.folder.rglob("*")) == before
    return str(caught.value)


@pytest.mark.parametrize("build", [None, "make"])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"site": {"mpicc": "no-mpicc"}}, "Set `mpicc`"),
        ({"variants": {"a": {"mpicc": "false"}}}, "false failed with exit status 1"),
        ({"site": {"mpiexec": "no-mpiexec"}}, "`no-mpiexec` was not found"),
        ({"setup": "false"}, "`setup` lines fail"),
    ],
)
def test_an_mpi_that_cannot_work(tmp_path, keys, message, build):
    assert message in refusal(Case(tmp_path, build=build, **keys))


def test_an_mpicc_of_another_mpi(tmp_path):
    assert "another MPI" in refusal(Case(tmp_path, {"mpicc": str(mpich_bin() / "mpicc")}, command="lmp"))


@pytest.mark.parametrize("build", [None, "make"])
@pytest.mark.parametrize("profiler", ["scorep", "vtune", "aps", "nsys"])
def test_a_missing_profiler(tmp_path, few_tools, profiler, build):
    assert f"The command {profiler} was not found" in refusal(Case(tmp_path, profiler=profiler, build=build))


def test_a_missing_slurm(tmp_path, few_tools):
    assert "`sbatch` is not on PATH" in refusal(Case(tmp_path, SLURM_SITE))


def test_a_folder_that_cannot_be_used(tmp_path):
    case = Case(tmp_path / "a")
    case.out.touch()
    assert "cannot be a study folder" in refusal(case)
    assert "below a backslash" in refusal(Case(tmp_path / "b\\c", SLURM_SITE))


def test_a_program_left_by_an_earlier_build_is_not_judged(tmp_path):
    case = Case(tmp_path, {"mpicc": str(mpich_bin() / "mpicc")}, build="make")
    (case.out / "builds/default/plain").mkdir(parents=True)
    shutil.copy(shutil.which("lmp"), case.out / "builds/default/plain/program")
    check_study(*case.load(), case.study_folder)
    assert [path.name for path in case.out.iterdir()] == ["builds"]


def test_setup_lines_that_use_the_build_are_not_tried_before_it(tmp_path):
    case = Case(tmp_path, build="make", setup="source {build}/env.sh")
    check_study(*case.load(), case.study_folder)
    assert "`setup` lines fail" in refusal(Case(tmp_path, build="make", setup="source {study}/env.sh"))
