"""The short cuts for large jobs give what the plain ways do."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cubex_writer import Call, Cubex, Metric, write_archive
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Measure
from popassess.metrics import assess
from popassess.profiles import read
from popassess.profiles.cube import alike, time_metric
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.cube.system import parse_system
from tests.helpers.cubes import SMALL, matrix
from tests.helpers.paths import RECORDED

JOB = Cubex(SMALL.calls, [], ranks=14, threads=2, ranks_per_node=3)
XML = JOB.members()["anchor.xml"]
THREAD = re.compile(rb'<location Id="27".*?</location>\n', re.DOTALL)


def system(xml, monkeypatch, min_ranks):
    monkeypatch.setattr(alike, "_MIN_RANKS", min_ranks)
    monkeypatch.setattr(alike, "_BATCH", 5)
    try:
        found = parse_system(xml, xml.index(b"<system>"))
    except DamageError as damage:
        return str(damage)
    return {name: np.asarray(value).tolist() for name, value in vars(found).items()}


@pytest.mark.parametrize(
    ("xml", "count"),
    [
        (XML, 14),
        (XML.replace(b"\n", b"\r\n  "), 14),
        (XML.replace(b"MPI Rank 0<", b"MPI Rank 123456789<"), 14),
        (XML.replace(b"</class>", b'</class><attr key="a" value="b"/>'), 14),
        (XML.replace(b"<class>node", b"<class>card"), 14),
        (THREAD.sub(b"", XML), 13),
        (XML.replace(b"</system>", XML[XML.index(b"<locationgroup") :]), 28),
        (replace(JOB, streams=1).members()["anchor.xml"], 14),
    ],
    ids=["plain", "indented", "unordered", "attributes", "no nodes", "uneven", "strays", "streams"],
)
def test_ranks_that_are_alike_are_read_at_once(monkeypatch, xml, count):
    one_by_one = system(xml, monkeypatch, 1000)
    assert len(one_by_one["hosts"]) == 14
    assert system(xml, monkeypatch, 8) == one_by_one
    assert sum(len(each.rank) for each in alike.find_alike(xml, 0)) == count


def test_damage_among_ranks_that_are_alike_is_not_overlooked(monkeypatch):
    chance, outcomes = random.Random(1), set()
    for _ in range(250):
        at = chance.randrange(XML.index(b"<systemtreenode"), XML.index(b"<topologies"))
        xml = XML[:at] + chance.choice([b"", b"7", b"0000000000", b" ", b"<", b"\0"]) + XML[at + 1 :]
        expected = system(xml, monkeypatch, 1000)
        assert system(xml, monkeypatch, 8) == expected, at
        outcomes.add(str(expected))
    assert len(outcomes) > 5


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", ["INCLUSIVE", "EXCLUSIVE"])
@pytest.mark.parametrize("scale", [1, -1, 2**56])
def test_counts_are_summed_without_overflow(tmp_path, order, layout, scale):
    visits = scale * np.array([[1, 0, 2, 0, 9, 9], [30, 35, 20, 50, 9, 9], [0, 0, 0, 0, 0, 0]])
    metrics = [Metric("time", np.ones((3, 6))), Metric("bytes_sent", visits, layout, "INT64")]
    cube = Cubex(SMALL.calls, metrics, 2, 2, streams=1, byte_order=order)
    counts = read(cube.write(tmp_path / "a.cubex")).values[Measure.BYTES_SENT]
    assert [counts.sum(np.array(paths)) / scale for paths in ([0], [1], [2], [0, 1])] == [3, 135, 0, 138]
    assert [counts.main_max(path) for path in range(3)] == visits[:, [0, 2]].max(axis=1).tolist()


def test_a_row_that_is_kept_for_later_is_not_changed(tmp_path, monkeypatch):
    monkeypatch.setattr("popassess.profiles.cube.rows._BLOCK_BYTES", 8)
    calls = [Call(f"f{number}", parent) for number, parent in enumerate([-1, 0, 1, 1, 0, 4])]
    seconds = np.arange(1.0, 13).reshape(6, 2)
    profile = read(Cubex(calls, [Metric("time", seconds)], 2).write(tmp_path / "a.cubex"))
    for paths in ([0], [0], [1, 4], [1], [2, 5], [4], [0, 3]):
        profile.values[Measure.TIME].total(np.array(paths))[:] = 0
    assert (matrix(profile) == seconds).all()


@pytest.mark.parametrize(("ranks", "threads"), [(1100, 3), (5, 4), (3, 33)])
def test_a_parallel_region_is_summed_up_by_rank_and_by_thread(tmp_path, ranks, threads):
    seconds = np.random.default_rng(1).uniform(1, 2, (ranks, threads))
    calls = [*SMALL.calls, Call("!$omp parallel @a.c:1", 0, "openmp", "parallel")]
    rows = np.array([*np.zeros((3, seconds.size)), seconds.ravel()])
    file = Cubex(calls, [Metric("time", rows)], ranks, threads).write(tmp_path / "a.cubex")
    point = assess([read(file)]).points[0]
    region, path = point.regions[0], point.call_tree[-1]
    assert (region.max_s, region.slowest_rank) == (seconds.max(), seconds.argmax() // threads)
    assert region.thread_excess_s == pytest.approx(seconds.max(axis=1).mean() - seconds.mean())
    assert path.by_thread_s[:3] == tuple(float(f"{each:.5g}") for each in seconds.mean(axis=0)[:3])


def assert_digests_change_nothing(monkeypatch, file, shape=None, focus=None):
    monkeypatch.setattr("popassess.profiles.cube.rows._BLOCK_BYTES", 8)
    monkeypatch.setattr(time_metric, "_MAX_WAITING", 1)
    monkeypatch.setattr("popassess.core.columns._MAX_SAMPLED", 8)
    profile = read(file, shape)
    time = profile.values[Measure.TIME]
    plain = replace(profile, values={**profile.values, Measure.TIME: replace(time, digests={})})
    assert time.digests
    assert assess([profile], focus=focus).points == assess([plain], focus=focus).points


@pytest.mark.parametrize(
    ("sample", "shape", "focus"),
    [
        ("hybrid/2x2", None, None),
        ("hybrid/2x2", None, "main"),
        ("imbalance/4x1", Shape(ranks=4, threads=2), "whole"),
        ("opencl/2x1-mpi", None, None),
    ],
)
def test_what_is_kept_of_a_recorded_path_is_what_reading_it_again_gives(monkeypatch, sample, shape, focus):
    assert_digests_change_nothing(monkeypatch, RECORDED / sample / "profile.cubex", shape, focus)


@pytest.mark.parametrize("layout", ["INCLUSIVE", "EXCLUSIVE"])
@pytest.mark.parametrize("order", "<>")
def test_the_critical_rank_is_read_although_it_is_not_sampled(tmp_path, monkeypatch, layout, order):
    calls = [*SMALL.calls, Call("!$omp parallel @a.c:1", 0, "openmp", "parallel")]
    calls += [Call("f", 3), Call("g", 4), Call("unused", 4), Call("h", 3), Call("g", 7), Call("other", -1)]
    seconds = np.random.default_rng(1).uniform(1, 2, (len(calls), 60))
    seconds[1, 3], seconds[6] = 9, 0
    cube = Cubex(calls, [Metric("time", seconds, layout)], 20, 3, byte_order=order)
    assert_digests_change_nothing(monkeypatch, cube.write(tmp_path / "a.cubex"))


def test_ranks_of_uneven_size_whose_threads_lie_apart_are_digested(tmp_path, monkeypatch):
    calls = [*SMALL.calls, Call("!$omp parallel @a.c:1", 0, "openmp", "parallel"), Call("f", 3)]
    chance = np.random.default_rng(1)
    seconds = chance.uniform(1, 2, (len(calls), 27))
    members = replace(JOB, calls=calls, metrics=[Metric("time", seconds)]).members()
    ids = chance.permutation(27)
    members["anchor.xml"] = re.sub(
        rb'(?<=<location Id=")\d+',
        lambda old: b"%d" % ids[int(old[0])],
        THREAD.sub(b"", members["anchor.xml"]),
    )
    file = write_archive(tmp_path / "a.cubex", members)
    assert_digests_change_nothing(monkeypatch, file)

    region = next(each for each in assess([read(file)]).points[0].regions if each.name == "f")
    row = seconds[-1, ids]
    busiest = [*row[:26].reshape(13, 2).max(axis=1).repeat(2), row[26]]
    assert (region.max_s, region.slowest_rank) == (row.max(), row.argmax() // 2)
    assert region.thread_excess_s == pytest.approx(np.mean(busiest) - row.mean())


def test_a_file_that_is_cut_off_after_it_was_digested_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("popassess.profiles.cube.rows._BLOCK_BYTES", 8)
    file = SMALL.write(tmp_path / "a.cubex")
    time = read(file).values[Measure.TIME]
    file.write_bytes(file.read_bytes()[:520])
    with pytest.raises(ProfileError, match="truncated"):
        time.at(np.array([0]))


def test_times_of_any_size_are_drawn_with_five_digits(tmp_path):
    seconds = [0, 1e-30, 1.234549e-7, 0.99999999, 1.00005, 1.00015, 2.5, 99999.5, 123456789]
    cube = Cubex(SMALL.calls, [Metric("time", np.outer([0, 1, 0], seconds))], len(seconds))
    path = assess([read(cube.write(tmp_path / "a.cubex"))]).points[0].call_tree[1]
    assert path.by_rank_s == tuple(float(f"{each:.5g}") for each in seconds)
