"""A region is blamed only where the two sides' names mean the same code."""

import numpy as np
import pytest

from popassess.core.context import RunContext, Shape
from popassess.core.quantity import Quantity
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


def waiting_for(work, *, threads=1, **fields):
    """Ranks that wait in one collective for the slowest. `work` holds seconds by call path and rank."""
    times = {f"main/{path}": np.array(seconds, float) for path, seconds in work.items()}
    busy = sum(times.values())
    times["main/residual/MPI_Allreduce"] = busy.max() - busy + fields.pop("transfer", 0)
    return assess([made(times, threads=threads, **fields)])


def as_released(assessment):
    points = tuple(point.model_copy(update={"call_tree": ()}) for point in assessment.points)
    return assessment.model_copy(update={"points": points})


EVEN = {"solve": [20] * 8, "boundary": [1] * 8}


@pytest.mark.parametrize("stored", [lambda each: each, as_released], ids=["call tree", "as released"])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_function_that_changed_on_one_rank_is_named_and_not_the_waiting(stored, reverse):
    slower = {"solve": [21] * 8, "boundary": [1, 1, 1, 6, 1, 1, 1, 1]}
    sides = [stored(waiting_for(EVEN)), stored(waiting_for(slower))]
    result = compare(*(sides[::-1] if reverse else sides))
    assert f"changed most is boundary ({'-' if reverse else '+'}5 s)" in result.summary
    assert (result.regions[0].name, result.lead.cause.call) == ("boundary", "MPI_Allreduce")


def test_work_that_was_only_spread_better_is_named():
    result = compare(waiting_for({**EVEN, "flux": [8, 0] * 4}), waiting_for({**EVEN, "flux": [4] * 8}))
    assert "changed most is flux (-4 s)" in result.summary


def test_unchanged_work_of_the_newly_slowest_rank_is_not_named():
    same = {"left": [9, 0], "right": [0, 8]}
    result = compare(waiting_for({**same, "flux": [1, 1]}), waiting_for({**same, "flux": [1, 5]}))
    assert result.lead.cause.name == "flux"


@pytest.mark.parametrize(
    ("changed", "named"), [(["b/spin"], "b"), (["output/write"], "output"), (["output/dgemm_"], "output")]
)
def test_a_helper_or_a_library_is_not_named_for_its_caller(changed, named):
    work = {f"{name}/spin": [9, 9] for name in "abcd"} | {"output/write": [1, 1], "output/dgemm_": [0.5, 0.5]}
    slower = work | {path: [work[path][0], 15] for path in changed}
    assert compare(waiting_for(work), waiting_for(slower)).lead.cause.name == named


def test_a_worker_threads_function_is_named_and_not_the_barrier():
    def run(seconds):
        team = {"flux": [2, seconds], "smooth": [5, 5], "barrier": [seconds - 2, 0]}
        return assess([made({f"main/solve/parallel/{name}": row for name, row in team.items()}, threads=2)])

    assert "changed most is flux (+4 s)" in compare(run(2), run(6)).summary


def test_slower_transfer_names_the_call_and_its_caller():
    old, new = (waiting_for(EVEN, transfer=each, stated={Quantity.IDEAL_RUNTIME: 21}) for each in (1, 6))
    assert "in moving data with MPI_Allreduce, called from residual (+5 s)" in compare(old, new).summary


def test_time_in_a_call_that_nothing_explains_blames_no_function():
    sides = [waiting_for(EVEN, transfer=1), waiting_for({**EVEN, "solve": [20.1] * 8}, transfer=6)]
    result = compare(*sides)
    assert "No function's own time explains the change" in result.summary
    assert result.lead.cause.culprit is None
