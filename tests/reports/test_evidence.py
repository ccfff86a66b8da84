"""The call tree, each finding's own chart, thread lanes, and the sections on files and memory."""

import pytest

from popassess.app.pop_table import print_table
from popassess.core.file_io import FileIo, FileUse, IoTotal, RankIo
from popassess.core.kind import Kind
from popassess.core.point import PathResult
from popassess.core.replay import Timeline
from popassess.core.resources import RankResources
from popassess.metrics.reduction.resources import measure_resources
from popassess.reports import render_html
from popassess.reports.charts import call_tree, ranks, spread
from popassess.reports.charts.marks import Area, Label
from popassess.reports.charts.svg import ACCENT
from tests.helpers.reports import HOSTILE, Page, series

TREE = (
    PathResult(parent=-1, name="main", time_s=10),
    PathResult(parent=0, name="MPI_Allreduce", kind=Kind.MPI, time_s=30),
    PathResult(parent=0, name="step", time_s=0),
    PathResult(parent=2, name="compute_flux", time_s=60, loss_s=8, by_rank_s=(10, 10, 30, 10)),
)


def with_point(**changes):
    assessment = series(4)
    return assessment.model_copy(update={"points": (assessment.points[0].model_copy(update=changes),)})


def boxes_of(panel):
    """Each outline with its colour, from left to right."""
    areas = [mark for mark in panel.marks if isinstance(mark, Area)]
    return sorted((outline, area.colour) for area in areas for outline in area.outlines)


def bars(panel):
    """Their heights, and which are red."""
    red = [index for index, (_, colour) in enumerate(boxes_of(panel)) if colour == ACCENT]
    return [max(y for _, y in outline) for outline, _ in boxes_of(panel)], red


def test_a_box_lies_below_its_caller_and_is_as_wide_as_its_time():
    boxes = {TREE[box.path].name: (box.row, box.left, box.width) for box in call_tree.lay_out(TREE, 1)}
    assert boxes == {
        "main": (0, 0, 1),
        "step": (1, 0, 0.6),
        "compute_flux": (2, 0, 0.6),
        "MPI_Allreduce": (1, 0.6, 0.3),
    }


def test_the_cause_is_coloured_and_numbered_and_the_wait_is_not():
    point = with_point(call_tree=TREE, runtime_s=25).points[0]
    panel = call_tree.call_tree(point, {("main", "step", "compute_flux"): 1})
    (((left, top), _, (right, bottom), _),) = (box for box, colour in boxes_of(panel) if colour == ACCENT)
    labels = [
        mark.words
        for mark in panel.marks
        if isinstance(mark, Label) and left < mark.at[0] < right and top < mark.at[1] < bottom
    ]
    assert labels == ["(1) compute_flux"]


def test_a_small_cause_at_the_bottom_of_a_deep_tree_is_drawn():
    chain = [PathResult(parent=depth - 1, name=f"f{depth}", time_s=0) for depth in range(60)]
    leaves = [
        PathResult(parent=59, name="large", time_s=1000),
        PathResult(parent=59, name="small", time_s=1, loss_s=1),
    ]
    tree = chain + leaves
    rows = {tree[box.path].name: box.row for box in call_tree.lay_out(tree, 0.5)}
    assert rows == {"f0": 0, "large": 1, "small": 1}


@pytest.mark.parametrize(("size", "at_fault"), [(4, 2), (4000, 2999)])
def test_a_finding_shows_its_own_path_by_rank(size, at_fault):
    assessment = with_point(call_tree=TREE, ranks=size)
    finding = assessment.findings[0].model_copy(
        update={"path": ("main", "step", "compute_flux"), "ranks": (at_fault,), "evidence": {}}
    )
    assert bars(spread.over_ranks(assessment.points[0], finding)) == ([10, 10, 30, 10], [2])
    one_of_many = finding.model_copy(update={"evidence": {"ranks_at_fault": 2}})
    assert bars(spread.over_ranks(assessment.points[0], one_of_many))[1] == []


def test_a_finding_on_files_shows_the_file_calls_without_the_work_around_them():
    calls = [
        PathResult(parent=3, name=name, kind=Kind.IO_DATA, time_s=2, by_rank_s=(2, 0, 0, 0))
        for name in ("read", "write")
    ]
    elsewhere = calls[0].model_copy(update={"parent": 0})
    assessment = with_point(call_tree=(*TREE, *calls, elsewhere))
    finding = assessment.findings[0].model_copy(
        update={"path": ("main", "step"), "ranks": (0,), "evidence": {}}
    )
    assert bars(spread.file_calls_over_ranks(assessment.points[0], finding)) == ([4, 0, 0, 0], [0])


def test_the_timeline_has_a_lane_for_each_thread():
    lanes = {"ranks": (0, 0, 7, 7), "threads": (0, 1, 0, 1), "cells": ("00", "01", "00", "01")}
    panel = ranks.timeline(Timeline(duration_s=1, kinds=(Kind.USEFUL, Kind.IDLE), **lanes))
    assert list(panel.y.ticks.values()) == ["0 / 0", "0 / 1", "7 / 0", "7 / 1"]


def test_files_and_memory_are_in_the_report_and_the_terminal(capsys):
    sums = {"time_s": 8, "bytes": 4e6, "calls": 1000}
    use = FileUse(
        file=f"/home/ada/case/out/{HOSTILE[:8]}",
        path=("main", "save", "write"),
        operation="write",
        ranks=1,
        slowest_rank=3,
        max_s=8,
        **sums,
    )
    io = FileIo(
        totals={"write": IoTotal(**sums)}, files=(use,), ranks=(RankIo(rank=3, operation="write", **sums),)
    )
    used = [
        RankResources(
            rank=n,
            host=f"n{n // 2}",
            peak_memory_bytes=(n + 1) * 10**9,
            cpu_s=9,
            core_wait_s=1,
            cpus=((0, 1, 2, 8),),
        )
        for n in range(4)
    ]
    assessment = with_point(file_io=io, resources=measure_resources(used), runtime_s=20)
    text = Page(render_html(assessment)).text
    for expected in (
        "reads nothing and writes 4.00 MB.",
        "The average rank spends 2.00 s in file calls, or 10% of the runtime",
        "Writing 8.00 s 1,000 4.00 MB 4.00 kB 3 8.00 s",
        "…/case/out/<script> main › save › write",
        "largest rank needs 4.00 GB of memory at its peak, and the fullest node at most 7.00 GB",
        "wait for a core for 10% of the time",
        "0-2,8",
    ):
        assert expected in text
    print_table(assessment)
    said = capsys.readouterr().out
    assert "0 B read, 4.0 MB written, 8.000 s" in said
    assert "4,000.0 MB on the largest rank, at most 7,000.0 MB on a node" in said


def test_a_replay_of_part_of_the_run_is_explained(capsys):
    (run,) = series(4).points[0].runs
    assessment = with_point(runs=(run.model_copy(update={"replayed_share": 0.12, "ideal_method": "replay"}),))
    assert "kept the messages of only 12% of the run" in Page(render_html(assessment)).text
    print_table(assessment)
    assert "only 12.0% of a run was replayed" in capsys.readouterr().out
