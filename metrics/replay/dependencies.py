"""Which MPI call waits for which: messages and collective operations, matched across ranks.

A *slot* holds the time at which one rank starts a send or joins a collective operation. A call that needs
that rank waits for its slot. A slot that is *chained* is ready only once the one before it is,
so waiting for the last slot of a chain means waiting for all of them. The last chain is the end of the run:
in its last operation, each rank waits for all to end.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.core.trace import Indices, Trace
from popassess.metrics.replay.collectives import NOTHING, match_collectives
from popassess.metrics.replay.errors import replay_error
from popassess.metrics.replay.messages import match_messages


@dataclass(frozen=True)
class Dependencies:
    """The operations, by rank and in program order. Each fills `slot`, or awaits `~slot` if negative."""

    step: Indices
    slot: Indices
    bounds: Ints  # where each rank's operations start, and where the last one's end
    chained: NDArray[np.bool_]
    messages: int  # the slots below this one are messages
    ending: int  # the slots from this one on are the end of the run


def find_dependencies(trace: Trace) -> Dependencies:
    matches = match_messages(trace)
    if lost := matches.unmatched:
        raise replay_error(
            trace,
            f"it has unmatched messages; one from rank {lost.sender} to rank {lost.receiver} with tag "
            f"{lost.tag} {'is sent but never received' if lost.is_sent else 'is received but never sent'}",
        )
    scratch, size, messages = trace.scratch, len(trace.ranks), int(matches.first_send[-1])
    ending = messages + sum(len(events.collectives.flow) for events in trace.ranks)
    chained = scratch.zeros(np.bool_, ending + size)
    chained[ending + 1 :] = True
    met = match_collectives(trace, messages, chained)

    # No more operations await than fill.
    steps, slots = (scratch.empty(np.int32, 2 * len(chained)) for _ in range(2))
    bounds = [0]
    for rank, (events, calls) in enumerate(zip(trace.ranks, scratch.spans(met.bounds), strict=True)):
        waits = met.awaited[calls] != NOTHING
        # Within one call, such as MPI_Sendrecv, all is posted before anything is awaited.
        parts = (
            (events.sends.step, np.arange(*matches.first_send[rank : rank + 2], dtype=np.int32)),
            (events.collectives.started, met.joined[calls]),
            (events.receives.step, ~matches.received[rank]),
            (events.collectives.completed[waits], ~met.awaited[calls][waits]),
            ([len(events.path) - 1] * 2, [ending + rank, ~(ending + size - 1)]),
        )
        step, slot = (np.concatenate(each, dtype=np.int32) for each in zip(*parts, strict=True))
        order, own = step.argsort(kind="stable"), slice(bounds[-1], bounds[-1] + len(step))
        steps[own], slots[own] = step.take(order), slot.take(order)
        bounds.append(own.stop)
    return Dependencies(steps[: bounds[-1]], slots[: bounds[-1]], np.array(bounds), chained, messages, ending)
