"""Finding the runs in what a user gives."""

import os
import shutil

import pytest

from popassess.core.errors import ProfileError
from popassess.profiles import discovery, find_runs, read
from tests.helpers.cubes import SMALL
from tests.helpers.paths import RECORDED
from tests.helpers.vendors import aps_summary


@pytest.fixture
def found(tmp_path):
    """Writes profiles, and gives the runs that are found in the paths, or else in the whole folder."""

    def find(files, paths=(".",)):
        for name in files:
            SMALL.write(tmp_path / name)
        return [str(run.relative_to(tmp_path)) for run in find_runs([tmp_path / path for path in paths])]

    return find


def test_nested_runs_come_in_natural_order(found):
    runs = ["p2/essai 1", "p2/essai é", "p16"]
    assert found([f"{run}/profile.cubex" for run in reversed(runs)]) == runs


def test_the_views_of_a_run_count_once(found):
    views = ["a/profile.cubex", "a/summary.cubex", "a/scout.cubex"]
    assert found(views) == found([], views) == found([], ["a", "a/profile.cubex", "a/../a", "."]) == ["a"]


def test_files_with_names_of_their_own_are_runs(found):
    files = ["profile.cubex", "profile_8.cubex", "profile_16.CUBEX"]
    assert found(files) == files


def test_a_stray_profile_does_not_hide_the_runs_beside_it(found):
    assert found(["profile.cubex", "p2/profile.cubex"]) == ["p2", "profile.cubex"]


def test_a_renamed_profile_in_an_experiment_is_found(found, tmp_path):
    (tmp_path / "scorep.cfg").touch()
    assert found(["four_ranks.cubex"]) == ["four_ranks.cubex"]


def test_links_count_once_and_loops_end(found, tmp_path):
    (tmp_path / "latest").symlink_to("a")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "dangling").symlink_to("nowhere")
    assert found(["a/profile.cubex"]) == ["a"]


def test_what_macos_adds_to_an_archive_is_passed_over(found):
    assert found(["a/profile.cubex", "a/._profile.cubex", "__MACOSX/a/profile.cubex"]) == ["a"]


@pytest.mark.parametrize("failure", ["segfault", "mpi-f08"])
def test_a_broken_run_among_sound_ones_is_named(tmp_path, failure):
    SMALL.write(tmp_path / "p2/profile.cubex")
    shutil.copytree(RECORDED / "failures" / failure, tmp_path / "p4")
    with pytest.raises(ProfileError, match=r"p4.* has no profile"):
        [read(run) for run in find_runs([tmp_path])]


@pytest.mark.parametrize(
    ("file", "given", "message"),
    [
        ("notes.txt", "missing", "does not exist"),
        ("notes.txt", ".", "No profile was found"),
        ("notes.txt", "notes.txt", "not a profile of a known kind"),
        ("runs.tar.gz", "runs.tar.gz", "Unpack it"),
        ("old.cube.gz", "old.cube.gz", "cube3to4"),
        ("study.yaml", "study.yaml", "popassess run"),
        ("out/assessment.json", "out", "popassess report"),
        ("out/journal/study.json", ".", "out is a study's folder"),
        ("notes.txt", "x" * 300, "too long"),
    ],
)
def test_what_is_no_run_gets_advice(tmp_path, file, given, message):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("{}")
    with pytest.raises(ProfileError, match=message):
        find_runs([tmp_path / given])


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "profile.cubex")
    for path in (tmp_path / "profile.cubex", tmp_path):
        with pytest.raises(ProfileError):
            read(path)


def test_a_search_has_a_limit(found):
    with pytest.raises(ProfileError, match="too large to search"):
        found(["deep/" * (discovery.MAX_FOLDER_LEVELS + 2) + "profile.cubex"])


def test_reading_a_folder_of_runs_points_to_find_runs():
    with pytest.raises(ProfileError, match=r"(?s)holds 4 runs.*find_runs"):
        read(RECORDED / "imbalance")


def test_a_lone_profile_does_not_hide_another_tools_run(tmp_path):
    (tmp_path / "profile.cubex").write_bytes((RECORDED / "weak/2x1/profile.cubex").read_bytes())
    (tmp_path / "aps.txt").write_text(aps_summary())
    assert [run.name for run in find_runs([tmp_path])] == ["aps.txt", "profile.cubex"]
