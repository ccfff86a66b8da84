"""The reader of pmpi folders, on made records."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles import find_runs, pmpi, read
from popassess.profiles.pmpi import format as pmpi_format
from tests.helpers.profilers import by_region, region_named

SECOND = 10**9


def site(call, work, mpi, offset=16, phase="unmarked"):
    times = {"work_ns": work * SECOND, "mpi_ns": mpi * SECOND, "visits": 1, "bytes_sent": 0}
    return {
        "call": call,
        "object": "/lib/libsolve.so.2",
        "offset": offset,
        "line": 0,
        "phase": phase,
        **times,
    }


def write_rank(folder, rank, sites, **fields):
    elapsed = sum(entry["work_ns"] + entry["mpi_ns"] for entry in sites)
    record = {"format": 1, "rank": rank, "ranks": 2, "host": f"n{rank}", "program": "app", "library": "MPI"}
    record |= {"elapsed_ns": elapsed, "cpu_ns": elapsed, "other_calls": 0, "other_mpi_ns": 0, "sites": sites}
    (folder / f"rank-{rank}.pmpi").write_text(json.dumps(record | fields))


def write_run(folder, **fields):
    for rank, (work, wait) in enumerate([(2, 6), (6, 2)]):
        sites = [site("MPI_Init", 1, 5), site("MPI_Wait", work, wait), site("MPI_Wait", 1, 0, offset=32)]
        write_rank(folder, rank, sites, **fields)
    return folder


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path)


def test_metrics_leave_out_start_up(run):
    point = assess([read(run)]).points[0]
    assert point.runtime_s == pytest.approx(10)
    assert point.value("load_balance") == pytest.approx(6 / 8)
    assert point.value("communication_efficiency") == pytest.approx(8 / 10)


def test_the_rank_files_of_one_folder_are_one_run(run):
    assert len(find_runs(sorted(run.iterdir()))) == 1
    assert read(run / "rank-1.pmpi").hosts == ("n0", "n1")


def test_sites_of_one_function_share_a_name_and_show_the_heaviest_line(run):
    places = {
        offset: {"function": "halo", "file": "h.c", "line": line} for offset, line in ((16, 70), (32, 7))
    }
    (run / "places.json").write_text(json.dumps({"places": {"/lib/libsolve.so.2": places}}))
    profile = read(run)
    assert list(by_region(profile)["halo (work before MPI_Wait)"]) == [3, 7]
    assert region_named(profile, "halo (work before MPI_Wait)").line == 70


def test_unresolved_sites_take_the_librarys_name(run):
    assert "libsolve (work before MPI_Wait)" in by_region(read(run))


@pytest.mark.parametrize(("first_switch", "measured"), [(1, 4), (0, 2 + 4)])
def test_time_before_the_first_pcontrol_counts_only_if_that_switches_off(tmp_path, first_switch, measured):
    phases = [
        site("MPI_Wait", work, 0, phase=phase) for work, phase in ((2, "unmarked"), (4, "on"), (8, "off"))
    ]
    for rank in (0, 1):
        write_rank(tmp_path, rank, [site("MPI_Init", 1, 1), *phases], first_switch=first_switch)
    assert assess([read(tmp_path)]).points[0].runtime_s == pytest.approx(measured)


def test_threads_come_from_the_plan_and_unplanned_ones_are_warned_of(tmp_path):
    write_run(tmp_path, cpu_ns=60 * SECOND, threads=1)
    assert [notice.code for notice in pmpi.read(tmp_path).notices] == ["unseen_threads"]
    profile = pmpi.read(write_run(tmp_path, cpu_ns=60 * SECOND, threads=4))
    assert (profile.context.shape.threads, profile.notices) == (4, ())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": 2}, "format 2"),
        ({"ranks": 10**15}, "rank 2 is missing"),
        ({"ranks": 1}, "rank 1 of 1"),
        ({"elapsed_ns": 5}, "do not add up"),
        ({"threads": 10**30}, "damaged: threads"),
        ({"first_switch": 1}, "only some ranks called MPI_Pcontrol"),
        ({"sites": [{"call": "MPI_Wait"}]}, "damaged"),
    ],
)
def test_a_rank_that_does_not_fit_is_refused(run, fields, message):
    record = json.loads((run / "rank-1.pmpi").read_text())
    (run / "rank-1.pmpi").write_text(json.dumps(record | fields))
    with pytest.raises(ProfileError, match=message):
        read(run)


def test_missing_unfinished_and_copied_ranks_are_refused(run):
    with pytest.raises(ProfileError, match="world size was 2, not 4"):
        read(run, Shape(ranks=4))
    (run / "rank-1.pmpi").write_bytes((run / "rank-0.pmpi").read_bytes())
    with pytest.raises(ProfileError, match="holds rank 0 of 2"):
        read(run)
    (run / "rank-1.pmpi").write_text("")
    with pytest.raises(ProfileError, match="did not reach MPI_Finalize"):
        read(run)
    (run / "rank-0.pmpi").unlink()
    write_rank(run, 1, [site("MPI_Wait", 1, 1)])
    with pytest.raises(ProfileError, match="rank 0 is missing"):
        read(run)


def test_limits_are_refused(run, monkeypatch):
    monkeypatch.setattr(pmpi, "MAX_CELLS", 4)
    with pytest.raises(ProfileError, match="regions times ranks"):
        read(run)
    with (run / "rank-0.pmpi").open("r+b") as file:
        file.truncate(pmpi_format.MAX_FILE_BYTES + 1)
    with pytest.raises(ProfileError, match="larger than the limit"):
        read(run)


@given(st.integers(0, 10**6), st.binary(max_size=3), st.booleans())
def test_damage_gives_an_error_or_the_same_times(tmp_path_factory, place, junk, cut):
    folder = write_run(tmp_path_factory.mktemp("damaged"))
    data = (folder / "rank-1.pmpi").read_bytes()
    place %= len(data)
    (folder / "rank-1.pmpi").write_bytes(data[:place] + junk + (b"" if cut else data[place + 1 :]))
    try:
        profile = read(folder)
    except ProfileError:
        return
    assert list(sum(by_region(profile).values())) == [15, 15]


def test_ranks_that_were_mostly_off_their_cores_are_in_doubt(tmp_path):
    assessment = assess([read(write_run(tmp_path, cpu_ns=SECOND))])
    assert assessment.points[0].doubts == ("starved",)
    assert "1 s of CPU time in 15 s" in assessment.warnings[0].message
