"""Runs, builds and `setup` lines leave the user's files as they were."""

import os
import subprocess

import pytest

from popassess.experiments.jobs import file_selection
from popassess.experiments.precheck import check_study
from tests.helpers.studies import SLURM_SITE, Case, program_outputs

pytestmark = pytest.mark.slow

LARGE = "mesh\n" * 250_000


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(case):
    """Of everything beside the study but the study folder and the test's own ledger."""
    return {
        path: (path.is_file() and path.read_bytes(), path.is_file() and path.stat().st_mtime_ns)
        for path in case.folder.rglob("*")
        if not path.is_relative_to(case.out) and path.name != "ledger"
    }


def logs_of_harmless_study(case):
    before = contents(case)
    outputs = program_outputs(case.run())
    assert contents(case) == before
    return outputs


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(file_selection, "MAX_OWN_BYTES", 100_000)


@pytest.mark.parametrize(
    ("argument", "damage"),
    [
        ("result.dat", 'echo new >"$file"'),
        ("--restart=case/result.dat", 'echo new >>"$file"'),
        ("link.dat", 'echo new >"$(realpath "$file")"'),
        ("../study/result.dat", 'rm "$file"'),
        ("result.dat", 'echo new >"$file.log"; echo new >"$file.other"'),
        ("case/", 'rm -r "$file"'),
    ],
)
def test_each_run_reads_a_named_file_and_cannot_change_it(tmp_path, argument, damage):
    behaviour = f'file=$(cut -d= -f2 <<<"$1"); grep -rhm1 week "$file"; {damage}'
    case = Case(tmp_path / "study", behaviour=behaviour, command=["./program", argument], repeats=2)
    write(case.folder, dict.fromkeys(("result.dat", "result.dat.log", "case/result.dat"), "a week\n"))
    (case.folder / "link.dat").symlink_to(case.folder / "result.dat")
    assert logs_of_harmless_study(case) == ["a week\n"] * 2
    case.run()
    assert len(case.starts()) == 2


def test_a_program_finds_files_beside_its_input_and_only_its_output_stays(tmp_path):
    behaviour = 'cd "$(dirname "$1")" && cat mesh ../common/table && echo done >result'
    case = Case(tmp_path, behaviour=behaviour, command="./program case/in.cfg")
    write(tmp_path, {"case/in.cfg": "", "case/mesh": "mesh\n", "common/table": "table\n", "case/result": "a"})
    assert logs_of_harmless_study(case) == ["mesh\ntable\n"]
    kept = [path for path in case.out.glob("runs/*/*/study-copy/**/*") if path.is_file()]
    assert [(path.name, path.read_text()) for path in kept] == [("result", "done\n")]


def test_the_copies_open_nothing_that_the_command_does_not_name(tmp_path):
    behaviour = (
        'cd "$(dirname "$1")" && find . -type f -printf "%P %m\\n" | grep -v -e yaml -e program | sort'
    )
    case = Case(tmp_path / "home", behaviour=behaviour, command="./program in.cfg")
    write(
        case.folder,
        {"in.cfg": "include .solverrc", ".solverrc": "", ".netrc": "", ".ssh/id": "", "diary": ""},
    )
    for path in case.folder.glob("[.di]*"):
        path.chmod(0o755)
    case.folder.chmod(0o700)
    assert logs_of_harmless_study(case) == [".solverrc 700\ndiary 700\nin.cfg 755\n"]


def test_the_success_file_may_be_a_named_file_but_its_old_text_does_not_count(tmp_path):
    keys = {"command": "./program report", "success_file": "report", "success_pattern": "converged"}
    for name, behaviour, failures in (("writes", 'echo converged >"$1"', 0), ("idle", "true", 1)):
        case = Case(tmp_path / name, behaviour=behaviour, **keys)
        write(case.folder, {"report": "converged last year"})
        os.utime(case.folder / "report", (0, 0))
        assert len(case.run().failures) == failures


def test_a_large_input_is_copied_once(tmp_path, small_limits):
    case = Case(tmp_path, behaviour='wc -l <"$1"', command="./program mesh", repeats=3)
    write(tmp_path, {"mesh": LARGE})
    assert logs_of_harmless_study(case) == ["250000\n"] * 3
    assert len([path for path in case.out.rglob("mesh") if not path.is_symlink()]) == 1


@pytest.mark.parametrize("site", [None, pytest.param(SLURM_SITE, marks=pytest.mark.slurm)])
def test_no_run_sees_what_another_wrote_to_a_large_input(tmp_path, small_limits, site, request):
    env = request.getfixturevalue("slurm") if site else None
    case = Case(tmp_path, site, env, 'wc -l <"$1"; echo more >>"$1"', command="./program mesh", repeats=3)
    write(tmp_path, {"mesh": LARGE})
    assert logs_of_harmless_study(case) == ["250000\n"] * 3


def test_inputs_are_copies_even_if_they_are_links(tmp_path):
    case = Case(
        tmp_path, behaviour="echo new | tee -a link data/link >/dev/null; cat link", inputs=["link", "data"]
    )
    write(tmp_path, {"mesh": "old\n", "data/table": ""})
    for link in ("link", "data/link"):
        (tmp_path / link).symlink_to(tmp_path / "mesh")
    assert logs_of_harmless_study(case) == ["old\nnew\n"]


@pytest.mark.parametrize("build", [None, "true"])
def test_setup_finds_the_inputs_and_writes_nothing_beside_the_study(tmp_path, monkeypatch, build):
    keys = {"inputs": "mesh", "setup": "cp mesh prepared && echo new >>mesh", "build": build}
    case = Case(tmp_path, {"setup": "touch from-site"}, behaviour="cat prepared", **keys)
    write(tmp_path, {"mesh": "mesh\n"})
    if build:
        case.change(command="{study}/program")
    monkeypatch.chdir(tmp_path)
    before = contents(case)
    check_study(*case.load(), case.study_folder)
    assert contents(case) == before
    assert logs_of_harmless_study(case) == ["mesh\n"]


def test_a_file_that_setup_makes_counts_before_the_users_of_that_name(tmp_path):
    case = Case(tmp_path, behaviour='cat "$1"', command="./program mesh", setup="echo fresh >mesh")
    write(tmp_path, {"mesh": "stale\n"})
    assert logs_of_harmless_study(case) == ["fresh\n"]


def test_a_build_cannot_write_through_links_in_its_source(tmp_path):
    writes = "for f in outside/lib.c inside/a.c file; do cat $f; echo new >$f; done; touch outside/lib.o"
    case = Case(tmp_path, command="{study}/program", build={"source": "src", "command": writes})
    write(tmp_path, {"src/real/a.c": "a\n", "lib/lib.c": "lib\n", "notes": "notes\n"})
    for link, target in {"outside": "lib", "inside": "src/real", "file": "notes"}.items():
        (tmp_path / "src" / link).symlink_to(tmp_path / target)
    logs_of_harmless_study(case)
    assert (case.out / "builds/default/plain.log").read_text() == "lib\na\nnotes\n"


def test_python_leaves_no_cache_beside_a_script(tmp_path):
    case = Case(tmp_path, command="python3 solver.py")
    write(tmp_path, {"solver.py": "import physics", "physics.py": "print('imported')"})
    assert logs_of_harmless_study(case) == ["imported\n"]


def test_the_users_repository_is_not_touched(tmp_path):
    case = Case(tmp_path)
    git = "git init -q && git add program && git -c user.name=t -c user.email=t@example.org commit -qm t"
    subprocess.run(git, shell=True, cwd=tmp_path, check=True)
    os.utime(case.program, (0, 0))  # git would now refresh its index
    logs_of_harmless_study(case)
