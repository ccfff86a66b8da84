"""Intel's optimisation reports."""

import pytest

from popassess import profiles
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles.optreport import read_loops
from popassess.reports.tables import detail
from tests.helpers.made_profiles import made
from tests.helpers.paths import PUBLIC, ROOT, needs_public
from tests.helpers.vendors import CLASSIC_REPORT, ICX_REPORT, write


def test_each_main_loop_with_a_verdict_is_listed(tmp_path):
    write(tmp_path / "a.optrpt", CLASSIC_REPORT)
    write(tmp_path / "sub/b.optrpt", ICX_REPORT.replace("\n", "\r\n"))
    outer, inner, icx = read_loops(tmp_path)
    assert (outer.function, outer.file, outer.line) == ("step(double *, int)", "grid.c", 10)
    assert (outer.vectorised, outer.reason) == (False, "inner loop was already vectorized")
    assert (inner.vectorised, inner.vector_length, inner.estimated_speedup) == (True, 8, 3.25)
    assert (icx.function, icx.file, icx.line) == ("relax", "C:\\my src (new)\\relax.c", 23)
    assert "assumed FLOW dependence" in icx.reason


@pytest.mark.parametrize(
    ("text", "cause"), [(CLASSIC_REPORT[:-9], "cut short"), ("hello", "no optimisation")]
)
def test_anything_else_is_refused(tmp_path, text, cause):
    with pytest.raises(ProfileError, match=cause):
        read_loops(write(tmp_path / "a.optrpt", text))


def test_a_report_given_as_a_profile_names_the_option(tmp_path):
    for path in (write(tmp_path / "src/a.optrpt", ICX_REPORT), tmp_path):
        with pytest.raises(ProfileError, match="--opt-report"):
            profiles.read(path)


def holders(report, regions):
    """By each loop's line, the regions that hold it."""
    run = made({name: [1] for name in regions}, places=regions)
    return {(loop.line, loop.region) for loop in assess([run], loops=read_loops(report)).loops}


@pytest.mark.parametrize(
    ("region", "place"),
    [
        ("!$omp for @grid.c:9", ("src/grid.c", 9)),
        ("step$omp$parallel_for@9", ()),
        ("[Loop at line 10 in step]", ()),
    ],
)
def test_an_inner_loop_belongs_to_the_region_that_starts_at_the_outer_one(tmp_path, region, place):
    report = write(tmp_path / "a.optrpt", CLASSIC_REPORT.replace("grid.c(11,", "grid.c(15,"))
    assert holders(report, {"step": ("grid.c", 2), region: place}) == {(10, region), (15, region)}


def test_a_method_of_a_template_is_known_by_its_own_name(tmp_path):
    step, other = "std::vector<int> Grid<A<int> >::step(double*, int)", "std::vector<int> Grid<int>::size()"
    found = holders(write(tmp_path / "a.optrpt", CLASSIC_REPORT), {other: (), step: ()})
    assert {region for _, region in found} == {step}


@needs_public
def test_real_reports_attach_every_loop_to_its_own_function():
    for report in (PUBLIC / "optreport").glob("*/*"):
        loops = read_loops(report)
        regions = {f"void {loop.function.partition('(')[0]}(int)": [1] for loop in loops}
        for loop in assess([made({"unrelated": [1], **regions})], loops=loops).loops:
            assert loop.region == f"void {loop.function.partition('(')[0]}(int)"


def test_a_report_of_icx_2025_blames_only_the_loops_that_stay_scalar():
    loops = read_loops(ROOT / "tests/data/vendors/icx-2025.3.optrpt")
    assert {loop.line: loop.vector_length for loop in loops if loop.vectorised} == {
        6: 4,
        21: 16,
        28: 16,
        36: 4,
    }
    names = ("triad", "recurrence", "calls", "may_alias", "grid::smooth<float>", "sum", "scatter", "search")
    assessment = assess([made({name: [1] for name in names})], loops=loops)
    assert {loop.region for loop in assessment.loops} == set(names)
    rows = detail.loops(assessment, assessment.points[0]).rows
    blamed = {row.cells[0].text: row.cells[-1].text for row in rows}
    assert blamed.keys() == {"recurrence", "calls", "scatter", "search"}
    assert blamed["calls"] == "function call cannot be vectorized"
