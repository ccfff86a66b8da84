"""The split of the communication loss, and the code that it blames."""

import pytest

from popassess.core.profile import Measure
from popassess.metrics import assess
from tests.helpers.made_profiles import made
from tests.helpers.traces import Run


def transfers(assessment):
    return [
        (each.region, each.loss_s) for each in assessment.findings if each.metric == "transfer_efficiency"
    ]


def test_a_replay_blames_the_caller_that_transfers_and_not_the_one_that_waits(tmp_path):
    run = Run(tmp_path, 2)
    for rank, seconds in zip(run.ranks, (1, 7), strict=True):
        rank.work(seconds)
        with rank.inside("check_residual"):
            rank.collective("Allreduce", 7 - seconds)
        with rank.inside("gather_field"):
            rank.collective("Allreduce", 2)

    assert transfers(assess([run.read()])) == [("gather_field", pytest.approx(2))]


def test_wait_states_blame_the_caller_that_transfers():
    waiting = {"main/check_residual/MPI_Allreduce": [6, 0]}
    times = {"main/solve": [1, 7], **waiting, "main/gather_field/MPI_Allreduce": [2, 2]}

    assert transfers(assess([made(times, measures={Measure.MPI_WAIT: waiting})])) == [("gather_field", 2)]


def communicating_in_a_team(folder, worker_s):
    """Each main thread computes for 1 s and communicates for 3 s, beside a worker."""
    run = Run(folder, 2, threads=2)
    for main, worker in run.threads:
        team = run.team([main, worker])
        with main.parallel(team):
            main.work(1).collective("Allreduce", 3)
        with worker.parallel(team):
            worker.work(worker_s)
    return assess([run.read()])


def test_communication_that_computation_hides_is_no_loss_of_the_networks(tmp_path):
    assessment = communicating_in_a_team(tmp_path, worker_s=4)

    assert "other threads compute for 3 s" in assessment.points[0].metrics["transfer_efficiency"].reason
    assert not {each.symptom for each in assessment.findings} & {"communication", "latency", "transfer"}


def test_communication_for_which_a_team_stops_is_transfer(tmp_path):
    assessment = communicating_in_a_team(tmp_path, worker_s=1)

    assert assessment.points[0].value("transfer_efficiency") == pytest.approx(0.25)
