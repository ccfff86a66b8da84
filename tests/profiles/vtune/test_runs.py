"""From VTune's results to POP metrics. The expected values are worked out by hand."""

import lzma
import os

import pytest

from popassess import profiles
from popassess.core.errors import ProfileError
from tests.helpers import vendors as make
from tests.helpers.vendors import codes_of, point_of, rank_rows, times_of, vtune_result, write


def test_the_results_of_all_nodes_are_one_run(tmp_path):
    point = point_of(make.mpi_run(tmp_path))
    assert (point.label, point.nodes, point.runtime_s) == ("4x1", 2, 10)
    assert point.value("load_balance") == pytest.approx(5 / 8)
    assert point.value("communication_efficiency") == pytest.approx(0.8)
    assert point.metrics["load_balance"].estimated
    assert "trace" in point.metrics["transfer_efficiency"].reason
    assert "inferred_shape" in codes_of(tmp_path)
    assert "inferred_shape" not in codes_of(tmp_path, ranks=4, threads=1)


def test_a_flat_series_is_grouped_by_name_and_a_glob_gives_no_false_repeats(tmp_path):
    make.mpi_run(tmp_path, "v1.2.small")
    make.mpi_run(tmp_path, "v1.2.large", useful=(4,) * 6, start="11:00:00")
    write(tmp_path / "slurm-1.out", make.summary_text(make.summary_entries(10.0, host="n0")))
    for paths in ([tmp_path], tmp_path.glob("v1*")):
        assert sorted(profiles.read(run).ranks for run in profiles.find_runs(paths)) == [4, 6]


def test_the_log_of_a_series_does_not_repeat_its_results(tmp_path):
    starts = ("10:00:00", "11:00:00")
    for number, start in enumerate(starts):
        vtune_result(tmp_path / f"r00{number}hs", rank_rows(0, {"app": 5}), start=start)
    write(
        tmp_path / "job.out",
        "".join(make.summary_text(make.summary_entries(10.0, start=at)) for at in starts),
    )
    assert [run.name for run in profiles.find_runs([tmp_path])] == ["r000hs", "r001hs"]


def test_results_with_numbers_for_suffixes_are_a_series(tmp_path):
    for count in (1, 2):
        rows = rank_rows(0, *[{"app": 5}] * count)
        vtune_result(tmp_path / f"run.{count}", rows, start=f"1{count}:00:00")
    assert [profiles.read(run).threads for run in profiles.find_runs([tmp_path])] == [1, 2]


@pytest.mark.parametrize(("sampled", "shape"), [((0, 1), {"ranks": 4}), ((0, 3), {})])
def test_a_subset_of_the_ranks_gives_no_efficiency(tmp_path, sampled, shape):
    vtune_result(tmp_path, [row for rank in sampled for row in rank_rows(rank, {"app": 5, "libmpi.so": 5})])
    point = point_of(tmp_path, **shape)
    assert (point.ranks, point.runtime_s, times_of(point)["[app]"]) == (4, 10, 10)
    for key in ("load_balance", "communication_efficiency", "parallel_efficiency"):
        assert "2 of 4 ranks" in point.metrics[key].reason


def test_too_few_ranks_in_the_options_are_refused(tmp_path):
    with pytest.raises(ProfileError, match="at least 4 ranks"):
        point_of(make.mpi_run(tmp_path), ranks=2)


def hybrid(folder, worker_mpi=0, main_spin=1):
    worker = {"app": 4, "libgomp.so.1": 3, "libmpi.so": worker_mpi}
    rows = rank_rows(0, {"app": 8, "libgomp.so.1": 1, "libmpi.so": 1}, worker, {"libc.so.6": 0.01})
    return vtune_result(
        folder, rows + rank_rows(1, {"app": 4, "libgomp.so.1": main_spin, "libmpi.so": 4.5}, worker)
    )


def test_a_hybrid_run_splits_into_mpi_and_openmp(tmp_path):
    point = point_of(hybrid(tmp_path))
    assert point.label == "2x2"
    assert point.value("parallel_efficiency") == pytest.approx(0.5)
    assert point.value("mpi_load_balance") == pytest.approx(7 / 9)
    assert point.value("openmp_parallel_efficiency") == pytest.approx(0.5 / 0.7)


@pytest.mark.parametrize(("change", "word"), [({"worker_mpi": 2}, "call MPI"), ({"main_spin": 0}, "slept")])
def test_only_the_total_is_given_when_the_levels_cannot_be_told_apart(tmp_path, change, word):
    point = point_of(hybrid(tmp_path, **change))
    assert point.value("parallel_efficiency") == pytest.approx(0.5)
    assert word in point.metrics["mpi_parallel_efficiency"].reason


def test_a_pause_is_not_runtime_and_unsampled_threads_are_idle(tmp_path):
    vtune_result(tmp_path, rank_rows(0, {"app": 4, "libtpsstool.so": 1}), extra=[(1, "Paused Time", 5.0)])
    point = point_of(tmp_path, threads=2)
    assert (point.runtime_s, point.value("parallel_efficiency")) == (5, pytest.approx(0.4))


def test_a_table_by_process_gives_no_balance_of_threads(tmp_path):
    write(tmp_path / "s.txt", make.summary_text(make.summary_entries(10.0)))
    write(tmp_path / "p.csv", make.delimited(["Process", "Module", "CPU Time"], [["app", "app", 15.0]]))
    point = point_of(tmp_path, threads=2)
    assert (point.value("parallel_efficiency"), point.value("load_balance")) == (0.75, None)


def test_the_child_of_a_serial_program_is_no_rank(tmp_path):
    vtune_result(
        tmp_path, [["gzip", 2, "gzip (TID: 2)", "gzip", 1.0], ["app", 1, "app (TID: 1)", "app", 8.0]]
    )
    assert point_of(tmp_path, ranks=1).value("parallel_efficiency") == pytest.approx(0.8)
    assert "extra_threads" in codes_of(tmp_path, ranks=1)


def test_further_runtime_modules_can_be_named(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_MPI_MODULES", "libnet*, libother.so")
    vtune_result(tmp_path, rank_rows(0, {"app": 4, "libnet.so": 6}))
    assert point_of(tmp_path).value("parallel_efficiency") == pytest.approx(0.4)


def test_functions_and_counters_come_from_the_other_exports(tmp_path):
    vtune_result(tmp_path, rank_rows(0, {"app": 8}, {"app": 4, "libiomp5.so": 4}))
    rows = [["f", 9.0, 9.0, 0.0, "app"], ["g", 3.0, 3.0, 0.0, "app"], ["wait", 4.0, 4.0, 0.0, "libiomp5.so"]]
    write(tmp_path / "exports/f.tsv", make.delimited(make.FUNCTION_COLUMNS, rows))
    events = [f"Hardware Event Count:{name}" for name in ("INST_RETIRED.ANY", "CPU_CLK_UNHALTED.THREAD")]
    write(
        tmp_path / "exports/e.tsv",
        make.delimited(["Module", *events], [["app", 30, 20], ["libiomp5.so", 7, 7]]),
    )
    point = point_of(tmp_path)
    assert times_of(point) == {"f": 9, "g": 3, "wait": 4}
    assert point.value("load_balance") == pytest.approx(0.75)
    assert point.regions[0].load_balance is None
    assert (point.runs[0].quantities["instructions"], point.runs[0].quantities["cycles"]) == (30, 20)


def test_reference_cycles_give_times_beside_a_summary(tmp_path):
    write(tmp_path / "s.txt", make.summary_text(make.summary_entries(4.0)))
    columns = ["Function", "Hardware Event Count:CPU_CLK_UNHALTED.REF_TSC", "Module"]
    write(tmp_path / "e.csv", make.delimited(columns, [["f", 6 * 10**9, "app"]], ","))
    assert times_of(point_of(tmp_path)) == {"f": 3}


def test_effective_time_by_thread_is_not_trusted_against_the_modules(tmp_path):
    write(tmp_path / "s.txt", make.summary_text(make.summary_entries(10.0)))
    rows = [["a (TID: 1)", 10.0, 10.0], ["b (TID: 2)", 10.0, 10.0]]
    write(tmp_path / "t.csv", make.delimited(["Thread", "CPU Time", "CPU Time:Effective Time"], rows))
    rows = [["f", 12.0, 12.0, 0.0, "app"], ["func@0x10", 8.0, 8.0, 0.0, "libgomp.so.1"]]
    write(tmp_path / "f.csv", make.delimited(make.FUNCTION_COLUMNS, rows))
    point = point_of(tmp_path)
    assert (point.value("parallel_efficiency"), point.value("load_balance")) == (pytest.approx(0.6), None)


def test_exports_that_disagree_are_refused(tmp_path):
    vtune_result(tmp_path, rank_rows(0, {"app": 4}), extra=[(1, "CPU Time", 8.0)])
    with pytest.raises(ProfileError, match="disagree on the CPU time"):
        point_of(tmp_path)


def test_a_result_without_cpu_time_is_refused(tmp_path):
    with pytest.raises(ProfileError, match="no CPU time"):
        point_of(vtune_result(tmp_path, rank_rows(0, {"app": 0})))


@pytest.mark.parametrize("log", ["collection.log", "res.n1/job.err", "res.n0/log/perfrun.log"])
def test_a_result_cut_off_at_its_data_limit_is_refused(tmp_path, log):
    write(make.mpi_run(tmp_path) / log, "vtune: Warning: The specified data limit of 1000 MB is reached.\n")
    with pytest.raises(ProfileError, match="-data-limit=0"):
        point_of(tmp_path)


def test_raw_data_that_fill_the_limit_are_refused(tmp_path):
    write(
        make.mpi_run(tmp_path) / "res.n0/config/collection.cfg",
        '<contextValue id="dataLimit" int:value="1"/>',
    )
    write(tmp_path / "res.n0/data.0/1.perf", "x" * (1 << 20))
    with pytest.raises(ProfileError, match="data limit of 1 MB"):
        point_of(tmp_path)


@pytest.mark.parametrize("packed", [False, True])
def test_the_database_is_read_when_there_are_no_exports(tmp_path, packed):
    file = make.dicer(tmp_path / "sqlite-db/dicer.db")
    if packed:
        file.with_suffix(".db.xz").write_bytes(lzma.compress(file.read_bytes()))
        file.unlink()
    point = point_of(tmp_path)
    assert (point.label, point.runtime_s) == ("1x2", 4)
    assert point_of(tmp_path, threads=3).value("parallel_efficiency") == pytest.approx(5 / 12)
    assert point.runs[0].quantities["instructions"] == pytest.approx(15e9)


def test_a_database_of_another_layout_is_refused(tmp_path):
    make.dicer(tmp_path / "sqlite-db/dicer.db", schema=300)
    with pytest.raises(ProfileError, match="schema is 300"):
        point_of(tmp_path)


# A stand-in, as VTune cannot be installed. Like the real one, it writes into the result.
VTUNE = """#!/bin/sh
while [ $# -gt 0 ]; do
  case $1 in -report) report=$2;; -r) result=$2;; -group-by) by=$2;; -report-output) out=$2;; esac
  shift 2
done
touch "$result/finalised" "$result/sqlite-db/finalised"
case $report/$by in
  summary/) cp "$PREPARED/summary.tsv" "$out";;
  hotspots/thread,module) cp "$PREPARED/threads.tsv" "$out";;
  *) echo "vtune: Error: no such grouping" >&2; exit 1;;
esac
"""


@pytest.fixture
def raw_result(tmp_path, monkeypatch):
    write(tmp_path / "bin/vtune", VTUNE).chmod(0o755)
    prepared = vtune_result(tmp_path / "prepared", rank_rows(0, {"app": 7}))
    monkeypatch.setenv("PREPARED", str(prepared / "exports"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return write(tmp_path / "my r000hs/my r000hs.vtune", "<root/>").parent


@pytest.mark.parametrize("mode", [0o555, 0o755])
def test_vtune_on_the_path_exports_without_changing_the_result(raw_result, tmp_path, mode):
    linked = tmp_path / "elsewhere"
    linked.mkdir()
    (raw_result / "sqlite-db").symlink_to(linked)
    raw_result.chmod(mode)
    assert point_of(raw_result).value("parallel_efficiency") == pytest.approx(0.7)
    assert point_of(raw_result / "my r000hs.vtune").runtime_s == 10
    assert {entry.name for entry in raw_result.iterdir()} == {"my r000hs.vtune", "sqlite-db"}
    assert not list(linked.iterdir())


def test_a_failing_vtune_is_reported(raw_result, monkeypatch):
    monkeypatch.setenv("PREPARED", "/nowhere")
    with pytest.raises(ProfileError, match="-report summary` failed"):
        point_of(raw_result)


def test_a_result_without_exports_says_what_to_export(raw_result, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ProfileError, match="vtune -report hotspots"):
        point_of(raw_result)
