"""A disk that fills up under a study."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from popassess.core.errors import MAKE_ROOM, PopassessError
from popassess.experiments.attempt_folder import FACTS, PRIVATE, AttemptFolder
from popassess.experiments.jobs.cancel import cancel_study
from popassess.experiments.jobs.failures import job_failure
from popassess.experiments.jobs.watched import Watched
from popassess.experiments.precheck import check_study
from popassess.experiments.schedulers.base import State
from tests.helpers.paths import ROOT
from tests.helpers.studies import Case, eventually

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "frees"), [("blocks", (0, 1, 3, 12)), ("files", (1, 5, 7, 9))])
def test_a_real_full_disk_is_named_and_the_same_command_completes_the_study(tmp_path, unit, frees):
    if subprocess.run(
        [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("this user may not mount a small disk in a namespace")
    words = [sys.executable, "-m", "tests.helpers.small_disk", tmp_path, unit, *map(str, frees)]
    done = subprocess.run([*OWN_MOUNTS, *words], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["kept"]
    for repeats, step in enumerate(seen["steps"], 2):
        assert MAKE_ROOM in step["said"]
        assert (step["failures"], step["sizes"]) == ([], [100_000] * repeats)


@pytest.mark.slow
def test_a_build_is_not_blamed_for_a_full_disk(tmp_path):
    with pytest.raises(PopassessError, match="The build failed") as caught:
        Case(tmp_path, build="LC_ALL=C cp program /dev/full").run()
    assert caught.value.fix == MAKE_ROOM


def test_a_folder_is_not_blamed_for_a_full_disk(tmp_path, monkeypatch):
    case = Case(tmp_path)
    monkeypatch.setattr(os, "mkdir", no_space)
    for start in (case.run, lambda: check_study(*case.load(), case.study_folder)):
        with pytest.raises(PopassessError, match="out: No space left") as caught:
            start()
        assert (caught.value.fix, caught.value.exit_status) == (MAKE_ROOM, 1)


@pytest.mark.slow
def test_a_full_disk_does_not_keep_a_cancelled_job_running(tmp_path, monkeypatch):
    case = Case(tmp_path, behaviour="wait_for go")
    driver = case.start()
    eventually(case.starts)
    driver.kill()
    driver.wait()
    monkeypatch.setattr(Path, "touch", no_space)
    with pytest.raises(OSError, match="No space"):
        cancel_study(case.study_folder)
    assert "ended" in AttemptFolder(Path(case.starts()[0])).facts()


def test_a_record_that_was_cut_short_is_no_result(tmp_path):
    (tmp_path / PRIVATE).mkdir()
    (tmp_path / FACTS).write_text("began=1\nexit_status=0ended=2\n")
    assert job_failure(AttemptFolder(tmp_path), State.EXITED, 60, Watched()).code == "killed"
