"""TALP's JSON, recomputed from its raw times."""

import json

import pytest

from popassess import profiles
from popassess.core.errors import InputError, ProfileError
from popassess.metrics import assess
from tests.helpers.vendors import codes_of, point_of, talp_json, write


@pytest.fixture
def talp(tmp_path):
    return lambda **changes: write(tmp_path / "talp.json", talp_json(**changes))


@pytest.mark.parametrize("release", [{}, {"minMpiNormdProc": None, "maxUsefulNormdProc": 8e9}])
def test_pure_mpi_gives_the_standard_tree(talp, release):
    point = point_of(talp(**release))
    assert (point.value("load_balance"), point.value("communication_efficiency")) == pytest.approx(
        (5 / 8, 0.8)
    )
    assert (point.rank_bands, codes_of(talp(**release))) == ((), set())


@pytest.mark.parametrize("least", [{"minMpiNormdProc": 1e9}, {"mpiWorkerIdleTime": 20e9}])
def test_a_hybrid_run_gives_the_mpi_level_and_no_thread_balance(talp, least):
    point = point_of(talp(numCpus=8, usefulTime=36e9, ompSerializationTime=24e9, **least))
    assert (point.label, point.value("parallel_efficiency")) == ("4x2", pytest.approx(0.45))
    assert (point.value("mpi_load_balance"), point.value("load_balance")) == (pytest.approx(5 / 8), None)


def test_gpu_times_give_the_device_tree(talp):
    point = point_of(talp(numGpus=2, gpuUsefulTime=6e9, maxGpuUsefulTime=4e9, maxGpuActiveTime=5e9))
    keys = ("load_balance", "communication_efficiency", "orchestration_efficiency")
    assert [point.value(f"device_{key}") for key in keys] == pytest.approx([0.75, 0.8, 0.5])


@pytest.mark.parametrize("change", [{"parallelEfficiency": 0.9}, {"mpiTime": 1e9}, {"cycles": -5}])
def test_a_contradiction_is_warned_of_and_the_times_win(talp, change):
    assert codes_of(talp(**change)) == {"inconsistent"}
    assert point_of(talp(**change)).value("parallel_efficiency") == pytest.approx(0.5)


@pytest.mark.parametrize(
    "change", [{"elapsedTime": 0}, {"usefulTime": float("nan")}, {"usefulTime": 50e9}, {"numCpus": 10**12}]
)
def test_impossible_times_are_refused(talp, change):
    with pytest.raises(ProfileError, match=r"talp\.json"):
        point_of(talp(**change))


def test_a_named_region_is_the_focus_whatever_the_file_is_called(tmp_path):
    data = json.loads(talp_json())
    halved = {"elapsedTime": 5e9, "usefulTime": 15e9, "mpiTime": 5e9, "minMpiNormdProc": 1e9}
    data["Application"]["solve"] = data["Application"]["Global"] | halved
    run = profiles.read(write(tmp_path / "talp.out", json.dumps(data)))
    (point,) = assess([run], focus="solve").points
    assert (point.runtime_s, point.value("load_balance")) == pytest.approx((5, 3.75 / 4))
    with pytest.raises(InputError, match="Did you mean 'solve'"):
        assess([run], focus="solv")
