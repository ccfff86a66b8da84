"""The VTune and nsys launchers' own options, with stand-ins that accept only documented flags."""

import json
from typing import get_args

import pytest

from popassess.core.errors import PopassessError, ProfileError
from popassess.experiments.profilers.vtune import Analysis
from popassess.profiles import read
from tests.helpers.profilers import PROGRAMS, Bench, compiled, with_stand_ins

pytestmark = pytest.mark.slow
# Without MPI, the stand-ins start faster.
AS_ONE_RANK = ("sh", "-c", 'shift; OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 exec "$@"')


def bench(folder, command=("true",), **variables):
    return Bench(folder, command, launcher=AS_ONE_RANK, environment={"PATH": with_stand_ins(), **variables})


@pytest.mark.parametrize("analysis", get_args(Analysis))
def test_every_collection_starts(tmp_path, analysis):
    toolchain = bench(tmp_path)
    toolchain.prepared(profiler="vtune", vtune={"collect": analysis, "sampling": "hw"})
    (data,) = tmp_path.glob("run-1/vtune/result.*/data.0")
    assert json.loads(data.read_text())["words"][:2] == ["-collect", analysis]


def test_knobs_arrive_and_reports_that_fail_leave_no_file(tmp_path):
    options = {"knobs": {"sampling-interval": "2"}, "trace_mpi": False}
    result = bench(tmp_path, ["python3", "-c", "pass"]).measure(1, profiler="vtune", vtune=options) / "result"
    assert {"sampling-mode=sw", "sampling-interval=2"} <= set(
        json.loads((result / "data.0").read_text())["words"]
    )
    assert sorted(path.name for path in (result / "exports").iterdir()) == ["summary.tsv", "threads.tsv"]


def test_a_kernel_setting_that_stops_vtune_is_named_before_the_series(tmp_path):
    with pytest.raises(PopassessError, match="cannot collect hotspots") as error:
        bench(tmp_path, STAND_IN_PTRACE="1").prepared(profiler="vtune")
    assert "kernel.yama.ptrace_scope" in error.value.fix


def test_an_unknown_knob_is_found_before_the_series(tmp_path):
    with pytest.raises(PopassessError, match="Cannot find knob speed"):
        bench(tmp_path).prepared(profiler="vtune", vtune={"knobs": {"speed": "9"}})


def test_a_result_cut_off_at_the_users_data_limit_is_refused(tmp_path):
    result = bench(tmp_path).measure(1, profiler="vtune", vtune={"flags": "-data-limit=5"})
    with pytest.raises(ProfileError, match="data limit"):
        read(result)


def test_nsys_is_told_the_programs_mpi(tmp_path):
    command = [compiled(tmp_path, PROGRAMS / "hot.c"), 1, 1, 0]
    result = Bench(tmp_path, command, environment={"PATH": with_stand_ins()}).measure(1, profiler="nsys")
    assert "--mpi-impl=openmpi" in (result / "rank_0.nsys-rep").read_text()


@pytest.mark.parametrize("old", ["", "yes"], ids=["with --discard-environment", "without"])
def test_an_nsys_export_keeps_no_environment(tmp_path, old):
    result = bench(tmp_path, STAND_IN_OLD=old, API_TOKEN="s3cret-value").measure(1, profiler="nsys")
    export = (result / "rank_0.sqlite").read_bytes()
    assert b"s3cret-value" not in export
    assert b"CpuCores" in export
    assert (b"s3cret-value" in (result / "rank_0.nsys-rep").read_bytes()) == bool(old)
    assert read(result).context.shape.ranks == 1
