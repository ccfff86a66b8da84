"""What a run's stands come to. Only a wait that no rank can ever end is called a deadlock."""

import signal
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from popassess.collector.rank_file import EndingType
from popassess.core.explanation import Cause, Explanation
from popassess.profiles.builtin.hangs.graph import chain_to_cause, reached_from
from popassess.profiles.builtin.hangs.grouping import communicator_text, stand_lines
from popassess.profiles.builtin.hangs.needs import Meeting
from popassess.profiles.builtin.hangs.situation import Situation
from popassess.profiles.builtin.hangs.stands import LONG_S, Doing, Ending, Rank, Run
from popassess.profiles.builtin.hangs.wording import (
    duration,
    listed,
    place_text,
    ranks_text,
    sentence,
    signal_text,
    source_text,
    verb,
)

_NOTICEABLE, _ALWAYS_NOTICEABLE_S = 0.02, 60  # a wait, as a share of the run
_UNUSUAL = 3  # times as long as the earlier waits at the same place
_MAX_STACK, _MAX_CYCLE, _MAX_CALLS = 12, 6, 3


class _Verdict(NamedTuple):
    kind: Cause
    text: str
    culprits: Collection[int] = ()
    stack: Sequence[str] = ()


def explain(run: Run) -> Explanation:
    situation = Situation(run)
    verdict = _death(situation) or _deadlock(situation) or _held_up(situation) or _running(situation)
    lines = [verdict.text, *verdict.stack]
    if verdict.kind != "crash":
        lines += stand_lines(situation, verdict.culprits)
    elif verdict.stack and len(verdict.culprits) < run.size and _were_waiting(situation):
        lines += ["Where the ranks stood:", *stand_lines(situation, verdict.culprits)]
    return Explanation(verdict.kind, "\n".join(lines))


def _were_waiting(situation: Situation) -> bool:
    """Whether the others went on waiting for a rank that had ended, or it gave up on a hang."""
    ranks = (rank for rank in situation.run.ranks.values() if rank.threads and not rank.has_died)
    return any(situation.blockage(r, r.threads[0]) and r.seen - r.threads[0].since >= LONG_S for r in ranks)


def _who(run: Run, ranks: Collection[int]) -> str:
    return ranks_text(ranks) if run.uses_mpi or run.size > 1 else "the program"


def _death(situation: Situation) -> _Verdict | None:
    run = situation.run
    dead = {number: rank.ending for number, rank in run.ranks.items() if rank.ending and rank.has_died}
    if not dead:
        return None
    number, first = min(dead.items(), key=lambda item: item[1].time)
    alike = [
        other
        for other, ending in dead.items()
        if other != number
        and (ending.type, ending.code, ending.place) == (first.type, first.code, first.place)
    ]
    who = _who(run, [number])
    text = sentence(f"{f'{first.thread} of {who}' if first.thread else who} {_how(first)}")
    if alike:
        text += f" So did {ranks_text(alike)}, at the same place."
    return _Verdict("crash", text, [number, *alike], _stack_lines(first))


def _how(ending: Ending) -> str:
    where = place_text(ending.place)
    if ending.type is EndingType.ABORT:
        return f"called MPI_Abort with error code {ending.code}{where}"
    if ending.type is EndingType.EXIT:
        call = ending.place.call
        return f"was ended inside {call}{where}" if "MPI_" in call else f"exited without MPI_Finalize{where}"
    is_overflow = ending.type is EndingType.STACK_OVERFLOW
    what = "stack overflow" if is_overflow else (signal.strsignal(ending.code) or "").lower()
    return f"crashed with {signal_text(ending.code)} ({what}){where}"


def _stack_lines(ending: Ending) -> list[str]:
    frames = [*filter(None, [ending.place.call]), *dict.fromkeys(map(source_text, ending.place.stack))]
    if len(frames) > _MAX_STACK:
        frames[_MAX_STACK - 3 : -2] = [f"({len(frames) - _MAX_STACK + 1} more)"]
    return [f"  {'from' if depth else 'in'} {frame}" for depth, frame in enumerate(frames)]


def _deadlock(situation: Situation) -> _Verdict | None:
    run, graph = situation.run, situation.graph
    waiting = [run.ranks[n] for n in sorted(situation.stuck) if not _is_gone(run.ranks[n])]
    if not waiting:
        return None
    chain = [run.ranks[number] for number in chain_to_cause(graph, situation.stuck, waiting[0].number)]
    last = chain[-1]
    threads = [situation.waiting_thread(rank) for rank in chain if not _is_gone(rank)]
    culprits = [rank.number for rank in chain]
    if not _stood_still_together(situation, reached_from(graph, culprits) & situation.stuck):
        return None
    blockage = None if _is_gone(last) else situation.blockage(last, threads[-1])
    if _is_gone(last):
        cause = f"rank {chain[0].number} waits for rank {last.number}, which has already called MPI_Finalize"
    elif blockage and blockage.meeting and blockage.meeting.is_mismatched:
        cause = _mismatch(run, blockage.meeting)
    elif not graph[last.number]:
        cause, culprits = f"the threads of {_who(run, [last.number])} wait for one another", [last.number]
        if len(last.threads) == 1:
            cause = f"the only thread of {_who(run, [last.number])} waits in {threads[-1].place.call}"
    else:
        cause = _cycle(culprits)
    polls = any(thread.doing is Doing.POLLING for thread in threads)
    opening = "Deadlock, unless a polling loop gives up by itself" if polls else "Deadlock"
    return _Verdict("deadlock", f"{opening}: {cause}.", culprits)


def _stood_still_together(situation: Situation, numbers: Collection[int]) -> bool:
    """Checkpoints are saved at different moments, and a rank may have sent what an older one still awaits."""
    ranks = [situation.run.ranks[number] for number in numbers]
    last_move = max(r.progress if _is_gone(r) else situation.waiting_thread(r).since for r in ranks)
    return last_move < min(rank.seen for rank in ranks if not _is_gone(rank))


def _is_gone(rank: Rank) -> bool:
    return rank.has_finalised or not rank.threads


def _cycle(ranks: Sequence[int]) -> str:
    if len(ranks) == 2:
        return f"rank {ranks[0]} waits for itself"
    if len(ranks) == 3:
        return f"ranks {min(ranks)} and {max(ranks)} wait for each other"
    shown = list(map(str, ranks))
    if len(ranks) > _MAX_CYCLE + 1:
        shown[_MAX_CYCLE - 2 : -2] = ["..."]
    return f"{len(ranks) - 1:,} ranks wait in a cycle, each for the next: {' -> '.join(shown)}"


def _mismatch(run: Run, meeting: Meeting) -> str:
    has_one_name = len({call.place.call for call in meeting.calls.values()}) == 1
    callers = defaultdict(list)
    for rank, call in sorted(meeting.calls.items()):
        root = f" with root {call.root}" if has_one_name and call.root >= 0 else ""
        callers[f"{call.place.call}{root}{place_text(call.place)}"].append(rank)
    parts = [f"{ranks_text(ranks)} called {call}" for call, ranks in list(callers.items())[:_MAX_CALLS]]
    among = communicator_text(run, meeting.communicator)
    return f"the collective operations{among} do not match. {sentence(listed(parts))[:-1]}"


def _held_up(situation: Situation) -> _Verdict | None:
    run = situation.run
    waiting = [
        n for n, needs in situation.graph.items() if needs and _waits_unusually(situation, run.ranks[n])
    ]
    finalising = [
        n for n, rank in run.ranks.items() if rank.has_finalised and _waits_unusually(situation, rank)
    ]
    awaited = reached_from(situation.graph, waiting) - situation.graph.keys()
    if finalising and not waiting:
        waiting, awaited = finalising, {n for n in range(run.size) if n not in situation.graph}
    known = [run.ranks[number] for number in sorted(awaited) if number in run.ranks]
    if not awaited or (known and all(_is_in_long_mpi_call(situation, rank) for rank in known)):
        return None
    who = f"{ranks_text(waiting)} {verb(waiting, 'waits', 'wait')} for {ranks_text(awaited)}"
    if not known:
        return _Verdict("held_up", sentence(f"{who}, of which nothing was recorded"))
    has_vanished = not any(rank.ending or situation.is_stale(rank) for rank in known)
    if has_vanished and all(run.ranks[number].ending for number in waiting):
        killed = f"{who}, which {verb(known, 'was', 'were')} killed without warning, as when memory runs out"
        return _Verdict("unclear", sentence(killed), awaited)
    if any(_is_communicating(situation, rank) for rank in known):
        return _Verdict("running", f"The run was still making progress, but {who}.", awaited)
    return _Verdict("held_up", f"{sentence(f'{who}, which {_busy_with(situation, known)}')}", awaited)


def _waits_unusually(situation: Situation, rank: Rank) -> bool:
    if not rank.threads:  # MPI_Finalize may return only because the launcher is gone
        return situation.run.uses_mpi and situation.end - rank.progress >= _noticeable_s(situation)
    thread = situation.waiting_thread(rank)
    return situation.until_end(rank, thread.since) >= max(_noticeable_s(situation), _UNUSUAL * thread.usual_s)


def _noticeable_s(situation: Situation) -> float:
    return max(LONG_S, min(_NOTICEABLE * (situation.end - situation.run.start), _ALWAYS_NOTICEABLE_S))


def _is_in_long_mpi_call(situation: Situation, rank: Rank) -> bool:
    thread = situation.waiting_thread(rank) if rank.threads else None
    return bool(thread and thread.doing is Doing.MPI and situation.is_waiting(rank, thread))


def _is_communicating(situation: Situation, rank: Rank) -> bool:
    silent_s = situation.until_end(rank, rank.progress)
    return not situation.is_overdue(rank) and silent_s < _noticeable_s(situation)


def _busy_with(situation: Situation, ranks: Sequence[Rank]) -> str:
    numbers = [rank.number for rank in ranks]
    is_, has = verb(numbers, "is", "are"), verb(numbers, "has", "have")
    if all(map(situation.is_overdue, ranks)):
        silent = duration(situation.last_seen - max(rank.seen for rank in ranks))
        return f"{has} given no sign of life for {silent}: asleep, blocked outside MPI, or killed"
    busy = [situation.busy_thread(rank) or rank.threads[0] for rank in ranks]
    silent = duration(min(situation.until_end(rank, rank.progress) for rank in ranks))
    doing = "still running"
    if len({thread.place.stack[:1] for thread in busy}) == 1:
        call, where = busy[0].place.call, place_text(busy[0].place)
        blocked_s = min(situation.until_end(r, thread.since) for r, thread in zip(ranks, busy, strict=True))
        if call and blocked_s >= LONG_S and all(thread.is_exact for thread in busy):
            return f"{has} not returned from {call}{where} for {duration(blocked_s)}"
        doing = (f"at {call}" if call else "still computing") + where
    return (
        f"{is_} {doing} and {has} not communicated for {silent}. That is either long work or an endless loop"
    )


def _running(situation: Situation) -> _Verdict:
    run = situation.run
    ranks = [rank for rank in run.ranks.values() if not _is_gone(rank)]
    if not ranks:
        text = (
            "Every rank had reached MPI_Finalize, but not all had returned from it. If one was waiting for "
            "standard input, stopping the launcher has ended that wait."
        )
        return _Verdict("unclear", text)
    if not run.uses_mpi and any(rank.threads[0].place.call.startswith("MPI_Init") for rank in ranks):
        return _Verdict("unclear", "MPI had not started yet: no rank had returned from MPI_Init.")
    if not run.uses_mpi:
        return _Verdict("running", "The program was still running.")
    if any(_is_communicating(situation, rank) for rank in ranks):
        return _Verdict("running", "The run was still making progress: its MPI calls were completing.")
    if overdue := [rank for rank in ranks if situation.is_overdue(rank)]:
        numbers = [rank.number for rank in overdue]
        return _Verdict(
            "unclear", sentence(f"{ranks_text(numbers)} {_busy_with(situation, overdue)}"), numbers
        )
    waiting = [rank for rank in ranks if not situation.busy_thread(rank)]
    silent = duration(min(situation.until_end(rank, rank.progress) for rank in ranks))
    if len(waiting) == len(ranks):
        text = (
            f"Every rank had been waiting for {silent}, but no cycle was found. The calls may be moving "
            "much data, or be held up in the MPI library or the network."
        )
        return _Verdict("unclear", text)
    if waiting:
        return _Verdict("running", "The run was still making progress: no wait was unusually long.")
    return _Verdict("running", f"No rank was waiting for another. None had communicated for {silent}.")
