"""Real output of the vendors' tools, against values that were derived without popassess."""

import json
from functools import cache

import pytest

from popassess import profiles
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles.optreport import read_loops
from tests.helpers.paths import PUBLIC, needs_public
from tests.helpers.vendors import codes_of, point_of

pytestmark = [needs_public, pytest.mark.slow]
REFUSED = {
    "vtune/amplxe-2015/profiling_by_threads.txt": "6 VTune tables",
    "vtune/gprof-cc/": "gprof-cc",
    "vtune/pagerank-scaling/t08/collection.cfg": "settings files",
    "vtune/pagerank-snapshot/r000ps.vtune": "without exports",
    "vtune/ripples-hw-events/": "hw-events.*IPC 0.9262",
    "vtune/uarch-by-pid/": "hw-events.*IPC 2.1187",
    "nsys/stats-csv/": "nsys stats",
    "optreport/": "--opt-report",
}


@cache
def references():
    files = json.loads((PUBLIC / "expected-intel-and-others.json").read_text())["files"]
    return {name: entry["values"] for name, entry in files.items()}


def having(key):
    found = [(name, values) for name, values in references().items() if key in values]
    assert found
    return [(PUBLIC / name, values) for name, values in found if not name.startswith(tuple(REFUSED))]


def figure(text):
    return float(text.split()[0].rstrip("s%").replace(",", ""))


def test_every_file_is_assessed_or_explained():
    for name in references():
        cause = next((cause for start, cause in REFUSED.items() if name.startswith(start)), None)
        if cause is None:
            assert point_of(PUBLIC / name).runs
        else:
            with pytest.raises(ProfileError, match=cause) as refusal:
                point_of(PUBLIC / name)
            assert refusal.value.fix


def test_the_thread_series_gives_the_counter_tree_and_its_bad_point_is_flagged():
    result = assess([profiles.read(run) for run in profiles.find_runs([PUBLIC / "vtune/pagerank-scaling"])])
    for point, (_, values) in zip(result.points, having("useful_instructions"), strict=True):
        assert point.threads == values["threads"]
        for key in ("parallel_efficiency", "load_balance"):
            assert point.value(key) == pytest.approx(values[key], abs=1e-4)
        assert point.runs[0].quantities["instructions"] == values["useful_instructions"]
        assert point.runs[0].quantities["cycles"] == values["useful_cycles"]
        assert point.value("frequency_scaling") == pytest.approx(1, abs=0.02)
    flags = [each.message for each in result.warnings if each.code in ("lost_work", "oversubscribed")]
    assert len(flags) == 2
    assert all("64" in message for message in flags)


def test_summaries_give_their_runtime_and_indicators():
    for path, values in having("Elapsed Time"):
        point = point_of(path)
        paused = figure(values.get("Paused Time", "0"))
        assert point.runtime_s == pytest.approx(figure(values["Elapsed Time"]) - paused), path
        shown = {(each.name, each.value) for each in point.node_level.indicators}
        for name in {"CPI Rate", "IPC", "IPC Rate", "Memory Bound", "Vectorization"} & values.keys():
            assert (name, figure(values[name])) in shown, path


def test_tables_give_their_total_time():
    for path, values in having("sum CPU Time") + having("sum CPU Time:Self"):
        if values.get("first_column") != "Thread":
            profile = profiles.read(path)
            total = profile.values["time"].total(profile.tree.region.argsort()).sum()
            assert total == pytest.approx(
                values.get("sum CPU Time") or values["sum CPU Time:Self"], rel=1e-5
            ), path


def test_the_workers_are_told_from_the_helper_threads():
    for path, values in having("load_balance_over_those"):
        point = point_of(path)
        assert (point.threads, point.value("load_balance")) == (
            16,
            pytest.approx(values["load_balance_over_those"], abs=1e-4),
        )


def test_threading_summaries_give_parallel_efficiency():
    key = "parallel_efficiency_estimate (effective CPUs / threads)"
    for path, values in having(key):
        assert point_of(path).value("parallel_efficiency") == pytest.approx(values[key], abs=1e-4)
        assert ("oversubscribed" in codes_of(path)) == ("24t" in path.name)


def test_the_gpu_samples_show_both_trees():
    files = ["vtune/gpu-html/iso3dfd_offload.html", "nsys/cuda", "talp/gpu-3.6"]
    for name, busy in zip(files, [14.766 / 36.89, 0.097232832 / 0.560536202, 0.066], strict=True):
        point = point_of(PUBLIC / name)
        assert point.value("device_parallel_efficiency") == pytest.approx(busy, abs=1e-4)
        assert 0 < point.value("offload_efficiency") < 1


def test_nsys_gives_each_ranks_time_outside_mpi():
    for path, values in having("outside_mpi_ns"):
        assert point_of(path).rank_bands[values["rank"]].mean_s == pytest.approx(
            values["outside_mpi_ns"] / 1e9
        )


def test_aps_gives_the_mpi_factors():
    ((path, values),) = having("mpi_mean")
    for key in ("load_balance", "communication_efficiency"):
        assert point_of(path.parent).value(key) == pytest.approx(values[key], abs=1e-4)


def test_talp_is_recomputed_and_all_but_one_file_contradict_themselves():
    for path, values in having("dlbVersion"):
        efficiency = point_of(path).value("parallel_efficiency")
        assert efficiency == pytest.approx(values["recomputed useful/(cpus*elapsed)"], abs=1e-4)
        assert ("inconsistent" in codes_of(path)) == (path.parent.name != "gpu-3.6")


def test_compiler_reports_give_their_verdicts():
    for name, values in references().items():
        if "loop_begin" in values:
            verdicts = [loop.vectorised for loop in read_loops(PUBLIC / name)]
            assert verdicts.count(True) == values["remarks_15300_or_15301_vectorized"], name
            assert verdicts.count(False) == values["loop_was_not_vectorized"], name
