"""Repeats, the reference, work factors and variants."""

import pytest
from scipy import stats

from popassess.core.errors import InputError
from popassess.core.node_level import LoopRemark
from popassess.core.profile import Measure
from popassess.core.settings import Subject
from popassess.metrics import assess, recompute
from tests.helpers.made_profiles import codes, made, mpi_run, values_of


def labels(assessment):
    return [point.label for point in assessment.points]


def test_repeats_give_students_interval():
    useful = [8.0, 8.1, 8.3]

    (point,) = assess(mpi_run([each], 10) for each in useful).points

    metric = point.metrics["parallel_efficiency"]
    expected = stats.ttest_1samp([each / 10 for each in useful], 0).confidence_interval()
    assert (point.repeats, metric.value) == (3, pytest.approx(sum(useful) / 30))
    assert (metric.low, metric.high) == pytest.approx(expected)
    assert (point.runtime_low_s, point.runtime_high_s) == (10, 10)


def test_the_references_spread_widens_the_interval_of_scaling():
    before = [7.9, 8.0, 8.1]

    assessment = assess([*(mpi_run([each]) for each in before), mpi_run([5, 5]), mpi_run([5, 5])])

    metric = assessment.points[1].metrics["computation_scaling"]
    expected = stats.ttest_1samp([each / 10 for each in before], 0).confidence_interval()
    assert (metric.low, metric.high) == pytest.approx(expected)


def test_regions_are_means_over_the_repeats():
    runs = [made({"f": [2, 4], "rare": [2, 0]}), made({"f": [2, 8]})]

    (point,) = assess(runs).points

    assert [(each.name, each.time_s, each.max_s) for each in point.regions] == [("f", 8, 6), ("rare", 1, 1)]
    assert [region.share for region in point.regions] == pytest.approx([8 / 9, 1 / 9])
    assert point.regions[0].load_balance == pytest.approx(4 / 6)
    assert [band.mean_s for band in point.rank_bands] == [3, 6]


def test_an_outlier_is_flagged_and_kept():
    runtimes = {"a": 10, "b": 10.1, "slow": 16, "c": 9.9}

    assessment = assess(mpi_run([runtime], source=name) for name, runtime in runtimes.items())

    (point,) = assessment.points
    assert [run.source for run in point.runs if run.outlier] == ["slow"]
    assert (point.runtime_s, codes(assessment)) == (11.5, ["outlier"])


def test_ordinary_noise_is_no_outlier():
    assert codes(assess(mpi_run([runtime]) for runtime in (10, 10, 10.6))) == []


def test_repeats_that_disagree_are_reported():
    assert codes(assess([mpi_run([10]), mpi_run([15])])) == ["noisy"]


@pytest.mark.parametrize(("job_id", "expected"), [("", ["2x1 (1 node)", "2x1 (2 nodes)"]), ("7", ["2x1"])])
def test_runs_on_other_nodes_are_repeats_only_where_a_study_left_the_choice_open(job_id, expected):
    assessment = assess(mpi_run([1, 1], hosts=("a", host), context={"job_id": job_id}) for host in "ab")

    assert (labels(assessment), codes(assessment)) == (expected, ["mixed_nodes"])


def test_one_traced_repeat_says_how_the_loss_of_all_divides():
    (point,) = assess([mpi_run([6, 4], 10, ideal=7), mpi_run([6, 4], 14)]).points

    assert values_of(point, "serialisation_efficiency", "transfer_efficiency") == [6 / 7.5, 7.5 / 12]
    assert point.metrics["transfer_efficiency"].low is None


def test_methods_are_never_averaged():
    waited = made({"solve": [6], "MPI_Recv": [4]}, measures={Measure.MPI_WAIT: {"MPI_Recv": [3]}})

    assessment = assess([mpi_run([6], 10, ideal=7), waited])

    assert assessment.points[0].value("transfer_efficiency") == 0.7
    assert codes(assessment) == ["mixed_methods"]


def test_tools_are_never_averaged():
    assessment = assess([mpi_run([4]), mpi_run([5], tool="vtune")])

    assert labels(assessment) == ["1x1 (scorep)", "1x1 (vtune)"]
    assert codes(assessment) == ["mixed_tools"]


def test_runs_planned_on_other_nodes_are_not_repeats():
    assessment = assess(
        [mpi_run([4, 4], context={"nodes": nodes}) for nodes in (2, 1, 2)], reference="2x1 (2 nodes)"
    )

    assert [(point.label, point.repeats) for point in assessment.points] == [
        ("2x1 (1 node)", 1),
        ("2x1 (2 nodes)", 2),
    ]
    assert assessment.reference.nodes == 2
    with pytest.raises(InputError, match="matches several points"):
        recompute(assessment, reference=2)


@pytest.mark.parametrize("reference", [2, "2", "2x1", " 2X1"])
def test_another_reference(reference):
    assessment = assess([mpi_run([8]), mpi_run([5, 5])], reference=reference)

    assert [(point.value("computation_scaling"), point.speedup) for point in assessment.points] == [
        (1.25, 0.625),
        (1, 1),
    ]
    assert [point.regions[0].scaling for point in assessment.points] == [1.25, 1]
    assert recompute(assessment, model="additive").reference.label == "2x1"


def test_a_number_that_is_no_count_of_ranks_is_one_of_cores():
    runs = [made({"parallel": [1 / threads] * threads}, threads=threads) for threads in (1, 4)]

    assert assess(runs, reference=4).reference.label == "1x4"
    with pytest.raises(InputError, match=r"3 is not one of the points\.\nChoose one of: 1x1, 1x4"):
        assess(runs, reference=3)


def test_weak_scaling_grows_work_with_the_cores_unless_work_is_declared():
    by_cores = assess([mpi_run([4]), mpi_run([5] * 4)], scaling="weak").points[1]
    declared = assess(
        [mpi_run([4], context={"work": 100}), mpi_run([5] * 4, context={"work": 300})], scaling="weak"
    )

    assert (by_cores.work, by_cores.value("computation_scaling"), by_cores.speedup) == (4, 0.8, 3.2)
    assert (declared.points[1].work, declared.points[1].value("computation_scaling")) == (3, 0.6)


def variant(name, ranks, runtime):
    return mpi_run([runtime] * ranks, context={"variant": name}, provenance={"compiler": name})


def test_points_describe_the_fastest_variant_and_all_are_ranked():
    runs = [variant("gcc", 1, 8), variant("gcc", 2, 4), variant("icx", 1, 9), variant("icx", 2, 3)]

    assessment = assess(runs)

    assert (assessment.variant, assessment.provenance) == ("icx", {"compiler": "icx"})
    assert [point.runtime_s for point in assessment.points] == [9, 3]
    ranking = [(each.point, each.name) for each in assessment.variants]
    assert ranking == [("1x1", "gcc"), ("1x1", "icx"), ("2x1", "icx"), ("2x1", "gcc")]


def test_a_variant_does_not_win_by_missing_the_slow_point():
    assessment = assess([variant("gcc", 1, 8), variant("gcc", 2, 4), variant("icx", 2, 5)])

    assert (assessment.variant, codes(assessment)) == ("gcc", ["variant_incomplete"])


def test_what_the_caller_knows_is_carried_through():
    runs = [mpi_run([1], provenance={"cpu": cpu, "command": "a.out"}) for cpu in ("Zen 4", "Zen 5", "Zen 4")]

    assessment = assess(runs, subject=Subject(code="lmp"), provenance={"command": "lmp"})

    assert (assessment.code, assessment.warnings) == ("lmp", ())
    assert assessment.provenance == {"cpu": "Zen 4; Zen 5", "command": "lmp"}


@pytest.mark.parametrize(
    ("function", "file", "line", "region"),
    [
        ("flux(double *, int)", "src/flux.cpp", 30, "void Grid::flux(double*, int)"),
        ("SOLVER::RELAX", "relax.f90", 9, "solver_mp_relax_"),
        ("relax", "C:\\code\\relax.f90", 41, "!$omp do @relax.f90:40"),
        ("gwce", "gwce.F", 4015, "[Loop at line 4015 in gwce]"),
        ("gwce", "gwce.F", 4200, ""),
        ("main", "main.c", 7, "main._omp_fn.0"),
        ("cold", "relax.f90", 90, ""),
    ],
)
def test_loops_are_attached_to_the_hot_spots_that_hold_them(function, file, line, region):
    places = {
        "void Grid::flux(double*, int)": ("/home/me/src/flux.cpp", 20),
        "!$omp do @relax.f90:40": ("relax.f90", 40),
        "[Loop at line 4015 in gwce]": ("gwce.F", 4015),
    }
    run = made({name: [1] for name in (*places, "solver_mp_relax_", "main._omp_fn.0")}, places=places)

    (loop,) = assess(
        [run], loops=[LoopRemark(function=function, file=file, line=line, vectorised=False)]
    ).loops

    assert loop.region == region


@pytest.mark.parametrize(
    "suffix", ["<a" * 100_000 + ">" * 100_000, "$omp$" * 100_000], ids=["templates", "outlining"]
)
def test_a_loop_is_found_in_a_function_with_a_very_long_name(suffix):
    """A step that is quadratic in the name's length would take minutes here."""
    remark = LoopRemark(function="flux", file="flux.cpp", line=3, vectorised=False)

    (loop,) = assess([made({f"flux{suffix}": [1]})], loops=[remark]).loops

    assert loop.region == f"flux{suffix}"
