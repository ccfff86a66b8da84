"""`popassess run` through the sandbox Slurm and Prefect's embedded server."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import typer
from pydantic import BaseModel, model_serializer
from pypdf import PdfReader

from popassess.app.cli import main
from popassess.app.studying import following
from popassess.core.study_folder import StudyFolder
from tests.helpers.cli import popassess
from tests.helpers.gated import GatedStudy
from tests.helpers.paths import ROOT
from tests.helpers.service import SANDBOX_SITE, command_of, descendants, free_port, wait_until


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.yaml").write_text(SANDBOX_SITE)
    return tmp_path / "site.yaml"


def assessment_in(folder):
    return json.loads((folder / "assessment.json").read_text())


def text_of(pdf):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(pdf).pages).split())


def start(*arguments):
    # A suite that was started in the background ignores SIGINT, and would pass that on.
    command = ["env", "--default-signal=INT", sys.executable, "-m", "popassess", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


@pytest.mark.slow
@pytest.mark.slurm
def test_unmodified_lammps_gives_a_pdf(slurm, site, tmp_path):
    example = (ROOT / "examples/lammps/study.yaml").read_text()
    (tmp_path / "study.yaml").write_text(example.replace("repeats: 3", "repeats: 1") + "analysis: job\n")
    out = tmp_path / "out"

    done = popassess("run", tmp_path / "study.yaml", "--site", site, "--out", out)

    assert done.returncode == 0, done.stderr
    assert f"Report: {out / 'report.pdf'}" in done.stdout
    points = assessment_in(out)["points"]
    assert [point["ranks"] for point in points] == [1, 2, 8]
    assert points[0]["metrics"]["parallel_efficiency"]["value"] > 0.95
    assert all(point["overhead"] is not None for point in points)
    assert "MPI_Send" in {region["name"] for region in points[-1]["regions"]}
    assert "Load balance" in text_of(out / "report.pdf")

    listed = json.loads(popassess("history", "--code", "lammps", "--format", "json").stdout)
    assert [entry["machine"] for entry in listed] == ["sandbox"]
    again = json.loads(popassess("metrics", out, "--reference", "2", "--format", "json").stdout)
    assert again["code"] == "lammps"
    assert again["points"][1]["metrics"]["computation_scaling"]["value"] == 1


@pytest.mark.slow
@pytest.mark.slurm
def test_a_study_survives_ctrl_c_a_kill_and_a_failed_point(slurm, site, tmp_path):
    study = GatedStudy.create(tmp_path / "gated")
    arguments = ("run", study.file, "--site", site, "--out", study.out)

    first = start(*arguments)
    wait_until(lambda: len(study.starts()) == 2, "both jobs run")
    second = popassess(*arguments)
    assert second.returncode == 2
    assert "in use by another popassess" in second.stderr
    os.killpg(first.pid, signal.SIGINT)
    said = first.communicate(timeout=120)[1]
    assert first.returncode == 130
    assert "popassess cancel" in said
    assert "Traceback" not in said
    assert study.job_states() == ["RUNNING", "RUNNING"]

    terminated = start(*arguments)
    next(line for line in terminated.stderr if "running" in line)
    terminated.terminate()
    assert "popassess cancel" in terminated.communicate(timeout=120)[1]
    assert terminated.returncode == 130

    killed = start(*arguments)
    next(line for line in killed.stderr if "running" in line)
    (remover,) = (words for pid in descendants(killed.pid) if "-prefect-" in (words := command_of(pid)))
    database = Path(remover.split()[-1], "prefect.db")
    assert database.is_file()
    assert database.parent.stat().st_mode & 0o077 == 0
    killed.kill()
    killed.communicate(timeout=120)
    wait_until(lambda: not database.parent.exists(), "the embedded server's database is removed")

    (study.folder / "fail-2").touch()
    study.open_gate()
    done = popassess(*arguments)

    assert done.returncode == 1
    assert "the mesh is too coarse" in done.stderr
    assert "Traceback" not in done.stderr
    assert len(study.starts()) == 2
    assert [point["ranks"] for point in assessment_in(study.out)["points"]] == [1]
    assert "No profiled run succeeded at 2x1" in text_of(study.out / "report.pdf")
    # A home may be on NFS, where a WAL breaks. Bytes 18 and 19 of a database are 2 in that mode.
    templates = (Path(os.environ["POPASSESS_HOME"]) / "cache").glob("prefect-*.db*")
    kept = study.out / "prefect/prefect.db"
    assert {database.read_bytes()[18:20] for database in (kept, *templates)} == {b"\1\1"}
    with closing(sqlite3.connect(kept)) as record:
        assert record.execute("SELECT state_name FROM flow_run").fetchall() == [("Incomplete",)]
        tasks = dict(record.execute("SELECT name, state_type FROM task_run"))
    assert tasks["Render the report"] == "COMPLETED"
    assert [state for name, state in sorted(tasks.items()) if "(job " in name] == ["COMPLETED", "FAILED"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ("command: sleep 0\nrepeets: 2", ("repeets", "repeats")),
        ("command: no-program", ("`no-program` was not found", "`modules`")),
        ("command: sleep 0\ninputs: [mesh]", ("mesh does not exist", "`inputs`")),
    ],
)
def test_bad_input_is_refused_before_anything_starts(tmp_path, capsys, keys, named):
    (tmp_path / "study.yaml").write_text(f"code: x\npoints: [1]\n{keys}\n")
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out")])
    said = capsys.readouterr().err
    assert all(part in said for part in ("study.yaml", *named))
    assert not (tmp_path / "out").exists()


def test_ctrl_c_inside_a_library_that_wraps_errors_is_still_an_interrupt(tmp_path):
    class Settings(BaseModel):
        @model_serializer
        def interrupted(self):
            raise KeyboardInterrupt

    with pytest.raises(typer.Exit) as end, following(StudyFolder(tmp_path), "Starting"):
        Settings().model_dump()
    assert end.value.exit_code == 130


@pytest.mark.slow
def test_an_unreachable_prefect_server_is_named(tmp_path):
    (tmp_path / "study.yaml").write_text("code: x\ncommand: sleep 0\npoints: [1]\n")
    url = f"http://127.0.0.1:{free_port()}/api"
    done = popassess("run", tmp_path / "study.yaml", "--out", tmp_path / "out", env={"PREFECT_API_URL": url})
    assert done.returncode == 1
    assert url in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_wrong_mpicc_is_refused_before_prefect_starts(tmp_path):
    (tmp_path / "study.yaml").write_text("code: x\ncommand: ./x\nbuild: make\npoints: [1]\n")
    (tmp_path / "site.yaml").write_text("mpicc: no-mpicc\n")
    done = popassess("run", "study.yaml", "--site", "site.yaml", "--out", "out", cwd=tmp_path)
    assert (done.returncode, "Set `mpicc`" in done.stderr, "Prefect" in done.stderr) == (2, True, False)
