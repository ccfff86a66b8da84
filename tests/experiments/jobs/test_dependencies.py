"""Results of different code or data are never mixed, even if the study does not list what changed."""

import os

import pytest

from popassess.support import digests
from tests.helpers.studies import Case, compile_app_with_library, compile_library, program_outputs

pytestmark = pytest.mark.slow

WRAPPER = '#!/bin/sh\nexec "$(dirname "$0")/bin/solver"'
CASES = {
    "started": ("./run.sh", {"run.sh": WRAPPER, "bin/solver": "#!/bin/sh\necho old"}),
    "sourced": ("bash run.sh", {"run.sh": "source $HERE/lib.sh", "lib.sh": "echo old"}),
    "imported": (
        "python3 main.py",
        {"main.py": "import os, a as b", "a.py": "from pkg import c", "pkg/c.py": "print('old')"},
    ),
    "module": ("python3 -m pkg.c", {"lib/pkg/c.py": "print('old')"}),
    "folder": ("./program case/", {"case/mesh": "old\n"}),
    "mentioned": ("./program case/in.cfg", {"case/in.cfg": "grid = ../grids/a", "grids/a": "old\n"}),
}
READ_DATA = 'if [[ -d $1 ]]; then cat "$1/mesh"; else cat "$(dirname "$1")/../grids/a"; fi'


def make_case(folder, name, **keys):
    """The study, and the file that decides what it prints."""
    command, files = CASES[name]
    case = Case(
        folder, behaviour=READ_DATA, command=command, environment={"PYTHONPATH": "{study}/lib"}, **keys
    )
    for relative, text in files.items():
        path = folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
    return case, path


def replace(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def once_running(change, finished=0):
    done = []

    def on_progress(progress):
        if not done and (progress.done >= finished if finished else progress.message.startswith("Preparing")):
            done.append(change())

    return on_progress


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_measured_afresh_and_going_back_costs_nothing(tmp_path, name):
    case, path = make_case(tmp_path, name)
    first = case.run()
    assert program_outputs(first) == ["old\n"]
    replace(path, "old", "new")
    assert program_outputs(case.run()) == ["new\n"]
    replace(path, "new", "old")
    assert case.run().runs == first.runs
    assert len(case.attempts()) == 2


@pytest.mark.parametrize("name", ["started", "imported", "folder"])
def test_a_change_during_the_study_fails_the_later_runs(tmp_path, name):
    case, path = make_case(tmp_path, name, repeats=3)
    outcome = case.run(once_running(lambda: replace(path, "old", "newer"), finished=1))
    assert {(run.path.parent / "job.log").read_text() for run in outcome.runs} == {"old\n"}
    assert {failure.code for failure in outcome.failures} == {"changed"}


def test_a_file_that_setup_reads_counts_and_one_that_it_writes_does_not(tmp_path):
    case = Case(tmp_path / "a b", behaviour="echo $MODE", setup="source {study}/env; echo $$ >{study}/note")
    for mode in ("old", "old", "new"):
        (case.folder / "env").write_text(f"export MODE={mode}")
        assert program_outputs(case.run()) == [f"{mode}\n"]
    assert len(case.starts()) == 2


def test_a_file_that_is_only_touched_has_not_changed(tmp_path):
    case, path = make_case(tmp_path, "imported")
    assert program_outputs(case.run(once_running(lambda: os.utime(path, (0, 0))))) == ["old\n"]


@pytest.mark.parametrize(
    "keys", [{"command": "./program mesh"}, {"command": "./program {study}/mesh"}, {"inputs": "mesh"}]
)
def test_a_large_file_that_changes_while_runs_wait_fails_them(tmp_path, monkeypatch, keys):
    monkeypatch.setattr(digests, "_LARGEST_HASHED_BYTES", 1000)
    case, mesh = Case(tmp_path, **keys), tmp_path / "mesh"
    mesh.write_text("a" * 2000)
    (failure,) = case.run(once_running(lambda: mesh.write_text("b" * 3000))).failures
    assert (failure.code, f"{mesh} changed" in failure.message) == ("changed", True)
    assert case.run().failures == ()


def test_a_library_that_is_rebuilt_while_runs_wait_fails_them_before_they_cost(tmp_path):
    case = Case(tmp_path, command="./app")
    compile_app_with_library(tmp_path)
    (failure,) = case.run(once_running(lambda: compile_library(tmp_path, 2))).failures
    assert "libl.so changed" in failure.message
    assert not list(case.out.glob("runs/*/*/ranks"))


def test_a_helper_that_the_script_writes_itself_is_no_change(tmp_path):
    case = Case(tmp_path, command="bash run.sh", repeats=2)
    (tmp_path / "run.sh").write_text('echo "echo $$" >$HERE/made.sh; sh $HERE/made.sh')
    (tmp_path / "made.sh").write_text("echo earlier")
    first = case.run()
    assert (first.failures, case.run().runs) == ((), first.runs)
