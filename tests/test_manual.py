"""The commands in the README and the tutorial work as printed, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sysconfig

import pytest

from popassess.app.cli import app
from tests.helpers.mail_server import mail_server  # noqa: F401 (a fixture)
from tests.helpers.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


@pytest.fixture
def shell(tmp_path):
    """Run a script in what looks like a clone, with its environment activated."""
    for name in ("deployments", "examples", "tests", "tools"):
        (tmp_path / name).symlink_to(ROOT / name)

    def run(script):
        variables = {
            "PATH": f"{os.environ['PATH']}:{sysconfig.get_path('scripts')}",
            "POPASSESS_HOME": str(tmp_path / "home"),
        }
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.slow
def test_the_readme(shell, tmp_path):
    make, use = blocks("README.md", "sh")
    planned = shell(make.replace("make ", f"make --dry-run -C '{ROOT}' "))  # `make test` would run this test
    assert "popassess demo" in planned
    assert "pytest" in planned
    assert "OpenMP" in shell(use)
    assert (tmp_path / "weak-report/report.pdf").is_file()
    assert (tmp_path / "study.yaml").is_file()


@pytest.mark.slow
@pytest.mark.slurm
def test_the_tutorial(shell, tmp_path, mail_server):  # noqa: F811
    tidy = """trap 'tools/slurm-sandbox stop "$sandbox" || true; rm -rf "$sandbox"' EXIT\n"""
    said = shell(tidy + "".join(blocks("docs/tutorial.md", "sh")))
    assert (tmp_path / "lammps-report/report.pdf").is_file()
    assert "Balance the flux computation" in (tmp_path / "solver-1.0/report.html").read_text()
    assert mail_server.recipients == ["owner@example.org"]
    assert "apply_boundary" in said.partition("egression")[2]
    assert (tmp_path / "solver-comparison/comparison.pdf").is_file()


def test_the_python_example(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,) = blocks("docs/commands.md", "python")
    exec(example, {})
    assert "'value': 0." in capsys.readouterr().out


def test_every_command_is_in_the_reference():
    reference = (ROOT / "docs/commands.md").read_text()
    assert [c.name for c in app.registered_commands if not re.search(rf"`{c.name}\b", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r'(?:\]\(|src=")(?!https?:|#)([^)"#]+)', page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    def anchors(target):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target if target else page).read_text())
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(target, anchor) for target, anchor in links if anchor not in anchors(target)] == []
