"""The .cubex reader on generated files, whose values are known exactly."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.cubex_writer import Call, Cubex, Metric, write_archive
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.profiles import read
from popassess.profiles.cube.regions import Definition, completed
from tests.helpers.cubes import SMALL, by_region, edited, matrix


@st.composite
def forests(draw):
    calls, open_calls = [], [-1]
    for number in range(draw(st.integers(1, 14))):
        del open_calls[draw(st.integers(1, len(open_calls))) :]
        calls.append(Call(f"f{number % 5}", open_calls[-1]))
        open_calls.append(number)
    return calls


@given(
    forests(), st.sampled_from("<>"), st.booleans(), st.sampled_from(["INCLUSIVE", "EXCLUSIVE"]), st.data()
)
def test_any_tree_gives_its_exclusive_values(tmp_path_factory, calls, order, compressed, layout, data):
    random = np.random.default_rng(len(calls))
    seconds = random.random((len(calls), 6)) * random.integers(0, 2, (len(calls), 1))
    seconds[0] = 1
    cube = Cubex(calls, [Metric("time", seconds, layout)], 3, 2, byte_order=order, compressed=compressed)
    profile = read(cube.write(tmp_path_factory.getbasetemp() / "any.cubex"))

    paths = np.array(data.draw(st.lists(st.integers(0, len(calls) - 1), unique=True)), dtype=np.int64)
    assert profile.tree.parent.tolist() == [call.parent for call in calls]
    assert profile.values[Measure.TIME].total(paths) == pytest.approx(seconds[paths].sum(axis=0), abs=1e-12)


def test_rows_larger_than_a_block_are_summed(tmp_path, monkeypatch):
    monkeypatch.setattr("popassess.profiles.cube.rows._BLOCK_BYTES", 8)
    assert matrix(read(SMALL.write(tmp_path / "a.cubex"))) == pytest.approx(SMALL.metrics[0].exclusive)


def test_a_profile_survives_pickling(tmp_path):
    profile = pickle.loads(pickle.dumps(read(SMALL.write(tmp_path / "a.cubex"))))
    assert matrix(profile) == pytest.approx(SMALL.metrics[0].exclusive)


def test_names_keep_their_markup_as_text(tmp_path):
    name = 'f<a, "b">& </system><system> Größe'
    profile = read(Cubex([Call(name, -1)], [Metric("time", np.ones((1, 1)))], 1).write(tmp_path / "a.cubex"))
    assert profile.tree.regions[0].name == name


def test_ranks_follow_their_names_and_not_the_document(tmp_path):
    swapped = edited(SMALL, tmp_path, (b"MPI Rank 0", b"MPI Rank 7"))
    assert matrix(read(swapped)) == pytest.approx(SMALL.metrics[0].exclusive[:, ::-1])


def test_indented_xml_with_windows_line_ends_is_read(tmp_path):
    assert read(edited(SMALL, tmp_path, (b"\n", b"\r\n   "))).hosts == ("n0", "n0")


def test_nodes_of_one_name_stay_apart(tmp_path):
    profile = read(edited(replace(SMALL, ranks_per_node=1), tmp_path, (b"node n1", b"node n0")))
    assert profile.hosts == ("n0 #1", "n0 #2")


def test_a_metric_without_members_is_zero(tmp_path):
    members = replace(SMALL, metrics=[*SMALL.metrics, Metric("visits", np.ones((3, 2)))]).members()
    del members["1.data"], members["1.index"]
    assert not matrix(read(write_archive(tmp_path / "a.cubex", members)), Measure.VISITS).any()


def with_metrics(tmp_path, *metrics):
    return read(replace(SMALL, metrics=[*SMALL.metrics, *metrics]).write(tmp_path / "a.cubex"))


def test_a_wrapped_counter_is_a_gap(tmp_path):
    counts = np.full((3, 2), 1000)
    profile = with_metrics(
        tmp_path,
        Metric("PAPI_TOT_INS", -counts, dtype="UINT64"),
        Metric("PAPI_TOT_CYC", counts, dtype="UINT64"),
    )
    assert Measure.INSTRUCTIONS not in profile.values
    assert "wrapped" in profile.gaps[Quantity.INSTRUCTIONS]
    assert [notice.code for notice in profile.notices] == ["wrapped_counter"]
    assert (matrix(profile, Measure.CYCLES) == counts).all()


def test_wait_states_are_added_without_their_children(tmp_path):
    wait = np.array([[0, 0], [0, 0], [0.25, 0.5]])
    names = ("mpi_latesender", "mpi_latesender_wo", "mpi_wait_nxn")
    profile = with_metrics(tmp_path, *(Metric(name, wait, "EXCLUSIVE") for name in names))
    assert matrix(profile, Measure.MPI_WAIT) == pytest.approx(2 * wait)


@pytest.mark.parametrize("name", ["num_threads", "number_of_threads"])
def test_merged_threads_are_refused(tmp_path, name):
    with pytest.raises(ProfileError, match="merges the threads"):
        with_metrics(tmp_path, Metric(name, np.ones((3, 2)), "EXCLUSIVE", "UINT64"))


def test_negative_time_gets_a_notice(tmp_path):
    cube = Cubex([Call("f", -1), Call("g", 0), Call("h", 0)], [Metric("time", np.array([[-1], [3], [1]]))], 1)
    assert [notice.code for notice in read(cube.write(tmp_path / "a.cubex")).notices] == ["negative_time"]


def tasks(tmp_path, in_function):
    task, barrier = ("openmp", "task"), ("openmp", "barrier")
    rows = [
        (Call("main", -1), [1, 0]),
        (Call("TASKS", 0, "openmp", "artificial"), [0, 0]),
        (Call("task", 1, *task), [4 - in_function, 0]),
        (Call("work", 2), [in_function, 2]),
        (Call("first barrier", 0, *barrier), [0, 2]),
        (Call("task", 4, *task), [3, 0]),
        (Call("second barrier", 0, *barrier), [0, 0]),
        (Call("task", 6, *task), [1, 2]),
    ]
    calls, seconds = zip(*rows, strict=True)
    return read(Cubex(calls, [Metric("time", np.array(seconds))], 1, 2).write(tmp_path / "a.cubex"))


def test_the_functions_of_tasks_move_below_the_barriers_that_ran_them(tmp_path):
    profile = tasks(tmp_path, in_function=2)
    assert by_region(profile) == pytest.approx(
        {"main": 1, "task": 2, "work": 4, "first barrier": 2, "second barrier": 0}
    )
    assert profile.tree.parent[-2:].tolist() == [2, 4]
    assert matrix(profile)[-2:] == pytest.approx(np.array([[1.5, 0], [0.5, 2]]))


def test_functions_that_do_not_fit_their_stubs_are_left_out(tmp_path):
    seconds = by_region(tasks(tmp_path, in_function=5))
    assert "work" not in seconds
    assert seconds["task"] == 6


def offloaded(tmp_path, kernel_calls):
    calls = [
        Call("main", -1),
        Call("cudaLaunchKernel", 0, "cuda", "wrapper"),
        Call("COMPUTE IDLE", 0, "cuda", "artificial"),
        Call("axpy", 0, "cuda"),
    ]
    seconds = np.array([[5, 5, 0, 0], [1, 1, 0, 0], [0, 0, 4, 3], [0, 0, 2, 3]])
    visits = np.array([[1, 1, 0, 0], [10, 10, 0, 0], [0, 0, 1, 1], [0, 0, 10, kernel_calls]])
    metrics = [Metric("time", seconds), Metric("visits", visits, "EXCLUSIVE", "UINT64")]
    return read(Cubex(calls, metrics, 2, streams=1, ranks_per_node=1).write(tmp_path / "a.cubex"))


def test_streams_give_devices_and_are_no_cpu_threads(tmp_path):
    profile = offloaded(tmp_path, kernel_calls=10)
    assert [(device.name, device.kernel_s) for device in profile.devices] == [
        ("CUDA 0 on n0", 2),
        ("CUDA 0 on n1", 3),
    ]
    assert [(kernel.name, kernel.time_s, kernel.calls) for kernel in profile.kernels] == [("axpy", 5, 20)]
    assert matrix(profile).sum(axis=0).tolist() == [6, 6]


def test_kernels_lost_in_part_are_a_gap(tmp_path):
    profile = offloaded(tmp_path, kernel_calls=4)
    assert not profile.devices
    assert "14 of 20" in profile.gaps[Quantity.KERNEL_MEAN]


@pytest.mark.parametrize(
    ("name", "paradigm", "kind"),
    [
        ("MPI_Init_thread", "mpi", Kind.MPI_STARTUP),
        ("MPI_Initialized", "mpi", Kind.MPI),
        ("MPI_File_write_at", "mpi", Kind.MPI_IO_DATA),
        ("MPI_File_open", "mpi", Kind.MPI_IO_METADATA),
        ("PARALLEL", "mpi", Kind.USEFUL),
        ("!$omp implicit barrier @a.c:3", "openmp", Kind.OPENMP_BARRIER),
        ("!$omp critical @a.c:3", "openmp", Kind.OPENMP_LOCK),
        ("!$omp critical sblock @a.c:3", "openmp", Kind.USEFUL),
        ("omp_set_lock", "openmp", Kind.OPENMP_LOCK),
        ("pthread_join", "pthread", Kind.OTHER_RUNTIME),
    ],
)
def test_regions_without_a_role_are_classified_by_name(name, paradigm, kind):
    assert completed([Definition(name, paradigm, "")])[0].region().kind is kind
