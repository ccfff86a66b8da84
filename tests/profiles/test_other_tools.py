"""What holds for TAU, IPM, CrayPat and mpiP alike, and what is said of files that cannot be read."""

import json
import lzma
import random
import shutil

import pytest

from popassess.core.errors import InputError, ProfileError
from popassess.core.settings import Subject, Thresholds
from popassess.metrics import assess
from popassess.profiles import find_runs, read
from popassess.service.analysis import Analysis, assess_paths
from tests.helpers.other_tools import FACTORS, PAT_PROFILE, WRITERS, factors, mpip_text, pat_text, saved
from tests.helpers.paths import PUBLIC, needs_public
from tests.profiles.test_vendor_damage import ROUNDS, damaged

EXPECTED = PUBLIC / "expected-formats.json"
CASES = json.loads(EXPECTED.read_text())["cases"] if EXPECTED.exists() else []
DAMAGED = WRITERS | {
    "concise": lambda folder: saved(folder / "a.mpiP", mpip_text(concise=True)),
    "functions": lambda folder: saved(folder / "a.rpt", pat_text(PAT_PROFILE)),
}


def main_file(run):
    return run if run.is_file() else run / "profile.1.0.0"


@pytest.mark.parametrize("tool", WRITERS)
def test_a_folder_of_runs_is_a_series_however_they_were_saved(tmp_path, tool):
    for ranks in 2, 4:
        file = main_file(WRITERS[tool](tmp_path / f"n{ranks}", ranks))
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    points = assess([read(run) for run in find_runs([tmp_path])]).points
    assert [point.label for point in points] == ["2x1", "4x1"]
    assert factors(points[1]) == pytest.approx(FACTORS)


def outcome(run):
    """The factors, or the text of a clear error."""
    try:
        return factors(assess([read(run)]).points[0])
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("tool", DAMAGED)
def test_a_cut_file_never_gives_another_number(tmp_path, tool):
    file = main_file(run := DAMAGED[tool](tmp_path))
    data, whole = file.read_bytes(), outcome(run)
    for length in range(0, len(data), len(data) // 30):
        file.write_bytes(data[:length])
        result = outcome(run)
        assert result == whole or file.name in result


@pytest.mark.parametrize("tool", DAMAGED)
def test_a_damaged_file_gives_a_result_or_a_clear_error(tmp_path, tool):
    file = main_file(run := DAMAGED[tool](tmp_path))
    data = file.read_bytes()
    for seed in range(ROUNDS // 5):
        file.write_bytes(damaged(data, random.Random(seed)))
        result = outcome(run)
        assert str(tmp_path) in result or 0 <= (result["parallel_efficiency"] or 0) <= 1


@needs_public
@pytest.mark.parametrize(
    "case", [each for each in CASES if each["format"] in WRITERS], ids=lambda each: each["file"]
)
def test_real_files_give_their_reference_values(tmp_path, case):
    path = PUBLIC / case["file"]
    if path.name.endswith(".tar.xz"):
        shutil.unpack_archive(path, path := tmp_path)
    elif path.suffix == ".xz":
        (tmp_path / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
        path = tmp_path
    profile = read(path)
    for focus in None, *case.get("also_focus", ()):
        [point] = assess([profile], focus=focus).points
        expected = dict(case[focus or "default"])
        assert (point.ranks, point.threads) == (case["ranks"], case["threads"] or point.threads)
        assert point.runtime_s == pytest.approx(expected.pop("runtime_s", point.runtime_s), rel=0.003)
        prefix = "mpi_" * case.get("mpi_level_only", False)
        assert {key: point.value(prefix + key) for key in expected} == pytest.approx(expected, abs=0.002)
        assert all(point.value(key) is None for key in case.get("unavailable", ()))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("app.stf", "", "Intel Trace Analyzer.*aps"),
        ("ap2-files/000000.ap2", "", "CrayPat.*pat_report"),
        ("xf-files/000000.xf", "", "CrayPat.*pat_report"),
        ("meta.db", "HPCTOOLKITmeta", "HPCToolkit database.*popassess record"),
        ("experiment.xml", "<?xml?>\n<!DOCTYPE HPCToolkitExperiment", "HPCToolkit database"),
        ("app-000000-000-a8c0-1-0.hpcrun", "", "HPCToolkit measurement"),
        ("tauprofile.xml", "", "merged TAU.*paraprof --dump"),
        ("tautrace.0.0.0.trc", "", "TAU trace.*TAU_PROFILE=1"),
        ("set-0/TRACE@node.0000.mpit", "", "Extrae.*mpi2prv"),
        ("app_4p_1n.map", "\0", "Linaro MAP"),
        ("app_id1.darshan", "", "Darshan"),
        ("rank0", "PERFILE2", "Linux perf"),
        ("gmon.out", "", "gprof"),
        ("app.otf", "1:1\n", "OTF 1.*Score-P"),
        ("app.cali", "", "Caliper"),
        ("job.out", "step 1\n##IPMv2.0.6####", "IPM's summary.*XML"),
        ("job.out", "CrayPat/X:  Version 23.12.0\n", "banner.*pat_report"),
        ("linker.map", "Memory Configuration", "popassess reads Score-P"),
        ("font.otf", "OTTO", "popassess reads Score-P"),
    ],
)
def test_a_known_file_is_named_alone_and_in_a_folder(tmp_path, name, content, message):
    for path in saved(tmp_path / "run" / name, content), tmp_path:
        with pytest.raises(ProfileError, match=f"(?s){message}"):
            find_runs([path])


def left_out(folder):
    assessment = assess_paths([folder], Analysis(), Subject(), Thresholds())
    return [each.message for each in assessment.warnings if each.code == "left_out"]


def test_a_known_file_beside_runs_is_named_unless_it_is_their_raw_data(tmp_path):
    saved(tmp_path / "n4/app+1-0s/rpt-files/RUNTIME.rpt", pat_text(PAT_PROFILE))
    saved(tmp_path / "n4/app+1-0s/xf-files/000000.xf", "")
    assert not left_out(tmp_path)
    for name in "n8/app+2-0s/xf-files/000000.xf", "n8/app+2-0s/xf-files/000001.xf", "n4/app.stf":
        saved(tmp_path / name, "")
    first, second = left_out(tmp_path)
    assert "app.stf is an Intel Trace Analyzer trace, so it is left out" in first
    assert "n8/app+2-0s/xf-files/000000.xf is CrayPat's raw data, so it is left out, with 1 more" in second
