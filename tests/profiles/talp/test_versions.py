"""Each version of DLB has its own keys, and its own meaning of MPI time."""

import json

import pytest

from popassess import profiles
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from tests.helpers.vendors import SAMPLES, codes_of, point_of, talp_json, times_of, write

MPI_LEVEL = ("mpi_parallel_efficiency", "mpi_load_balance", "openmp_parallel_efficiency")
STANDARD = ("parallel_efficiency", "load_balance", "communication_efficiency")


def values(point, keys):
    return [point.value(key) for key in keys]


@pytest.fixture
def hybrid(tmp_path):
    """4 x 4 over 10 s. The main threads are in MPI for 1 s on average, and for 0.5 s at least."""

    def saved(version, **changes):
        data = json.loads((SAMPLES / "talp-hybrid-3.7.0.json").read_text()) | {"dlbVersion": version}
        data["Application"]["Global"] |= changes
        return write(tmp_path / "talp.json", json.dumps(data))

    return saved


@pytest.mark.parametrize(
    ("version", "changes"),
    [
        ("3.6.1", {"mpiTime": 4e9, "minMpiNormdProc": 0.125e9, "parallelEfficiency": 0.55}),
        ("3.6.2", {}),
        ("3.7.0", {"parallelEfficiency": 0.51}),  # TALP divides by states that count the workers twice
        ("3.7.0-12-abcd-dirty", {}),
        ("3.10.0", {}),
        ("3.6.0-140-abcd", {}),
        ("UNKNOWN", {}),
        ("3.7.0-90-abcd", {"mpiTime": 4e9, "mpiWorkerIdleTime": 12e9}),
    ],
)
def test_one_hybrid_run_reads_the_same_from_every_version(hybrid, version, changes):
    file = hybrid(version, **changes)
    point = point_of(file)
    assert values(point, MPI_LEVEL) == pytest.approx([0.9, 9 / 9.5, 0.55 / 0.9])
    assert (times_of(point)["[MPI]"], codes_of(file)) == (4, set())


def test_mpi_inside_parallel_regions_gives_no_false_split(hybrid):
    inside = {"mpiTime": 12e9, "ompSerializationTime": 36e9}
    point = point_of(hybrid("3.7.0", **inside))
    assert (point.value("parallel_efficiency"), *values(point, MPI_LEVEL)) == (0.55, None, None, None)
    assert "inside parallel regions" in point.metrics["mpi_parallel_efficiency"].reason
    later = point_of(hybrid("3.8.0", mpiWorkerIdleTime=0, **inside))
    assert values(later, MPI_LEVEL[:2]) == [pytest.approx(0.7), None]


def test_one_process_of_a_job_is_not_taken_for_the_job(tmp_path):
    with pytest.raises(ProfileError, match="--talp-partial-output"):
        point_of(write(tmp_path / "a.json", talp_json(numMpiRanks=0)))
    later = json.loads(talp_json(minMpiNormdProc=5e9)) | {"processInfo": {"pid": 1}}
    with pytest.raises(ProfileError, match="--talp-partial-output"):
        point_of(write(tmp_path / "b.json", json.dumps(later)))


def test_printfs_nan_is_no_damage(tmp_path):
    text = talp_json().replace('"parallelEfficiency": 0.5', '"parallelEfficiency": -nan')
    assert point_of(write(tmp_path / "talp.json", text)).value("parallel_efficiency") == 0.5


def test_the_raw_times_of_3_3_give_the_standard_tree_and_the_nodes():
    point = point_of(SAMPLES / "talp-3.3.json")
    assert (point.label, point.nodes, point.runtime_s) == ("4x1", 2, 10)
    assert values(point, STANDARD) == pytest.approx([0.7, 7 / 9, 0.9])
    assert point.value("load_balance_between_nodes") == pytest.approx(14 / 17)


def test_the_default_summary_of_3_4_gives_its_printed_values_and_no_size():
    point = point_of(SAMPLES / "talp-3.4.json")
    assert (point.runtime_s, point.runs[0].shape_known) == (10, False)
    assert [round(value, 2) for value in values(point, STANDARD)] == [0.7, 0.78, 0.9]
    sized = point_of(SAMPLES / "talp-3.4.json", ranks=4)
    assert (sized.label, sized.value("load_balance")) == ("4x1", point.value("load_balance"))


def printed(name, efficiencies):
    keys = ("parallelEfficiency", "loadBalance", "communicationEfficiency")
    return {"name": name, "elapsedTime": 10**10, **dict(zip(keys, efficiencies, strict=True))}


@pytest.mark.parametrize("efficiencies", [(0.11, 0.46, 0.25), (0.99, 1.0, 1.0), (0.03, 0.9, 0.03)])
def test_rounded_efficiencies_stay_as_printed_in_any_region(tmp_path, efficiencies):
    data = {"popMetrics": [printed("MPI Execution", (0.5, 1, 0.5)), printed("solve", efficiencies)]}
    run = profiles.read(write(tmp_path / "talp.json", json.dumps(data)))
    (point,) = assess([run], focus="solve").points
    assert tuple(round(value, 2) for value in values(point, STANDARD)) == efficiencies


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"popMetrics": [printed("MPI Execution", (0.5, 0.9, 0.9))]}, "do not multiply"),
        ({"popMetrics": [printed("solve", (0.81, 0.9, 0.9))]}, "of the whole run"),
        ({"node": [{"nodeAvg": {}}]}, "without the POP metrics"),
    ],
)
def test_an_old_file_that_does_not_suffice_is_refused(tmp_path, data, cause):
    with pytest.raises(ProfileError, match=cause):
        point_of(write(tmp_path / "talp.json", json.dumps(data)))
