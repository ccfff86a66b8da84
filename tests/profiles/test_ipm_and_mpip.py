import pytest

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.profiles import find_runs, read
from tests.helpers.other_tools import FACTORS, factors, ipm_text, mpip_text, saved


@pytest.fixture
def assessed(tmp_path):
    return lambda text, shape=None, **options: assess([read(saved(tmp_path / "log", text), shape)], **options)


def test_an_ipm_region_is_assessed_as_a_run_without_start_up(assessed):
    whole, region = assessed(ipm_text()), assessed(ipm_text(), focus="solve")
    assert (region.points[0].runtime_s, region.points[0].value("parallel_efficiency")) == pytest.approx(
        (5, 0.5)
    )
    assert [each.code for each in whole.warnings] == ["start_up_included"]
    assert not region.warnings
    assert "hunter2" not in whole.model_dump_json()


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (ipm_text(cpus=3.6, version="0.983"), None),
        (ipm_text(perf=' omp_num_threads="4"'), None),
        (ipm_text().replace("TOKEN=hunter2", "OMP_NUM_THREADS=4"), None),
        (mpip_text(), Shape(threads=4)),
        (mpip_text(concise=True), Shape(threads=4)),
    ],
    ids=["cpu time", "attribute", "variable", "full", "concise"],
)
def test_threads_leave_only_the_mpi_factors(assessed, text, shape):
    [point] = assessed(text, shape).points
    assert (point.label, point.value("parallel_efficiency")) == ("4x4", None)
    assert point.value("mpi_load_balance") == pytest.approx(FACTORS["load_balance"])


@pytest.mark.parametrize(
    ("call", "efficiency"),
    [("fwrite", 0.65), ("MPI_File_write", 0.65), ("cudaMemcpy", 0.65), ("@OMP_IDLE", 0.75)],
)
def test_the_calls_of_ipms_other_modules_are_not_useful(assessed, call, efficiency):
    [point] = assessed(ipm_text(calls=f'<func name="{call}" count="1" > 1.0e+00 </func>\n')).points
    assert (point.runtime_s, point.value("parallel_efficiency")) == pytest.approx((10, efficiency))


@pytest.mark.parametrize(
    "options", [{}, {"sites": False}, {"concise": True}, {"call": "File_write"}], ids=str
)
def test_each_kind_of_mpip_report_gives_the_calls_and_their_callers(assessed, options):
    assessment = assessed(mpip_text(**options))
    [point] = assessment.points
    [call] = [each for each in point.regions if each.kind.is_mpi]
    assert factors(point) == pytest.approx(FACTORS)
    assert (call.time_s, call.visits, call.caller) == (pytest.approx(10), 40, "solve(int, double)")
    assert not any(each.region for each in assessment.findings)


def test_a_concise_report_of_unequal_lifetimes_gives_no_load_balance(assessed):
    [point] = assessed(mpip_text(concise=True, shortest=9)).points
    assert (point.value("parallel_efficiency"), point.value("load_balance")) == (pytest.approx(0.75), None)
    assert "without -c" in point.metrics["load_balance"].reason


def test_the_concise_report_beside_a_full_one_is_no_repeat(tmp_path):
    saved(tmp_path / "app.4.7.1.mpiP", mpip_text(concise=True))
    full = saved(tmp_path / "app.4.7.2.mpiP", mpip_text())
    assert find_runs([tmp_path]) == [full]


def test_mpips_percentage_has_the_digits_that_its_times_lack(assessed):
    text = mpip_text(ranks=1).replace("10          4    40.00", "1e+03      1e+03    99.96")
    assert assessed(text).points[0].runs[0].quantities[Quantity.USEFUL_MEAN] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ipm_text()[:-100], "cut: it ends inside rank 3"),
        (ipm_text().replace('mpi_rank="2"', 'mpi_rank="1"'), "each of its 4 ranks once"),
        (ipm_text().replace('mtime="3.00000e+00"', 'mtime="nan"'), "damaged at the <perf> at byte"),
        (ipm_text().replace('mtime="3.00000e+00"', 'mtime="3.00000e-01"'), "rank 2's calls do not add up"),
        (mpip_text()[:-300], "cut: it stops at line"),
        (mpip_text().replace("   2         10          3    30.00\n", ""), "does not list ranks 0 to 3"),
        (mpip_text().replace("3    30.00", "3    3O.00"), "line 14 is no row"),
        (mpip_text().replace("3    30.00", "3    80.00"), "task 2"),
        (mpip_text(concise=True).replace("2.500000", "2.900000"), "contradict"),
    ],
    ids=lambda each: each[:20],
)
def test_damage_is_an_error_that_names_the_place(assessed, text, message):
    with pytest.raises(ProfileError, match=message):
        assessed(text)
