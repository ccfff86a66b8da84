"""Assessments for the report's tests and benchmark, and ways to read what was rendered."""

import base64
import functools
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from popassess import metrics, profiles
from popassess.core.call_tree import CallTree, Region
from popassess.core.context import RunContext
from popassess.core.kind import Kind
from popassess.core.profile import DenseValues, Measure, Profile
from popassess.core.settings import Subject
from popassess.reports import output
from tests.helpers.paths import RECORDED

SOLVER = Subject(code="solver", version="1.0", machine="cluster", case="channel")
LONG_NAME = (
    "void Kokkos::Impl::ParallelFor<physics::Flux<"
    + ", ".join(f"std::vector<std::pair<Cell{n}, double>>" for n in range(6))
    + ">>::execute(const Mesh&, double*) const"
)
HOSTILE = '<script>alert(1)</script> $\\frac{a$ {{7*7}} "&\x07'


@functools.cache
def recorded(*folders, **options):
    """The assessment of recorded runs, from their profiles alone: replaying a trace compiles code."""
    files = [file for folder in folders for file in sorted((RECORDED / folder).rglob("profile.cubex"))]
    return metrics.assess(map(profiles.read, files), subject=SOLVER, **options)


def run(ranks, *, skew=0.6, hot="compute_flux", slower=1.0, variant="", **more):
    """A solver with 100 s of work, of which the last rank has `skew` more than the first."""
    flux = np.linspace(1, 1 + skew, ranks)
    flux *= 80 * slower / flux.sum()
    boundary = np.full(ranks, 20 / ranks)
    waiting = flux.max() - flux + skew * 0.1 * np.log2(ranks) / ranks**0.5
    regions = (Region("main"), Region(hot, file="src/flux.c", line=18), Region("apply_boundary"))
    return Profile(
        source=Path(f"runs/{variant}{ranks}"),
        tool="scorep",
        rank=np.arange(ranks),
        thread=np.zeros(ranks, dtype=np.int64),
        tree=CallTree((*regions, Region("MPI_Allreduce", Kind.MPI)), np.arange(4), np.array([-1, 0, 0, 0])),
        values={Measure.TIME: DenseValues(np.array([np.zeros(ranks), flux, boundary, waiting]))},
        **{"context": RunContext(variant=variant), **more},
    )


def series(*ranks, subject=SOLVER, **options):
    return metrics.assess([run(count, **options) for count in ranks], subject=subject, scaling="strong")


class Page(HTMLParser):
    """A rendered page: its text, tags, section ids and decoded figures."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._text = [], []
        self.feed(re.sub("<style>.*?</style>", "", html, flags=re.DOTALL))
        self.text = " ".join("".join(self._text).split())
        self.sections = [values["id"] for tag, values in self.tags if tag == "section" and "id" in values]
        self.sources = [values["src"] for _, values in self.tags if "src" in values]
        self.figures = [
            base64.b64decode(src.partition(",")[2]).decode() for src in self.sources if "svg" in src
        ]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._text.append(" " if tag in ("td", "th", "small") else "")

    def handle_data(self, data):
        self._text.append(data)


@pytest.fixture
def html_for_pdf(monkeypatch):
    """Each PDF holds its page's HTML, which saves seconds and is easier to search."""
    monkeypatch.setattr(output, "_to_pdf", str.encode)
