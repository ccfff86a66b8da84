"""Where each rank stands, in one line for all that are alike."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from popassess.collector.rank_file import EndingType, WaitType
from popassess.profiles.builtin.hangs.needs import Blockage
from popassess.profiles.builtin.hangs.situation import Situation
from popassess.profiles.builtin.hangs.stands import ANY, LONG_S, Doing, Rank, Run, Thread, Wait
from popassess.profiles.builtin.hangs.wording import duration, listed, place_text, ranks_text

MAX_GROUPS = 10
_MAX_TOLD_APART = 4  # ranks at one place, by their peers
_MAX_THREAD_GROUPS = 4
_MAX_MESSAGES = 3
_NEIGHBOUR_TAG = -10


class _Line(NamedTuple):
    """Ranks are alike if only their peers and times differ."""

    opening: str
    closing: str = ""
    threads: tuple[str, ...] = ()


def stand_lines(situation: Situation, first: Collection[int] = ()) -> list[str]:
    """The groups with the ranks in `first` come first, and so are never left out."""
    run = situation.run
    groups: dict[_Line, list[Rank]] = defaultdict(list)
    for _, rank in sorted(run.ranks.items()):
        groups[_line(situation, rank)].append(rank)
    parts = [(line, part) for line, ranks in groups.items() for part in _by_peers(situation, ranks)]
    parts.sort(key=lambda part: (all(rank.number not in first for rank in part[1]), part[1][0].number))
    lines = []
    for line, ranks in parts[:MAX_GROUPS]:
        who = ranks_text([rank.number for rank in ranks]) if run.uses_mpi or run.size > 1 else run.program
        peers, time = _peers_text(situation, ranks), _time_text(situation, ranks)
        lines.append(f"  {who}: {line.opening}{peers}{line.closing}{time}")
        lines += [f"    {thread}" for thread in line.threads]
    if rest := [rank.number for _, ranks in parts[MAX_GROUPS:] for rank in ranks]:
        lines.append(f"  {ranks_text(rest)}: elsewhere")
    if absent := [number for number in range(run.size) if number not in run.ranks]:
        lines.append(f"  {ranks_text(absent)}: left no record")
    return lines


def _line(situation: Situation, rank: Rank) -> _Line:
    if rank.ending and rank.has_died:
        how = {EndingType.ABORT: "aborted", EndingType.EXIT: "exited"}.get(rank.ending.type, "crashed")
        return _Line(how + place_text(rank.ending.place))
    if not rank.threads:
        return _Line("had called MPI_Finalize" if situation.run.uses_mpi else "had finished")
    main, *others = situation.threads_that_count(rank)
    if others:
        return _Line(
            "",
            threads=tuple(_thread_lines(situation, rank, [main, *others])),
            closing=f"{len(others) + 1} threads",
        )
    return _Line(doing_text(main), place_text(main.place, has_callers=True))


def doing_text(thread: Thread) -> str:
    call = thread.place.call
    if thread.doing is Doing.POLLING:
        return f"polling with {call}"
    if not thread.is_exact:
        return f"last seen{f' at {call}' if call else ''}" if call or thread.place.stack else "outside MPI"
    return call or "computing"


def _thread_lines(situation: Situation, rank: Rank, threads: Sequence[Thread]) -> Iterator[str]:
    alike: dict[str, list[str]] = defaultdict(list)
    for thread in threads:
        waits = waits_text(situation.run, situation.blockage(rank, thread))
        alike[doing_text(thread) + waits + place_text(thread.place)].append(thread.name)
    for text, names in list(alike.items())[:_MAX_THREAD_GROUPS]:
        yield f"{listed(names) if len(names) <= 2 else f'{names[0]} and {len(names) - 1} more'}: {text}"
    if rest := sum(map(len, list(alike.values())[_MAX_THREAD_GROUPS:])):
        yield f"{rest} more: elsewhere"


def _sole_blockage(situation: Situation, rank: Rank) -> Blockage | None:
    threads = list(situation.threads_that_count(rank)) if rank.threads and not rank.has_died else []
    return situation.blockage(rank, threads[0]) if len(threads) == 1 else None


def _by_peers(situation: Situation, ranks: list[Rank]) -> list[list[Rank]]:
    alike: dict[object, list[Rank]] = defaultdict(list)
    for rank in ranks:
        blockage = _sole_blockage(situation, rank)
        alike[blockage and (blockage.need, _without_channels(blockage.waits))].append(rank)
    return list(alike.values()) if len(alike) <= _MAX_TOLD_APART else [ranks]


def _without_channels(waits: Sequence[Wait]) -> tuple[tuple[int, ...], ...]:
    return tuple((wait.type, wait.peer, wait.tag) for wait in waits)


def _peers_text(situation: Situation, ranks: Sequence[Rank]) -> str:
    blockages = {rank.number: _sole_blockage(situation, rank) for rank in ranks}
    kinds = {each and (each.need, _without_channels(each.waits)): each for each in blockages.values()}
    if len(kinds) == 1:
        return waits_text(situation.run, blockages[ranks[0].number])
    number, example = next((number, each) for number, each in blockages.items() if each)
    return f", each with its own peer (rank {number}{waits_text(situation.run, example).rstrip(',')}),"


def waits_text(run: Run, blockage: Blockage | None) -> str:
    """Such as ` from rank 1 (tag 7)`."""
    if not blockage:
        return ""
    wait = blockage.waits[0]
    if blockage.meeting:
        root = f" with root {wait.peer}" if wait.peer >= 0 else ""
        lacks = f", waiting for {ranks_text(blockage.need.ranks)}," if blockage.need.ranks else ""
        return f"{root}{communicator_text(run, wait.communicator)}{lacks}"
    texts = list(dict.fromkeys(_message_text(run, wait, blockage.is_of_requests) for wait in blockage.waits))
    more = [f"{len(texts) - _MAX_MESSAGES} more"] if len(texts) > _MAX_MESSAGES else []
    return " " + listed([*texts[:_MAX_MESSAGES], *more])


def communicator_text(run: Run, communicator: int) -> str:
    members = run.members.get(communicator, ())
    return f" among {ranks_text(members)}" if 0 < len(members) < run.size else ""


def _message_text(run: Run, wait: Wait, is_request: bool) -> str:
    if wait.type is WaitType.JOINS:
        return f"on a collective operation{communicator_text(run, wait.communicator)}"
    peer = ranks_text([wait.peer])
    if wait.peer == ANY:
        peer = f"any rank{communicator_text(run, wait.communicator)}"
    tag = "" if wait.tag == _NEIGHBOUR_TAG else " (any tag)" if wait.tag == ANY else f" (tag {wait.tag})"
    what, way = ("receive", "from") if wait.type is WaitType.RECEIVES else ("send", "to")
    return f"{f'on a {what} ' * is_request}{way} {peer}{tag}"


def _time_text(situation: Situation, ranks: Sequence[Rank]) -> str:
    if any(rank.has_died or not rank.threads for rank in ranks):
        return ""
    if all(map(situation.is_stale, ranks)):
        return f"; no sign of life in the last {duration(situation.last_seen - max(r.seen for r in ranks))}"
    if not all(rank.threads[0].is_exact for rank in ranks):
        return ""
    seconds = min(situation.until_end(rank, rank.threads[0].since) for rank in ranks)
    return f", for {duration(seconds)}" if seconds >= LONG_S else ""
