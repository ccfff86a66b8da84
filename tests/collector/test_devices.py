"""A device's busy time, against the log of an imitation of OpenCL that has no layers."""

import numpy as np
import pytest

from benchmarks.recordings import record
from popassess.core.device import OperationKind
from popassess.core.errors import ProfileError
from popassess.core.quantity import Quantity
from popassess.profiles import read
from popassess.profiles.intervals import device_from_intervals
from tests.helpers.profilers import compiled
from tests.helpers.recording import SOURCES, point_of, profile_of

pytestmark = pytest.mark.slow
TWO_COPIES = ("mpiexec", "-n", 2)


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    library = compiled(folder, SOURCES / "opencl/imitation.c", "-O2", "-shared", "-fPIC", compiler="gcc")
    return compiled(folder, SOURCES / "opencl/streams.c", "-O2", "-g", library, compiler="gcc")


def run(folder, *command, **variables):
    """The point, and the devices as they really were."""
    variables |= {"IMITATION_LOG": str(folder / "log")}
    done = record(folder / "recording", *command, variables=variables, check=False)
    assert done.returncode == 0 or "killed" in command, done.stderr
    logs = [np.fromfile(path, np.int64) for path in folder.glob("log-*")]
    log = np.concatenate([each[: len(each) // 4 * 4] for each in logs]).reshape(-1, 4)
    true = [
        device_from_intervals("", *(own[own[:, 1] == is_transfer, 2:] / 1e9 for is_transfer in (0, 1)))
        for own in (log[log[:, 0] == device] for device in np.unique(log[:, 0]))
    ]
    return point_of(read(folder / "recording")), true


def times(devices):
    return [time for each in devices for time in (each.kernel_s, each.transfer_s, each.exposed_transfer_s)]


def test_uneven_devices_give_the_device_tree(tmp_path, streams):
    point, true = run(tmp_path, streams, 2, 20, 50)
    assert times(point.devices) == pytest.approx(times(true), rel=0.01)
    busiest = max(each.kernel_s + each.exposed_transfer_s for each in true)
    assert point.value("device_load_balance") == pytest.approx(
        (true[0].kernel_s / true[1].kernel_s + 1) / 2, abs=0.01
    )
    assert point.value("device_communication_efficiency") == pytest.approx(
        true[1].kernel_s / busiest, abs=0.01
    )
    assert point.device_work.busiest_device == "Device 1 Imitation"
    assert [kernel.name for kernel in point.kernels] == ["solver::Sweep<double>"]


def test_any_number_of_operations_stays_exact_and_small(tmp_path, streams):
    point, true = run(tmp_path, streams, 1, 60, 10_000)
    assert times(point.devices) == pytest.approx(times(true), rel=0.01)
    assert not point.devices[0].estimated
    totals = point.device_work.totals
    assert totals[OperationKind.KERNEL].calls + totals[OperationKind.COPY].calls == 600_000
    assert sum(path.stat().st_size for path in (tmp_path / "recording").rglob("*.profile")) < 2**20


def test_a_kernel_that_outlasts_many_others_is_counted(tmp_path, streams):
    point, true = run(tmp_path, streams, 1, 30, 10_000, "long")
    assert point.devices[0].kernel_s == pytest.approx(true[0].kernel_s, rel=0.01)


@pytest.mark.parametrize(("launches", "is_estimate"), [(50, False), (2000, True)])
def test_ranks_that_share_a_device_are_merged(tmp_path, streams, launches, is_estimate):
    point, true = run(tmp_path, *TWO_COPIES, streams, 1, 60, launches)
    assert times(point.devices) == pytest.approx(times(true), abs=0.02 * point.runtime_s)
    assert (point.ranks, point.devices[0].ranks) == (2, (0, 1))
    assert bool(point.metrics["device_parallel_efficiency"].estimated) is is_estimate


@pytest.mark.parametrize(
    ("arguments", "variables", "reason"),
    [
        ((1, 20, 50), {"IMITATION_NO_PROFILING": "1"}, "gave no times"),
        ((17, 20, 50), {}, "more than 16 devices"),
        ((1, 20, 50, "killed"), {}, "cut off before its device had reported"),
    ],
)
def test_missing_operations_leave_the_host_s_figures(tmp_path, streams, arguments, variables, reason):
    point, _ = run(tmp_path, streams, *arguments, **variables)
    assert reason in point.metrics["device_parallel_efficiency"].reason
    assert point.devices == ()
    assert point.quantities[Quantity.ACCELERATOR_API_MEAN] > 0
    assert point.value("offload_efficiency") is not None


def test_a_file_that_is_cut_in_its_device_tables_is_refused(tmp_path, streams):
    run(tmp_path, streams, 1, 2, 50)
    (path,) = (tmp_path / "recording").rglob("*.profile")
    content = path.read_bytes()
    for length in (200, len(content) - 100):
        path.write_bytes(content[:length])
        with pytest.raises(ProfileError, match="cut off"):
            read(tmp_path / "recording")


def test_a_driver_that_is_not_measured_is_named(tmp_path):
    library, program = tmp_path / "libamdhip64.so.c", tmp_path / "hip.c"
    library.write_text('#include "burn.h"\nvoid hipDeviceSynchronize(void) { BURN(0.15); }\n')
    program.write_text("void hipDeviceSynchronize(void);\nint main(void) { hipDeviceSynchronize(); }\n")
    built = compiled(tmp_path, library, "-shared", "-fPIC", "-I", SOURCES, compiler="gcc")
    point = point_of(profile_of(tmp_path, compiled(tmp_path, program, built, compiler="gcc")))
    assert "through HIP" in point.metrics["device_parallel_efficiency"].reason
    assert point.value("offload_efficiency") is None
