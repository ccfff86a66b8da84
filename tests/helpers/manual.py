"""The manual's pages, and what its Python examples expect to find."""

import re

import pytest

from popassess.core.settings import Subject
from popassess.history import History
from tests.helpers.paths import RECORDED, ROOT
from tests.helpers.reports import recorded

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What each page's example prints.
PRINTED = {
    "assessment-json": "",  # it only has to run
    "commands": "'value': 0.",
    "history": "apply_boundary",
    "report": "compute_flux",
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Run Python in a folder with the runs, results and history that the examples name. Gives its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    (tmp_path / "runs").mkdir()
    for ranks in (2, 4):
        (tmp_path / f"runs/{ranks}").symlink_to(RECORDED / f"imbalance/{ranks}x1")
    for name in ("out", "results"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "assessment.json").write_text(recorded("imbalance").to_json())
    with History.open() as history:
        for version in ("1", "2"):
            names = Subject(code="solver", version=version).model_dump()
            history.record(recorded(f"regression/v{version}-4x1").model_copy(update=names))

    def run(source):
        exec(source, {})
        return capsys.readouterr().out

    return run
