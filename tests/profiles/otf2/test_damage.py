"""Damaged traces and those past a limit give one clear error, and the library stays silent."""

import ctypes
import multiprocessing
import os
import random
import shutil
import signal

import pytest

from popassess.core.errors import ProfileError
from popassess.metrics.replay import replay
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import read_trace
from popassess.profiles.otf2.isolation import isolated
from tests.helpers.paths import RECORDED
from tests.helpers.traces import Run

FUZZ_ROUNDS = int(os.environ.get("POPASSESS_FUZZ_ROUNDS", "20"))
FILES = ["traces.otf2", "traces.def", "traces/1.def", "traces/1.evt"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RECORDED / "hybrid/2x2", tmp_path / "run")


@pytest.mark.parametrize("name", [*FILES[1:], "traces/4294967297.evt"])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(ProfileError, match=f"{name} is missing"):
        read_trace(folder / "traces.otf2")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0, 0.5, 0.97])
@pytest.mark.slow
def test_a_truncated_file_is_named(folder, name, share, capfd):
    os.truncate(folder / name, int((folder / name).stat().st_size * share))
    fault = "corrupt" if name == "traces.otf2" else "cut short"
    with pytest.raises(ProfileError, match=f"is damaged: {name} is {fault}"):
        read_trace(folder / "traces.otf2")
    assert capfd.readouterr() == ("", "")


def test_the_events_of_another_run_are_noticed(folder):
    shutil.copy(RECORDED / "imbalance/2x1/traces/1.evt", folder / "traces")
    with pytest.raises(ProfileError, match=r"is damaged: traces/1\.evt"):
        read_trace(folder / "traces.otf2")


def test_a_pipe_in_place_of_a_file_does_not_hang(folder):
    (folder / "traces/1.evt").unlink()
    os.mkfifo(folder / "traces/1.evt")
    with pytest.raises(ProfileError, match=r"1\.evt is missing"):
        read_trace(folder / "traces.otf2")


def corrupt(content, chance):
    damaged = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 8])):
        damaged[chance.randrange(len(damaged))] = chance.choice([0, 1, 0xFF, chance.randrange(256)])
    return damaged


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_corrupt_bytes_never_crash_hang_or_print(folder, name, capfd):
    """OTF2 has no checksums, so a change that leaves a consistent trace is read."""
    chance, sound, refused = random.Random(name), (folder / name).read_bytes(), 0
    for _ in range(FUZZ_ROUNDS):
        (folder / name).write_bytes(corrupt(sound, chance))
        try:
            result = replay(read_trace(folder / "traces.otf2").trace)
        except ProfileError:
            refused += 1
        else:
            assert result.outside_mpi_max_s <= result.ideal_runtime_s <= result.runtime_s
    assert refused
    assert capfd.readouterr() == ("", "")


def spin():
    while True:
        pass


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: ctypes.string_at(0), "crashed"),
        (os.abort, "crashed"),
        (lambda: signal.raise_signal(signal.SIGKILL), "memory"),
        pytest.param(spin, "did not finish", marks=pytest.mark.slow),
    ],
)
def test_the_process_outlives_the_library(work, message):
    with pytest.raises(DamageError, match=message):
        isolated([work], cpu_s=1)


@pytest.mark.slow
def test_a_worker_of_a_process_pool_can_read_a_trace():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert len(pool.apply(read_trace, [RECORDED / "hybrid/2x2/traces.otf2"]).trace.ranks) == 2


def test_leaving_a_region_that_was_never_entered_is_refused(tmp_path):
    run = Run(tmp_path, 1)
    run.ranks[0].event("enter", run.define.region("a")).event("leave", run.define.region("b"))
    with pytest.raises(ProfileError, match="leaves a region that it is not in"):
        run.read()


def test_a_trace_may_have_exactly_as_many_call_paths_as_the_limit(monkeypatch):
    anchor = RECORDED / "hybrid/2x2/traces.otf2"
    paths = len(read_trace(anchor).tree.parent)
    monkeypatch.setattr("popassess.profiles.otf2.call_paths.CALL_PATHS", paths)
    assert len(read_trace(anchor).tree.parent) == paths
    monkeypatch.setattr("popassess.profiles.otf2.call_paths.CALL_PATHS", paths - 1)
    with pytest.raises(ProfileError, match="call paths"):
        read_trace(anchor)


def test_a_sampled_trace_is_refused(tmp_path):
    run = Run(tmp_path, 1)
    run.ranks[0].work(1)
    run.define.calling_context(run.define.region("sampled"), None, None)
    with pytest.raises(ProfileError, match="unwinding or sampling"):
        run.read()
