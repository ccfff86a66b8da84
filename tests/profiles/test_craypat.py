import pytest

from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles import find_runs, read
from tests.helpers.other_tools import (
    FACTORS,
    FUNCTIONS,
    MPI,
    PAT_PROFILE,
    USEFUL,
    factors,
    pat_by_rank,
    pat_table,
    pat_text,
    saved,
)

SAMPLING = "Sampling interval:  10000 microsecs"
IN_MPI = (1, 2.5, None, "MPI")
CSV = "Level,Samp%,Samp,Group/PE\n0,100.0%,1000.0,Total\n" + "".join(
    f"1,{2.5 * sum(times)}%,{25 * sum(times)},{group}\n"
    + "".join(f"2,{10 * each}%,{100 * each},{group}/pe.{rank}\n" for rank, each in enumerate(times))
    for group, times in (("USER", USEFUL), ("MPI", MPI))
)
BLOCKS = "Group / Function / PE=HIDE\n\n" + "".join(
    f"{'=' * 30}\n  {name}\n{'-' * 30}\n  Time%  {10 * mean}% \n  Time    {mean} secs\n"
    f"  Imb. Time   {excess} secs\n  Imb. Time%  -- \n  Calls  63.8 /sec   403.0 calls\n"
    for name, mean, excess in [
        ("Total", 10, "--"),
        ("USER", 7.5, "--"),
        ("USER / main", 7.5, 1.5),
        ("MPI", 2.5, "--"),
    ]
)
EXTREMES = pat_table(
    ["Group", "PE=[mmm]"], [(1, 7.5, None, "USER"), (2, 9, None, "pe.1"), (2, 6, None, "pe.0"), IN_MPI]
)
FUNCTIONS_BY_RANK = pat_table(
    ["Group", "Function", "PE"],
    [
        (1, 7.5, None, "USER"),
        (2, 4.5, 1.5, "a"),
        *((3, each, None, f"pe.{rank}") for rank, each in enumerate((6, 4, 4, 4))),
        (2, 3, 2, "b"),
        *((3, each, None, f"pe.{rank}") for rank, each in [(1, 5), (2, 3), (3, 4)]),
        IN_MPI,
    ],
)


@pytest.fixture
def assessed(tmp_path):
    return lambda text: assess([read(saved(tmp_path / "report.txt", text))])


def wall_clock(seconds):
    return f" Process | PE=[mmm]\n Time | \n\n {seconds - 0.01} | Total\n|------\n| {seconds} | pe.1\n|======"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(pat_text(CSV, details=SAMPLING), id="csv"),
        pytest.param(pat_text(CSV, details="Avg Process Time:  10.00 secs"), id="lite"),
        pytest.param(pat_text(BLOCKS), id="counters"),
        pytest.param(pat_text(PAT_PROFILE, EXTREMES), id="extremes"),
        pytest.param(pat_text(FUNCTIONS_BY_RANK), id="functions by rank"),
        pytest.param(pat_text(PAT_PROFILE) + pat_text(pat_by_rank()), id="appended"),
        pytest.param("CrayPat/X:  Version 23.12.0\nstep 1\n" + pat_text(pat_by_rank()), id="job log"),
    ],
)
def test_each_layout_gives_the_same_run(assessed, text):
    [point] = assessed(text).points
    assert (point.runtime_s, point.nodes, factors(point)) == (pytest.approx(10), 2, pytest.approx(FACTORS))


def test_the_maxima_of_functions_are_neither_added_nor_blamed(assessed):
    assessment = assessed(pat_text(PAT_PROFILE))
    [point] = assessment.points
    assert (point.value("parallel_efficiency"), point.value("load_balance")) == (pytest.approx(0.75), None)
    assert "load_balance_group" in point.metrics["load_balance"].reason
    times = {each.name: each.time_s for each in point.regions}
    assert times == pytest.approx({"solve<a, b>": 18, "operator|": 12, "MPI_Allreduce": 10})
    assert not any(each.region for each in assessment.findings)


@pytest.mark.parametrize(
    ("group", "function", "efficiency"),
    [
        ("ETC", "exp", 0.75),
        ("ETC", "MPIDI_Progress", 0.55),
        ("IO", "write", 0.55),
        ("HIP", "hipMemcpy", 0.55),
    ],
)
def test_only_the_programs_own_work_is_useful(assessed, group, function, efficiency):
    rows = [(1, 5.5, None, "USER"), (1, 2, None, group), (2, 2, None, function), IN_MPI]
    [point] = assessed(pat_text(pat_table(FUNCTIONS, rows))).points
    assert point.value("parallel_efficiency") == pytest.approx(efficiency)


@pytest.mark.parametrize(("flags", "efficiency"), [("-u", None), ("-g io,mpi -u", 1)])
def test_a_table_without_mpi_counts_only_if_mpi_was_traced(assessed, flags, efficiency):
    table = pat_table(FUNCTIONS, [(1, 10, None, "USER")])
    [point] = assessed(pat_text(table, details=f"Instrumented with:\n  pat_build {flags} mpi")).points
    assert point.value("parallel_efficiency") == pytest.approx(efficiency)


@pytest.mark.parametrize(
    ("wall_s", "overhead_us", "runtime_s", "warns"),
    [(10.2, 0, 10.2, False), (14.23, 10_000, 10.2, False), (12, 0, 12, True), (40, 0, 10, True)],
)
def test_a_traced_runtime_is_the_wall_clock_less_the_cost_of_tracing(
    assessed, wall_s, overhead_us, runtime_s, warns
):
    details = (
        "Estimated minimum overhead per call of a traced function,\n  which was subtracted from the data\n"
        f"  (for raw data, use the option:  -s overhead=include):\n    Time  {overhead_us:.3f}  microsecs"
    )
    assessment = assessed(pat_text(BLOCKS, wall_clock(wall_s), details=details))
    assert assessment.points[0].runtime_s == pytest.approx(runtime_s)
    assert ("inconsistent" in [each.code for each in assessment.warnings]) == warns


@pytest.mark.parametrize(
    ("counted", "details", "threads"), [(8, "", 8), (9, "  OMP_NUM_THREADS=8", 8), ("1,114", "", 1)]
)
def test_threads_that_were_no_cores_do_not_count(assessed, counted, details, threads):
    [point] = assessed(pat_text(pat_by_rank(), threads=counted, details=details)).points
    assert (point.threads, point.value("parallel_efficiency") is None) == (threads, threads > 1)


def test_reports_of_one_run_count_once_and_a_log_may_hold_several_runs(tmp_path):
    saved(tmp_path / "app+1s/rpt-files/RUNTIME.rpt", pat_text(PAT_PROFILE))
    saved(tmp_path / "by-rank.txt", pat_text(pat_by_rank()))
    saved(tmp_path / "job.out", "".join(pat_text(PAT_PROFILE, started=f"16:0{each}:00") for each in (1, 2)))
    assert [run.name for run in find_runs([tmp_path])] == ["by-rank.txt", "job.out#1", "job.out#2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pat_text(PAT_PROFILE, pat_by_rank())[:-400], "cut: .* in or after table 2"),
        (pat_text(PAT_PROFILE).partition("Operating")[0], "cut: .* in or after table 1"),
        (pat_text(PAT_PROFILE, details="Experiment:  trace").partition("Number of traced")[0], "is cut"),
        (
            pat_text(PAT_PROFILE.replace("| 2.000000 | --", "| 0.200000 | --")),
            "table 1: MPI_SYNC does not fit",
        ),
        (pat_text(PAT_PROFILE.replace("4.500000", "4.5OOOOO")), "table 1: '4.5OOOOO' is not a number"),
        (pat_text(CSV.replace("2,90.0%,900.0,USER/pe.1\n", ""), details=SAMPLING), "ranks below USER"),
        (pat_text(CSV), "neither its sampling interval"),
        (pat_text(wall_clock(10)), "no table of time by function group"),
    ],
    ids=range(8),
)
def test_damage_is_an_error_that_names_the_place(assessed, text, message):
    with pytest.raises(ProfileError, match=message):
        assessed(text)
