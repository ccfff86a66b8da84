"""Whom each waiting thread needs. A doubt is always settled so that the thread may yet go on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from popassess.collector.rank_file import WaitType
from popassess.core.trace import Flow
from popassess.profiles.builtin.hangs.stands import ANY, UNKNOWN, Doing, Place, Rank, Run, Thread, Wait

_ENDS_WITH_ANY = ("MPI_Waitany", "MPI_Waitsome")
_SENDS = (WaitType.SENDS, WaitType.SENDS_SYNCHRONOUSLY)
_NOBODY: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Need:
    """The thread can go on only after all of `ranks` have, or else any one of them."""

    ranks: frozenset[int]
    needs_all: bool = True


@dataclass(frozen=True)
class Call:
    place: Place
    root: int = ANY


@dataclass(frozen=True)
class Meeting:
    """One collective operation of a communicator."""

    communicator: int
    missing: frozenset[int]
    calls: dict[int, Call]  # of the ranks that are in it, or whose last one it was
    is_mismatched: bool


@dataclass(frozen=True)
class Blockage:
    need: Need
    waits: tuple[Wait, ...]  # those that are not met
    meeting: Meeting | None = None
    is_of_requests: bool = False


class Needs:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._meeting = cache(self._find_meeting)
        self._messages = cache(self._list_messages)
        self._in_collective: dict[int, list[tuple[Rank, Thread, Wait]]] = defaultdict(list)
        for rank in run.ranks.values():
            for thread in rank.threads:
                for wait in thread.waits:
                    if wait.type is WaitType.JOINS:
                        self._in_collective[wait.communicator].append((rank, thread, wait))

    def of(self, rank: Rank, thread: Thread) -> Blockage | None:
        """None if nothing is known to hold the thread up."""
        awaited = list(dict.fromkeys(w for w in thread.waits if w.is_awaited))
        if len(awaited) == 1 and awaited[0].type is WaitType.JOINS:
            return self._in_meeting(rank, awaited[0])
        if thread.doing is not Doing.POLLING:  # a loop asks for the same again and again
            awaited = [wait for wait in thread.waits if wait.is_awaited]
        unmet = dict(self._unmet(rank, awaited))
        call = thread.place.call
        if call in _ENDS_WITH_ANY and unmet.keys() != set(awaited):
            return None
        ends_with_any = call in _ENDS_WITH_ANY or (thread.doing is Doing.POLLING and call != "MPI_Testall")
        # A library may have buffered a plain send, and a wildcard may have had its message.
        certain = {} if ends_with_any else {w: n for w, n in unmet.items() if n.needs_all and _is_certain(w)}
        if certain:
            unmet = certain
        elif not unmet or not thread.has_all_waits:
            return None
        need = Need(_union(need.ranks for need in unmet.values()), needs_all=bool(certain))
        return Blockage(need, tuple(unmet), is_of_requests=_has_requests(thread))

    def _unmet(self, rank: Rank, awaited: Sequence[Wait]) -> Iterator[tuple[Wait, Need]]:
        earlier: Counter[int] = Counter()  # receives, by channel
        for wait in awaited:
            if wait.type is WaitType.JOINS:
                if blockage := self._in_meeting(rank, wait):
                    yield wait, blockage.need
            elif wait.type in _SENDS:
                if not self._is_taken(rank, wait):
                    yield wait, Need(frozenset({wait.peer}))
            else:
                peers = self._peers(wait)
                if not self._is_sent(rank, wait, earlier[wait.channel]):
                    yield wait, Need(peers, needs_all=wait.peer != ANY)
                earlier[wait.channel] += 1

    def _peers(self, wait: Wait) -> frozenset[int]:
        if wait.peer != ANY:
            return frozenset({wait.peer})
        return self._run.members.get(wait.communicator, frozenset({UNKNOWN}))

    def _is_sent(self, rank: Rank, receive: Wait, earlier: int) -> bool:
        coming = [
            (by, send) for by, send in self._messages().get(rank.number, ()) if _fits(receive, by, send)
        ]
        if ANY in (receive.peer, receive.tag):
            return any(self._sequence(by, send) >= rank.received.get(send.channel, 0) for by, send in coming)
        sender = self._run.ranks.get(receive.peer)
        sent = sender.sent.get(receive.channel, 0) if sender else 0
        sent += any(send.sequence is None for _, send in coming)
        return sent > rank.received.get(receive.channel, 0) + earlier

    def _is_taken(self, rank: Rank, send: Wait) -> bool:
        if not (receiver := self._run.ranks.get(send.peer)):
            return False
        posted = 0
        for thread in receiver.threads:
            if not thread.has_all_waits:
                return True
            fitting = [w for w in thread.waits if w.type is WaitType.RECEIVES and _fits(w, rank.number, send)]
            requests = sum(not wait.is_awaited for wait in fitting)
            # Every request is listed as posted, and again if it is awaited.
            posted += requests + (len(fitting) > requests and not _has_requests(thread))
        return receiver.received.get(send.channel, 0) + posted > self._sequence(rank.number, send)

    def _sequence(self, sender: int, send: Wait) -> int:
        return self._run.ranks[sender].sent.get(send.channel, 0) if send.sequence is None else send.sequence

    def _list_messages(self) -> dict[int, list[tuple[int, Wait]]]:
        """The sends that are under way, and their senders, by receiver."""
        found = defaultdict(list)
        for rank in self._run.ranks.values():
            for thread in rank.threads:
                for wait in thread.waits:
                    if wait.type in _SENDS:
                        found[wait.peer].append((rank.number, wait))
        return found

    def _in_meeting(self, rank: Rank, wait: Wait) -> Blockage | None:
        meeting = self._meeting(wait.communicator, self._number(rank, wait))
        if meeting.is_mismatched and wait.sequence is None:
            return Blockage(Need(_NOBODY, needs_all=False), (wait,), meeting)
        if not meeting.missing:
            return None
        if wait.flow is Flow.ROOT_TO_ALL and wait.peer in meeting.missing:
            return Blockage(Need(frozenset({wait.peer})), (wait,), meeting)
        # The other operations may let a rank go before all have come.
        needs_all = wait.flow is Flow.ALL_TO_ALL or (
            wait.flow is Flow.ALL_TO_ROOT and wait.peer == rank.number
        )
        return Blockage(Need(meeting.missing, needs_all), (wait,), meeting)

    def _number(self, rank: Rank, wait: Wait) -> int | None:
        membership = rank.memberships.get(wait.communicator)
        if not (membership and self._run.counts_collectives):
            return None
        return membership.collectives if wait.sequence is None else wait.sequence

    def _find_meeting(self, communicator: int, number: int | None) -> Meeting:
        present = [
            each for each in self._in_collective[communicator] if self._number(each[0], each[2]) == number
        ]
        calls = {r.number: Call(thread.place, w.peer) for r, thread, w in present if w.sequence is None}
        members = self._run.members.get(communicator, frozenset({UNKNOWN}))
        missing = set(members) - {rank.number for rank, _, _ in present}
        for member in list(missing) if number is not None else ():
            rank = self._run.ranks.get(member)
            if rank and not rank.threads:  # it has finished, and its file no longer counts them
                continue
            if (
                rank
                and (membership := rank.memberships.get(communicator))
                and membership.collectives > (number or 0)
            ):
                missing.remove(member)
                if membership.collectives - 1 == number and membership.last_collective.call:
                    calls[member] = Call(membership.last_collective)
        names, roots = {each.place.call for each in calls.values()}, {each.root for each in calls.values()}
        is_mismatched = number is not None and (len(names) > 1 or len(roots - {ANY, UNKNOWN}) > 1)
        return Meeting(communicator, frozenset(missing), calls, is_mismatched)


def _fits(receive: Wait, sender: int, send: Wait) -> bool:
    return (
        receive.communicator == send.communicator
        and receive.peer in (ANY, sender)
        and receive.tag in (ANY, send.tag)
    )


def _has_requests(thread: Thread) -> bool:
    return thread.place.call.startswith(("MPI_Wait", "MPI_Test"))


def _is_certain(wait: Wait) -> bool:
    return wait.type is not WaitType.SENDS and not (wait.type is WaitType.RECEIVES and wait.tag == ANY)


def _union(sets: Iterable[frozenset[int]]) -> frozenset[int]:
    """Thousands of ranks may share one large set, which is then not copied."""
    first, *others = dict.fromkeys(sets)
    return first.union(*others) if others else first
