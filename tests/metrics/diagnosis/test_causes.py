"""The code that causes waiting is named once, and no other code is."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.core.assessment import Assessment
from popassess.core.point import path_names
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.resources import RankResources
from popassess.core.settings import Thresholds
from popassess.metrics import assess, recompute
from popassess.metrics.reduction.paths import MAX_PATHS
from tests.helpers.made_profiles import made
from tests.helpers.simulated import receive, reduce_all, ring_exchange, send, simulate, work
from tests.helpers.traces import both_engines  # noqa: F401

RANKS, STEPS = 4, 8
_ANY_LOSS = Thresholds(finding=0)
with_and_without_events = pytest.mark.parametrize("traced", [True, False], ids=["trace", "profile"])


def looping(step_of, ranks=RANKS, **options):
    """Each step also holds 20 s of even work, and ends with a reduction."""
    innocent = [work("main/step/big", 14), work("main/step/other", 6), reduce_all("main/step/norm")]
    programs = [
        [each for step in range(STEPS) for each in (*step_of(rank, step), *innocent)] for rank in range(ranks)
    ]
    return simulate(programs, **options)


def named(profile, **options):
    findings = assess([profile], **options).findings
    return [(each.symptom, "/".join(each.path), each.ranks, round(each.loss_s, 6)) for each in findings]


@with_and_without_events
def test_a_small_cause_beside_large_innocent_functions(traced):
    run = looping(lambda rank, _: [work("main/step/edge", 0.5 + 2 * (rank == 2))], traced=traced)
    assert named(run) == [("imbalance", "main/step/edge", (2,), 12)]
    assert assess([run]).findings[0].waits_in == ("main", "step", "norm", "MPI_Allreduce")


@with_and_without_events
def test_a_function_that_is_uneven_under_one_caller(traced):
    def step(rank, _):
        return [work("main/step/a/smooth", 9), work("main/step/b/smooth", 1 + 4 * (rank < 2))]

    assert named(looping(step, traced=traced)) == [("imbalance", "main/step/b/smooth", (0, 1), 16)]


@with_and_without_events
def test_a_function_that_is_uneven_under_every_caller(traced):
    def step(rank, _):
        return [work(f"main/step/{stage}/flux", 20 + 4 * (rank == 1)) for stage in "abc"]

    assert named(looping(step, traced=traced)) == [("imbalance", "main/step/a/flux", (1,), 72)]


@with_and_without_events
def test_kernels_that_are_uneven_alike_yield_their_phase(traced):
    def step(rank, _):
        return [work(f"main/step/physics/k{n}", n * (1 + (rank == 3))) for n in (1, 2, 2.5, 2.5001)]

    [(symptom, path, ranks, loss)] = named(looping(step, traced=traced))
    assert (symptom, path, ranks, loss) == ("imbalance", "main/step/physics", (3,), pytest.approx(48, 1e-3))


@with_and_without_events
def test_a_dominant_kernel_stands_for_its_phase(traced):
    def step(rank, _):
        return [
            work(f"main/step/force/{name}", s * (1 + rank / 3)) for name, s in (("pair", 16), ("list", 4))
        ]

    [finding] = assess([looping(step, traced=traced)]).findings
    assert (finding.region, finding.loss_s) == ("pair", pytest.approx(80))
    assert finding.evidence["region_s"] == pytest.approx(64)


def cancelling(rank):
    return [work("main/step/a/rising", 1 + 3 * rank), work("main/step/b/falling", 10 - 3 * rank)]


@with_and_without_events
def test_uneven_functions_that_add_up_evenly_are_no_finding(traced):
    assert named(looping(lambda rank, _: cancelling(rank), traced=traced)) == []


@with_and_without_events
def test_nor_are_they_named_for_a_smaller_cause_among_them(traced):
    run = looping(
        lambda rank, _: [*cancelling(rank), work("main/step/a/edge", 2 * (rank == 3))], traced=traced
    )
    assert named(run) == [("imbalance", "main/step/a/edge", (3,), 12)]


@with_and_without_events
def test_phases_that_hide_each_other_in_the_totals_are_both_found(traced):
    def step(rank, _):
        first = [work("main/step/fluid", 6 * (rank < 2)), reduce_all("main/step/couple")]
        return [*first, work("main/step/solid", 5 * (rank >= 2))]

    assert named(looping(step, traced=traced)) == [
        ("imbalance", "main/step/fluid", (0, 1), 24),
        ("imbalance", "main/step/solid", (2, 3), 20),
    ]


@pytest.mark.usefixtures("both_engines")
def test_a_cause_that_moves_from_rank_to_rank():
    run = looping(lambda rank, step: [work("main/step/refine", 1 + 4 * (rank == step % RANKS))])
    assert named(run) == [("serialisation", "main/step/refine", (), 24)]


def test_without_events_a_moving_cause_names_nothing():
    run = looping(lambda rank, step: [work("main/step/refine", 4 * (rank == step % RANKS))], traced=False)
    [finding] = assess([run]).findings
    assert (finding.symptom, finding.region, finding.waits_in[-2]) == ("communication", None, "norm")
    assert "communication:norm" in finding.former_ids


@with_and_without_events
def test_a_pipeline_is_charged_to_its_stage(traced):
    def step(rank, _):
        before = [receive("main/step/sweep", rank - 1)] * (rank > 0)
        after = [send("main/step/sweep", rank + 1)] * (rank < RANKS - 1)
        return [*before, work("main/step/sweep/block", 2), *after]

    run = looping(step, traced=traced)
    assert named(run) == [("serialisation", "main/step/sweep/block", (), 48)]
    [finding] = assess([run]).findings
    assert (finding.evidence["order"], finding.waits_in[-2:]) == ("chain", ("sweep", "MPI_Recv"))


@with_and_without_events
@pytest.mark.parametrize("ranks", [5, 40])
def test_a_delay_is_followed_through_a_halo_exchange_elsewhere(traced, ranks):
    def program(rank):
        edge = work("main/chemistry/react", 1 + 4 * (rank == 1))
        return [edge, work("main/flow/advect", 9), *ring_exchange("main/flow/halo", rank, ranks)] * STEPS

    run = simulate([program(rank) for rank in range(ranks)], traced=traced)
    assert named(run) == [("imbalance", "main/chemistry/react", (1,), round(32 * (1 - 1 / ranks), 6))]


@with_and_without_events
@pytest.mark.parametrize(("formatting", "writing"), [(0, 4), (3.8, 0.2)])
def test_one_ranks_writing_is_one_finding_about_io(traced, formatting, writing):
    def step(rank, _):
        return [work("main/step/dump", formatting), work("main/step/dump/write", writing)] * (rank == 0)

    [finding] = assess([looping(step, traced=traced)]).findings
    assert (finding.id, finding.ranks, finding.evidence["operation"]) == ("io:dump", (0,), "write")
    assert finding.loss_s == pytest.approx(STEPS * (writing + 0.75 * formatting))
    assert "imbalance:dump" in finding.former_ids


def test_formatting_counts_as_writing_though_opening_the_file_outlasts_the_write():
    times = {"main/dump": [3, 0], "main/dump/open": [0.3, 0], "main/dump/write": [0.1, 0]}
    [finding] = assess([made(times | {"main/solve": [5, 5], "main/MPI_Barrier": [0, 3.4]})]).findings
    assert (finding.id, finding.evidence["operation"]) == ("io:dump", "write")


def test_a_few_small_messages_that_take_long_name_no_code_and_come_last():
    times = {"main/big": [9, 9], "main/edge": [0, 2], "main/norm/MPI_Barrier": [4, 2]}
    visits = {Measure.VISITS: {path: [200, 200] for path in times}}
    run = made(times, measures=visits, stated={Quantity.IDEAL_RUNTIME: 11})
    assert named(run) == [("imbalance", "main/edge", (1,), 1), ("transfer", "", (), 2)]


def test_a_moving_cause_that_shows_in_a_halo_exchange_is_no_pipeline():
    def step(rank, step):
        return [
            work("main/step/refine", 4 * (rank == step % RANKS)),
            *ring_exchange("main/halo", rank, RANKS),
        ]

    [finding] = assess([looping(step)]).findings
    assert (finding.evidence["order"], finding.waits_in[-2]) == ("moving", "halo")


def test_work_after_the_last_call_is_a_cause_too():
    programs = [
        [work("main/solve", 9), reduce_all("main"), work("main/report", 2 * (n == 0))] for n in range(4)
    ]
    assert named(simulate(programs)) == [("imbalance", "main/report", (0,), 1.5)]


def test_imbalance_before_a_collective_write_is_not_charged_to_the_write():
    run = made({"main/solve": [9, 5], "main/save/MPI_File_write_all": [0.01, 4.01]})
    assert named(run) == [("imbalance", "main/solve", (0,), 2)]


@with_and_without_events
def test_a_helper_that_all_functions_share_is_not_named(traced):
    def program(rank):
        seconds = {"flux": 5, "source": 6, "edge": 1 + 3 * (rank == 0)}
        return [*(work(f"main/{name}/spin/now", s) for name, s in seconds.items()), reduce_all("main")]

    [finding] = assess([simulate([program(rank) for rank in range(3)], traced=traced)]).findings
    assert (finding.path, finding.evidence["callee"]) == (("main", "edge"), "now")
    assert "imbalance:now" in finding.former_ids


@pytest.mark.parametrize(
    ("callees", "file"),
    [
        ("numpy.linalg.solve/dgesv_", "/usr/lib/python3/dist-packages/numpy/linalg.py"),
        ("dgemm_/dgemm_kernel_HASWELL", ""),
        ("libm (no symbols)", ""),
        ("[not broken down]", ""),
        ("burn", "burn.h"),
    ],
)
def test_time_in_a_library_is_its_callers(callees, file):
    times = {"main/other": [5, 5], f"main/fit/{callees}": [1, 5], "main/MPI_Barrier": [4, 0]}
    places = {"main": ("a.py", 1), "fit": ("a.py", 7), callees.split("/")[0]: (file, 1)}
    [finding] = assess([made(times, places=places)]).findings
    assert (finding.path, finding.file, finding.line) == (("main", "fit"), "a.py", 7)


def test_time_that_is_not_broken_down_is_never_named():
    times = {"app/main/solve": [5, 5], "app/[not broken down]": [0, 3], "app/main/MPI_Barrier": [3, 0]}
    assert named(made(times)) == [("imbalance", "", (), 1.5)]


def test_a_helpers_growth_is_that_of_its_caller():
    def run(ranks):
        seconds = {"flux": 8 / ranks, "source": 8 / ranks, "table": 2}
        return made({f"main/{name}/spin": [s] * ranks for name, s in seconds.items()})

    [finding] = assess([run(1), run(4)]).findings
    assert (finding.id, finding.loss_s) == ("computation_growth:table", pytest.approx(1.5))


def test_a_focus_is_diagnosed_from_its_own_work():
    def step(rank, _):
        return [work("main/step/physics/edge", 1 + rank), work("main/step/log", 9 * (rank == 0))]

    assert named(looping(step), focus="physics") == [("imbalance", "main/step/physics/edge", (2, 3), 12)]


def team(times, threads=3):
    """Threads wait at the end of each parallel region for the last."""
    barriers = {}
    for path, row in times.items():
        region, inside, _ = path.partition("/parallel/")
        if inside:
            barriers[f"{region}/parallel/barrier"] = barriers.get(f"{region}/parallel/barrier", 0) + np.array(
                row
            )
    return made(times | {path: row.max() - row for path, row in barriers.items()}, threads=threads)


def test_threads_wait_for_the_function_that_differs():
    times = {
        "main/a/parallel/rising/spin": [1, 3, 5],
        "main/a/parallel/falling/spin": [5, 3, 1],
        "main/a/parallel/edge/spin": [1, 4, 1],
        "main/pack/spin": [1.5, 0, 0],
    }
    assert named(team(times)) == [
        ("thread_imbalance", "main/a/parallel/edge", (), 2),
        ("serial_region", "main/pack", (), 1),
    ]


def test_one_loop_cut_into_two_regions_is_not_uneven():
    assert named(team({"main/parallel/first": [6, 3, 0], "main/parallel/second": [0, 3, 6]})) == []


def test_a_slow_worker_is_not_blamed_on_the_main_threads_code():
    times = {
        "main/parallel/even": [9, 9, 9, 9],
        "main/parallel/edge": [1, 5, 1, 1],
        "main/parallel/barrier": [4, 0, 0, 0],
        "main/MPI_Barrier": [0, 0, 4, 0],
    }
    assert {finding.region for finding in assess([made(times, threads=2)]).findings} == {"edge"}


def test_code_on_one_thread_of_one_rank_is_one_finding():
    times = {"main/parallel/work": [4] * 4, "main/sort": [2, 0, 0, 0], "main/MPI_Barrier": [0, 0, 2, 0]}
    assert named(made(times, threads=2)) == [("imbalance", "main/sort", (0,), 1.5)]


def uneven(**fields):
    return made({"main/solve": [2, 6], "main/big": [9, 9], "main/MPI_Barrier": [4, 0]}, **fields)


@pytest.mark.parametrize(("code", "count"), [("partial", 1), ("starved", 1), ("exit_status", 0)])
def test_a_run_in_mild_doubt_is_diagnosed_when_no_other_runs_in_parallel(code, count):
    alone = made({"main/solve": [8], "main/big": [18]})
    findings = assess([alone, uneven(notices=(Notice(code=code, message="."),))]).findings
    assert [(each.region, each.point, each.evidence["doubt"]) for each in findings] == [
        ("solve", "2x1", code)
    ] * count


def test_waiting_that_a_lack_of_cores_explains_is_not_blamed_on_the_code():
    used = {"host": "a", "peak_memory_bytes": 1, "cpu_s": 9, "core_wait_s": 1}
    resources = tuple(RankResources(rank=rank, cpus=((rank,),), **used) for rank in range(2))
    run = looping(lambda rank, step: [work("main/step/big", 0.2 * (rank == step % 2))], ranks=2)
    findings = assess([replace(run, resources=resources)], thresholds=_ANY_LOSS).findings
    assert [(each.symptom, each.region) for each in findings] == [("disturbed", None)]


def test_a_large_tree_is_cut_down_and_keeps_its_time_and_its_cause():
    times = {f"main/m{n % 40}/f{n}": [0.01 + n * 1e-6] * 3 for n in range(1000)}
    times |= {f"main/m{n}/MPI_Send": [1e-4] * 3 for n in range(40)}
    times |= {"main/m7/deep/edge": [0, 3, 0], "main/MPI_Barrier": [3, 0, 3]}
    assessment = assess([made(times)])
    tree = assessment.points[0].call_tree
    assert len(tree) <= MAX_PATHS + 40
    assert sum(path.time_s for path in tree if path.kind == "mpi") == pytest.approx(6.012)
    assert sum(path.time_s for path in tree) == pytest.approx(sum(map(sum, times.values())))
    charged = {names: path.loss_s for names, path in zip(path_names(tree), tree, strict=True) if path.loss_s}
    assert charged == {assessment.findings[0].path: pytest.approx(2)}


def test_a_job_too_large_to_keep_every_rank_still_lists_those_at_fault():
    late = np.arange(20_000) == 12_345
    run = made({"main/big": np.full(20_000, 9), "main/edge": 1 + 2 * late, "main/MPI_Barrier": 2 * ~late})
    assert named(run) == [("imbalance", "main/edge", (12_345,), pytest.approx(2, 1e-3))]


def test_of_many_ranks_at_fault_the_latest_are_listed():
    edge = np.arange(400) / 100
    [finding] = assess(
        [made({"main/big": np.full(400, 9), "main/edge": edge, "main/MPI_Barrier": 4 - edge})]
    ).findings
    assert (finding.ranks, finding.evidence["ranks_at_fault"]) == (tuple(range(336, 400)), 200)


def test_a_stored_assessment_gives_the_same_findings_again():
    assessment = assess([looping(lambda rank, step: [work("main/step/edge", 4 * (rank == step % RANKS))])])
    assert recompute(Assessment.model_validate(assessment.to_dict())).findings == assessment.findings


def test_one_that_was_stored_without_call_paths_still_names_its_region():
    stored = assess([uneven()]).to_dict()
    del stored["points"][0]["call_tree"], stored["points"][0]["delays"]
    assert [each.id for each in recompute(Assessment.model_validate(stored)).findings] == ["imbalance:solve"]


@given(st.integers(2, 6), st.integers(0, 10_000), st.booleans())
def test_gains_never_add_up_to_more_than_the_waiting(ranks, seed, traced):
    random = np.random.default_rng(seed)
    paths = ["main/a/f", "main/a/g", "main/b/f", "main/b/save/write", "main/h"]
    programs = [[] for _ in range(ranks)]
    for _ in range(12):
        path, meeting = random.choice(paths), random.integers(3)
        for rank, program in enumerate(programs):
            program.append(work(path, 0.1 + random.random() * random.integers(2)))
            program += [[], [reduce_all("main")], ring_exchange("main/halo", rank, ranks)][meeting]
    assessment = assess([simulate(programs, traced=traced)], thresholds=_ANY_LOSS)
    [point] = assessment.points
    assert (
        sum(each.loss_s for each in assessment.findings) <= point.runtime_s - point.ledger[0].seconds + 1e-9
    )
    assert len({each.id for each in assessment.findings}) == len(assessment.findings)


def test_a_finding_inside_an_openmp_loop_is_known_by_the_loop_too():
    path = "main/step/!$omp parallel @a.c:1/!$omp for @a.c:2/flux"
    runs = [made({path: [8], "main/halo": [1]}), made({path: [6, 6], "main/halo": [0.5, 0.5]})]
    [finding] = assess(runs).findings
    assert finding.id == "computation_growth:flux"
    assert "computation_growth:omp-for-a-c" in finding.former_ids


@pytest.mark.parametrize(
    ("forks", "barrier_s", "expected"),
    [
        (6000, 3, [("openmp_overhead", "main/solve", 4)]),
        (20, 3, [("openmp_overhead", "main/solve", 3), ("serial_region", "main/solve", 1)]),
        (6000, 0, [("serial_region", "main/solve", 1)]),
    ],
)
def test_the_time_that_slow_teams_take_to_start_is_no_serial_code(forks, barrier_s, expected):
    team = "main/solve/!$omp parallel @a.c:7"
    times = {"main/solve": [2, 0], team: [10, 10], f"{team}/barrier": [barrier_s, barrier_s]}
    run = made(times, threads=2, measures={Measure.VISITS: {team: [forks, forks]}})

    assert [(symptom, path, loss) for symptom, path, _, loss in named(run)] == expected
