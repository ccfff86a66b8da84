"""The replay, on traces that are written as OTF2 and read back."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from otf2 import GroupFlag, GroupType, MeasurementMode, RegionRole
from pytest import approx  # noqa: PT013

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.metrics.focus import select
from popassess.metrics.replay import replay
from popassess.profiles.otf2 import read_trace
from tests.helpers.paths import RECORDED
from tests.helpers.traces import NO_ROOT, ROOT_IN_THIS_GROUP, ROOT_IS_SELF, Run, both_engines  # noqa: F401

RUNS = json.loads((RECORDED / "expected.json").read_text())["runs"]
TRACED = {name: run["measured_trace"] for name, run in RUNS.items() if "measured_trace" in run}


def replayed(run, focus=None):
    return replay(run.read().trace, focus)


def waits(result):
    return {("/".join(wait.path), wait.pattern): wait.time_s for wait in result.waits}


def in_reference_window(trace):
    """The references run from MPI_Init to MPI_Finalize. The default focus also keeps the time around."""
    startup = select(trace, "whole").of(Kind.MPI_STARTUP)
    ranks = []
    for rank in trace.ranks:
        first, *_, last = np.flatnonzero(startup[rank.path])
        ranks.append(replace(rank, time=rank.time.clip(rank.time[first], rank.time[last + 1])))
    return replace(trace, ranks=tuple(ranks))


@pytest.mark.slow
@pytest.mark.parametrize("name", TRACED)
def test_recordings_agree_with_their_references(name):
    expected = TRACED[name]
    result = replay(in_reference_window(read_trace(RECORDED / name / "traces.otf2").trace))
    assert result.runtime_s == approx(expected["runtime_s"], rel=0.001)
    assert result.outside_mpi_max_s / result.ideal_runtime_s == approx(
        expected["mpi_serialisation_eff"], abs=0.001
    )
    assert result.ideal_runtime_s / result.runtime_s == approx(expected["mpi_transfer_eff"], abs=0.001)


@pytest.mark.usefixtures("both_engines")
def test_two_steps_closed_by_all_reduces(tmp_path):
    run = Run(tmp_path, 4)
    for step in ((6, 4, 4, 3), (4, 5, 4, 4)):
        for rank, seconds in zip(run.ranks, step, strict=True):
            rank.work(seconds).collective("Allreduce", max(step) - seconds + 0.75)
    result = replayed(run)
    assert (result.runtime_s, result.ideal_runtime_s, result.outside_mpi_max_s) == approx((12.5, 11, 10))
    assert waits(result) == approx({("MPI_Allreduce", "wait_at_collective"): 7 + 3})


def test_waiting_caused_by_transfers_vanishes_along_a_chain(tmp_path):
    run = Run(tmp_path, 4)
    for place, rank in enumerate(run.ranks):
        if place > 0:
            rank.receive(place - 1, 2 * place)
        rank.work(1)
        if place < 3:
            rank.send(place + 1, 1)
    result = replayed(run)
    assert (result.runtime_s, result.ideal_runtime_s) == approx((7, 4))
    assert waits(result) == approx({("MPI_Recv", "late_sender"): 1 + 2 + 3})


@pytest.mark.parametrize(
    ("name", "root", "waiting"),
    [
        ("Barrier", NO_ROOT, 3 + 1 + 2),
        ("Bcast", 1, 2 + 1),
        ("Scatter", 0, 0),
        ("Reduce", 1, 1),
        ("Gatherv", 0, 3),
        ("Scan", NO_ROOT, 1),
        ("Destroy_handle", NO_ROOT, 0),
    ],
)
@pytest.mark.slow
def test_a_collective_waits_only_for_the_ranks_that_it_needs(tmp_path, name, root, waiting):
    run = Run(tmp_path, 4)
    for rank, seconds in zip(run.ranks, (1, 3, 2, 4), strict=True):
        rank.work(seconds).collective(name, 5 - seconds, root)
    assert sum(waits(replayed(run)).values()) == approx(waiting)


def test_receives_match_in_the_order_posted_not_completed(tmp_path):
    run = Run(tmp_path, 2)
    run.ranks[0].work(1).send(1).work(2).send(1)
    run.ranks[1].ireceive(7).ireceive(8).wait(0, 8, 4).work(1).wait(0, 7)
    assert replayed(run).ideal_runtime_s == approx(4)


def test_a_wildcard_receive_waits_for_the_sender_that_it_got(tmp_path):
    run = Run(tmp_path, 3)
    run.ranks[0].ireceive(1).ireceive(2).wait(2, 1, 2, tag=9).work(5).wait(1, 2, tag=4)
    run.ranks[1].work(3).send(0, tag=4)
    run.ranks[2].work(1).send(0, tag=9)
    assert replayed(run).ideal_runtime_s == approx(6)


def test_a_persistent_request_is_matched_each_time_that_it_starts(tmp_path):
    run = Run(tmp_path, 2)
    for _ in range(3):
        run.ranks[0].work(2).isend(1, request=1)
        run.ranks[1].ireceive(1).wait(0, 1, 3).work(1)
    assert replayed(run).ideal_runtime_s == approx(7)


def test_cancelled_requests_carry_no_message(tmp_path):
    run = Run(tmp_path, 2)
    cancel = [("mpi_request_cancelled", 1)]
    run.ranks[0].isend(1, request=1).call("MPI_Wait", last=cancel).work(2).isend(1, request=1)
    run.ranks[1].ireceive(1).call("MPI_Wait", last=cancel).receive(0, 3).work(1)
    assert replayed(run).ideal_runtime_s == approx(3)


def test_sendrecv_sends_before_it_waits(tmp_path):
    run = Run(tmp_path, 2)
    for place, rank in enumerate(run.ranks):
        events = [(name, 1 - place, run.world, 0, 8) for name in ("mpi_recv", "mpi_send")]
        rank.work(1 + place).call("MPI_Sendrecv", 3 - place, last=events).work(2 - place)
    assert replayed(run).ideal_runtime_s == approx(4)


def test_a_matching_probe_waits_for_its_message_and_a_plain_one_takes_none(tmp_path):
    run = Run(tmp_path, 2)
    run.ranks[0].work(2).send(1)
    receiver = run.ranks[1].call("MPI_Iprobe", 3, last=[("mpi_probe", 0, run.world, 0, 2**64 - 1)])
    receiver.call("MPI_Mprobe", last=[("mpi_probe", 0, run.world, 0, 5)]).work(1)
    receiver.call("MPI_Mrecv", last=[("mpi_mrecv", 5, 8)])
    assert waits(replayed(run)) == approx({("MPI_Mprobe", "late_sender"): 2})


def test_work_overlaps_a_non_blocking_collective(tmp_path):
    run = Run(tmp_path, 2)
    run.ranks[0].work(1).icollective("Allreduce", 1).work(1).complete("Allreduce", 1, 2).work(2)
    run.ranks[1].work(3).icollective("Allreduce", 1).work(1).complete("Allreduce", 1)
    result = replayed(run)
    assert result.ideal_runtime_s == approx(5)
    assert waits(result) == approx({("MPI_Wait", "wait_at_collective"): 1})


@pytest.mark.parametrize(("flags", "peers"), [(GroupFlag.NONE, (1, 0)), (GroupFlag.GLOBAL_MEMBERS, (0, 2))])
def test_peers_are_ranks_of_the_communicator(tmp_path, flags, peers):
    run = Run(tmp_path, 3)
    reversed_pair = run.communicator([2, 0], group_flags=flags)
    run.ranks[2].work(2).send(peers[0], comm=reversed_pair)
    run.ranks[0].receive(peers[1], 3, comm=reversed_pair).work(1)
    run.ranks[1].work(1)
    assert replayed(run).ideal_runtime_s == approx(3)


def test_comm_self_involves_no_other_rank(tmp_path):
    run = Run(tmp_path, 2)
    alone = run.communicator([], kind=GroupType.COMM_SELF)
    run.ranks[0].work(2)
    run.ranks[1].send(0, comm=alone).receive(0, comm=alone).collective("Bcast", 3, 0, alone).work(1)
    result = replayed(run)
    assert (result.ideal_runtime_s, result.waits) == (approx(2), ())


@pytest.mark.parametrize(
    ("name", "roots", "waiting"),
    [
        ("Barrier", [NO_ROOT] * 4, (4 - 1) + (4 - 3) + (3 - 2)),
        ("Bcast", [ROOT_IN_THIS_GROUP, ROOT_IS_SELF, 1, 1], 3 - 2),
        ("Reduce", [0, 0, ROOT_IS_SELF, ROOT_IN_THIS_GROUP], 3 - 2),
    ],
)
@pytest.mark.slow
def test_on_an_inter_communicator_ranks_wait_for_the_other_group(tmp_path, name, roots, waiting):
    run = Run(tmp_path, 4)
    bridge = run.inter_communicator([0, 1], [2, 3])
    for rank, seconds, root in zip(run.ranks, (1, 3, 2, 4), roots, strict=True):
        rank.work(seconds).collective(name, 5 - seconds, root, bridge)
    run.ranks[3].send(1, comm=bridge)
    run.ranks[1].work(1).receive(1, comm=bridge)
    assert waits(replayed(run)) == approx({(f"MPI_{name}", "wait_at_collective"): waiting})


def test_file_io_is_told_apart_from_the_network(tmp_path):
    run = Run(tmp_path, 2)
    run.ranks[0].work(1).work(2, "MPI_File_write", region_role=RegionRole.FILE_IO).collective("Barrier", 0.5)
    run.ranks[1].work(2).collective("Barrier", 1.5)
    result = replayed(run)
    assert (result.runtime_s, result.ideal_runtime_s, result.file_io_s) == approx((3.5, 2, 1))


@pytest.mark.parametrize(
    ("focus", "times"), [(None, (8, 7, 6)), ("whole", (11, 7, 6)), ("solve", (6, 5, 2)), ("setup", (4, 4, 4))]
)
def test_the_focus_is_measured_on_the_replayed_run(tmp_path, focus, times):
    """Rank 1 comes 3 s late to `solve`, and rank 0 waits for it there on any network."""
    run = Run(tmp_path, 2)
    for rank, before, setup, solve in zip(run.ranks, (1, 0), (1, 4), (1, 2), strict=True):
        rank.work(before).call("MPI_Init", 3 - before).work(setup, "setup")
        with rank.inside("solve"):
            rank.work(solve).collective("Barrier", 7 - setup - solve)
        rank.call("MPI_Finalize", 1)
    result = replayed(run, focus)
    assert (result.runtime_s, result.ideal_runtime_s, result.outside_mpi_max_s) == approx(times)


def test_the_timeline_shows_the_main_kind_of_each_bin_between_start_up_and_shutdown(tmp_path):
    run = Run(tmp_path, 2)
    for rank, seconds in zip(run.ranks, (1, 3), strict=True):
        rank.work(1).call("MPI_Init", 9).work(seconds).collective("Barrier", 4 - seconds)
        rank.call("MPI_Finalize", 1).work(1)
    timeline = replayed(run).timeline
    assert (timeline.duration_s, timeline.ranks, timeline.kinds) == (4, (0, 1), (Kind.USEFUL, Kind.MPI))
    assert timeline.cells == ("0" * 100 + "1" * 300, "0" * 300 + "1" * 100)


def lost_send(run):
    run.ranks[0].send(1, tag=5)


def lost_receive(run):
    run.ranks[0].send(1, tag=6)
    run.ranks[1].receive(0, tag=5)


def lost_collective(run):
    run.ranks[0].collective("Barrier")


def different_roots(run):
    for place, rank in enumerate(run.ranks):
        rank.collective("Bcast", root=place)


def different_operations(run):
    run.ranks[0].collective("Barrier")
    run.ranks[1].collective("Scan")


def deadlock(run):
    for place, rank in enumerate(run.ranks):
        rank.receive(1 - place).send(1 - place)


def worker_sends(run):
    run.threads[0][1].send(1)
    run.ranks[1].receive(0)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (lost_send, "from rank 0 to rank 1 with tag 5 is sent but never received"),
        (lost_receive, "from rank 0 to rank 1 with tag 5 is received but never sent"),
        (lost_collective, "rank 0 joins 1 and rank 1 joins 0"),
        (different_roots, "disagree on the kind or the root"),
        (different_operations, "disagree on the kind or the root"),
        (deadlock, "deadlock; 2 of 2 ranks wait for ever, rank 0 in MPI_Recv"),
        (worker_sends, "several threads"),
        (lambda run: run.ranks[0].call("MPI_Put"), r"one-sided communication \(MPI_Put\)"),
        (lambda run: run.ranks[0].call("MPI_Neighbor_alltoall"), "neighbourhood collectives"),
        (lambda run: run.ranks[0].call("MPI_Iallreduce"), "does not record what MPI_Iallreduce waits for"),
        (lambda run: run.ranks[0].call("MPI_Barrier"), "does not record what MPI_Barrier waits for"),
        (lambda run: run.ranks[0].event("measurement_on_off", MeasurementMode.OFF), "switched off"),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_replayed_rightly_is_refused(tmp_path, script, reason):
    run = Run(tmp_path, 2, threads=2)
    script(run)
    for rank in run.ranks:
        rank.work(1)
    with pytest.raises(ProfileError, match=f"traces.otf2 cannot be replayed: .*{reason}"):
        replayed(run)


RANKS = 4
ranks = st.integers(0, RANKS - 1)
operations = st.one_of(
    st.tuples(st.just("work"), ranks, st.integers(1, 9)),
    st.tuples(st.just("message"), ranks, ranks, st.integers(0, 1), st.booleans()),
    st.tuples(
        st.sampled_from(["Allreduce", "Bcast", "Reduce", "Scan"]),
        st.lists(ranks, min_size=1, unique=True).map(tuple),
        ranks,
    ),
)


def simulate(program, latency, run=None):
    """The reference: each operation in turn, in an order that cannot deadlock. Gives the ranks' end times."""
    clock = [1] * RANKS
    scripts = [rank.work(1) for rank in run.ranks] if run else None
    communicators = {}
    for request, (name, *fields) in enumerate(program):
        if name == "work":
            rank, seconds = fields
            clock[rank] += seconds
            if run:
                scripts[rank].work(seconds)
        elif name == "message":
            sender, receiver, tag, blocking = fields
            seconds = max(0, clock[sender] - clock[receiver]) + latency
            clock[receiver] += seconds
            if run and blocking:
                scripts[sender].send(receiver, tag=tag)
                scripts[receiver].receive(sender, seconds, tag)
            elif run:
                scripts[sender].isend(receiver, request + 100, tag)
                scripts[receiver].ireceive(request + 1).wait(sender, request + 1, seconds, tag)
        else:
            members, root = fields[0], fields[1] % len(fields[0])
            if run and members not in communicators:
                communicators[members] = run.communicator(members)
            simulate_collective(name, members, root, clock, latency, scripts, communicators.get(members))
    return clock


def simulate_collective(name, members, root, clock, latency, scripts, communicator):
    arrivals = [clock[rank] for rank in members]
    for place, rank in enumerate(members):
        needed = {
            "Allreduce": arrivals,
            "Bcast": [arrivals[root]],
            "Reduce": arrivals if place == root else [],
            "Scan": arrivals[:place],
        }[name]
        clock[rank] = max([arrivals[place], *needed]) + latency
        if scripts:
            named = root if name in ("Bcast", "Reduce") else NO_ROOT
            scripts[rank].collective(name, clock[rank] - arrivals[place], named, communicator)


@pytest.mark.slow
@pytest.mark.parametrize("compile_above", [10**9, -1])
@settings(max_examples=20)
@given(program=st.lists(operations, min_size=5, max_size=40), latency=st.integers(0, 3))
def test_generated_programs_agree_with_a_plain_simulation(tmp_path_factory, compile_above, program, latency):
    run = Run(tmp_path_factory.mktemp("trace"), RANKS)
    measured = simulate(program, latency, run)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("popassess.core.jit.COMPILE_ABOVE", compile_above)
        profile = run.read()
        result = replay(profile.trace)
    ideal = simulate(program, latency=0)
    selection = select(profile, None)
    useful = profile.values["time"].total(selection.paths[selection.of(Kind.USEFUL)])
    assert profile.values["time"].total(selection.paths) == approx(measured)
    assert (result.runtime_s, result.ideal_runtime_s) == approx((max(measured), max(ideal)))
    assert useful.max() == approx(result.outside_mpi_max_s)
    assert result.outside_mpi_max_s <= result.ideal_runtime_s <= result.runtime_s
    assert sum(wait.time_s for wait in result.waits) == approx(sum(ideal) - useful.sum())
