"""The verdict on a run that did not finish, from stands that are made up."""

import itertools
import random
from dataclasses import replace

import pytest

from popassess.collector.rank_file import EndingType, WaitType
from popassess.collector.symbol_table import Source
from popassess.core.trace import Flow
from popassess.profiles.builtin.hangs.graph import stuck_ranks
from popassess.profiles.builtin.hangs.needs import Need
from popassess.profiles.builtin.hangs.stands import (
    ANY,
    Doing,
    Ending,
    Membership,
    Place,
    Rank,
    Run,
    Thread,
    Wait,
)
from popassess.profiles.builtin.hangs.verdict import explain
from popassess.profiles.builtin.hangs.wording import ranks_text

END = 100.0
STEP = (Source(function="step", file="/src/app.c", line=12),)


def channel(sender, receiver, tag=0):
    return hash((sender, receiver, tag))


def receive(rank, peer, tag=0, **fields):
    return Wait(WaitType.RECEIVES, peer=peer, tag=tag, channel=channel(peer, rank, tag), **fields)


def send(rank, peer, tag=0, **fields):
    return Wait(WaitType.SENDS, peer=peer, tag=tag, channel=channel(rank, peer, tag), **fields)


def in_call(number, call, *waits, since=10.0, **fields):
    thread = Thread(Doing.MPI, Place(STEP, call), since, waits)
    return Rank(
        number, (thread,), **{"seen": END, "progress": since, "memberships": {0: Membership()}} | fields
    )


def receiving(number, peer, tag=0, **fields):
    return in_call(number, "MPI_Recv", receive(number, peer, tag), **fields)


def joining(number, call="MPI_Barrier", root=ANY, flow=Flow.ALL_TO_ALL, **fields):
    return in_call(number, call, Wait(WaitType.JOINS, peer=root, flow=flow), **fields)


def computing(number, progress=10.0, **fields):
    thread = Thread(Doing.OWN_CODE, Place(STEP), END)
    return Rank(number, (thread,), END, progress, memberships={0: Membership()}, **fields)


def explained(*ranks, size=None):
    size = size or len(ranks)
    return explain(Run("app", size, {rank.number: rank for rank in ranks}, {0: frozenset(range(size))}))


def verdict(*ranks, **options):
    return explained(*ranks, **options).text.partition("\n")[0]


def test_the_stuck_ranks_are_those_that_no_order_of_events_releases():
    chance = random.Random(19)
    for _ in range(300):
        graph = {
            rank: [
                Need(frozenset(chance.sample(range(7), chance.randint(1, 3))), chance.random() < 0.6)
                for _ in range(chance.choice([0, 1, 1, 1, 2]))
            ]
            for rank in range(6)
        }
        free = {6}
        for _, (rank, needs) in itertools.product(range(6), graph.items()):
            if any(need.ranks <= free if need.needs_all else need.ranks & free for need in needs):
                free.add(rank)
        assert stuck_ranks(graph) == graph.keys() - free


def test_the_cycle_is_named_without_the_ranks_that_only_wait_for_it():
    text = verdict(receiving(0, 2), receiving(1, 3), receiving(2, 1), receiving(3, 2))
    assert text == "Deadlock: 3 ranks wait in a cycle, each for the next: 2 -> 1 -> 3 -> 2."


def test_a_send_and_a_receive_deadlock_only_if_their_tags_differ():
    sending = in_call(0, "MPI_Send", send(0, 1, tag=1))
    assert explained(sending, receiving(1, 0, tag=2)).kind == "deadlock"
    for tag in (1, ANY):
        assert explained(sending, receiving(1, 0, tag=tag)).kind == "unclear"


def test_a_posted_receive_takes_one_send():
    waits = (receive(1, 0, tag=5), receive(1, 0, is_awaited=False))
    ranks = [in_call(0, "MPI_Send", send(0, 1)), in_call(1, "MPI_Recv", *waits)]
    assert explained(*ranks).kind != "deadlock"
    assert explained(replace(ranks[0], sent={channel(0, 1): 1}), ranks[1]).kind == "deadlock"


def test_a_wildcard_is_stuck_only_if_every_sender_is():
    pair = (receiving(0, ANY), receiving(1, 0))
    assert verdict(*pair, computing(2)).startswith("Ranks 0, 1 wait for rank 2, which is still computing")
    assert explained(*pair, receiving(2, 1)).kind == "deadlock"
    assert explained(*pair, size=3).kind == "held_up"


@pytest.mark.parametrize(("call", "kind"), [("MPI_Waitall", "deadlock"), ("MPI_Waitany", "held_up")])
def test_all_requests_or_any(call, kind):
    waiting = in_call(0, call, receive(0, 1), receive(0, 2))
    assert explained(waiting, receiving(1, 0), computing(2)).kind == kind


def test_a_message_that_has_been_sent_or_may_be_buffered_holds_nobody_up():
    waiting = in_call(0, "MPI_Waitall", receive(0, 1), send(0, 1, tag=3, sequence=0), receive(0, 2))
    text = verdict(waiting, receiving(1, 0, sent={channel(1, 0): 1}), computing(2))
    assert text.startswith("Ranks 0, 1 wait for rank 2,")


def test_a_broadcast_needs_only_its_root():
    ranks = (computing(0), joining(1, "MPI_Bcast", 0, Flow.ROOT_TO_ALL), receiving(2, 1))
    assert verdict(*ranks).startswith("Ranks 1, 2 wait for rank 0,")
    assert explained(ranks[0], joining(1), ranks[2]).kind == "deadlock"


def test_collectives_that_differ_in_their_root_or_from_one_that_has_returned():
    text = verdict(*(joining(rank, "MPI_Bcast", 1 - rank, Flow.ROOT_TO_ALL) for rank in (0, 1)))
    assert (
        "Rank 0 called MPI_Bcast with root 1 in step (app.c:12) and rank 1 called MPI_Bcast with root 0"
        in text
    )
    past = {0: Membership(1, Place(STEP, "MPI_Reduce"))}
    text = verdict(
        in_call(0, "MPI_Finalize", memberships=past, has_finalised=True), joining(1, "MPI_Allreduce")
    )
    assert "Rank 0 called MPI_Reduce" in text


def test_a_long_collective_that_all_have_joined_is_no_deadlock():
    assert explained(joining(0), joining(1)).kind == "unclear"


def test_short_waits_and_those_as_long_as_usual_are_progress():
    assert explained(*(receiving(rank, 1 - rank, since=END - 0.1) for rank in (0, 1))).kind == "running"
    waiting = joining(0, since=END - 8)
    assert explained(waiting, computing(1, END - 8)).kind == "held_up"
    usual = replace(waiting, threads=(replace(waiting.threads[0], usual_s=10),))
    assert explained(usual, computing(1, END - 8)).kind == "running"
    assert explained(waiting, computing(1, END - 0.1)).kind == "running"


def test_checkpoints_from_different_moments_prove_no_cycle():
    assert explained(receiving(0, 1, seen=END - 4), receiving(1, 0, since=END - 3)).kind != "deadlock"


def test_another_thread_can_end_a_wait_only_if_it_may_call_mpi():
    first = receiving(0, 1)
    first = replace(
        first, threads=(*first.threads, Thread(Doing.OWN_CODE, Place(STEP), END, name="thread 1"))
    )
    assert explained(first, receiving(1, 0)).kind == "deadlock"
    assert explained(replace(first, has_thread_multiple=True), receiving(1, 0)).kind != "deadlock"


def test_a_barrier_at_which_one_thread_is_still_expected_is_no_deadlock():
    main = Thread(Doing.THREAD_WAIT, Place(STEP, "omp barrier"), 10)
    worker = Thread(Doing.OWN_CODE, Place(STEP), END, name="OpenMP thread 1")
    assert explained(Rank(0, (main, worker), END)).kind == "running"
    locked = replace(worker, doing=Doing.THREAD_WAIT, since=10)
    assert explained(Rank(0, (main, locked), END)).kind == "deadlock"


def test_the_first_rank_to_end_is_blamed_unless_the_run_was_being_stopped():
    def ended(number, kind, time):
        return computing(number, ending=Ending(kind, time, 11, Place(STEP)))

    ranks = [ended(0, EndingType.ABORT, 99), ended(1, EndingType.CRASH, 98), ended(2, EndingType.CRASH, 99)]
    assert verdict(*ranks) == (
        "Rank 1 crashed with SIGSEGV (segmentation fault) in step (app.c:12). "
        "So did rank 2, at the same place."
    )
    assert explained(*ranks, ended(3, EndingType.STOPPED, 90)).kind != "crash"


def test_thousands_of_ranks_take_a_few_lines():
    ring = explained(*(receiving(rank, (rank + 1) % 4096) for rank in range(4096))).text.splitlines()
    assert (
        ring[0]
        == "Deadlock: 4,096 ranks wait in a cycle, each for the next: 0 -> 1 -> 2 -> 3 -> ... -> 4095 -> 0."
    )
    assert [line.partition(":")[0] for line in ring[1:]] == ["  ranks 0-4095"]
    late = explained(*(computing(rank) if rank == 77 else joining(rank) for rank in range(4096)))
    assert late.text.splitlines()[1:] == [
        "  rank 77: computing in step (app.c:12)",
        "  ranks 0-76, 78-4095: MPI_Barrier, waiting for rank 77, in step (app.c:12), for 90 s",
    ]
    assert ranks_text(range(0, 4096, 2)) == "ranks 0, 2, 4, 6, ..., 4094 (2,048 in all)"


def test_a_rank_that_died_of_the_stop_is_not_taken_for_one_that_left():
    waiting = receiving(0, 1, ending=Ending(EndingType.STOPPED, END - 1))
    assert explained(waiting, computing(1, ending=Ending(EndingType.EXIT, END))).kind == "held_up"


def test_a_rank_that_alone_left_no_last_word_was_killed():
    waiting = joining(0, ending=Ending(EndingType.STOPPED, END))
    assert "rank 1, which was killed without warning" in verdict(waiting, computing(1, progress=END))


def test_a_rank_that_was_silent_for_long_is_not_said_to_have_run_out_of_memory():
    waiting = joining(0, ending=Ending(EndingType.STOPPED, END))
    assert "rank 1, which has given no sign of life" in verdict(waiting, replace(computing(1), seen=10.0))


def test_a_wildcard_may_have_been_served_since_its_checkpoint():
    master, idle = receiving(0, ANY, seen=END - 4), receiving(1, 0)
    for late in (
        receiving(2, 0, since=END - 3),
        in_call(2, "MPI_Finalize", since=END - 3, has_finalised=True),
    ):
        assert explained(master, idle, late).kind != "deadlock"
        assert explained(replace(master, seen=END), idle, late).kind == "deadlock"


def test_an_overdue_checkpoint_shows_no_progress():
    silent = replace(computing(1, progress=END - 9), seen=END - 9)
    said = "has given no sign of life for 9.0 s"
    assert verdict(joining(0, since=END - 9), silent).startswith(f"Rank 0 waits for rank 1, which {said}")
    assert verdict(computing(0), silent).startswith(f"Rank 1 {said}")


def test_a_rank_that_is_blocked_in_a_call_is_in_no_endless_loop():
    blocked = replace(computing(1), threads=(Thread(Doing.OTHER_CALL, Place(STEP, "fopen"), 10.0),))
    assert verdict(joining(0), blocked) == (
        "Rank 0 waits for rank 1, which has not returned from fopen in step (app.c:12) for 90 s."
    )


def test_a_rank_that_the_launcher_let_out_of_finalize_was_waiting_there():
    finished = Rank(0, (), END, progress=10.0, has_finalised=True)
    assert verdict(finished, computing(1)).startswith("Rank 0 waits for rank 1, which is still computing")
