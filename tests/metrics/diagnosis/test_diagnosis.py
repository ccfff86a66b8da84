"""The ledger, the findings and the job size, on runs whose losses are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.core.context import RunContext, Shape
from popassess.core.device import Device
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.settings import Thresholds
from popassess.metrics import assess, recompute
from tests.helpers.made_profiles import made, mpi_run


def ledger(assessment):
    return {entry.key: entry.seconds for entry in assessment.points[-1].ledger}


def findings(assessment):
    return {finding.id: finding.loss_s for finding in assessment.findings}


def example_a(**options):
    reference = mpi_run([16, 16], 16.5, ideal=16, instructions=160e9, cycles=80e9)
    scaled = mpi_run([10, 9, 8, 7], 12.5, ideal=11, instructions=168e9, cycles=83.3e9)
    return assess([reference, scaled], **options)


def test_the_ledger_of_the_worked_example():
    assessment = example_a()
    expected = {"ideal": 8, "computation": 0.5, "imbalance": 1.5, "serialisation": 1, "transfer": 1.5}
    assert ledger(assessment) == pytest.approx(expected)
    assert sum(entry.core_hours for entry in assessment.points[-1].ledger) == pytest.approx(12.5 * 4 / 3600)


def test_findings_are_ranked_by_loss_though_no_factor_is_poor():
    assessment = example_a()
    losses = [finding.loss_s for finding in assessment.findings]
    assert losses == pytest.approx([1.5, 1.5, 1, 8.5 * (1 - 160 / 168)])
    assert assessment.findings[-1].id == "replicated_work:solve"


def test_the_site_sets_the_smallest_finding():
    assert len(example_a(thresholds=Thresholds(finding=0.1)).findings) == 2
    assert not assess([mpi_run([100, 97], 100.1)]).findings
    assert not assess([mpi_run([1, 1])], thresholds=Thresholds(finding=0)).findings


def test_another_reference_gives_another_diagnosis():
    again = recompute(example_a(), reference=4)
    assert "computation" not in ledger(again)
    assert len(again.findings) == 3


def test_faster_computation_is_a_gain():
    assessment = assess([mpi_run([8]), mpi_run([3.5, 3.5])])
    assert ledger(assessment) == pytest.approx({"ideal": 4, "computation": -0.5})
    assert not assessment.findings


PATHS = ["main/setup", "main/write", "main/cudaMemcpy", "main/MPI_File_write", "main/MPI_Allreduce"]
TEAM = ["main/parallel/work", "main/parallel/open"]


@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 10_000), st.sampled_from([None, "additive"]))
def test_any_ledger_adds_up_and_bounds_its_findings(ranks, threads, seed, model):
    random = np.random.default_rng(seed)

    def run(ranks):
        shape = (ranks, threads)
        times = {path: random.random(shape) * random.integers(0, 2) for path in PATHS + TEAM}
        times["main/setup"] += 0.1
        for path in PATHS:
            times[path][:, 1:] = 0
        busy = sum(times[path] for path in TEAM)
        times["main/parallel/barrier"] = busy.max(axis=1, keepdims=True) - busy
        return made({path: row.ravel() for path, row in times.items()}, threads=threads)

    assessment = assess([run(ranks), run(2 * ranks)], model=model)
    for point in assessment.points:
        assert point.ledger[0].seconds == pytest.approx(point.value("global_efficiency") * point.runtime_s)
        assert sum(entry.seconds for entry in point.ledger) == pytest.approx(point.runtime_s, rel=1e-10)
        assert all(entry.seconds > 0 for entry in point.ledger if entry.key != "computation")
    for finding in assessment.findings:
        assert 0.02 <= finding.share < 1
        assert finding.metric in {row.key for row in assessment.tree}
    assert len(findings(assessment)) == len(assessment.findings)


def test_a_hybrid_run_splits_into_ranks_serial_code_and_threads():
    """The worked example B: its additive efficiencies are 0.88, 0.88, 0.94 and 0.90 of 12.5 s."""
    times = {
        "main/pack": [2, 0, 1, 0],
        "main/parallel/work": [8.5, 6.5, 6.5, 5.5],
        "main/parallel/barrier": [0.5, 2.5, 0.5, 1.5],
        "main/MPI_Allreduce": [1.5, 0, 4.5, 0],
    }
    assessment = assess([made(times, threads=2)], model="additive")
    by_rank = {"ideal": 7.5, "imbalance": 1.5, "communication": 1.5}
    assert ledger(assessment) == pytest.approx(
        by_rank | {"serial_region": 0.75, "thread_imbalance": 0.75, "openmp": 0.5}
    )
    metrics = {finding.id: finding.metric for finding in assessment.findings}
    assert metrics["imbalance:work"] == "process_load_balance"
    assert metrics["serial_region:pack"] == "serial_region_efficiency"


def test_a_profiler_that_sees_only_mpi_still_gives_a_ledger():
    context = RunContext(shape=Shape(threads=4))
    run = made({"main/solve": [4, 2], "main/MPI_Barrier": [0, 2]}, sees_threads=False, context=context)
    assessment = assess([run])
    assert ledger(assessment) == pytest.approx({"ideal": 3, "imbalance": 1})
    assert findings(assessment) == pytest.approx({"imbalance:solve": 1})
    assert assessment.recommendation.metric == "mpi_parallel_efficiency"


def test_a_loss_of_unknown_cause_is_not_taken_for_health():
    totals = {Quantity.RUNTIME: 10, Quantity.OUTSIDE_MPI_MEAN: 8, Quantity.USEFUL_MEAN: 5}
    unknown = dict.fromkeys((Quantity.USEFUL_MAX, Quantity.OUTSIDE_MPI_MAX), "totals only")
    assessment = assess([made({"main": [5] * 4}, threads=2, stated=totals, gaps=unknown)])
    assert ledger(assessment) == pytest.approx({"ideal": 5, "mpi": 2, "other": 3})
    assert findings(assessment) == pytest.approx({"unattributed": 3, "mpi_unsplit": 2})


def test_the_slowest_rank_is_not_one_that_ended_early():
    [finding] = assess([made({"main/solve": [1, 4, 2], "main/MPI_Send": [0, 0.01, 0]})]).findings
    assert finding.evidence["slowest_rank"] == 1


def test_io_is_charged_with_the_threads_and_ranks_that_wait_for_it():
    times = {"main/parallel/work": [4] * 4, "main/save/write": [2, 0, 0, 0], "main/MPI_Barrier": [0, 0, 2, 0]}
    assessment = assess([made(times, threads=2)])
    assert ledger(assessment) == pytest.approx({"ideal": 4, "io": 2})
    assert findings(assessment) == pytest.approx({"io:save": 2})


def test_mpi_io_is_not_blamed_on_the_network():
    run = made({"main/solve": [4, 4], "main/save/MPI_File_write": [1, 1]})
    assert findings(assess([run])) == pytest.approx({"io:save": 1})


@pytest.mark.parametrize(("size", "symptom"), [(100, "latency"), (1e6, "bandwidth"), (None, "transfer")])
def test_the_size_of_messages_tells_latency_from_bandwidth(size, symptom):
    times = {"main/solve": [4, 4], "main/halo/MPI_Isend": [0.1, 0.1], "main/halo/MPI_Wait": [0.9, 0.9]}
    measures = {Measure.VISITS: {path: [10, 10] for path in times}}
    if size:
        measures[Measure.BYTES_SENT] = {"main/halo/MPI_Isend": [10 * size] * 2}
    [finding] = assess([made(times, measures=measures, stated={Quantity.IDEAL_RUNTIME: 4})]).findings
    assert (finding.id, finding.evidence.get("message_bytes")) == (f"{symptom}:halo", size)


@pytest.mark.parametrize(
    ("instructions", "cycles", "symptom"),
    [(2e9, 2e9, "replicated_work"), (1e9, 2e9, "memory_bound"), (1e9, 1e9, "frequency")],
)
def test_counters_tell_why_computation_grows(instructions, cycles, symptom):
    runs = [
        mpi_run([4], instructions=1e9, cycles=1e9),
        mpi_run([2] * 4, instructions=instructions, cycles=cycles),
    ]
    [finding] = assess(runs).findings
    assert (finding.symptom, finding.loss_s) == (symptom, pytest.approx(1))


def on_three_nodes(flux, update, instructions=None):
    """The last node's two ranks take the given seconds, and the others 2 s in each function."""
    times = {"main/flux": [2] * 4 + [flux] * 2, "main/update": [2] * 4 + [update] * 2}
    times["main/MPI_Barrier"] = [flux + update - 4] * 4 + [0] * 2
    counted = {Measure.INSTRUCTIONS: {"main/flux": [1e9] * 4 + [instructions] * 2}} if instructions else {}
    return assess([made(times, measures=counted, hosts=tuple("aabbcc"))]).findings[0]


def test_a_node_that_is_slow_at_the_same_work_is_named():
    for finding in (on_three_nodes(3, 3), on_three_nodes(4, 2, instructions=1e9)):
        assert (finding.id, finding.evidence["host"]) == ("slow_node", "c")


def test_a_node_with_more_work_is_not_called_slow():
    assert on_three_nodes(4, 2).id == "imbalance:flux"
    assert on_three_nodes(3, 3, instructions=1.5e9).symptom == "imbalance"


def offloading(host, waiting, *devices):
    devices = tuple(
        Device(name=f"GPU {n}", kernel_s=k, exposed_transfer_s=x) for n, (k, x) in enumerate(devices)
    )
    return findings(
        assess([made({"main/prepare": [host], "main/step/cudaMemcpy": [waiting]}, devices=devices)])
    )


def test_a_host_that_waits_for_a_busy_device_is_healthy():
    assert offloading(0.1, 9.9, (9.9, 0)) == {}


def test_devices_have_findings_of_their_own():
    assert offloading(10, 0, (6, 1), (2, 0)) == pytest.approx(
        {"device_idle:prepare": 3, "device_imbalance": 2, "device_transfer": 1}
    )


@pytest.mark.parametrize(
    ("old", "new"), [("!$omp for @a.c:10", "!$omp for @a.c:212"), ("ns::f(int)", "ns::f(long, bool)")]
)
def test_an_id_survives_edits_to_the_code(old, new):
    def identity(name):
        return assess([made({f"main/{name}": [1, 2], "main/MPI_Barrier": [1, 0]})]).findings[0].id

    assert identity(old) == identity(new) != identity("other")


def series(*efficiencies):
    return [mpi_run([8 / 2**n] * 2**n, 8 / 2**n / kept) for n, kept in enumerate(efficiencies)]


@pytest.mark.parametrize(
    ("good", "point", "keeps"),
    [(0.8, "4x1", True), (0.86, "1x1", True), (0.5, "8x1", True), (0.95, "1x1", False)],
)
def test_the_largest_size_that_keeps_the_threshold_is_recommended(good, point, keeps):
    recommendation = assess(series(0.9, 0.7, 0.85, 0.6), thresholds=Thresholds(good=good)).recommendation
    assert (recommendation.point, recommendation.keeps_threshold) == (point, keeps)
    assert recommendation.options[-1].core_hours == pytest.approx(8 / 0.6 / 3600)


def test_a_point_in_doubt_decides_nothing():
    runs = [
        mpi_run([8], instructions=8e9),
        mpi_run([5, 3], instructions=8e9),
        mpi_run([1] * 4, instructions=4e9),
    ]
    assessment = assess(runs)
    assert assessment.points[-1].doubts
    assert assessment.recommendation.point == assessment.findings[0].point == "2x1"


def stretches(times, **fields):
    named = {f"app/step (work before MPI_{call})": row for call, row in times.items()}
    return made(named, tool="builtin", **fields)


def test_work_that_new_mpi_calls_cut_into_other_regions_has_not_grown_there():
    alone = stretches({"Allreduce": [100], "Finalize": [1]})
    spread = stretches({"Sendrecv": [35, 35], "Allreduce": [25, 25], "Finalize": [1, 1]})
    assessment = assess([alone, spread])
    assert findings(assessment) == pytest.approx({"computation_growth": 10.5})
    assert {region.scaling for region in assessment.points[-1].regions} == {None}


def test_a_stretch_that_both_sizes_have_is_named_for_its_growth():
    runs = [stretches({"a": [50], "b": [50]}), stretches({"a": [25, 25], "b": [35, 35]})]
    assert findings(assess(runs)) == pytest.approx({"computation_growth:step-work-before-MPI_b": 10})


def test_unseen_threads_that_do_not_shorten_a_region_are_not_called_extra_computation_alone():
    threaded = {"sees_threads": False, "context": RunContext(shape=Shape(threads=4))}
    assessment = assess([stretches({"a": [40], "b": [40]}), stretches({"a": [10], "b": [40]}, **threaded)])
    assert findings(assessment) == pytest.approx({"computation_growth:step-work-before-MPI_b": 30})
    assert assessment.points[-1].ledger[1].label == "Extra computation and idle threads"
