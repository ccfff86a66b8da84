"""`popassess demo`, from a wheel that is installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from popassess.app.demo_study import compiling_ahead, demo_points, write_demo_study
from tests.helpers.paths import ROOT
from tests.helpers.service import command_of, wait_until

FOLDERS = ("src/popassess", "deployments", "flows", "metrics", "report_templates")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("cores", "points"), [(1, [1]), (2, [1, 2]), (6, [1, 2, 4, 6]), (64, [1, 2, 4, 8])])
def test_the_demo_uses_the_cores_that_there_are(cores, points):
    assert demo_points(cores) == points


@pytest.mark.skipif(not shutil.which("mpicc"), reason="there is no MPI")
def test_the_demo_keeps_a_file_that_the_user_edited(tmp_path, capsys):
    study, site = write_demo_study(tmp_path)
    study.write_text("mine")
    site.unlink()
    write_demo_study(tmp_path)
    assert (study.read_text(), site.exists()) == ("mine", True)
    assert "Using your" in capsys.readouterr().err


def test_an_interrupted_demo_ends_its_compiler(tmp_path, monkeypatch):
    started = tmp_path / "started"

    def endless_compiler(tools, *_):
        tools.shell(["sh", "-c", 'sleep 600 & echo $! >"$0"; wait; touch "$0.finished"', started])

    monkeypatch.setattr("popassess.app.demo_study.cached_library", endless_compiler)
    with compiling_ahead(tmp_path):
        child = int(wait_until(lambda: started.exists() and started.read_text(), "it compiles"))
    wait_until(lambda: not command_of(child), "its child has ended")
    assert not started.with_suffix(".finished").exists()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that the build leaves nothing in the checkout and finds nothing stale there."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, copy / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_package(source, wheel):
    wanted = {
        os.path.relpath(f"{folder}/{name}", source / "src")
        for folder, _, names in os.walk(source / "src/popassess", followlinks=True)
        for name in names
    }
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()


@pytest.mark.slow
def test_the_installed_demo_ends_with_a_pdf(wheel, tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps", wheel)
    # Borrow the dependencies. A path in a .pth file does not bring the editable popassess with it.
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    said = run(venv / "bin/popassess", "demo", cwd=tmp_path)

    out = tmp_path / "popassess-demo"
    assert "Load balance" in said
    assert said.splitlines()[-1] == f"Report: {out / 'report.pdf'}"
    assert (out / "report.pdf").read_bytes().startswith(b"%PDF")
    largest = json.loads((out / "assessment.json").read_text())["points"][-1]
    assert any(region["name"].startswith("burn_fuel") for region in largest["regions"])
    assert (largest["metrics"]["load_balance"]["value"] < 0.9) == (largest["ranks"] > 1)
