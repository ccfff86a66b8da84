"""Recordings of `innocents.cu` on a real GPU: only the code that holds the device up is named."""

import tarfile
from dataclasses import replace

import pytest

from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.paths import ROOT
from tests.helpers.recording import SOURCES, line_of, point_of

STEPS = 200


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("innocents")
    with tarfile.open(ROOT / "tests/data/gpu/innocents.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def findings_of(profile):
    return assess([profile], focus="time_loop").findings


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("none", []),
        ("blocking", [("device_transfer", "fetch_blocking")]),
        ("waiting", [("device_transfer", "fetch_and_wait")]),
        ("waiting_elsewhere", [("device_transfer", None)]),  # either of two equal copies may be hidden
        ("launches", [("device_launches", "touch_cells")]),
        ("openmp", [("device_idle", "react")]),
    ],
)
def test_the_scenes_function_is_the_only_finding(folder, scene, expected):
    assert [(each.symptom, each.region) for each in findings_of(read(folder / scene))] == expected


def test_thrusts_calls_count_to_the_line_that_uses_it(folder):
    line = line_of(SOURCES / "cuda/innocents.cu", "thrust::reduce(")
    assert [(each.symptom, each.region, each.line) for each in findings_of(read(folder / "thrust"))] == [
        ("device_allocation", "sum_rows", line),
        ("device_sync", "sum_rows", line),
    ]


def test_so_do_those_of_a_portability_layer(folder):
    profile = read(folder / "blocking")
    regions = tuple(
        replace(each, name="Kokkos::deep_copy") if each.name == "fetch_blocking" else each
        for each in profile.tree.regions
    )
    (finding,) = findings_of(replace(profile, tree=replace(profile.tree, regions=regions)))
    assert finding.region == "time_loop"


def test_functions_with_no_call_between_them_each_get_their_own_time(folder):
    losses = {each.region: each.loss_s for each in findings_of(read(folder / "in_a_row"))}
    assert losses == pytest.approx({"sort_cells": STEPS * 9e-3, "list_pairs": STEPS * 7e-3}, rel=0.12)


def test_a_main_thread_that_does_not_drive_the_device_is_not_blamed(folder):
    profile = read(folder / "thread")
    first = assess([profile]).findings[0]
    assert (first.symptom, first.region) == ("device_idle", None)
    assert first.loss_s == pytest.approx(STEPS * 16e-3, rel=0.02)
    assert "main thread" in point_of(profile, focus="time_loop").metrics["device_parallel_efficiency"].reason


def test_a_kernel_that_had_not_ended_is_not_idle_time(folder):
    profile = read(folder / "hang")
    assert not profile.devices
    assert "stopped while it waited for its device" in profile.gaps[Quantity.KERNEL_MEAN]
