import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.core.errors import InputError
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.record import Notice
from popassess.core.resources import RankResources
from popassess.core.settings import Subject
from popassess.metrics import assess
from popassess.metrics.comparison import NothingInCommonError, compare
from popassess.metrics.comparison.regions import stem
from tests.helpers.made_profiles import made, mpi_run
from tests.helpers.stores import recorded


def of(*runs, **names):
    return assess(runs, subject=Subject(**names))


def serial(**regions):
    return of(made({f"main/{name}": [seconds] for name, seconds in regions.items()}))


def assert_exact(change):
    assert sum(factor.change_s for factor in change.factors) == pytest.approx(change.change_s, abs=1e-7)
    assert math.prod(factor.ratio for factor in change.factors) == pytest.approx(1 + change.change)


def test_the_planted_slowdown_is_found_although_parallel_efficiency_rose():
    old, new = recorded("imbalance/4x1"), recorded("regression/v2-4x1", version="2")
    result = compare(old, new)
    assert (result.verdict, result.regions[0].name) == ("regression", "apply_boundary")
    assert result.regions[0].change_s == pytest.approx(0.18, abs=0.005)
    assert result.lead.factors[0].change_s == pytest.approx(0.18, abs=0.005)
    assert abs(result.lead.unattributed_s) < 0.005
    assert "Parallel efficiency rose" in result.summary
    assert "threshold alone" in result.method
    assert compare(old, recorded("regression/v1-4x1")).verdict == "unchanged"
    assert compare(new, old).verdict == "improvement"
    assert compare(old, new, threshold=0.2).verdict == "unchanged"


def test_no_point_in_common_is_said():
    with pytest.raises(NothingInCommonError, match="no point in common: old has 4x1, and new has 2x1"):
        compare(recorded(), recorded("regression/v2-2x1"))
    with pytest.raises(InputError, match="threshold"):
        compare(recorded(), recorded(), threshold=math.nan)


@pytest.mark.parametrize(
    ("sizes", "ends"), [([[2], [2, 4], [4]], (1, 2)), ([[2], [2], [4]], (0, 1)), ([[2], [4], [2]], (0, 2))]
)
def test_a_series_goes_on_past_a_pair_without_a_common_size(sizes, ends):
    series = [of(*(mpi_run([1] * n) for n in own), version=str(place)) for place, own in enumerate(sizes)]
    result = compare(*series)
    assert (result.old, result.new) == (series[ends[0]], series[ends[1]])
    assert len(result.steps) == 2
    assert result.passes == (ends == (0, 2)) == ("other_ends" not in [each.code for each in result.warnings])


def test_factors_worked_by_hand():
    old = of(mpi_run([10, 9, 8, 7], 12.5, ideal=11, instructions=100e9, cycles=68e9))
    new = of(mpi_run([9, 9, 9, 9], 14, ideal=12, instructions=90e9, cycles=72e9))
    lead = compare(old, new).lead
    assert {factor.key: factor.change_s for factor in lead.factors} == pytest.approx(
        {"computation": 0.5, "load_balance": -1.5, "serialisation": 2, "transfer": 0.5}
    )
    assert [part.ratio for part in lead.counters] == pytest.approx([0.9, (100 / 68) / (90 / 72), 1])
    assert sum(part.change_s for part in lead.counters) == pytest.approx(0.5)
    for factor, key in zip(
        lead.factors[1:], ("load_balance", "serialisation_efficiency", "transfer_efficiency"), strict=True
    ):
        assert factor.ratio == pytest.approx(old.points[0].value(key) / new.points[0].value(key))


_TIMES = st.lists(st.floats(0.1, 100), min_size=4, max_size=4)


@given(_TIMES, _TIMES, st.floats(0, 5), st.booleans())
def test_the_split_is_exact(before, after, waiting, traced):
    old = of(mpi_run(before, max(before) + waiting, ideal=max(before) + waiting / 2), mpi_run(after))
    new = of(mpi_run(after, max(after) + 1, ideal=max(after) if traced else None))
    lead = compare(old, new).lead
    assert_exact(lead)
    assert lead.unattributed_s == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("old", "new"),
    [("hybrid/2x4", "hybrid/4x2"), ("imbalance/4x1", "hybrid/2x2"), ("omp_amdahl/1x2", "omp_amdahl/1x4")],
)
def test_the_split_is_exact_with_threads_and_other_shapes(old, new):
    result = compare(recorded(old), recorded(new, machine="beta"))
    assert_exact(result.lead)
    assert "openmp_serial" in [factor.key for factor in result.lead.factors]
    assert "other_shapes" in [warning.code for warning in result.warnings]


def test_ideal_runtimes_of_different_methods_are_not_compared():
    old = recorded("imbalance/4x1")
    assert "serialisation" in [factor.key for factor in compare(old, old).lead.factors]
    runs = tuple(run.model_copy(update={"ideal_method": "wait states"}) for run in old.points[0].runs)
    result = compare(
        old, old.model_copy(update={"points": (old.points[0].model_copy(update={"runs": runs}),)})
    )
    assert [factor.key for factor in result.lead.factors] == ["computation", "load_balance", "communication"]
    assert [other.name for other in result.differences if other.unfair] == ["method"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("!$omp for @a.c:21", "!$omp for @a.c:35"),
        ("!$omp parallel @/v1/src/a.f90:21", "!$omp parallel @/v2/src/a.f90:9"),
        ("[Loop at line 21 in solve]", "[Loop at line 40 in solve]"),
        ("solve$omp$parallel:4@a.c:21:30", "solve$omp$parallel:4@a.c:25:34"),
        ("solve._omp_fn.0", "solve._omp_fn.1"),
        ("flux.constprop.0", "flux"),
        ("solve_21_gpu", "solve_30_gpu"),
    ],
)
def test_line_numbers_are_no_part_of_a_name(old, new):
    assert stem(old) == stem(new)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("step1", "step2"),
        ("norm_l1", "norm_l2"),
        ("f<3>::g", "f<4>::g"),
        ("!$omp for @a.c:1", "!$omp for @b.c:1"),
    ],
)
def test_other_numbers_are(one, other):
    assert stem(one) != stem(other)


def test_regions_match_when_a_new_loop_takes_the_line_of_an_old_one():
    old = serial(**{"for @a.c:10": 1, "for @a.c:20": 5, "gone": 0.5})
    new = serial(**{"for @a.c:10": 0.2, "for @a.c:20": 1, "for @a.c:30": 6})
    assert [(each.name, each.old_name, each.status, each.change_s) for each in compare(old, new).regions] == [
        ("for @a.c:30", "for @a.c:20", "matched", 1),
        ("gone", None, "vanished", -0.5),
        ("for @a.c:10", None, "new", 0.2),
        ("for @a.c:20", "for @a.c:10", "matched", 0),
    ]


def test_a_region_that_only_dropped_off_the_list_has_not_vanished():
    many = {f"f{number}": 1.0 for number in range(199)}
    lead = compare(serial(**many, a=0.9, b=0.8), serial(**many, a=0.8, b=0.95)).lead
    assert {region.status for region in lead.regions} == {"matched"}
    assert lead.unattributed_s == pytest.approx(0.05)


def test_a_function_below_a_profilers_top_list_is_not_new_or_gone():
    old = serial(flux=10, halo=3, **{NOT_BROKEN_DOWN: 20})
    new = serial(flux=10.5, limiter=8, **{NOT_BROKEN_DOWN: 20})
    assert [(each.name, each.status, each.change_s) for each in compare(old, new).regions] == [
        ("limiter", "unlisted", 5),
        ("flux", "matched", 0.5),
    ]


def test_machines_are_compared_node_for_node_and_core_for_core():
    def run(ranks, nodes, seconds, energy):
        return mpi_run([seconds] * ranks, context={"nodes": nodes, "energy_j": energy})

    old = of(run(4, 1, 360, 9000), run(8, 2, 180, 9500), machine="alpha")
    result = compare(old, of(run(8, 1, 216, 6000), machine="beta"))
    (by_node,), (by_core,) = (view.pairs for view in result.machines)
    assert (by_node.point, by_node.verdict, by_node.change) == (
        "4x1 → 8x1",
        "improvement",
        pytest.approx(-0.4),
    )
    assert (by_core.point, by_core.verdict, by_core.change) == ("8x1", "regression", pytest.approx(0.2))
    assert (by_core.old.node_hours, by_core.new.node_hours) == pytest.approx((0.1, 0.06))
    assert (by_node.old.energy_j, by_node.new.energy_j) == (9000, 6000)
    assert_exact(by_node)
    assert [warning.code for warning in result.warnings] == ["missing_points"]


def test_points_of_one_shape_pair_by_their_nodes():
    def run(nodes, seconds):
        return mpi_run([seconds] * 4, context={"nodes": nodes})

    (change,) = compare(of(run(1, 10)), of(run(1, 12), run(2, 8))).points
    assert (change.new.nodes, change.verdict) == (1, "regression")


@pytest.mark.parametrize(
    ("change", "unfair"),
    [
        ({"case": "large"}, ["case"]),
        ({"focus": "solve"}, ["focus"]),
        ({"provenance": {"modules": "gcc/14", "job_ids": "2"}}, ["modules"]),
        ({"provenance": {"modules": "gcc/14"}, "machine": "beta"}, []),
        ({"machine": "beta", "version": "2"}, ["version"]),
        ({"provenance": {}, "version": "2"}, []),
    ],
)
def test_what_makes_a_comparison_unfair(change, unfair):
    old = recorded().model_copy(update={"provenance": {"modules": "gcc/12", "job_ids": "1"}})
    result = compare(old, old.model_copy(update=change))
    assert [other.name for other in result.differences if other.unfair] == unfair
    assert [warning.code for warning in result.warnings] == ["unfair"] * len(unfair)


@pytest.mark.parametrize(
    ("after", "status"),
    [
        ([6, 6], "resolved"),
        ([5, 7], "reduced"),
        ([4, 8], "remains"),
        ([2, 10], "worse"),
        ([600, 600], "unknown"),
    ],
)
def test_what_became_of_a_finding(after, status):
    (outcome,) = compare(of(mpi_run([4, 8])), of(mpi_run(after))).findings
    assert (outcome.region, outcome.old_loss_s, outcome.status) == ("solve", 2, status)


def test_a_finding_is_not_resolved_by_measuring_less():
    old = of(mpi_run([4, 4]), mpi_run([1, 3, 1, 3]))
    assert {outcome.status for outcome in compare(old, of(mpi_run([4, 4]))).findings} == {"unknown"}
    traced, untraced = of(mpi_run([4, 4], 6, ideal=6)), of(mpi_run([4, 4], 6))
    assert not {"resolved", "new"} & {outcome.status for outcome in compare(traced, untraced).findings}
    assert not {"resolved", "new"} & {outcome.status for outcome in compare(untraced, traced).findings}


def test_a_series_shows_the_step_that_slowed_down():
    runs = (
        "imbalance/4x1",
        "regression/v1-4x1",
        "regression/v2-4x1",
        "regression/v2-2x1",
        "regression/v2-4x1",
    )
    result = compare(*(recorded(run, version=str(number)) for number, run in enumerate(runs)))
    assert [(step.verdict, step.point, step.region) for step in result.steps[:3]] == [
        ("unchanged", "4x1", None),
        ("regression", "4x1", "apply_boundary"),
        ("inconclusive", None, None),
    ]
    (trend,) = result.trends
    assert [cost and round(cost.runtime_s, 1) for cost in trend.costs] == [1.3, 1.3, 1.5, None, 1.5]


def test_a_run_of_unknown_size_is_warned_of():
    result = compare(of(mpi_run([4])), of(mpi_run([4], shape_known=False)))
    assert "unknown_size" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize(("waited_s", "verdict"), [(6, "regression"), (9, "inconclusive")])
def test_a_starved_run_is_slower_only_by_more_than_it_waited_for_cores(waited_s, verdict):
    rank = RankResources(rank=0, host="a", peak_memory_bytes=1, cpu_s=1, core_wait_s=waited_s, cpus=((0,),))
    starved = replace(
        made({"main/solve": [10]}), resources=(rank,), notices=(Notice(code="starved", message=""),)
    )
    result = compare(serial(solve=1), of(starved))
    assert result.verdict == verdict
    assert ("solve" in result.summary) == (verdict == "regression")


def test_a_machine_without_a_name_is_not_called_old():
    result = compare(of(mpi_run([2, 2])), of(mpi_run([1, 1]), machine="aurora"))
    assert [side.name for side in result.sides] == ["unnamed machine", "aurora"]
