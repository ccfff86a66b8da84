"""The reader of the built-in profiler's files, on made ones whose factors are exact."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.recording_writer import Ring, with_checksum
from popassess.collector import rank_file as form
from popassess.collector.programs import Standing, group_processes, main_program
from popassess.collector.rank_file import Flag, read_process
from popassess.collector.recording import rank_file
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles import read
from popassess.profiles.builtin.windows import find_windows

FACTORS = {"load_balance": 5 / 8, "serialisation_efficiency": 1, "transfer_efficiency": 10 / 11}


def edit(folder, rank, change):
    """`change` gets the header and the tables, and changes them in place."""
    content = bytearray(rank_file(folder, rank).read_bytes()[:-8])
    header, offset, tables = np.frombuffer(content, form.HEADER, 1), form.HEADER.itemsize, {}
    for name, row in form.TABLES.items():
        tables[name] = np.frombuffer(content, row, int(header[name][0]), offset)
        offset += tables[name].nbytes
    change(header, tables)
    rank_file(folder, rank).write_bytes(with_checksum(bytes(content)))


def factors(point):
    return {key: point.value(key) for key in FACTORS}


def test_the_factors_and_the_waiting_of_a_ring(tmp_path):
    (point,) = assess([read(Ring(4).write(tmp_path))]).points
    assert factors(point) == pytest.approx(FACTORS, abs=1e-5)
    waits = {wait.path: wait.time_s for wait in point.waits}
    assert waits == pytest.approx({("main", "MPI_Allreduce"): 0.2, ("main", "MPI_Sendrecv"): 0.1}, abs=1e-5)


def test_nodes_need_not_agree_on_the_time_of_day(tmp_path):
    Ring(4).write(tmp_path)
    edit(tmp_path, 2, lambda header, _: header["wall_offset"].fill(10**12))
    assert factors(assess([read(tmp_path)]).points[0]) == pytest.approx(FACTORS, abs=1e-5)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(30, 270), st.integers(1, 30)), min_size=1, max_size=4)
)
def test_gaps_in_any_ranks_events_leave_an_estimate_that_is_close(tmp_path_factory, gaps):
    folder = Ring(4, steps=100).write(tmp_path_factory.mktemp("ring"))
    for rank, first, count in gaps:

        def lose_events(_, tables, lost=slice(first, first + count)):
            tables["events"]["node"][lost] = form.GAP
            tables["events"]["end"][lost] = tables["events"]["end"][lost].max()

        edit(folder, rank, lose_events)
    (point,) = assess([read(folder)]).points
    assert factors(point) == pytest.approx(FACTORS, abs=0.03)
    assert point.metrics["transfer_efficiency"].estimated


def test_a_window_stands_for_the_gap_after_it():
    windows = find_windows(np.array([10, 15, 60]), np.array([40, 50, 100]), [np.arange(100)], end=100)
    assert (windows.starts.tolist(), windows.ends.tolist(), windows.share) == ([0, 50], [10, 60], 0.2)
    assert windows.containing(np.array([5, 30, 55, 70])).tolist() == [0, -1, 1, -1]
    assert windows.seconds(np.array([0, 10, 30, 50, 60])) * 1e9 == pytest.approx([0, 50, 50, 50, 100])


def test_a_message_whose_send_was_not_seen_withholds_the_replay(tmp_path):
    Ring(4).write(tmp_path)
    edit(tmp_path, 1, lambda _, tables: tables["events"]["bits"][4:5].fill(form.EventType.PLAIN))
    (point,) = assess([read(tmp_path)]).points
    assert "cannot see them" in point.metrics["transfer_efficiency"].reason
    assert point.value("load_balance") == pytest.approx(5 / 8)


def test_another_size_than_the_planned_one_is_refused(tmp_path):
    with pytest.raises(ProfileError, match="world size was 4, not 8"):
        read(Ring(4).write(tmp_path), Shape(ranks=8))


@given(st.integers(0, 10**6), st.integers(0, 255))
def test_no_byte_of_a_file_with_a_right_checksum_gives_a_traceback(tmp_path_factory, place, value):
    folder = Ring(2, steps=3, addresses=2).write(tmp_path_factory.mktemp("ring"))
    content = bytearray(rank_file(folder, 0).read_bytes()[:-8])
    content[place % (len(content) - form.TIMELINE_BINS)] = value
    rank_file(folder, 0).write_bytes(with_checksum(bytes(content)))
    with contextlib.suppress(ProfileError):
        assert assess([read(folder)]).points[0].ranks == 2


def test_processes_are_sorted_into_programs(tmp_path):
    ranks = [read_process(rank_file(Ring(2).write(tmp_path), rank)) for rank in (0, 1)]
    later = [
        replace(each, start=each.start + 10**11, init_end=each.start + 10**11, end=each.end + 10**12)
        for each in ranks
    ]
    wrappers = [replace(each, flags=Flag.EXITED, program="python", end=10**13) for each in ranks]
    tool = replace(wrappers[0], program="gzip")
    programs = group_processes([ranks[0], *later, tool, *wrappers, ranks[1]])
    assert sorted((each.standing, len(each.by_rank)) for each in programs) == [
        (Standing.SERIAL, 1),
        (Standing.COPIES, 2),
        (Standing.PARALLEL, 2),
        (Standing.PARALLEL, 2),
    ]
    assert list(main_program(programs).by_rank.values()) == later


def test_a_transfer_loss_that_waiting_for_cores_explains_is_in_doubt(tmp_path):
    def delay_the_last_call(header, tables):
        for place in (header["end"], tables["events"]["end"][-1:], tables["cells"]["ns"][4:5]):
            place += 10**8

    Ring(2).write(tmp_path)
    for rank in (0, 1):
        edit(tmp_path, rank, delay_the_last_call)
    assert assess([read(tmp_path)]).points[0].doubts == ()
    edit(tmp_path, 0, lambda _, tables: tables["threads"]["core_wait_ns"].fill(2 * 10**8))
    assert assess([read(tmp_path)]).points[0].doubts == ("starved",)
