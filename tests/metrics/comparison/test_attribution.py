"""A region is blamed only where the two sides' names mean the same code."""

import pytest

from popassess.core.context import RunContext, Shape
from popassess.core.settings import Subject
from popassess.metrics import assess
from popassess.metrics.comparison import compare
from popassess.reports import write_comparison
from tests.helpers.made_profiles import codes, made
from tests.helpers.reports import Page

STRETCH = "main (work before MPI_Allreduce)"


def measured(regions, tool="builtin", version="", **fields):
    """Two ranks, of which one has half the work and waits for the other."""
    times = {f"main/{name}": [seconds, seconds / 2] for name, seconds in regions.items()}
    times["main/MPI_Allreduce"] = [0, sum(regions.values()) / 2]
    return assess([made(times, tool=tool, **fields)], subject=Subject(version=version))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("old", "reason"),
    [
        (measured({STRETCH: 10}), "stretches of work between MPI calls"),
        (measured({"[application]": 10}, "aps"), "different regions"),
    ],
)
def test_regions_of_another_kind_are_not_matched(old, reason, reverse):
    sides = [old, measured({"solve": 9, "flux": 3})]
    result = compare(*(sides[::-1] if reverse else sides))
    assert result.verdict == ("improvement" if reverse else "regression")
    assert (result.regions, abs(result.lead.unattributed_s)) == ((), 2)
    assert reason in result.lead.regions_unmatched
    assert "regions cannot be matched, so none is named" in result.summary
    assert codes(result)[0] == "regions_unmatched"
    assert not {finding.status for finding in result.findings} & {"resolved", "new"}


def test_a_side_without_regions_makes_none_new():
    new = measured({"solve": 12})
    old = measured({"solve": 10})
    old = old.model_copy(update={"points": (old.points[0].model_copy(update={"regions": ()}),)})
    assert compare(old, new).lead.regions_unmatched == "only the new assessment has times by region"


def test_two_profilers_that_name_the_same_functions_are_matched():
    result = compare(measured({"solve": 9, "flux": 1}, "scorep"), measured({"solve": 9, "flux": 3}))
    assert "changed most is flux" in result.summary


def test_a_series_names_the_step_at_which_the_regions_changed_kind():
    regions = [{STRETCH: 8}, {STRETCH: 10}, {"solve": 12}, {"solve": 14}]
    result = compare(*(measured(each, version=f"v{n}") for n, each in enumerate(regions)))
    assert [step.region for step in result.steps] == [STRETCH, None, "solve"]
    assert [each.message.partition(" cannot")[0] for each in result.warnings] == [
        "The regions of v0 and v3",
        "The regions of v1 and v2",
    ]


def test_the_page_says_so_and_has_no_table_of_regions(tmp_path):
    rendered = write_comparison(compare(measured({STRETCH: 10}), measured({"solve": 12})), tmp_path)
    assert "The regions cannot be matched: those of the old" in Page(rendered.html.read_text()).text
    assert not list(tmp_path.glob("*/change_by_region.*"))


@pytest.mark.parametrize(
    ("new", "blamed"),
    [
        pytest.param({"solve": 5, "flux_v2": 10, "halo": 3}, "halo", id="renamed"),
        pytest.param({"solve": 5, "flux_v2": 13, "halo": 1.5}, "flux_v2", id="renamed and slower"),
        pytest.param({"solve": 15.5, "halo": 3}, None, id="inlined"),
        pytest.param({"solve": 5, "flux": 10, "halo": 1, "check": 2}, "check", id="added"),
    ],
)
def test_work_that_only_changed_its_name_is_not_blamed(new, blamed):
    sides = measured({"solve": 5, "flux": 10, "halo": 1}), measured(new)
    for result in (compare(*sides), compare(*sides[::-1])):
        named = result.summary.partition("changed most is ")[2].partition(" ")[0]
        assert named == (blamed or "")


def test_a_region_of_the_main_threads_is_not_spread_over_unseen_ones():
    hybrid = {"sees_threads": False, "context": RunContext(shape=Shape(ranks=2, threads=4))}
    lead = compare(measured({STRETCH: 10}, **hybrid), measured({STRETCH: 14}, **hybrid)).lead
    assert [region.change_s for region in lead.regions] == [3, 1]
    assert lead.unattributed_s == 0
