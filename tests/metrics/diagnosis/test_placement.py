"""Oversubscription and bad binding."""

import pytest

from popassess.core.record import Notice
from popassess.core.resources import RankResources
from popassess.core.settings import SiteFacts
from popassess.metrics import assess
from popassess.metrics.comparison import compare
from tests.helpers.made_profiles import made, mpi_run


def placed(cpus, wait_s, *, starved=True, **fields):
    """A 10 s run. `cpus` are by rank and thread, and `wait_s` is each thread's."""
    threads = len(cpus[0])
    resources = tuple(
        RankResources(
            rank=rank,
            host="n1",
            peak_memory_bytes=1,
            cpu_s=5,
            core_wait_s=wait_s * threads,
            cpus=own,
            **fields,
        )
        for rank, own in enumerate(cpus)
    )
    notices = (Notice(code="starved", message="waited"),) * starved
    times = {"main/parallel/solve": [10] * len(cpus) * threads}
    return made(times, threads=threads, resources=resources, notices=notices)


def found(*runs, **options):
    return [(each.symptom, each.point, each.loss_s) for each in assess(runs, **options).findings]


@pytest.mark.parametrize(
    ("cpus", "symptom"),
    [
        ([[[0], [0]]], "binding"),
        ([[[0], [0]], [[8], [8]]], "binding"),
        ([[[0]], [[0]], [[2]], [[3]]], "binding"),
        ([[[0, 1]]] * 4, "oversubscribed"),
        ([[[0], [0]], [[1], [1]]], "oversubscribed"),
    ],
)
def test_shared_cores_are_a_finding(cpus, symptom):
    assert found(placed(cpus, 5)) == [(symptom, f"{len(cpus)}x{len(cpus[0])}", 5)]


def test_the_sites_nodes_tell_bad_binding_from_too_few_cores():
    cluster = SiteFacts(scheduler="slurm", cores_per_node=64)
    assert found(placed([[[0], [0]], [[1], [1]]], 5), cluster=cluster) == [("binding", "2x2", 5)]


def test_waiting_behind_other_jobs_is_not_blamed_on_the_binding():
    assert found(placed([[[0, 1]], [[0, 1]]], 5)) == []
    assert found(placed([[[1]], [[1]]], 5, allowed_cpus=2)) == []
    assert found(placed([[[1]], [[1]]], 5, allowed_cpus=1)) == [("binding", "2x1", 5)]


def test_sharing_that_delayed_no_work_is_no_finding():
    assert found(placed([[[0], [0]]], 0.1, starved=False)) == []
    assert found(placed([[[4, 5]]] * 4, 5, starved=False)) == []


def test_ranks_on_one_core_are_found_although_they_wait_inside_mpi():
    assert found(placed([[[0]], [[0]]], 4, starved=False)) == [("binding", "2x1", 4)]


def test_a_comparison_sees_that_the_binding_was_mended():
    bound, mended = assess([placed([[[0], [0]]], 5)]), assess([placed([[[0], [1]]], 0, starved=False)])
    unseen = assess([made({"main/parallel/solve": [5, 5]}, threads=2)])

    assert [each.status for each in compare(bound, mended).findings] == ["resolved"]
    assert [each.status for each in compare(bound, unseen).findings] == ["unknown"]


def test_ranks_that_share_a_core_are_not_said_to_have_more_work():
    profile = placed([[[0]], [[0]], [[2]], [[3]]], 5)
    uneven = mpi_run([10, 10, 5, 5], resources=profile.resources, notices=profile.notices)

    assert found(uneven) == [("binding", "4x1", 5)]


@pytest.mark.parametrize(("wait_s", "symptoms"), [(2, ["io", "binding"]), (5, ["binding"])])
def test_writing_that_loses_more_than_the_wait_for_a_shared_core_is_still_named(wait_s, symptoms):
    profile = placed([[[0]], [[0]]], wait_s)
    times = {"main/solve": [6, 6], "main/dump/write": [4, 0], "main/MPI_Barrier": [0, 4]}
    run = made(times, resources=profile.resources, notices=profile.notices)

    assert [symptom for symptom, _, _ in found(run)] == symptoms
