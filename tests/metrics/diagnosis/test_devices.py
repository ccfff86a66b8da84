"""A planted cause of an idle device comes first, with its function. An imitation of OpenCL is the device."""

from dataclasses import replace

import numpy as np
import pytest

from popassess.core.kind import Kind
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.profilers import compiled
from tests.helpers.pytorch_trace import Trace
from tests.helpers.recording import SOURCES, by_path, line_of, profile_of

pytestmark = pytest.mark.slow
HABITS = SOURCES / "opencl/habits.c"


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    library = compiled(folder, SOURCES / "opencl/imitation.c", "-O2", "-shared", "-fPIC", compiler="gcc")
    return compiled(folder, HABITS, "-O2", "-g", library, compiler="gcc")


def profile_with(habit, habits, folder):
    return profile_of(folder, habits, habit, IMITATION_LOG=str(folder / "log"))


@pytest.mark.parametrize(
    ("function", "symptom"),
    [
        ("update_mesh", "device_idle"),
        ("scale_each_cell", "device_launches"),
        ("check_each_row", "device_sync"),
        ("upload_field", "device_transfer"),
        ("refine", "device_imbalance"),
    ],
)
def test_the_planted_function_comes_first(tmp_path, habits, function, symptom):
    assessment = assess([profile_with(function, habits, tmp_path)])
    first = assessment.findings[0]
    assert (first.symptom, first.path) == (symptom, ("main", function))
    assert first.line == line_of(HABITS, f"FUNCTION({function},")
    assert not {"advance", "write_log"} & {finding.region for finding in assessment.findings}
    assert sum(finding.loss_s for finding in assessment.findings) <= assessment.points[0].runtime_s


def test_a_host_that_waits_for_a_busy_device_is_no_finding(tmp_path, habits):
    assert [each for each in assess([profile_with("none", habits, tmp_path)]).findings if each.region] == []


def test_the_trace_has_the_waits_for_the_device_at_their_callers(tmp_path, habits):
    profile = profile_with("update_mesh", habits, tmp_path)
    (steps,) = profile.trace.ranks
    is_waiting = [profile.tree.names(path)[-2:] == ("update_mesh", "clFinish") for path in steps.path]
    waited_s = by_path(profile)["main", "update_mesh", "clFinish"][0]
    assert np.diff(steps.time)[is_waiting].sum() == pytest.approx(waited_s, abs=0.002)
    assert waited_s > 0


def test_waiting_below_pytorchs_loader_is_the_loaders(tmp_path, habits):
    profile = profile_with("update_mesh", habits, tmp_path)
    loader = {
        "name": "torch.utils.data.dataloader._BaseDataLoaderIter.__next__",
        "file": "/site-packages/a.py",
    }
    regions = tuple(
        replace(each, **loader) if each.name == "update_mesh" else each for each in profile.tree.regions
    )
    first = assess([replace(profile, tree=replace(profile.tree, regions=regions))]).findings[0]
    assert first.symptom == "data_loader"
    assert first.loss_s == pytest.approx(0.3, abs=0.1)


def test_idle_time_that_is_spread_over_many_functions_is_all_reported(tmp_path):
    trace = Trace()
    trace.issue("aten::mm", 0, "gemm", 100, wait=0)
    for number, (at, length) in enumerate(
        [*((100 * n, 100) for n in range(1, 6)), *((n, 5) for n in range(600, 700, 5))]
    ):
        trace.event("user_annotation", f"part {number}", at, length)
    findings = assess([read(trace.write(tmp_path / "trace.json"))]).findings
    assert {each.region: each.loss_s for each in findings} == pytest.approx(
        dict.fromkeys([None, *(f"part {number}" for number in range(5))], 0.1), rel=0.01
    )


def test_writing_costs_only_the_time_in_which_the_device_is_idle(tmp_path):
    trace = Trace()
    trace.issue("aten::mm", 0, "gemm", 70, wait=0)
    trace.event("python_function", "train.py(5): save", 1, 99)
    trace.event("user_annotation", "write", 2, 98)
    profile = read(trace.write(tmp_path / "trace.json"))
    regions = tuple(
        replace(each, kind=Kind.IO_DATA) if each.name == "write" else each for each in profile.tree.regions
    )
    (finding,) = assess([replace(profile, tree=replace(profile.tree, regions=regions))]).findings
    assert (finding.symptom, finding.region, finding.loss_s) == ("io", "save", pytest.approx(0.03))
