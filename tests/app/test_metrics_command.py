"""`popassess metrics`."""

import csv
import json
import subprocess
import sys

import pytest

from popassess.app.cli import main
from tests.helpers.paths import RECORDED

PROFILES = [RECORDED / f"imbalance/{ranks}x1/profile.cubex" for ranks in (4, 1)]


@pytest.fixture
def metrics(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["metrics", *map(str, arguments)])
        return ended.value.code, *capsys.readouterr()

    return run


def test_the_table_shows_times_beside_efficiencies_and_says_what_it_assumed(metrics):
    status, out, _ = metrics(*PROFILES)
    rows = {" ".join(line.split()[:-2]): line.split()[-2:] for line in out.splitlines()}
    assert status == 0
    assert rows["Load balance"] == ["1.000", "0.869"]
    assert float(rows["Runtime (s)"][1]) == pytest.approx(1.28, abs=0.01)
    assert "strong scaling (the default" in out


def test_json_and_csv_agree_and_leave_unavailable_metrics_empty(metrics):
    points = json.loads(metrics(*PROFILES, "--format", "json")[1])["points"]
    rows = list(csv.DictReader(metrics(*PROFILES, "--format", "csv")[1].splitlines()))
    assert [row["ranks"] for row in rows] == ["1", "4"]
    assert float(rows[1]["load_balance"]) == points[1]["metrics"]["load_balance"]["value"]
    assert rows[1]["ipc_scaling"] == ""
    assert points[1]["metrics"]["ipc_scaling"]["reason"]


def test_the_options_reach_the_analysis(metrics):
    chosen = ("--scaling", "weak", "--focus", "solve", "--reference", "4", "--format", "json")
    result = json.loads(metrics(*PROFILES, *chosen)[1])
    assert (result["scaling"], result["focus"]) == ("weak", "solve")
    assert [point["is_reference"] for point in result["points"]] == [False, True]


def test_a_missing_or_damaged_profile_is_bad_input(metrics, tmp_path):
    damaged = tmp_path / "profile.cubex"
    damaged.write_bytes(PROFILES[0].read_bytes()[:3000])
    for path in (damaged, tmp_path / "absent"):
        status, out, err = metrics(path)
        assert (status, out) == (2, "")
        assert str(path) in err


@pytest.mark.slow
def test_it_loads_no_heavy_library_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    command = [sys.executable, "-X", "importtime", "-m", "popassess", "metrics", PROFILES[0]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"prefect", "pandas", "weasyprint", "sqlalchemy", "fastapi"}
    assert not [name for name in loaded if name.startswith("popassess.profiles.vtune.")]
    assert not (tmp_path / "home").exists()


def test_a_name_cannot_steer_the_terminal(metrics, tmp_path):
    copies = [tmp_path / f"{name}\x1b[2J.cubex" for name in "ab"]
    for copy in copies:
        copy.write_bytes(PROFILES[0].read_bytes())
    warned, refused = metrics(*copies)[2], metrics(tmp_path / "absent\x1b[2J")[2]
    assert "a [2J.cubex" in warned
    assert "absent [2J" in refused


def test_a_footnote_names_the_points_that_it_is_about_unless_it_is_about_all(metrics):
    _, out, _ = metrics(RECORDED / "imbalance/4x1", PROFILES[1])
    assert "Transfer efficiency at 1x1: needs a trace" in out
    assert "Frequency scaling: needs hardware counters" in out


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (
            "imbalance/8x1",
            "imbalance in compute_flux (imbalance.c:18) on ranks 4-7, seen in MPI_Allreduce",
        ),
        ("fileio/4x1", "I/O in slow_read (fileio.c:39) on rank 0, seen in MPI_Barrier"),
    ],
)
def test_one_run_names_the_function_at_fault(metrics, run, cause):
    lines = metrics(RECORDED / run)[1].splitlines()
    heading = next(number for number, line in enumerate(lines) if line.startswith("Causes at"))
    assert lines[heading + 1].endswith(f"%  {cause}")
