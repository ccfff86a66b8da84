"""A Score-P experiment as one run, and the causes of those that failed."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cubex_writer import Metric
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.profiles import find_runs, read
from tests.helpers.cubes import SMALL
from tests.helpers.paths import RECORDED

FAILURES = RECORDED / "failures"


def codes(profile):
    return [notice.code for notice in profile.notices]


@pytest.fixture
def experiment(tmp_path):
    return shutil.copytree(RECORDED / "imbalance/2x1", tmp_path / "run")


def test_a_folder_uses_profile_and_trace_and_a_file_only_itself(experiment):
    both = read(experiment)
    assert both.trace is not None
    assert both.source == experiment
    assert read(experiment / "profile.cubex").trace is None


def test_a_trace_alone_is_a_run(experiment):
    (experiment / "profile.cubex").unlink()
    assert read(experiment).ranks == 2


def test_a_damaged_trace_leaves_a_gap_beside_a_sound_profile(experiment):
    (experiment / "traces/1.evt").unlink()
    profile = read(experiment)
    assert profile.trace is None
    assert codes(profile) == ["trace_unusable"]
    assert "1.evt" in profile.gaps[Quantity.IDEAL_RUNTIME]


def test_the_trace_of_another_run_is_not_used(experiment):
    shutil.copy(RECORDED / "imbalance/4x1/profile.cubex", experiment)
    assert "has 2 ranks and the profile has 4" in read(experiment).gaps[Quantity.IDEAL_RUNTIME]


def test_a_damaged_profile_gives_way_to_the_trace_with_a_notice(experiment):
    (experiment / "profile.cubex").write_bytes(b"")
    profile = read(experiment)
    assert "damaged_view" in codes(profile)
    assert profile.trace is not None


def test_a_trace_merges_the_streams_of_a_shared_device():
    [summed] = read(RECORDED / "opencl/2x1-mpi/profile.cubex").devices
    [merged] = read(RECORDED / "opencl/2x1-mpi").devices
    assert merged.streams_merged
    assert merged.kernel_s < summed.kernel_s


def test_without_a_trace_the_view_with_wait_states_is_used(tmp_path):
    SMALL.write(tmp_path / "profile.cubex")
    waits = Metric("mpi_latesender", np.zeros((3, 2)), "EXCLUSIVE")
    replace(SMALL, metrics=[*SMALL.metrics, waits]).write(tmp_path / "scout.cubex")
    assert Measure.MPI_WAIT in read(tmp_path).values


def test_fewer_ranks_than_were_planned_are_an_error(experiment):
    with pytest.raises(ProfileError, match=r"holds 2 rank.*4 were expected"):
        read(experiment / "profile.cubex", Shape(ranks=4))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("counter-unavailable", "counter is unavailable"),
        ("exit-without-finalize", "MPI_Finalize"),
        ("mpi-abort", "called MPI_Abort"),
        ("mpi-f08", "mpi_f08"),
        ("out-of-memory", "ran out of memory"),
        ("ranks-raced-on-directory", "damaged.*--mpp=mpi"),
        ("segfault", "segmentation fault"),
        ("sigkill-default-directory", "SIGKILL"),
        ("sigterm", "SIGTERM"),
    ],
)
def test_each_failure_gets_its_cause(name, cause):
    with pytest.raises(ProfileError, match=f"{name}.*{cause}"):
        [read(run) for run in find_runs([FAILURES / name])]


def test_a_complete_profile_of_a_failed_program_gets_a_notice():
    [notice] = read(FAILURES / "nonzero-exit-complete-profile").notices
    assert "exit status 3" in notice.message


def test_logs_that_several_experiments_share_explain_none(tmp_path):
    job = shutil.copytree(FAILURES / "segfault", tmp_path / "job")
    shutil.copytree(job / "experiment", job / "another")
    with pytest.raises(ProfileError, match="did not end normally"):
        read(job / "experiment")


def test_a_run_that_recorded_nothing_says_so(tmp_path):
    (tmp_path / "scorep.cfg").write_text("SCOREP_ENABLE_PROFILING=false\nSCOREP_ENABLE_TRACING=false\n")
    with pytest.raises(ProfileError, match="both off"):
        read(tmp_path)
