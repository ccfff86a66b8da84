"""What every reader promises, on a real sample of each."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.paraver_writer import ring
from benchmarks.recording_writer import Ring
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.metrics import assess
from popassess.profiles import find_runs, read
from popassess.profiles.readers import READERS, reader_of, readers
from tests.helpers.other_tools import WRITERS
from tests.helpers.paths import PUBLIC, RECORDED, ROOT, needs_public
from tests.helpers.pytorch_trace import write_training

SAMPLES = {
    "scorep": [
        RECORDED / "hybrid/2x2/profile.cubex",
        RECORDED / "omp_tasks/1x4",
        RECORDED / "halo/6x1-small/traces.otf2",
    ],
    "builtin": [None],
    "pmpi": [None],
    "paraver": [None],
    "talp": [PUBLIC / "talp/gpu-3.6/dlb_3_6_0.json"],
    "nsys": [PUBLIC / "nsys/cuda", PUBLIC / "nsys/mpi-scaling/n1"],
    "pytorch": [None, ROOT / "tests/data/pytorch/gloo"],
    **{name: [None] for name in WRITERS},
    "aps": [PUBLIC / "aps/amr-wind-48ranks"],
    "vtune": [PUBLIC / "vtune/pagerank-scaling/t08", PUBLIC / "vtune/nbody-job-log"],
}


def paraver_run(folder):
    return ring(3, 4).write(folder / "ring.prv.gz")


def pmpi_run(folder):
    for rank, (work, wait) in enumerate([(2 * 10**9, 10**9), (3 * 10**9, 0)]):
        site = {
            "call": "MPI_Wait",
            "object": "app",
            "offset": 16,
            "line": 0,
            "phase": "unmarked",
            "visits": 1,
        }
        site |= {"work_ns": work, "mpi_ns": wait, "bytes_sent": 0}
        record = {"format": 1, "rank": rank, "ranks": 2, "host": "n", "program": "app", "library": "MPI"}
        record |= {"elapsed_ns": work + wait, "cpu_ns": work, "other_calls": 0, "other_mpi_ns": 0}
        (folder / f"rank-{rank}.pmpi").write_text(json.dumps(record | {"sites": [site]}))
    return folder


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(
            (name, path),
            id=f"{name}-{path.name if path else 'made'}",
            marks=[needs_public, pytest.mark.slow] if path and path.is_relative_to(PUBLIC) else [],
        )
        for name, paths in SAMPLES.items()
        for path in paths
    ],
)
def sample(request, tmp_path_factory):
    name, path = request.param
    writers = {
        "builtin": Ring(3).write,
        "pmpi": pmpi_run,
        "paraver": paraver_run,
        "pytorch": write_training,
        **WRITERS,
    }
    return name, path or writers[name](tmp_path_factory.mktemp(name))


@pytest.fixture(scope="module")
def profile(sample):
    return read(sample[1])


def test_every_reader_has_a_sample():
    assert set(SAMPLES) == set(READERS)


def test_a_run_has_one_reader_and_counts_once(sample):
    name, path = sample
    assert reader_of(path).__name__.endswith(f".{name}")
    assert find_runs([path, path]) == [path]


def test_columns_are_threads_in_order(profile):
    columns = list(zip(profile.rank.tolist(), profile.thread.tolist(), strict=True))
    assert columns == sorted(set(columns))
    assert profile.ranks == len(set(profile.rank.tolist()))
    assert len(profile.hosts) in (0, profile.ranks)


def test_parents_come_before_their_children(profile):
    tree = profile.tree
    assert (tree.parent >= -1).all()
    assert (tree.parent < np.arange(len(tree.parent))).all()
    assert all(
        tree.regions[number].name and tree.regions[number].kind is not Kind.IDLE for number in tree.region
    )


def test_values_are_finite_and_add_up(profile):
    paths = np.arange(len(profile.tree.parent))
    assert profile.values[Measure.TIME].total(paths).sum() > 0
    for values in profile.values.values():
        whole = values.total(paths)
        assert whole.shape == profile.rank.shape
        assert np.isfinite(whole).all()
        assert values.total(paths[::2]) + values.total(paths[1::2]) == pytest.approx(whole, abs=1e-9)
        assert not values.total(paths[:0]).any()


def test_each_metric_has_a_value_or_a_reason(profile):
    [point] = assess([profile]).points
    assert 0 < point.value("parallel_efficiency") <= 1
    assert all(metric.value or metric.reason for metric in point.metrics.values())


def test_an_emptied_run_is_an_error_that_names_it(sample, tmp_path):
    path, copy = sample[1], tmp_path / "emptied"
    shutil.copytree(
        path if path.is_dir() else path.parent, copy, copy_function=lambda _, to: Path(to).touch()
    )
    with pytest.raises(ProfileError, match="emptied"):
        read(copy if path.is_dir() else copy / path.name, Shape())


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"{}", bytes(range(256))])
def test_no_reader_claims_other_files(tmp_path, content):
    for suffix in ("", ".txt", ".csv", ".json", ".log", ".html"):
        (tmp_path / f"file{suffix}").write_bytes(content)
    assert not [
        path for path in (tmp_path, *tmp_path.iterdir()) for reader in readers() if reader.recognises(path)
    ]
