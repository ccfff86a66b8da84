"""The exports follow the rules of their formats, and hold the run's times."""

import json
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from popassess import profiles
from popassess.core.kind import Kind
from popassess.core.replay import Timeline
from popassess.reports.viewers import perfetto, speedscope
from tests.helpers import reports
from tests.helpers.cli import refused, run  # noqa: F401 (a fixture)
from tests.helpers.paths import RECORDED
from tests.helpers.recording import by_path

TRACED = RECORDED / "imbalance/4x1"


def slices(document):
    """Seconds by process, thread and name. As in Perfetto, an end closes its thread's latest slice."""
    names, stacks, clocks, seconds = {}, defaultdict(list), Counter(), Counter()
    for event in document["traceEvents"]:
        pid, tid = event["pid"], event["tid"]
        if event["ph"] == "M":
            names[pid if event["name"] == "process_name" else tid] = event["args"]["name"]
            continue
        assert event["ts"] >= clocks[tid]
        clocks[tid] = event["ts"]
        if event["ph"] == "B":
            stacks[tid].append(event)
        else:
            begin = stacks[tid].pop()
            seconds[names[pid], names[tid], begin["name"]] += (event["ts"] - begin["ts"]) / 1e6
    assert not any(stacks.values())
    return seconds


def test_speedscope_gets_each_path_with_its_own_time_for_all_threads_and_for_each():
    document = speedscope.call_tree(reports.run(2, skew=1), "solver")
    frames = document["shared"]["frames"]
    assert frames[1] == {"name": "compute_flux", "file": "src/flux.c", "line": 18}
    flux = {}
    for each in document["profiles"]:
        assert (each["type"], each["unit"], each["endValue"]) == ("sampled", "seconds", sum(each["weights"]))
        stacks = [tuple(frames[frame]["name"] for frame in stack) for stack in each["samples"]]
        flux[each["name"]] = dict(zip(stacks, each["weights"], strict=True))["main", "compute_flux"]
    assert flux == pytest.approx({"All threads": 80, "Rank 0, thread 0": 80 / 3, "Rank 1, thread 0": 160 / 3})


def test_a_large_job_gives_a_spread_of_its_ranks():
    names = [each["name"] for each in speedscope.call_tree(reports.run(1000), "")["profiles"]]
    assert (len(names), names[1], names[-1]) == (33, "Rank 0, thread 0", "Rank 999, thread 0")


def test_the_timeline_of_a_trace_agrees_with_its_profile():
    profile = profiles.read(TRACED)
    document, notices = perfetto.timeline(profile)
    seconds = slices(document)
    flux = sum(times for path, times in by_path(profile).items() if "compute_flux" in path)
    assert [seconds[f"Rank {n}", "Thread 0", "compute_flux"] for n in range(4)] == pytest.approx(
        flux, rel=0.01
    )
    assert notices == []


def test_a_timeline_that_is_cut_short_says_so_and_closes_its_calls(monkeypatch):
    monkeypatch.setattr(perfetto, "MAX_EVENTS", 40)
    document, (notice,) = perfetto.timeline(profiles.read(TRACED))
    assert slices(document)
    assert len(document["traceEvents"]) < 70
    assert "end early" in notice.message


def test_a_stretched_trace_gives_way_to_the_activities():
    kinds = (Kind.USEFUL, Kind.MPI, Kind.IDLE)
    picture = Timeline(duration_s=4, ranks=(0, 0), threads=(0, 1), kinds=kinds, cells=("0010", "2022"))
    profile = profiles.read(TRACED)
    document, (notice,) = perfetto.timeline(
        replace(profile, timeline=picture, trace=replace(profile.trace, share=0.2))
    )
    assert slices(document) == {
        ("Rank 0", "Thread 0", "Computation"): 3,
        ("Rank 0", "Thread 0", "MPI"): 1,
        ("Rank 0", "Thread 1", "Computation"): 1,
    }
    assert "20% of the run" in notice.message


def test_the_command_writes_both_files_and_spares_the_users(run, tmp_path):  # noqa: F811
    out = tmp_path / "out"
    status, said = run("viewers", TRACED / "profile.cubex", "--out", out)
    assert (status, [file.name for file in out.glob("[!.]*")]) == (0, ["4x1.speedscope.json"])
    assert "none was written" in " ".join(said.split())
    assert run("viewers", TRACED, "--out", out)[0] == 0
    assert slices(json.loads((out / "4x1.perfetto.json").read_text()))
    (out / "4x1.perfetto.json").write_text("mine")
    assert refused(run("viewers", TRACED, "--out", out), "would be overwritten")
