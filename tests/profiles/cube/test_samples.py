"""The .cubex reader on real files, against the values of other readers."""

import json

import numpy as np
import pytest

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.profiles import read
from tests.helpers.cubes import by_region, total_of
from tests.helpers.paths import PUBLIC, RECORDED, needs_public

RUNS = json.loads((RECORDED / "expected.json").read_bytes())["runs"]
CASES = json.loads((PUBLIC / "expected.json").read_bytes())["cases"] if PUBLIC.is_dir() else []
CUBES = {case["file"]: case["values"] for case in CASES if case["kind"] == "cube" and case["values"]}


@pytest.mark.parametrize("name", RUNS)
def test_recordings_give_their_functions_times_and_visits(name):
    profile, run = read(RECORDED / name / "profile.cubex"), RUNS[name]
    assert (profile.ranks, profile.threads) == (run["ranks"], run["threads"])
    for key, measure in (("function_total_s", Measure.TIME), ("visits", Measure.VISITS)):
        expected, found = run["measured_profile"].get(key, {}), by_region(profile, measure)
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    runtime = total_of(profile, set(Kind))[profile.thread == 0].max()
    assert runtime == pytest.approx(run["measured_profile"]["whole_run"]["runtime_s"], abs=1e-4)


def test_ranks_that_alternate_between_nodes_keep_their_hosts_and_values():
    profile = read(RECORDED / "two_nodes/4x2/profile.cubex")
    assert profile.hosts == ("node01", "node02", "node01", "node02")
    expected = np.ravel(RUNS["two_nodes/4x2"]["measured_profile"]["useful_s"])
    assert total_of(profile, {Kind.USEFUL}) == pytest.approx(expected, abs=1e-3)


def test_a_remapped_summary_equals_its_profile():
    summary = read(RECORDED / "remapped/hybrid-2x2")
    profile = read(RECORDED / "hybrid/2x2/profile.cubex")
    for measure in (Measure.TIME, Measure.VISITS, Measure.BYTES_SENT, Measure.BYTES_RECEIVED):
        assert by_region(summary, measure) == pytest.approx(by_region(profile, measure), abs=1e-9)


def test_ranks_that_share_a_device_give_one_device():
    profile = read(RECORDED / "opencl/2x1-mpi/profile.cubex")
    [device], [kernel] = profile.devices, profile.kernels
    assert not device.streams_merged
    assert (kernel.name, kernel.calls, kernel.time_s) == ("iterate", 8, pytest.approx(device.kernel_s))


def test_a_lost_kernel_is_a_gap_and_not_zero():
    profile = read(RECORDED / "opencl/1x1-kernel-lost")
    assert not profile.devices
    assert "0 of 4 kernel launches" in profile.gaps[Quantity.KERNEL_MEAN]


def test_only_a_preloaded_run_is_blind_to_threads():
    names = ("preload/4x1", "python/4x1", "imbalance/4x1")
    assert [read(RECORDED / name / "profile.cubex").sees_threads for name in names] == [False, True, True]


@needs_public
@pytest.mark.slow
@pytest.mark.parametrize("name", CUBES)
def test_public_files_give_their_reference_sums(name):
    profile, values = read(PUBLIC / name), CUBES[name]

    def total(kinds, measure=Measure.TIME):
        return total_of(profile, kinds, measure).sum() if measure in profile.values else None

    management = total(set(Kind), Measure.OPENMP_MANAGEMENT)
    found = {
        "ranks": profile.ranks,
        "cpu_threads": len(profile.rank),
        "useful_sum_s": total({Kind.USEFUL}) - (management or 0),
        "mpi_init_finalize_sum_s": total({Kind.MPI_STARTUP}),
        # The reference counts fetching a device's records as "other"; its kind does not affect useful time.
        "accelerator_api_sum_s": total({Kind.ACCELERATOR_API}) - by_region(profile).get("BUFFER FLUSH", 0),
        "accelerator_busy_sum_s": sum(device.kernel_s for device in profile.devices) or None,
        "openmp_management_sum_s": management,
        "mpi_time_sum_s": total({kind for kind in Kind if kind.is_mpi}),
        "mpi_wait_sum_s": total(set(Kind), Measure.MPI_WAIT),
        "useful_instructions": total({Kind.USEFUL}, Measure.INSTRUCTIONS),
        "useful_cycles": total({Kind.USEFUL}, Measure.CYCLES),
    }
    expected = {**values, **values["whole_program"], **(values["counters"] or {})}
    for key, value in found.items():
        assert value == (None if expected.get(key) is None else pytest.approx(expected[key], 1e-6, 1e-9)), key


@needs_public
def test_a_file_without_time_says_so():
    with pytest.raises(ProfileError, match="no time metric"):
        read(PUBLIC / "cube/value-types/example.cubex")
