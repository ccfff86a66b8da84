"""What a replay needs of the segments and messages. It is all that grows with a trace, so it has a limit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.profiles.paraver import segments as column
from popassess.profiles.paraver.event_types import COLLECTIVE
from popassess.profiles.paraver.files import Header

MAX_EVENTS = 50_000_000  # steps and messages
Table = dict[str, NDArray[Any]]


class Steps:
    """Keeps the main threads' segments as `steps`, their `collectives`, and `messages` between ranks."""

    def __init__(self, header: Header) -> None:
        self._rank = header.rank_of_thread.astype(np.min_scalar_type(header.ranks))  # which sorts fastest
        self._is_main = np.isin(np.arange(header.threads), header.main)
        self._pieces: dict[str, list[Table]] = {"steps": [], "collectives": [], "messages": []}
        self._steps = self._events = 0
        self.workers_communicate = False
        self.add_messages(np.empty((0, 5), np.int64))

    @property
    def is_past_limit(self) -> bool:
        return self._events > MAX_EVENTS

    def add(self, segments: Ints, nodes: Ints) -> None:
        thread, node = segments[:, column.THREAD], segments[:, column.NODE]
        is_call = (nodes[:, column.TYPE] == COLLECTIVE) & (nodes[:, column.ROLE] == column.MPI_CALL)
        is_collective, is_main = is_call[node] & (segments[:, column.VISITS] > 0), self._is_main[thread]
        self.workers_communicate |= bool((is_collective & ~is_main).any())
        calls = segments[is_collective & is_main]
        self._keep(
            "collectives",
            rank=self._rank[calls[:, column.THREAD]],
            row=self._steps + np.flatnonzero(is_collective[is_main]),
            communicator=calls[:, column.COMMUNICATOR].copy(),
            is_root=calls[:, column.IS_ROOT] > 0,
            sends=calls[:, column.SENT] > 0,
            receives=calls[:, column.RECEIVED] > 0,
        )
        self._steps += (count := int(is_main.sum()))
        self._events += count
        start = segments[:, column.START][is_main]
        self._keep(
            "steps", rank=self._rank[thread[is_main]], start=start, node=node[is_main].astype(np.int32)
        )

    def add_messages(self, messages: Ints) -> None:
        # Within a rank, Extrae also draws the dependencies of tasks and of GPU work as messages.
        between_ranks = self._rank[messages[:, 0]] != self._rank[messages[:, 1]]
        sender, receiver, sent, received, size = messages[between_ranks].T
        self.workers_communicate |= not (self._is_main[sender] & self._is_main[receiver]).all()
        self._events += len(sent)
        self._keep(
            "messages",
            sender=self._rank[sender],
            receiver=self._rank[receiver],
            sent=sent.copy(),
            received=received.copy(),
            size=size.astype(np.uint32),  # Extrae prints it with a sign
        )

    def _keep(self, name: str, **columns: NDArray[Any]) -> None:
        self._pieces[name].append(columns)
        if self.is_past_limit:
            for pieces in self._pieces.values():
                pieces.clear()

    def take(self, name: str) -> Table:
        """The whole table, which is then forgotten here."""
        pieces = self._pieces.pop(name)
        return {key: np.concatenate([piece.pop(key) for piece in pieces]) for key in list(pieces[0])}


def rows_by_rank(rank: NDArray[Any], ranks: int) -> Iterator[Ints]:
    """For each rank, its rows in their order."""
    return iter(np.split(np.argsort(rank, kind="stable"), np.cumsum(np.bincount(rank, minlength=ranks))[:-1]))
