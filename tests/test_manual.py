"""The manual's examples work as printed, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sysconfig

import pytest
import typer

from benchmarks.recordings import SHARED_CORES
from popassess.app.cli import app
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.reports.advice.codes import Code
from popassess.reports.notes.parse import parse_notes
from popassess.support.yaml_file import parse_yaml
from tests.helpers.mail_server import mail_server  # noqa: F401 (a fixture)
from tests.helpers.manual import PAGES, PRINTED, blocks, run_example  # noqa: F401 (a fixture)
from tests.helpers.paths import ROOT
from tests.helpers.reports import html_for_pdf  # noqa: F401 (a fixture)

COMMANDS = typer.main.get_command(app).commands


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
def test_the_readmes_first_screen(shell, tmp_path, monkeypatch):
    for name, value in SHARED_CORES.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "home").mkdir()
    (tmp_path / "home/cache").symlink_to(ROOT / "build/test-cache")
    said = shell(blocks("README.md", "sh")[0])
    (shown,) = blocks("README.md", "text")
    for row in re.findall(r"(?m)^ *([A-Z][\w ]+?) +\d\.\d+$", shown):
        assert re.search(rf"{row} +[01]\.\d", said)
    assert "LAMMPS_NS::PairLJCut::compute" in set(shown.split()) & set(said.split())


@pytest.mark.slow
def test_the_readme(shell, tmp_path):
    _, make, use = blocks("README.md", "sh")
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


@pytest.mark.slow
@pytest.mark.usefixtures("html_for_pdf")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_the_python_examples(page, run_example):  # noqa: F811
    assert PRINTED[page.stem] in run_example("".join(blocks(page, "python")))


def test_the_yaml_examples_are_valid(tmp_path):
    """An example may leave out the required keys that are not its subject."""
    required = {"code": "app", "command": "./app", "points": "[1]"}
    (tmp_path / "logo.svg").touch()
    (tmp_path / "templates").mkdir()
    (tmp_path / "src").mkdir()
    for example in (example for page in PAGES for example in blocks(page, "yaml")):
        file, keys = tmp_path / "example.yaml", set(re.findall(r"(?m)^\w+", example))
        if "switches" in keys:
            assert parse_yaml(example, Code, "example").switches
        elif keys & {"machine", "branding"}:
            file.write_text(example)
            load_site(file)
        else:
            file.write_text(example + "".join(f"{key}: {required[key]}\n" for key in required.keys() - keys))
            load_study(file)


def test_the_notes_example_gives_no_warning():
    (example,) = blocks("docs/report.md", "markdown")
    assert parse_notes(example).notices == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_shown_have_the_options_shown(page):
    for line in re.findall(r"(?m)(?:^|`)popassess (\w[^`#\n]*)", "".join(_shown_commands(page))):
        name, *words = shlex.split(line.partition(" -- ")[0])
        known = {option for each in COMMANDS[name].params for option in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def _shown_commands(page):
    yield from blocks(page, "(?:sh|console)")
    yield from re.findall(r"`popassess [a-z][^`]*`", page.read_text().replace("\n", " "))


def test_every_command_is_in_the_reference():
    reference = (ROOT / "docs/commands.md").read_text()
    assert [c.name for c in app.registered_commands if not re.search(rf"`{c.name}\b", reference)] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r'(?:\]\(|src=")(?!https?:|#)([^)"#]+)', page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    def anchors(target):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target if target else page).read_text())
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(target, anchor) for target, anchor in links if anchor not in anchors(target)] == []


def test_the_manual_stays_short_enough_to_read():
    assert sum(len(page.read_text().split()) for page in PAGES) < 22_000
