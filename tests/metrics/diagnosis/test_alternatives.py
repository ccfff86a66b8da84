"""Layouts, variants and whole nodes are judged by time and by what is paid."""

import pytest

from popassess.core.context import RunContext, Shape
from popassess.core.settings import SiteFacts
from popassess.metrics import assess
from tests.helpers.made_profiles import made, mpi_run

WHOLE_NODES = SiteFacts(scheduler="slurm", cores_per_node=8, whole_nodes=True)


def layout(ranks, threads, seconds):
    return made({"main/parallel/solve": [seconds] * ranks * threads}, threads=threads)


def efficiencies(assessment):
    return {option.point: option.efficiency for option in assessment.recommendation.options}


@pytest.mark.parametrize(("seconds", "fast", "slow"), [((10, 20), "4x1", "2x2"), ((20, 10), "2x2", "4x1")])
def test_a_balanced_but_slower_layout_is_not_graded_good(seconds, fast, slow):
    assessment = assess([layout(4, 1, seconds[0]), layout(2, 2, seconds[1])])

    assert assessment.reference.label == assessment.recommendation.point == fast
    assert efficiencies(assessment) == pytest.approx({fast: 1, slow: 0.5})
    assert [(each.point, each.ratio) for each in assessment.layouts] == [(fast, 1), (slow, 2)]


@pytest.mark.parametrize(("seconds", "chosen"), [(20, "4x1"), (5, "2x2")])
def test_layouts_are_ranked_when_the_profiler_did_not_see_the_threads(seconds, chosen):
    hybrid = mpi_run([seconds] * 2, sees_threads=False, context={"shape": Shape(ranks=2, threads=2)})
    assessment = assess([mpi_run([40]), mpi_run([10] * 4), hybrid])

    assert assessment.recommendation.point == chosen
    assert efficiencies(assessment)["2x2"] == pytest.approx(10 / seconds)


def test_the_slower_layout_is_diagnosed_when_it_is_not_the_last():
    uneven = mpi_run([16, 8, 8, 8])
    _, slower = assess([uneven, layout(2, 2, 10)]).layouts

    assert (slower.point, slower.excess.part, slower.excess.seconds) == ("4x1", "imbalance", 6)
    assert slower.findings[0].symptom == "imbalance"


def test_every_variant_is_diagnosed():
    def variant(name, solve, pack):
        longest = max(a + b for a, b in zip(solve, pack, strict=True))
        waits = [longest - a - b for a, b in zip(solve, pack, strict=True)]
        times = {"main/solve": solve, "main/pack": pack, "main/MPI_Allreduce": waits}
        return made(times, context=RunContext(variant=name))

    runs = [
        variant("good", [8, 8], [2, 2]),
        variant("uneven", [12, 4], [2, 2]),
        variant("O0", [8, 8], [9, 9]),
    ]
    good, uneven, unoptimised = assess(runs).variants

    assert (good.findings, good.excess) == ((), None)
    assert [(each.symptom, each.region) for each in uneven.findings] == [("imbalance", "solve")]
    assert (uneven.excess.part, uneven.excess.seconds, uneven.excess.region) == ("imbalance", 4, "solve")
    assert (unoptimised.excess.region, unoptimised.excess.seconds) == ("pack", 7)


def on_nodes(ranks, nodes, seconds):
    return mpi_run([seconds] * ranks, context={"nodes": nodes})


def test_a_part_of_a_node_costs_the_whole_node():
    runs = [on_nodes(2, 1, 3600), on_nodes(4, 1, 2000), on_nodes(8, 1, 1800), on_nodes(16, 2, 1700)]
    shared, whole = assess(runs).recommendation, assess(runs, cluster=WHOLE_NODES).recommendation

    assert (shared.point, shared.by_cost) == ("4x1", False)
    assert (whole.point, whole.by_cost) == ("8x1", True)
    assert [option.core_hours for option in whole.options] == pytest.approx([8, 40 / 9, 4, 68 / 9])


def test_half_empty_nodes_are_not_recommended_for_a_small_gain():
    runs = [on_nodes(8, 1, 100), on_nodes(16, 2, 55), on_nodes(16, 4, 50)]

    assert assess(runs).recommendation.point == "16x1 (4 nodes)"
    assert assess(runs, cluster=WHOLE_NODES).recommendation.point == "16x1 (2 nodes)"
